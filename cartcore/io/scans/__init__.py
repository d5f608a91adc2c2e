"""Opening a scan, in whatever form it comes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cartcore.errors import InputError
from cartcore.io.dicom.series import dicom_stacks, peek
from cartcore.io.images import as_source
from cartcore.io.scans.catalogue import Catalogue
from cartcore.io.sources.files import Source, gather, given_files
from cartcore.io.sources.quiet import quietly
from cartcore.io.sources.stack import Stack
from cartcore.io.volumes import is_volume_file, volume_stack, with_headers
from cartcore.io.volumes.pictures import is_picture, picture_stacks
from cartcore.progress import Progress, portion, silent
from cartcore.series import Series, Side, Spacing

_OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".iso")


@quietly()
def open_input(source: Source, progress: Progress = silent) -> Catalogue:
    """List the series in a file, a folder, a zip, or several of them, as `cartcore info` does.

    Returns
    -------
    Catalogue
        Its `series` give each one's `number`, `plane`, `shape` and `spacing_mm`; `load` reads one.

    Examples
    --------
    >>> [entry.plane for entry in cartcore.open_input("knee.zip").series]
    ['sagittal']
    """
    files = with_headers(gather(source))
    volumes = [_doubting_unit_spacing(volume_stack(f, files)) for f in files if is_volume_file(f)]
    # Results that were written into the scan's folder must not change what it holds.
    scans = [volume for volume in volumes if not volume.fields.get("cartcore")]
    others = [file for file in files if not is_volume_file(file)]
    dicom = dicom_stacks(
        [f for f in others if not is_picture(f) or f.read(132)[128:] == b"DICM"], progress
    )
    pictures = [file for file in files if is_picture(file)]
    stacks = dicom + scans
    # Beside a scan in another form, pictures are screenshots.
    if pictures and not dicom and all(scan.is_secondary for scan in scans):
        stacks += picture_stacks(pictures)
    if volumes and not stacks:
        raise InputError(
            "This is a label map that CartCore wrote, not a scan. Open the scan, and give this "
            "as its reference; or use `cartcore measure`."
        )
    if not stacks:
        if packed := next((file for file in files if file.has_suffix(*_OTHER_ARCHIVES)), None):
            raise InputError(
                f"The file '{packed.name}' is packed, but not as a zip. Unpack it first."
            )
        subject = f"The file '{files[0].name}'" if len(files) == 1 else "The input"
        raise InputError(
            f"{subject} holds no MR image; reports and colour screenshots do not count. Give "
            "DICOM files or a zip of them; NIfTI, NRRD, MetaImage or Analyze; or a stack of PNG, "
            "TIFF, JPEG or BMP pictures."
        )
    return Catalogue(stacks)


def load_series(
    source: Any,
    series: int | None = None,
    echo: int | None = None,
    spacing_mm: Spacing | None = None,
    progress: Progress = silent,
    side: Side | str | None = None,
) -> Series:
    """Read one series, and turn it to the standard orientation.

    Parameters
    ----------
    source : path, (name, bytes), list of those, nibabel image, SimpleITK image or array
        An array has the shape (slices, rows, columns), in the standard orientation.
    series, echo : int, optional
        Numbers as in `cartcore info`. By default, echo 1 of the sagittal, fat-suppressed series.
    spacing_mm : (float, float, float), optional
        Between slices, rows and columns. Arrays and pictures need it; it overrules a header.
    progress : callable, optional
        Takes the fraction done and the step's name.
    side : {"left", "right"}, optional
        Picks a knee out of an input that has both, and overrules the header.

    Returns
    -------
    Series
        With float32 `voxels` of shape (slices, rows, columns).

    Examples
    --------
    >>> cartcore.load(np.zeros((8, 64, 64)), spacing_mm=(3, 0.5, 0.5)).spacing_mm
    (3.0, 0.5, 0.5)
    """
    catalogue = open_input(as_source(source, spacing_mm), portion(progress, 0, 0.2))
    if side and series is None and {entry.side for entry in catalogue.series} >= set(Side):
        catalogue = Catalogue([e.stack for e in catalogue.series if e.side in (Side(side), None)])
    # An array has its spacing by now, which must not pass for one that overrules a header.
    spacing_mm = None if isinstance(source, np.ndarray) else spacing_mm
    return catalogue.load(series, echo, spacing_mm, portion(progress, 0.2, 1)).taken_as(side)


@quietly()
def peek_dicom(path: Path) -> tuple[str, str, Side | None] | None:
    """The study UID, series UID and side of one file, or None if it is no readable DICOM image."""

    try:
        return peek(next(given_files(path)))
    except InputError:
        return None


def _doubting_unit_spacing(stack: Stack) -> Stack:
    if stack.orientation_known or not np.array_equal(stack.spacing_mm or (), (1, 1, 1)):
        return stack
    doubt = "The file has no orientation and voxels of exactly 1 mm, which is only a default."
    return replace(stack, spacing_doubt=doubt)
