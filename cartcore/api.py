"""The few functions that most scripts need. docs/python.md shows them at work."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cartcore.io.exports.folder import write_outputs
from cartcore.io.labels.numbering import LabelMapping
from cartcore.io.labels.references import load_reference
from cartcore.io.scans import load_series as load
from cartcore.io.sources.atomic import write_file
from cartcore.methods.registry import DEFAULT_METHODS
from cartcore.outputs import output_files
from cartcore.parameters import Region
from cartcore.progress import Progress, silent
from cartcore.segmentation import Segmentation
from cartcore.series import Series, Side
from cartcore.study import Study
from cartcore.study.archive import study_bytes
from cartcore.study.results import GivenParameters


def segment(
    series: Any,
    methods: str | Sequence[str] = DEFAULT_METHODS,
    *,
    parameters: Mapping[str, GivenParameters] | None = None,
    region: Region | str = Region.BAND,
    side: Side | str | None = None,
    reference: Any = None,
    mapping: LabelMapping | None = None,
    model: Path | str | None = None,
    shape_model: Path | str | None = None,
    progress: Progress = silent,
) -> Study:
    """Find the cartilage in one knee, as `cartcore segment` does.

    Parameters
    ----------
    series : Series, or anything that `load` takes
        The scan, of shape (slices, rows, columns).
    methods : str or sequence of str
        Names, as in `"bssm,unet"`.
    parameters : mapping, optional
        Values by method and name. Lengths are in millimetres.
    region : {"band", "box"}
        Where the methods search.
    side : {"left", "right"}, optional
        Overrules the header, and picks a knee out of files that hold both.
    reference : Segmentation, DataFrame, or anything that `load_reference` takes, optional
        What the results are compared with.
    mapping : dict or str, optional
        What the values of a reference that has still to be read are, as for `load_labels`.
    model, shape_model : path, optional
        Files from `cartcore train`.
    progress : callable, optional
        Takes the fraction done and the step's name.

    Returns
    -------
    Study
        With a result for each method.

    Examples
    --------
    >>> study = cartcore.segment(series, "unet", side="right", reference=truth)
    >>> study.comparisons()[0].parts["femoral"].dice > 0.8
    True
    """
    series = series.taken_as(side) if isinstance(series, Series) else load(series, side=side)
    study = Study(series, model=model, shape_model=shape_model)
    is_read = isinstance(reference, Segmentation | None) or hasattr(reference, "columns")
    study.set_reference(reference if is_read else load_reference(reference, study.series, mapping))
    study.run_all(
        methods.split(",") if isinstance(methods, str) else methods, parameters, region, progress
    )
    return study


def export(study: Study, folder: Path | str, formats: Sequence[str] = ()) -> None:
    """Write the masks, tables and `run.json` that `cartcore segment` writes.

    Parameters
    ----------
    study : Study
    folder : path
        It is made if need be.
    formats : sequence of str
        Further exports, by the names that `--export` takes.

    Examples
    --------
    >>> cartcore.export(study, "results", ["nrrd"])
    >>> sorted(path.name for path in Path("results").glob("unet*"))
    ['unet.nii.gz', 'unet.seg.nrrd']
    """
    write_outputs(Path(folder), output_files(study, formats))


def save_study(study: Study, path: Path | str) -> None:
    """Write the image, results, edits and reference as a file that `open_study` opens.

    Examples
    --------
    >>> cartcore.save_study(study, "knee.cartcore")
    >>> Path("knee.cartcore").is_file()
    True
    """
    write_file(Path(path), study_bytes(study))
