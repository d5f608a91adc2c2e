"""The series in one input, the choice among them, and loading one."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cartcore.errors import InputError
from cartcore.geometry import Reorder
from cartcore.io.scans.screening import looks_fat_suppressed, looks_like_labels, require_one_knee
from cartcore.io.sources.quiet import quietly
from cartcore.io.sources.stack import Stack
from cartcore.progress import Progress, silent
from cartcore.series import Series, Spacing

MAX_RESLICED_SPACING_MM = 2.0
_THUMBNAIL_PIXELS = 192
_FEWEST_SLICES_OF_A_KNEE = 6


class SeriesEntry:
    """One series as acquired. `spacing_mm` is None if the user has to give it.

    `plane` is sagittal, coronal, axial or unknown. `problem`, if any, is why it cannot be loaded.
    """

    def __init__(self, number: int, stack: Stack) -> None:
        self.number, self.stack = number, stack
        self.description, self.plane, self.side = stack.description, stack.plane, stack.side
        self.shape = tuple(stack.grid.shape[axis] for axis in stack.acquired_axes)
        self.slices, self.echoes, self.spacing_mm = self.shape[0], stack.echoes, stack.spacing_mm
        self.problem = stack.problem or _thickness_problem(stack)

    def __repr__(self) -> str:
        return f"SeriesEntry({self.as_json()})"

    @property
    def title(self) -> str:
        return f"series {self.number}" + (f" ({self.description})" if self.description else "")

    def as_json(self) -> dict[str, Any]:
        spacing_mm = self.spacing_mm and [round(step_mm, 6) for step_mm in self.spacing_mm]
        return {
            "number": self.number,
            "description": self.description,
            "plane": self.plane,
            "slices": self.slices,
            "echoes": self.echoes,
            "spacing_mm": spacing_mm,
            "rows": self.shape[1],
            "columns": self.shape[2],
            "problem": self.problem,
        }

    @cached_property
    def thumbnail(self) -> NDArray[np.uint8]:
        """The middle slice in its true proportions, or black if it cannot be read."""

        extent = np.multiply(self.shape[1:], (self.spacing_mm or (1, 1, 1))[1:])
        rows, columns = np.maximum(_THUMBNAIL_PIXELS * extent / extent.max() + 0.5, 1).astype(int)
        picture = Image.fromarray(self.middle_slice)
        small = np.asarray(picture.resize((columns, rows), Image.Resampling.BOX))
        darkest, brightest = np.percentile(small, (0.5, 99.5))
        scaled = (small - darkest) / (brightest - darkest or 1)
        return (255 * scaled.clip(0, 1)).astype(np.uint8)

    @cached_property
    def is_fat_suppressed(self) -> bool:
        return self.stack.fat_suppressed or looks_fat_suppressed(self.middle_slice)

    @cached_property
    @quietly()
    def middle_slice(self) -> NDArray[np.float32]:
        stack = self.stack
        flips = dict(zip(stack.reorder.order, stack.reorder.flips, strict=True))
        # Radiologists view coronal and axial slices with the patient's right on the left.
        flips[stack.reorder.order[0]] ^= True
        as_viewed = Reorder(stack.acquired_axes, tuple(flips[a] for a in stack.acquired_axes))
        try:
            values = stack.read_middle()[None] if stack.read_middle else stack.read(0, silent)
        except InputError:
            return np.zeros((1, 1), np.float32)
        values = as_viewed.array(values)
        with np.errstate(all="ignore"):
            middle = values[len(values) // 2].astype(np.float32, order="C")
        return np.nan_to_num(middle, posinf=0, neginf=0).clip(-1e30, 1e30)


class Catalogue:
    """What `open_input` found. Pixels are read only by `load`, and for thumbnails."""

    def __init__(self, stacks: Sequence[Stack]) -> None:
        taken = {stack.number for stack in stacks}
        highest = max((number for number in taken if number is not None), default=0)
        spare_numbers = itertools.count(highest + 1)
        entries: dict[int, SeriesEntry] = {}
        for stack in stacks:
            number = stack.number
            if number is None or number in entries:
                number = next(spare_numbers)
            entries[number] = SeriesEntry(number, stack)
        self.series = tuple(entries[number] for number in sorted(entries))

    @cached_property
    def default(self) -> SeriesEntry:
        """The sagittal, fat-suppressed series; of several, the one with the most slices."""
        return max(self._best, key=lambda entry: (entry.slices, -entry.number))

    @cached_property
    def _best(self) -> list[SeriesEntry]:
        # A damaged series keeps its rank, so that a worse one is never measured in its place.
        tests = (
            lambda entry: not entry.stack.is_localizer,
            lambda entry: entry.slices >= _FEWEST_SLICES_OF_A_KNEE,
            lambda entry: _thickness_problem(entry.stack) is None,
            lambda entry: not entry.stack.is_secondary,
            lambda entry: (
                entry.stack.number is not None or not looks_like_labels(entry.middle_slice)
            ),
            lambda entry: entry.plane in ("sagittal", "unknown"),
            lambda entry: entry.stack.fat_suppressed,
            lambda entry: entry.is_fat_suppressed,
        )
        best = list(self.series)
        for passes in tests:
            if len(best) > 1:
                best = [entry for entry in best if passes(entry)] or best
        return best

    def entry(self, number: int | None = None) -> SeriesEntry:
        if number is None:
            return self.default
        for entry in self.series:
            if entry.number == number:
                return entry
        numbers = ", ".join(str(entry.number) for entry in self.series)
        raise InputError(f"There is no series {number}. Choose one of: {numbers}.")

    @quietly()
    def load(
        self,
        series: int | None = None,
        echo: int | None = None,
        spacing_mm: Spacing | None = None,
        progress: Progress = silent,
    ) -> Series:
        """`series` is a number from the catalogue, and echoes count from 1."""
        entry = self.entry(series)
        stack = entry.stack
        if entry.problem:
            subject = f"Series {entry.number} cannot be used. " if len(self.series) > 1 else ""
            raise InputError(subject + entry.problem)
        echo = 1 if echo is None else echo
        if not 1 <= echo <= stack.echoes:
            choice = f"Choose from 1 to {stack.echoes}" if stack.echoes > 1 else "It has only one"
            raise InputError(f"Series {entry.number} has no echo {echo}. {choice}.")
        grid, source_grid = stack.grids(spacing_mm)
        notes = [*self._choice_notes(entry, series), *stack.notes, *_notes(entry, echo, spacing_mm)]
        values = stack.reorder.array(stack.read(echo - 1, progress))
        with np.errstate(all="ignore"):
            voxels = np.require(values, np.float32, ("C", "W"))
            if values.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all():
                np.nan_to_num(voxels, copy=False, posinf=0, neginf=0)
                notes.append("Voxels that were not numbers were set to 0.")
            require_one_knee(voxels, grid)
        progress(1.0, "Reading the images")
        return Series(
            voxels,
            grid,
            source_grid,
            number=entry.number,
            description=entry.description,
            echo=echo if stack.echoes > 1 else None,
            side=stack.side,
            slice_thickness_mm=stack.slice_thickness_mm if entry.plane == "sagittal" else None,
            simulated=stack.simulated,
            orientation_known=stack.orientation_known,
            notes=tuple(notes),
            dicom_headers=stack.dicom_headers(echo - 1),
        )

    def _choice_notes(self, entry: SeriesEntry, asked_for: int | None) -> list[str]:
        if asked_for is not None or len(self.series) == 1:
            return []
        qualities = [entry.plane] if entry.plane != "unknown" else []
        qualities += ["fat-suppressed"] if entry.is_fat_suppressed else []
        reason = f": it is {' and '.join(qualities)}" if qualities else ""
        # By number alone: notes go into study files, which hold no text from a header.
        notes = [f"Chose series {entry.number} of {len(self.series)} series{reason}."]
        if rivals := [f"series {other.number}" for other in self._best if other is not entry]:
            notes.append(f"Just as suitable, and perhaps another knee: {', '.join(rivals[:5])}.")
        return notes


def _thickness_problem(stack: Stack) -> str | None:
    if stack.plane in ("sagittal", "unknown") or stack.spacing_mm is None:
        return None
    if stack.grid.shape[stack.acquired_axes[0]] == 1:
        return f"It is a single {stack.plane} slice. Give a sagittal series."
    if stack.spacing_mm[0] <= MAX_RESLICED_SPACING_MM + 1e-3:
        return None
    return (
        f"The scan is {stack.plane}, with slices {stack.spacing_mm[0]:.1f} mm apart: too thick to "
        f"reslice, for which the limit is {MAX_RESLICED_SPACING_MM:g} mm. Give a sagittal series."
    )


def _notes(entry: SeriesEntry, echo: int, spacing_mm: Spacing | None) -> list[str]:
    notes = []
    if entry.echoes > 1:
        notes.append(f"Used echo {echo} of {entry.echoes}.")
    if entry.plane in ("coronal", "axial"):
        notes.append(f"Resliced from {entry.plane} to sagittal.")
    if spacing_mm and entry.spacing_mm and not np.allclose(spacing_mm, entry.spacing_mm, rtol=0.01):
        given, stated = (
            " × ".join(f"{s:.4g}" for s in mm) for mm in (spacing_mm, entry.spacing_mm)
        )
        notes.append(f"Used the spacing given, {given} mm, though the file says {stated} mm.")
    return notes
