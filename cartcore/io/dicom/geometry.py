"""Sorting the frames of one series into slices and echoes, and checking that they form a grid."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.io.dicom.copies import without_copies
from cartcore.io.dicom.frames import Frame
from cartcore.io.sources import limits
from cartcore.io.sources.refusals import damaged
from cartcore.series import Grid

_SAME_POSITION_MM = 0.02
_POSITION_TOLERANCE = 0.1
"""How far a slice may lie from its place in an even stack, as a fraction of the spacing."""
GAP_BETWEEN_KNEES_MM = 20.0
_STANDARD_SAGITTAL = (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)
_MEASURES = "PixelMeasuresSequence"

# What can tell apart the images at one position, most telling first.
_ECHO_KEYS: tuple[Callable[[Frame], tuple[float | None, ...]], ...] = (
    lambda frame: (frame.echo_time_ms,),
    lambda frame: (frame.echo_number,),
    lambda frame: (frame.header.number("AcquisitionNumber"),),
    lambda frame: (frame.time_point, frame.echo_time_ms or 0),
    lambda frame: (frame.header.number("InversionTime"),),
    lambda frame: (frame.header.number("TriggerTime"),),
)


@dataclass(frozen=True)
class SliceStacking:
    """`slices` holds the distinct images at each position, in the order of `grid`."""

    slices: list[list[Frame]]
    levels: NDArray[np.float64]
    grid: Grid
    ordered_by: str
    spacing_doubt: str | None

    def echo_frames(self, echo: int) -> list[Frame]:
        """One frame a slice. Refuses an echo with a gap, and images that cannot be told apart."""
        if max(map(len, self.slices)) == 1:
            return [frames[0] for frames in self.slices]
        key = self._echo_key()
        wanted = sorted({key(frame) for frames in self.slices for frame in frames})[echo]
        chosen = [{key(frame): frame for frame in frames}.get(wanted) for frames in self.slices]
        if None in chosen:
            raise InputError(
                f"Echo {echo + 1} has no image at {self._place(chosen.index(None))}, so a slice "
                "is missing. Export the whole series again."
            )
        return [frame for frame in chosen if frame]

    def _echo_key(self) -> Callable[[Frame], tuple]:
        most = max(map(len, self.slices))
        for key in _ECHO_KEYS:
            values = [{key(frame) for frame in frames} for frames in self.slices]
            found = set().union(*values)
            if (
                len(found) == most
                and all(None not in value for value in found)
                and list(map(len, values)) == list(map(len, self.slices))
            ):
                return key
        index = list(map(len, self.slices)).index(most)
        first, second = self.slices[index][:2]
        raise InputError(
            f"'{first.dicom.name}' and '{second.dicom.name}' are different images at "
            f"{self._place(index)}, and their headers do not tell them apart. Put each echo or "
            "scan in a folder of its own, and open one."
        )

    def _place(self, index: int) -> str:
        if self.ordered_by == "instance number":
            return f"instance number {self.levels[index]:g}"
        return f"position {self.levels[index]:.1f} mm"

    @cached_property
    def problem(self) -> str | None:
        """Why the slices are no even stack, if they are not."""
        if len(self.slices) < 2:
            return None
        steps = np.diff(self.levels)
        usual = float(np.sort(steps)[(len(steps) - 1) // 2])
        drift = self.levels - np.linspace(self.levels[0], self.levels[-1], len(self.levels))
        # Positions rounded to 0.1 mm still pass, however thin the slices.
        tolerance = min(max(_POSITION_TOLERANCE * usual, 0.17), 0.3 * usual)
        worst = int(np.argmax(abs(steps - usual)))
        if abs(steps[worst] - usual) > tolerance or abs(drift).max() > tolerance:
            return self._uneven_message(worst, steps[worst], usual)
        for index, frames in enumerate(self.slices if self.ordered_by == "position" else ()):
            expected_mm = (self.grid.affine_lps @ (index, 0, 0, 1))[:3]
            for frame in frames:
                if np.linalg.norm(np.array(frame.position_mm) - expected_mm) > 2 * tolerance:
                    return (
                        f"The slice '{frame.dicom.name}' at {self._place(index)} is shifted "
                        "sideways from the others. Export one series, as the scanner wrote it."
                    )
        return None

    def _uneven_message(self, index: int, step: float, usual: float) -> str:
        before, after = (
            f"'{self.slices[i][0].dicom.name}' ({self._place(i)})" for i in (index, index + 1)
        )
        between = f"between {before} and {after}"
        if self.ordered_by != "instance number" and step > max(GAP_BETWEEN_KNEES_MM, 3 * usual):
            return (
                f"There is a wide gap {between}: the series holds two knees, or many slices are "
                "missing. Put one knee's files in a folder of their own, or export them again."
            )
        if (missing := round(step / usual) - 1) > 0 and abs(step / usual - missing - 1) < 0.1:
            count = "A slice is" if missing == 1 else f"{missing} slices are"
            return f"{count} missing {between}. Export the whole series again."
        return (
            f"The slice spacing is uneven: {step:.2f} mm {between}, but {usual:.2f} mm elsewhere. "
            "Export one whole series, or resample it to even spacing."
        )


def stack_slices(frames: Sequence[Frame]) -> SliceStacking:
    """Frames of one size and orientation, in ascending order along their normal as in ITK."""
    first = frames[0]
    axes = plane_axes(first)
    normal = axes[:, 0]
    ordered_by, levels = _levels(frames, normal)
    order = np.argsort(levels, kind="stable")
    starts = np.flatnonzero(np.diff(levels[order], prepend=-np.inf) > _SAME_POSITION_MM)
    slices = without_copies([[frames[i] for i in group] for group in np.split(order, starts[1:])])
    levels = levels[order][starts]

    stated_mm = first.header.number("SpacingBetweenSlices", _MEASURES)
    if len(slices) == 1:
        slice_mm = abs(stated_mm or first.header.number("SliceThickness", _MEASURES) or 0)
    elif ordered_by == "instance number":
        slice_mm = abs(stated_mm or 0)
    else:
        slice_mm = round((levels[-1] - levels[0]) / (len(slices) - 1), 5)
    doubt = None
    pixel_mm = first.pixel_spacing_mm or (0, 0)
    if not limits.is_plausible_spacing(pixel_mm):
        doubt, pixel_mm = "The DICOM headers give no usable pixel spacing.", (1, 1)
    if not limits.is_plausible_spacing([slice_mm]):
        doubt, slice_mm = "The DICOM headers do not say how far apart the slices are.", 1
    affine = np.eye(4)
    affine[:3, :3] = axes * (slice_mm, *pixel_mm)
    if ordered_by == "position":
        start_mm, end_mm = (np.array(slices[i][0].position_mm) for i in (0, -1))
        affine[:3, 3] = start_mm
        # A sideways creep under 0.2 mm is the header's rounding, and more is a true shear.
        if np.linalg.norm(np.cross(end_mm - start_mm, normal)) > 0.2:
            affine[:3, 0] = (end_mm - start_mm) / max(len(slices) - 1, 1)
    grid = Grid((len(slices), *first.dicom.shape[1:]), affine)
    return SliceStacking(slices, levels, grid, ordered_by, doubt)


def plane_axes(frame: Frame) -> NDArray[np.float64]:
    """As columns, the directions in which slices, rows and columns count up."""
    along_row, down_column = np.reshape(frame.orientation or _STANDARD_SAGITTAL, (2, 3))
    axes = np.transpose([np.cross(along_row, down_column), down_column, along_row])
    if not np.allclose(axes.T @ axes, np.eye(3), atol=0.02):
        raise damaged(frame.dicom.name, "has an impossible image orientation")
    return axes / np.linalg.norm(axes, axis=0)


def _levels(
    frames: Sequence[Frame], normal: NDArray[np.float64]
) -> tuple[str, NDArray[np.float64]]:
    """Where each frame lies across the stack, by the best evidence that all of them have."""
    unplaced = [frame for frame in frames if frame.position_mm is None]
    if unplaced and len(unplaced) < len(frames):
        raise damaged(unplaced[0].dicom.name, "has no position, unlike the rest of its series")
    if not unplaced:
        positions_mm = np.array([frame.position_mm for frame in frames])
        moves = np.ptp(positions_mm, axis=0).any()
        if frames[0].orientation is None and moves:
            return "slice location", positions_mm @ _main_direction(positions_mm)
        # Anonymisers may write zeros in place of every position.
        if frames[0].orientation and (moves or len(frames) == 1 or positions_mm.any()):
            return "position", positions_mm @ normal
    locations = [frame.header.number("SliceLocation") for frame in frames]
    if None not in locations and len(set(locations)) > 1:
        return "slice location", np.array(locations, float)
    if len({frame.dicom for frame in frames}) == 1:
        return "instance number", np.arange(1.0, len(frames) + 1)
    numbers = [frame.header.number("InstanceNumber") for frame in frames]
    if None in numbers or Counter(numbers).most_common(1)[0][1] == len(frames):
        raise InputError(
            "The DICOM headers have no positions and no instance numbers, so the order of the "
            "slices is unknown. Export the series again, keeping Image Position (Patient)."
        )
    return "instance number", np.array(numbers, float)


def _main_direction(positions_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    direction = np.linalg.svd(positions_mm - positions_mm.mean(axis=0), full_matrices=False)[2][0]
    return -direction if direction[0] > 0 else direction
