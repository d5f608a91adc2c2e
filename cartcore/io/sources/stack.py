"""What every reader gives: one stack of images as stored, not yet read, and its way to a Series."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.geometry import Reorder, RestatedGrid, UnstatedGrid, axis_steps_mm, directions, moved
from cartcore.io.sources import limits
from cartcore.io.sources.refusals import MissingSpacing
from cartcore.progress import Progress
from cartcore.series import Grid, Side, Spacing

PLANES = ("sagittal", "axial", "coronal")
"""The plane that lies across each axis of the standard orientation."""
_MAX_SHEAR_COSINE = 0.02


@dataclass(frozen=True, eq=False)
class Stack:
    """`read` takes an echo's index and gives its values on `grid`, the file's own grid.

    `spacing_doubt` says why the spacing is not known, and `problem` why nothing can be read.
    `states_grid` is false where other programs find no geometry in the files either.
    """

    grid: Grid
    read: Callable[[int, Progress], NDArray[Any]]
    description: str
    number: int | None = None
    echoes: int = 1
    slice_axis: int | None = None
    orientation_known: bool = True
    states_grid: bool = True
    spacing_doubt: str | None = None
    problem: str | None = None
    read_middle: Callable[[], NDArray[Any]] | None = None
    side: Side | None = None
    slice_thickness_mm: float | None = None
    simulated: bool = False
    fat_suppressed: bool = False
    is_localizer: bool = False
    is_secondary: bool = False
    notes: tuple[str, ...] = ()
    dicom_headers: Callable[[int], tuple[Any, ...]] = field(default=lambda echo: (), repr=False)
    fields: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def reorder(self) -> Reorder:
        """To the standard orientation or, where that is not known, to a first try at it."""
        nearest = Reorder.to_standard(self.grid.affine_lps)
        if self.orientation_known or (self.states_grid and nearest.order[0] == self._across):
            return nearest
        return Reorder((self._across, *(axis for axis in range(3) if axis != self._across)))

    @property
    def acquired_axes(self) -> tuple[int, ...]:
        """The grid's axes as slices, rows and columns of the plane of acquisition."""
        order = self.reorder.order
        return self._across, *(axis for axis in (*order[1:], order[0]) if axis != self._across)

    @property
    def plane(self) -> str:
        if not self.orientation_known:
            return "unknown"
        return PLANES[self.reorder.order.index(self._across)]

    @property
    def _across(self) -> int:
        """The axis across the slices. A volume file does not say, but it is the coarse one."""
        if self.slice_axis is not None:
            return self.slice_axis
        if 1 in self.grid.shape:
            return self.grid.shape.index(1)
        steps_mm = axis_steps_mm(self.grid.affine_lps)
        if max(steps_mm) > 1.2 * float(np.median(steps_mm)):
            return int(np.argmax(steps_mm))
        if self.orientation_known:
            return Reorder.to_standard(self.grid.affine_lps).order[0]
        return int(np.argmin(self.grid.shape))

    @property
    def spacing_mm(self) -> Spacing | None:
        """Along `acquired_axes`."""
        if self.spacing_doubt:
            return None
        return Reorder(self.acquired_axes).grid(self.grid).spacing_mm

    def grids(self, spacing_mm: Spacing | None = None) -> tuple[Grid, Grid]:
        """The grid in the standard orientation, and the file's own grid in the same space."""
        source = self.grid
        if spacing_mm is not None:
            source = self._respaced(spacing_mm)
        elif self.spacing_doubt:
            raise MissingSpacing(
                f"{self.spacing_doubt} Give the spacing in millimetres between slices, rows and "
                "columns, as in --spacing 1.5,0.31,0.31."
            )
        if not self.states_grid:
            source = UnstatedGrid(source.shape, source.affine_lps)
        elif not self.orientation_known or spacing_mm is not None:
            source = RestatedGrid(source.shape, source.affine_lps, self.grid.affine_lps)
        if self.orientation_known:
            _require_right_angles(source)
            return self.reorder.grid(source), source
        standard, motion = self.reorder.declared_standard(source)
        return standard, moved(source, motion)

    def _respaced(self, spacing_mm: Spacing) -> Grid:
        if len(spacing_mm) != 3 or not limits.is_plausible_spacing(spacing_mm):
            raise InputError(
                "The spacing must be three numbers from {:g} to {:g} mm: between slices, rows "
                "and columns.".format(*limits.SPACING_RANGE_MM)
            )
        affine = self.grid.affine_lps.copy()
        affine[:3, :3] = directions(affine) * np.array(spacing_mm)[np.argsort(self.acquired_axes)]
        return Grid(self.grid.shape, affine)


def _require_right_angles(grid: Grid) -> None:
    axes = directions(grid.affine_lps)
    shear = abs(axes.T @ axes - np.eye(3)).max()
    if shear > _MAX_SHEAR_COSINE:
        raise InputError(
            f"The image is sheared by {np.degrees(np.arcsin(min(shear, 1))):.0f}°, so thickness "
            "cannot be measured on it. Resample it to a rectangular grid."
        )
