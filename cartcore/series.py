"""An MR volume and its place in the patient.

Arrays are indexed (slice, row, column). In a `Series`, slices run towards the patient's right,
rows from superior to inferior and columns from anterior to posterior. Physical coordinates are
DICOM's: millimetres towards left, posterior and superior (LPS).
"""

import hashlib
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError

Spacing = tuple[float, float, float]
"""Millimetres between slice positions, between rows and between columns."""


class Side(StrEnum):
    LEFT = "left"
    RIGHT = "right"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"There is no side {value!r}. Give left or right.")


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxel centres lie: `affine_lps` maps (slice, row, column, 1) to LPS millimetres."""

    shape: tuple[int, int, int]
    affine_lps: NDArray[np.float64]

    @classmethod
    def sagittal(cls, shape: tuple[int, ...], spacing_mm: Spacing) -> "Grid":
        """A straight sagittal grid in the orientation of a `Series`, centred on the origin."""
        slices, rows, columns = shape
        affine = np.eye(4)
        affine[:3, :3] = np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]]) * np.array(spacing_mm)
        affine[:3, 3] = -affine[:3, :3] @ ((np.array(shape) - 1) / 2)
        return cls((slices, rows, columns), affine)

    @property
    def slice_normal(self) -> NDArray[np.float64]:
        """The unit normal of the slices, pointing the way that slice numbers rise."""
        normal = np.cross(self.affine_lps[:3, 1], self.affine_lps[:3, 2])
        return normal * np.sign(normal @ self.affine_lps[:3, 0]) / np.linalg.norm(normal)

    @cached_property
    def spacing_mm(self) -> Spacing:
        row_mm, column_mm = np.linalg.norm(self.affine_lps[:3, 1:3], axis=0)
        return float(self.slice_normal @ self.affine_lps[:3, 0]), float(row_mm), float(column_mm)

    @property
    def pixel_area_mm2(self) -> float:
        return self.spacing_mm[1] * self.spacing_mm[2]

    @property
    def voxel_volume_mm3(self) -> float:
        return self.spacing_mm[0] * self.pixel_area_mm2

    @property
    def slice_positions_mm(self) -> NDArray[np.float64]:
        """Each slice's signed distance from the patient origin, along the slice normal."""
        first_mm = float(self.slice_normal @ self.affine_lps[:3, 3])
        return first_mm + np.arange(self.shape[0], dtype=np.float64) * self.spacing_mm[0]

    def matches(self, other: "Grid") -> bool:
        """Whether both put the same voxels in the same places, to within a header's rounding."""
        return self.shape == other.shape and np.allclose(
            self.affine_lps, other.affine_lps, atol=1e-3
        )


@dataclass(frozen=True, eq=False)
class Series:
    """One sagittal MR volume in the standard orientation.

    `source_grid` is the input file's own grid, to which exports go back; None means `grid`.
    `notes` tell the user what loading chose or repaired. `orientation_known` is false for
    pictures, which do not say which way is up. `dicom_headers` hold the patient's identity and
    serve the DICOM SEG export alone: they are never shown or stored.
    """

    voxels: NDArray[np.float32]
    grid: Grid
    source_grid: Grid | None = None
    number: int | None = None
    description: str = ""
    echo: int | None = None
    side: Side | None = None
    slice_thickness_mm: float | None = None
    simulated: bool = False
    orientation_known: bool = True
    notes: tuple[str, ...] = ()
    dicom_headers: tuple[Any, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.voxels.shape != self.grid.shape:
            raise ValueError(f"Voxels have shape {self.voxels.shape}, the grid {self.grid.shape}.")

    @property
    def spacing_mm(self) -> Spacing:
        return self.grid.spacing_mm

    def taken_as(self, side: Side | str | None) -> "Series":
        """With the side that the user gives, if any, and a note if the header says otherwise."""
        note = f"Taken as a {side} knee, as given, though the header says {self.side}."
        notes = (*self.notes, note) if side and self.side not in (None, side) else self.notes
        return replace(self, side=Side(side), notes=notes) if side else self

    @cached_property
    def voxel_hash(self) -> str:
        """SHA-256 of the shape and the voxels: the same scan has the same hash in any format."""
        digest = hashlib.sha256(repr(self.voxels.shape).encode())
        digest.update(np.ascontiguousarray(self.voxels, dtype="<f4").data)
        return digest.hexdigest()
