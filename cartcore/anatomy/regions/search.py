"""Search regions as columns: straight lines that start in bone and cross the cartilage.

Side by side, the columns of one stretch of joint surface form a strip, a picture in which the
cartilage lies flat with its bone on one side. All strips of a knee share one set of arrays.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.regions.surface import POINT_STEP_MM, Vectors
from cartcore.segmentation import Cartilage, Labels
from cartcore.series import Grid

COLUMN_STEP_MM = POINT_STEP_MM
DEPTH_STEP_MM = 0.25
INSIDE_BONE_MM = 3.0

_NEIGHBOUR_REACH_MM = 4.0
_RIM_REACH_MM = 12.0

Indices = NDArray[np.intp]
Depths = NDArray[np.float64]
"""Millimetres from each column's start, one value a column."""


@dataclass(frozen=True)
class Strip:
    """The columns `first` up to `stop`, which cross one cartilage in one slice."""

    slice_index: int
    cartilage: Cartilage
    first: int
    stop: int

    @property
    def columns(self) -> slice:
        return slice(self.first, self.stop)


@dataclass(frozen=True, eq=False)
class SearchRegion:
    """The columns of every strip of a knee.

    A column runs from `starts_mm` along the unit vector in `directions` and is sampled at
    `depths_mm`. Its own bone ends between `bone_from_mm` and `bone_to_mm`. It meets another bone
    at `facing_bone_mm`, which is infinite where it meets none or the region does not know.
    `places_mm` says roughly where it crosses the joint surface, to match it in other slices.
    """

    kind: str
    grid: Grid
    strips: tuple[Strip, ...]
    depths_mm: NDArray[np.float64]
    starts_mm: Vectors
    directions: Vectors
    places_mm: Vectors
    bone_from_mm: float
    bone_to_mm: float
    facing_bone_mm: Depths

    def __len__(self) -> int:
        return len(self.starts_mm)

    def per_column(self, values: list[int]) -> Indices:
        """Spread one whole number for each strip over that strip's columns."""
        widths = [strip.stop - strip.first for strip in self.strips]
        return np.repeat(np.array(values, dtype=np.intp), widths)

    @cached_property
    def slice_indices(self) -> Indices:
        return self.per_column([strip.slice_index for strip in self.strips])

    @cached_property
    def labels(self) -> Indices:
        return self.per_column([strip.cartilage.label for strip in self.strips])

    @cached_property
    def plates(self) -> list[Indices]:
        """The columns of each cartilage that has any."""
        plates = (np.flatnonzero(self.labels == cartilage.label) for cartilage in Cartilage)
        return [columns for columns in plates if len(columns)]

    @cached_property
    def surface_mm(self) -> Depths:
        """How far along each column the locator has its own bone end."""
        return ((self.places_mm - self.starts_mm) * self.directions).sum(axis=1)

    @cached_property
    def place_in_strip(self) -> Indices:
        return np.arange(len(self)) - self._strip_ends[0]

    @cached_property
    def _strip_ends(self) -> tuple[Indices, Indices]:
        firsts = self.per_column([strip.first for strip in self.strips])
        return firsts, self.per_column([strip.stop - 1 for strip in self.strips])

    @cached_property
    def _offset_columns(self) -> dict[int, Indices]:
        return {}

    def along(self, offset: int) -> Indices:
        """For each column the one `offset` further along its strip, or else the strip's last."""
        if offset not in self._offset_columns:
            self._offset_columns[offset] = np.clip(np.arange(len(self)) + offset, *self._strip_ends)
        return self._offset_columns[offset]

    @cached_property
    def across(self) -> Indices:
        """Shape (2, columns): each column's match in the slice before and after, or else itself."""
        matches = np.tile(np.arange(len(self)), (2, 1))
        by_plate: dict[tuple[int, Cartilage], list[Strip]] = {}
        for strip in self.strips:
            by_plate.setdefault((strip.slice_index, strip.cartilage), []).append(strip)
        # Matching columns also point the same way, which matters at the corners of boxes.
        places = np.hstack([self.places_mm, _NEIGHBOUR_REACH_MM * self.directions])
        for (index, cartilage), own in by_plate.items():
            for side, step in enumerate((-1, 1)):
                if other := by_plate.get((index + step, cartilage)):
                    ends = own[0].first, own[-1].stop, other[0].first, other[-1].stop
                    _match(places, *ends, _NEIGHBOUR_REACH_MM**2, matches[side])
        return matches

    @cached_property
    def stretch(self) -> NDArray[np.float64]:
        """How much thicker than it is a layer looks in the slice, where the surface is oblique."""
        before, after = self.across
        shift_mm = ((self.places_mm[after] - self.places_mm[before]) * self.directions).sum(axis=1)
        apart = np.maximum(self.slice_indices[after] - self.slice_indices[before], 1)
        return np.minimum(np.hypot(1, shift_mm / (apart * self.grid.spacing_mm[0])), 2)

    @cached_property
    def rim_mm(self) -> Depths:
        """About how far each column is from the rim of its joint surface, in or across slices.

        A box does not know, and neither does the edge of the stack: there it is `_RIM_REACH_MM`.
        """
        if self.kind == "box":
            return np.full(len(self), _RIM_REACH_MM)
        own, (firsts, lasts) = np.arange(len(self)), self._strip_ends
        rim_mm = np.minimum(np.minimum(own - firsts, lasts - own) * COLUMN_STEP_MM, _RIM_REACH_MM)
        slice_mm, inside_stack = (
            self.grid.spacing_mm[0],
            np.stack([self.slice_indices > 0, self.slice_indices < self.grid.shape[0] - 1]),
        )
        unmatched = ((self.across == own) & inside_stack).any(axis=0)
        rim_mm[unmatched] = np.minimum(rim_mm[unmatched], slice_mm / 2 * self.stretch[unmatched])
        for _ in range(int(_RIM_REACH_MM / slice_mm)):
            rim_mm = np.minimum(rim_mm, rim_mm[self.across].min(axis=0) + slice_mm * self.stretch)
        return rim_mm

    @cached_property
    def last_inner_mm(self) -> Depths:
        """`bone_to_mm`, or less where a layer that starts so far out is the facing bone's."""
        halfway_mm = (INSIDE_BONE_MM + self.facing_bone_mm) / 2
        return np.clip(halfway_mm - 0.5, self.bone_to_mm - 0.75, self.bone_to_mm)

    def strips_in(self, slice_index: int) -> list[Strip]:
        return [strip for strip in self.strips if strip.slice_index == slice_index]

    def to_pixels(self, points_mm: Vectors) -> NDArray[np.float64]:
        return points_mm / self.grid.spacing_mm[1:]

    def points_mm(self, columns: slice | Indices, depths_mm: Depths) -> Vectors:
        """Where the given depth of each of these columns lies in its slice."""
        return self.starts_mm[columns] + depths_mm[:, None] * self.directions[columns]

    def sample(self, volume: NDArray) -> NDArray[np.float32]:
        """Shape (columns, depths): the volume along every column, interpolated linearly."""
        pixel_mm = np.array(self.grid.spacing_mm[1:])
        profiles = np.empty((len(self), len(self.depths_mm)), dtype=np.float32)
        starts, steps = self.starts_mm / pixel_mm, self.directions * DEPTH_STEP_MM / pixel_mm
        volume = np.ascontiguousarray(volume, dtype=np.float32).view()
        volume.flags.writeable = False  # one compiled signature, whatever the caller holds
        _sample(volume, self.slice_indices, starts, steps, profiles)
        return profiles

    def look_up(self, labels: Labels, depths_mm: NDArray[np.float64]) -> Labels:
        """Shape (columns, depths): the nearest pixel's label at these depths of every column."""
        pixel_mm = np.array(self.grid.spacing_mm[1:])
        labels = np.ascontiguousarray(labels).view()
        labels.flags.writeable = False
        starts, directions = self.starts_mm / pixel_mm, self.directions / pixel_mm
        return _look_up(labels, self.slice_indices, starts, directions, depths_mm)


