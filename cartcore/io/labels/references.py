"""A reference of either kind: a label map, or only a table of areas."""

from typing import TYPE_CHECKING, Any

from cartcore.io.labels import load_labels
from cartcore.io.labels.numbering import LabelMapping
from cartcore.io.sources.files import TABLE_SUFFIXES, Source, given_files
from cartcore.io.tables.areas import read_area_table
from cartcore.segmentation import Segmentation
from cartcore.series import Grid, Series

if TYPE_CHECKING:
    from pandas import DataFrame


def load_reference(
    source: Source, onto: Series | Grid | None, mapping: LabelMapping | None = None, **options: Any
) -> "Segmentation | DataFrame":
    """`options` are those of `load_labels`."""
    if all(file.has_suffix(*TABLE_SUFFIXES) for file in given_files(source)):
        return read_area_table(source)
    return load_labels(source, onto, mapping, **{"name": "reference", **options})
