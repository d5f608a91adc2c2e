"""Grouping DICOM files into series."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydicom import uid

from cartcore.errors import InputError
from cartcore.io.dicom.copies import grouped
from cartcore.io.dicom.description import described, side_of
from cartcore.io.dicom.files import DicomFile, FrameHeader, read_dicom
from cartcore.io.dicom.frames import Frame, frames_of, read_frames
from cartcore.io.dicom.geometry import GAP_BETWEEN_KNEES_MM, stack_slices
from cartcore.io.dicom.identity import without_identity
from cartcore.io.sources.files import InputFile
from cartcore.io.sources.refusals import damaged, refusing_damage
from cartcore.io.sources.stack import Stack
from cartcore.progress import Progress, silent
from cartcore.series import Grid, Side

_MR_CLASSES = (uid.MRImageStorage, uid.EnhancedMRImageStorage)
_FEWEST_SLICES_OF_A_STACK = 3


@dataclass(frozen=True)
class SourceImage:
    """Where a slice came from: its file's header, never printed, and its frame from 1."""

    header: Any = field(repr=False)
    frame_number: int


def dicom_stacks(files: Sequence[InputFile], progress: Progress) -> list[Stack]:
    """Every series of grey images among `files`. Reports and screenshots are left out."""
    images = _grey_images(files, progress)
    stacks = []
    for series in _series(images):
        with refusing_damage(series[0].name):
            try:
                stacks += _stacks(series)
            except InputError as fault:
                stack = described(series[0], FrameHeader([], series[0].header))
                stacks.append(_refused(stack, len(series), fault))
    if len({_text(image, "PatientID") for image in images}) > 1:
        note = "The input holds more than one patient's images. Check that this is the right one."
        stacks = [replace(stack, notes=(*stack.notes, note)) for stack in stacks]
    return stacks


def peek(file: InputFile) -> tuple[str, str, Side | None] | None:
    if not (dicom := read_dicom(file)) or not _is_grey_image(dicom):
        return None
    with refusing_damage(dicom.name):
        side = side_of(next(dicom.frame_headers()))
        return _text(dicom, "StudyInstanceUID"), _text(dicom, "SeriesInstanceUID"), side


def _grey_images(files: Sequence[InputFile], progress: Progress) -> list[DicomFile]:
    """Refuses a damaged file: it could be an end slice of any series, whose loss would not show."""
    images, others, faults = [], [], []
    for done, file in enumerate(files):
        if done % 32 == 0:
            progress(done / len(files), "Reading the headers")
        try:
            if (dicom := read_dicom(file)) is None:
                others.append(file)
            elif _is_grey_image(dicom):
                images.append(dicom)
        except InputError as fault:
            faults.append((file, fault))
    patterns = {_name_pattern(image.file) for image in images}
    faults += [
        (file, damaged(file.name, "is not DICOM, or is cut short"))
        for file in others
        if file.has_suffix(".dcm", ".ima", ".dicom") or _name_pattern(file) in patterns
    ]
    if faults:
        file, first_fault = faults[0]
        name = without_identity(file.name, images[0].header) if images else file.name
        message = str(first_fault).replace(f"'{file.name}'", f"'{name}'")
        raise InputError(message + " If it is not needed, remove it." * (len(files) > 1))
    return images


def _name_pattern(file: InputFile) -> tuple[str, str]:
    return posixpath.dirname(file.path), re.sub(r"\d+", "#", file.name)


def _text(dicom: DicomFile, keyword: str) -> str:
    with refusing_damage(dicom.name):
        return str(dicom.header.get(keyword) or "")


def _is_grey_image(dicom: DicomFile) -> bool:
    header = dicom.header
    with refusing_damage(dicom.name):
        kind = header.get("SOPClassUID")
        if dicom.pixel_tag is None:
            kinds = kind, header.file_meta.get("MediaStorageSOPClassUID")
            if not len(header) or not any(kinds) or any(one in _MR_CLASSES for one in kinds):
                raise damaged(dicom.name, "is cut short or damaged: it has no pixels")
            return False
        if (
            header.get("SamplesPerPixel") == 3
            or header.get("PhotometricInterpretation") == "PALETTE COLOR"
        ):
            return False
        is_screenshot = str(kind).startswith(uid.SecondaryCaptureImageStorage) and (
            "SCREEN SAVE" in (header.get("ImageType") or ())
        )
        return not is_screenshot and header.get("Modality") not in ("SEG", "RTDOSE")


def _series(images: list[DicomFile]) -> list[list[DicomFile]]:
    """By series UID; but some anonymisers blank it, and some give every file a new one."""

    def title(dicom: DicomFile) -> tuple[str, ...]:
        return tuple(
            _text(dicom, key) for key in ("SeriesNumber", "SeriesDescription", "PatientID")
        )

    def is_a_series(group: list[DicomFile]) -> bool:
        first = group[0]
        return bool(_text(first, "SeriesInstanceUID")) and (
            _text(first, "NumberOfFrames") not in ("", "1")
            or any(_place(dicom) != _place(first) for dicom in group)
        )

    found, loose = [], []
    for group in grouped(images, lambda dicom: _text(dicom, "SeriesInstanceUID")):
        if is_a_series(group):
            found += grouped(group, lambda dicom: _text(dicom, "SeriesNumber"))
        else:
            loose += group
    by_title = {title(group[0]): group for group in found}
    for group in grouped(loose, title):
        if title(group[0]) in by_title and len(group) < _FEWEST_SLICES_OF_A_STACK:
            by_title[title(group[0])] += group
        else:
            found.append(group)
    return found


