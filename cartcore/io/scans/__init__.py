"""Opening a scan, in whatever form it comes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cartcore.errors import InputError
from cartcore.io.scans.catalogue import Catalogue, SeriesEntry
from cartcore.io.sources.files import InputFile, Source, gather, given_files
from cartcore.io.sources.refusals import MissingSpacing
from cartcore.io.sources.stack import Stack
from cartcore.io.volumes import is_volume_file, volume_stack, with_headers
from cartcore.io.volumes.pictures import is_picture, picture_stacks
from cartcore.progress import Progress, portion, silent
from cartcore.series import Series, Side, Spacing

__all__ = [
    "Catalogue",
    "MissingSpacing",
    "SeriesEntry",
    "Source",
    "load_series",
    "open_input",
    "peek_dicom",
]

_OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".iso")


def open_input(source: Source, progress: Progress = silent) -> Catalogue:
    """List the series in a file, a folder, a zip, or several of them, on disk or in memory."""
    files = with_headers(gather(source))
    volumes = [_doubting_unit_spacing(volume_stack(f, files)) for f in files if is_volume_file(f)]
    # Results that were written into the scan's folder must not change what it holds.
    scans = [volume for volume in volumes if not volume.fields.get("cartcore")]
    dicom = _dicom_stacks([file for file in files if not is_volume_file(file)], progress)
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
    source: Source,
    series: int | None = None,
    echo: int | None = None,
    spacing_mm: Spacing | None = None,
    progress: Progress = silent,
) -> Series:
    """One series in the standard orientation: by default the sagittal, fat-suppressed one."""
    catalogue = open_input(source, portion(progress, 0, 0.2))
    return catalogue.load(series, echo, spacing_mm, portion(progress, 0.2, 1))


def peek_dicom(path: Path) -> tuple[str, str, Side | None] | None:
    """The study UID, series UID and side of one file, or None if it is no readable DICOM image."""
    from cartcore.io.dicom.series import peek

    try:
        return peek(next(given_files(path)))
    except InputError:
        return None


def _dicom_stacks(files: Sequence[InputFile], progress: Progress) -> list[Stack]:
    candidates = [file for file in files if not is_picture(file) or file.read(132)[128:] == b"DICM"]
    if not candidates:
        return []
    from cartcore.io.dicom.series import dicom_stacks

    return dicom_stacks(candidates, progress)


def _doubting_unit_spacing(stack: Stack) -> Stack:
    if stack.orientation_known or not np.array_equal(stack.spacing_mm or (), (1, 1, 1)):
        return stack
    doubt = "The file has no orientation and voxels of exactly 1 mm, which is only a default."
    return replace(stack, spacing_doubt=doubt)