@njit(cache=True, nogil=True)
def _match(
    places: NDArray[np.float64],
    first: int,
    stop: int,
    other_first: int,
    other_stop: int,
    reach_squared: float,
    matches: Indices,
) -> None:
    for column in range(first, stop):
        nearest = reach_squared
        for other in range(other_first, other_stop):
            distance = 0.0
            for axis in range(4):
                step = places[column, axis] - places[other, axis]
                distance += step * step
            if distance < nearest:
                nearest, matches[column] = distance, other


@njit(cache=True, nogil=True)
def _sample(
    volume: NDArray[np.float32],
    slice_indices: Indices,
    starts: Vectors,
    steps: Vectors,
    profiles: NDArray[np.float32],
) -> None:
    last_row, last_column = volume.shape[1] - 1.001, volume.shape[2] - 1.001
    for line in range(profiles.shape[0]):
        z = slice_indices[line]
        for depth in range(profiles.shape[1]):
            row = min(max(starts[line, 0] + depth * steps[line, 0], 0.0), last_row)
            column = min(max(starts[line, 1] + depth * steps[line, 1], 0.0), last_column)
            y, x = int(row), int(column)
            down, right = row - y, column - x
            upper = volume[z, y, x] * (1 - right) + volume[z, y, x + 1] * right
            lower = volume[z, y + 1, x] * (1 - right) + volume[z, y + 1, x + 1] * right
            profiles[line, depth] = upper * (1 - down) + lower * down


@njit(cache=True, nogil=True)
def _look_up(
    labels: Labels,
    slice_indices: Indices,
    starts: Vectors,
    directions: Vectors,
    depths_mm: NDArray[np.float64],
) -> Labels:
    found = np.empty((len(starts), len(depths_mm)), dtype=np.uint8)
    for line in range(len(starts)):
        for depth in range(len(depths_mm)):
            y = int(starts[line, 0] + 0.5 + depths_mm[depth] * directions[line, 0])
            x = int(starts[line, 1] + 0.5 + depths_mm[depth] * directions[line, 1])
            y, x = min(max(y, 0), labels.shape[1] - 1), min(max(x, 0), labels.shape[2] - 1)
            found[line, depth] = labels[slice_indices[line], y, x]
    return found
