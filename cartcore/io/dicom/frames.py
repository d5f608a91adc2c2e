"""Single DICOM images, whether a file holds one or many, and reading them into a volume."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.io.dicom.files import DicomFile, FrameHeader
from cartcore.io.sources import limits
from cartcore.io.sources.decoding import Decoder, for_each
from cartcore.io.sources.refusals import refusing_damage
from cartcore.progress import Progress

_FRAME_TYPE = "MRImageFrameTypeSequence"
_OTHER_COMPONENTS = {
    "P", "PHASE", "PHASE MAP", "R", "REAL", "I", "IMAGINARY",
    "F", "FAT", "IP", "IN_PHASE", "OP", "OUT_PHASE", "OPP_PHASE",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Frame:
    """`orientation` is the direction along a row, then down a column (PS3.3, C.7.6.2.1.1).

    `spare` is a copy of the image, to be read if this one is broken.
    """

    dicom: DicomFile
    index: int
    header: FrameHeader = field(repr=False)
    position_mm: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    pixel_spacing_mm: tuple[float, ...] | None
    component: str
    spare: "Frame | None" = None

    @cached_property
    def echo_time_ms(self) -> float | None:
        header = self.header
        return header.number("EffectiveEchoTime", "MREchoSequence") or header.number("EchoTime")

    @property
    def echo_number(self) -> float | None:
        return self.header.number("EchoNumbers")

    @property
    def time_point(self) -> float | None:
        index = self.header.number("TemporalPositionIndex", "FrameContentSequence")
        return index or self.header.number("TemporalPositionIdentifier")


def image_type_of(header: FrameHeader) -> tuple[str, ...]:
    return header.texts("FrameType", _FRAME_TYPE) or header.texts("ImageType")


def component_of(header: FrameHeader) -> str:
    """Empty for a magnitude or Dixon water image; otherwise what it shows, such as phase."""
    parts = {*image_type_of(header)[2:4], *header.texts("ComplexImageComponent", _FRAME_TYPE)}
    return min(parts & _OTHER_COMPONENTS, default="")


def frames_of(dicom: DicomFile) -> list[Frame]:
    with refusing_damage(dicom.name):
        limits.check_shape(dicom.shape, f"The file '{dicom.name}'")
        return [_frame(dicom, index, header) for index, header in enumerate(dicom.frame_headers())]


def _frame(dicom: DicomFile, index: int, header: FrameHeader) -> Frame:
    orientation = header.numbers("ImageOrientationPatient", "PlaneOrientationSequence", 6)
    # A multi-frame file without functional groups gives the position of its first frame only.
    has_position = dicom.shape[0] == 1 or "PerFrameFunctionalGroupsSequence" in dicom.header
    return Frame(
        dicom,
        index,
        header,
        header.numbers("ImagePositionPatient", "PlanePositionSequence", 3)
        if has_position
        else None,
        orientation if orientation and any(orientation) else None,
        header.numbers("PixelSpacing", "PixelMeasuresSequence", 2),
        component_of(header),
    )


def read_frames(frames: Sequence[Frame], progress: Progress) -> NDArray[np.float32]:
    """The frames' real values, with bright meaning strong signal."""
    shape = (len(frames), *frames[0].dicom.shape[1:])
    limits.check_shape(shape, "The series")
    with refusing_damage(frames[0].dicom.name):
        volume = np.empty(shape, np.float32)
    # A file with many frames is read once, and its frames are shared among the threads.
    multi_frame = {frame.dicom for frame in frames if frame.dicom.shape[0] > 1}
    stored = {dicom: dicom.stored_frames() for dicom in multi_frame}

    def read(index: int, decoder: Decoder, spare: Frame | None = None) -> None:
        frame = spare or frames[index]
        try:
            stored_frames = stored.get(frame.dicom) or frame.dicom.stored_frames()
            values = frame.dicom.decode(stored_frames[frame.index], decoder)
            with refusing_damage(frame.dicom.name), np.errstate(all="ignore"):
                volume[index] = _real_values(values, frame)
        except InputError:
            if frame.spare is None:
                raise
            read(index, decoder, frame.spare)

    for_each(range(len(frames)), read, progress, "Reading the images")
    if _is_inverted(frames[0]):
        volume -= volume.min()  # The writer's white point is unknown, but air is black.
    return volume


def _is_inverted(frame: Frame) -> bool:
    return frame.dicom.header.get("PhotometricInterpretation") == "MONOCHROME1"


def _real_values(values: NDArray[Any], frame: Frame) -> NDArray[Any]:
    header = frame.dicom.header
    if _is_inverted(frame):
        # Mirrored within the range that the stored bits can hold.
        top = 2 ** int(header.get("BitsStored") or header.BitsAllocated) - 1
        values = (top if values.dtype.kind == "u" else -1) - values.astype(np.float32)
    slope, intercept = (
        frame.header.numbers(keyword, "PixelValueTransformationSequence", 1) or (default,)
        for keyword, default in (("RescaleSlope", 1), ("RescaleIntercept", 0))
    )
    if (*slope, *intercept) == (1, 0):
        return values
    return values * (slope[0] or 1.0) + intercept[0]
