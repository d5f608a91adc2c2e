"""DICOM SEG as a label map: binary, fractional, or with labels as its pixel values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.io.dicom.files import DicomFile, read_dicom
from cartcore.io.dicom.frames import Frame, frames_of
from cartcore.io.dicom.geometry import plane_axes
from cartcore.io.dicom.identity import without_identity
from cartcore.io.labels.numbering import label_named, painting_order
from cartcore.io.labels.record import LabelFile, LabelRecord
from cartcore.io.sources import limits
from cartcore.io.sources.decoding import Decoder, for_each
from cartcore.io.sources.files import InputFile
from cartcore.io.sources.refusals import refusing_damage
from cartcore.io.sources.stack import Stack
from cartcore.progress import silent
from cartcore.series import Grid

RECORD_PREFIX = "cartcore:"
_MEASURES = "PixelMeasuresSequence"


def find_segmentations(files: Sequence[InputFile]) -> list[DicomFile]:
    found = []
    for file in files:
        with refusing_damage(file.name):
            if (dicom := read_dicom(file)) and dicom.header.get("Modality") == "SEG":
                found.append(dicom)
    return found


def read_segmentation(dicom: DicomFile, image_slice_mm: float | None) -> LabelFile:
    """`image_slice_mm` helps where the file leaves out empty slices and states no spacing."""
    with refusing_damage(dicom.name):
        header = dicom.header
        comment = str(header.get("ImageComments") or "")
        is_ours = comment.startswith(RECORD_PREFIX)
        record = LabelRecord.from_json(comment.removeprefix(RECORD_PREFIX)) if is_ours else None
        names = {int(item.SegmentNumber): _name(item, header) for item in header.SegmentSequence}
        frames = frames_of(dicom)
        grid, indices = _grid(frames, image_slice_mm)
        values = np.zeros(grid.shape, np.uint16)
        stored = dicom.stored_frames()
        rank = {number: place for place, number in enumerate(painting_order(names))}
        is_fractional = header.SegmentationType == "FRACTIONAL"
        least = header.MaximumFractionalValue / 2 if is_fractional else 1
        in_slice: dict[int, list[tuple[Any, Frame]]] = {}
        for index, frame in zip(indices.tolist(), frames, strict=True):
            number = frame.header.get("ReferencedSegmentNumber", "SegmentIdentificationSequence")
            in_slice.setdefault(index, []).append((number, frame))

        def paint(index: int, decoder: Decoder) -> None:
            for number, frame in sorted(in_slice[index], key=lambda pair: rank.get(pair[0], 0)):
                pixels = dicom.decode(stored[frame.index], decoder)
                if header.SegmentationType == "LABELMAP":
                    values[index] = pixels
                else:
                    values[index][pixels >= least] = number

        for_each(list(in_slice), paint, silent, "")
    return LabelFile(values, Stack(grid, lambda echo, progress: values, "DICOM SEG"), names, record)


def _name(segment: Any, header: Any) -> str:
    """The segment's label or, if that does not say what it is, the meanings of its codes too."""
    label = str(segment.get("SegmentLabel") or "")
    sequences = (
        "SegmentedPropertyTypeCodeSequence",
        "AnatomicRegionSequence",
        "PrimaryAnatomicStructureSequence",
    )
    codes = " ".join(
        str(code.CodeMeaning) for name in sequences for code in segment.get(name) or ()
    )
    is_told_by_codes = label_named(label) is None and label_named(f"{label} {codes}") is not None
    return without_identity(f"{label} ({codes})" if is_told_by_codes else label, header)


def _grid(frames: list[Frame], image_slice_mm: float | None) -> tuple[Grid, NDArray[np.intp]]:
    first = frames[0]
    if any(
        None in (frame.position_mm, frame.orientation, frame.pixel_spacing_mm) for frame in frames
    ):
        raise InputError(
            f"The segmentation '{first.dicom.name}' does not say where its frames lie. Export it "
            "again from the images on which it was drawn."
        )
    axes = plane_axes(first)
    positions_mm = np.array([frame.position_mm for frame in frames])
    start_mm = positions_mm[np.argmin(positions_mm @ axes[:, 0])]
    levels_mm = (positions_mm - start_mm) @ axes[:, 0]
    gaps_mm = np.diff(np.sort(levels_mm))
    steps_mm = (
        first.header.number("SpacingBetweenSlices", _MEASURES),
        image_slice_mm,
        first.header.number("SliceThickness", _MEASURES),
        min(gaps_mm[gaps_mm > 0.02], default=None),
    )
    for step_mm in (abs(step) for step in steps_mm if step):
        indices = np.rint(levels_mm / step_mm)
        if abs(levels_mm / step_mm - indices).max() < 0.1:
            shape = (int(indices.max()) + 1, *first.dicom.shape[1:])
            limits.check_shape(shape, f"The segmentation '{first.dicom.name}'")
            step_mm = levels_mm.max() / indices.max() if indices.any() else step_mm
            affine = np.eye(4)
            affine[:3] = np.c_[axes * (step_mm, *(first.pixel_spacing_mm or ())), start_mm]
            return Grid(shape, affine), indices.astype(np.intp)
    raise InputError(
        f"The frames of '{first.dicom.name}' are unevenly spaced. Export it as NIfTI or NRRD."
    )
