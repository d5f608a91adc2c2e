"""A reference of either kind: a label map, or only a table of areas."""

import os
from typing import Any

from cartcore.io.labels import load_labels
from cartcore.io.labels.numbering import LabelMapping
from cartcore.io.sources.files import TABLE_SUFFIXES, given_files
from cartcore.io.tables.areas import read_area_table
from cartcore.segmentation import Segmentation
from cartcore.series import Grid, Series
from cartcore.tables import DataFrame


def load_reference(
    source: Any,
    onto: Series | Grid | None = None,
    mapping: LabelMapping | None = None,
    **options: Any,
) -> Segmentation | DataFrame:
    """Read a reference of either kind, for `compare` or `Study.set_reference`.

    The parameters are those of `load_labels`.

    Returns
    -------
    Segmentation or DataFrame
        A CSV or xlsx file gives rows of `slice` (from 1), `cartilage`, and `area_mm2` or `pixels`.

    Examples
    --------
    >>> table = b"slice,tibial_mm2\\n20,62.5"
    >>> cartcore.load_reference(("areas.csv", table), series).to_numpy().tolist()
    [[20, 'tibial', 62.5]]
    """
    is_files = isinstance(source, str | os.PathLike | tuple | list)
    if is_files and all(file.has_suffix(*TABLE_SUFFIXES) for file in given_files(source)):
        return read_area_table(source)
    return load_labels(source, onto, mapping, **{"name": "reference", **options})
