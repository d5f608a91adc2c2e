"""What a DICOM header says of its series, apart from geometry."""

import re
from typing import Any

import numpy as np

from cartcore.io.dicom.files import DicomFile, FrameHeader
from cartcore.io.dicom.frames import component_of, image_type_of
from cartcore.io.dicom.identity import without_identity
from cartcore.io.dicom.writer import SIMULATOR_MODEL_NAME
from cartcore.io.sources.stack import Stack
from cartcore.series import Grid, Side


def _words(pattern: str) -> re.Pattern[str]:
    """Scanners part words with anything but a letter."""
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])")


_FAT_SUPPRESSED = _words(
    r"((pd|dp|t1|t2|iw)w?)?(fs|fat.?s(at|up)\w*|spair|spir|stir|tirm|dess|we|wats\w?|water|proset)"
)
_NOT_FAT_SUPPRESSED = _words(r"(non?|without|ohne|sans).?(fs|fat\w*)")
_FAT_SUPPRESSING_OPTIONS = {"FS", "SFS", "WE", "FSA_GEMS", "FSL_GEMS"}
_LOCALIZER = _words(r"\w*(locali[sz]|locator|scout|survey|calib)\w*|loc|3.?pl(ane)?")
_DERIVED_PICTURE = _words(r"map|mip")
_SIDES = {Side.LEFT: _words("left|lt|links|gauche"), Side.RIGHT: _words("right|rt|rechts|droite?")}
_OTHER_MODALITIES = ("CT", "CR", "DX", "US", "PT", "NM", "XA")


def described(dicom: DicomFile, frame: FrameHeader) -> Stack:
    """A stack that has no geometry yet, and no pixels."""
    header = dicom.header
    description = _description(header)
    words = description.lower()
    number = frame.number("SeriesNumber")
    modality = header.get("Modality")
    return Stack(
        Grid((1, 1, 1), np.eye(4)),
        lambda echo, progress: np.zeros((1, 1, 1)),
        without_identity(description, header)[:120],
        number=None if number is None else int(number),
        slice_axis=0,
        orientation_known=False,
        spacing_doubt="The DICOM headers give no geometry.",
        problem=f"It is {modality}, not MRI. Choose an MR series."
        if modality in _OTHER_MODALITIES
        else None,
        side=side_of(frame),
        slice_thickness_mm=frame.number("SliceThickness", "PixelMeasuresSequence"),
        simulated=header.get("ManufacturerModelName") == SIMULATOR_MODEL_NAME,
        fat_suppressed=_is_fat_suppressed(frame, words),
        is_localizer="LOCALIZER" in image_type_of(frame) or bool(_LOCALIZER.search(words)),
        is_secondary=modality in _OTHER_MODALITIES
        or bool(component_of(frame) or _DERIVED_PICTURE.search(words)),
    )


def side_of(frame: FrameHeader) -> Side | None:
    for keyword in ("FrameLaterality", "ImageLaterality", "Laterality"):
        if (letter := frame.get(keyword, "FrameAnatomySequence")) in ("L", "R"):
            return Side.LEFT if letter == "L" else Side.RIGHT
    words = _description(frame.header).lower()
    named = [side for side, pattern in _SIDES.items() if pattern.search(words)]
    return named[0] if len(named) == 1 else None


def _description(header: Any) -> str:
    return str(header.get("SeriesDescription") or header.get("ProtocolName") or "")


def _is_fat_suppressed(frame: FrameHeader, words: str) -> bool:
    # "FS" in Image Type is no evidence: Siemens writes it for a filter.
    return bool(
        _FAT_SUPPRESSING_OPTIONS.intersection(frame.texts("ScanOptions"))
        or {"W", "WATER"}.intersection(image_type_of(frame))
        or frame.get("SpectrallySelectedSuppression", "MRModifierSequence") == "FAT"
        or frame.get("SpectrallySelectedExcitation", "MRModifierSequence") == "WATER"
        or (_FAT_SUPPRESSED.search(words) and not _NOT_FAT_SUPPRESSED.search(words))
    )