def _place(dicom: DicomFile) -> str:
    keywords = "ImagePositionPatient", "SliceLocation", "InstanceNumber"
    return next(filter(None, (_text(dicom, keyword) for keyword in keywords)), dicom.file.path)


def _stacks(series: list[DicomFile]) -> list[Stack]:
    """One stack, or several where a series mixes sizes, planes, or magnitude and phase."""
    groups: list[list[Frame]] = []
    for frame in (frame for dicom in series for frame in frames_of(dicom)):
        group = next((group for group in groups[-64:] if _stack_together(group[0], frame)), None)
        if group is None:
            groups.append([frame])
        else:
            group.append(frame)
    frames, *rest = sorted(groups, key=lambda group: (bool(group[0].component), -len(group)))
    main = _stack(frames)
    if rest and main.is_localizer:
        slices = main.grid.shape[0] + sum(_stack(group).grid.shape[0] for group in rest)
        grid = Grid((slices, *main.grid.shape[1:]), main.grid.affine_lps)
        problem = "It is a localizer, with images in several planes. Choose another series."
        return [replace(main, grid=grid, problem=problem)]
    if odd := next((group[0] for group in rest if _belongs_to(group, frames)), None):
        problem = (
            f"The image '{odd.dicom.name}' differs from the rest of its series in size, spacing "
            "or tilt. Remove it, or export the series again."
        )
        return [replace(main, problem=problem)]
    if strays := sum(len(group) for group in rest if len(group) < _FEWEST_SLICES_OF_A_STACK):
        note = f"Left out {strays} image(s) of the series that are not among its slices."
        main = replace(main, notes=(*main.notes, note))
    return [main, *(_stack(group) for group in rest if len(group) >= _FEWEST_SLICES_OF_A_STACK)]


def _stack_together(first: Frame, second: Frame) -> bool:
    return (
        first.dicom.shape[1:] == second.dicom.shape[1:]
        and first.component == second.component
        and _are_close(first.orientation, second.orientation, 2e-3)
        and _are_close(first.pixel_spacing_mm, second.pixel_spacing_mm, 1e-3)
    )


def _belongs_to(odd: list[Frame], frames: list[Frame]) -> bool:
    """Whether `odd` seem slices of this knee, and not a scout, a screenshot or the other knee."""
    first, main = odd[0], frames[0]
    kinds = {_text(frame.dicom, "SOPClassUID") for frame in (first, main)}
    if first.component != main.component or (len(kinds) > 1 and first.orientation is None):
        return False
    if first.orientation and not _are_close(first.orientation, main.orientation, 0.3):
        return False
    if len(odd) < _FEWEST_SLICES_OF_A_STACK or not all(f.position_mm for f in odd + frames):
        return True
    ours, theirs = (np.array([frame.position_mm for frame in group]) for group in (frames, odd))
    distances_mm = (np.linalg.norm(ours - position, axis=1).min() for position in theirs)
    return 0.1 < min(distances_mm) < GAP_BETWEEN_KNEES_MM


def _are_close(first: Any, second: Any, tolerance: float) -> bool:
    if first is None or second is None:
        return first is second
    return all(abs(a - b) <= tolerance for a, b in zip(first, second, strict=True))


def _refused(stack: Stack, slices: int, fault: InputError) -> Stack:
    return replace(stack, grid=Grid((slices, 1, 1), np.eye(4)), problem=str(fault))


def _stack(frames: list[Frame]) -> Stack:
    stack = described(frames[0].dicom, frames[0].header)
    try:
        stacking = stack_slices(frames)
    except InputError as fault:
        return _refused(stack, len(frames), fault)
    has_geometry = stacking.ordered_by == "position"
    notes = []
    if copies := len(frames) - sum(map(len, stacking.slices)):
        notes.append(f"Left out {copies} duplicate image(s).")
    if not has_geometry:
        notes.append(f"The headers lack geometry, so slices are in order of {stacking.ordered_by}.")
    middle = stacking.slices[len(stacking.slices) // 2][0]

    def source_images(echo: int) -> tuple[SourceImage, ...]:
        chosen = stacking.echo_frames(echo) if has_geometry else []
        return tuple(SourceImage(frame.dicom.header, frame.index + 1) for frame in chosen)

    return replace(
        stack,
        grid=stacking.grid,
        read=lambda echo, progress: read_frames(stacking.echo_frames(echo), progress),
        read_middle=lambda: read_frames([middle], silent)[0],
        dicom_headers=source_images,
        echoes=max(map(len, stacking.slices)),
        orientation_known=has_geometry,
        states_grid=has_geometry,
        spacing_doubt=stacking.spacing_doubt,
        problem=stack.problem or stacking.problem,
        notes=tuple(notes),
    )
