"""Moving arrays between grids: reordering axes, and placing labels by physical coordinates."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from nibabel.orientations import inv_ornt_aff
from numpy.typing import NDArray

from cartcore.series import Grid, Spacing

Affine = NDArray[np.float64]
Box = tuple[slice, slice, slice]
LPS_FROM_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_STANDARD_DIRECTIONS_LPS = Grid.sagittal((1, 1, 1), (1, 1, 1)).affine_lps[:3, :3]


@dataclass(frozen=True, eq=False)
class RestatedGrid(Grid):
    """A grid that its file states otherwise: with no true orientation, or with a wrong spacing.

    Other programs know only `stated_affine_lps`, so exports and references use that one.
    """

    stated_affine_lps: Affine


class UnstatedGrid(Grid):
    """The grid of files that state none, such as pictures: what is drawn on them goes by index."""


def grid_to_json(grid: Grid) -> dict[str, Any]:
    """With all that exports and references need to know of the grid's file."""
    fields: dict[str, Any] = {"shape": list(grid.shape), "affine_lps": grid.affine_lps.tolist()}
    if isinstance(grid, RestatedGrid):
        fields["stated_affine_lps"] = grid.stated_affine_lps.tolist()
    return fields | ({"stated": False} if isinstance(grid, UnstatedGrid) else {})


def grid_from_json(fields: Mapping[str, Any]) -> Grid:
    slices, rows, columns = map(int, fields["shape"])
    shape, affine = (slices, rows, columns), np.array(fields["affine_lps"], float).reshape(4, 4)
    if "stated_affine_lps" in fields:
        return RestatedGrid(
            shape, affine, np.array(fields["stated_affine_lps"], float).reshape(4, 4)
        )
    return Grid(shape, affine) if fields.get("stated", True) else UnstatedGrid(shape, affine)


def as_stated(grid: Grid) -> Grid:
    return Grid(grid.shape, grid.stated_affine_lps) if isinstance(grid, RestatedGrid) else grid


def axis_steps_mm(affine: Affine) -> Spacing:
    first, second, third = np.linalg.norm(affine[:3, :3], axis=0).tolist()
    return first, second, third


def directions(affine: Affine) -> NDArray[np.float64]:
    return affine[:3, :3] / np.array(axis_steps_mm(affine))


@dataclass(frozen=True)
class Reorder:
    """New axis `n` is the old axis `order[n]`, reversed if `flips[n]`."""

    order: tuple[int, ...] = (0, 1, 2)
    flips: tuple[bool, ...] = (False, False, False)

    @classmethod
    def to_standard(cls, affine: Affine) -> "Reorder":
        """The reordering that comes nearest to the standard orientation."""
        cosines = _STANDARD_DIRECTIONS_LPS.T @ directions(affine)
        order = max(
            itertools.permutations(range(3)), key=lambda axes: abs(cosines[(0, 1, 2), axes]).sum()
        )
        return cls(order, tuple((cosines[(0, 1, 2), order] < 0).tolist()))

    def array(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.flip(array.transpose(self.order), tuple(np.flatnonzero(self.flips)))

    def grid(self, grid: Grid) -> Grid:
        """The same points in space, indexed in the new order."""
        slices, rows, columns = (grid.shape[axis] for axis in self.order)
        orientation = np.c_[range(3), np.where(self.flips, -1, 1)][np.argsort(self.order)]
        return Grid(
            (slices, rows, columns), grid.affine_lps @ inv_ornt_aff(orientation, grid.shape)
        )

    def declared_standard(self, grid: Grid) -> tuple[Grid, Affine]:
        """Declare the new order to be the standard orientation, whatever `grid` says.

        Returns the new grid, and the motion that takes points of the old space to the new.
        """
        reordered = self.grid(grid)
        standard = Grid.sagittal(reordered.shape, axis_steps_mm(reordered.affine_lps))
        return standard, standard.affine_lps @ np.linalg.inv(reordered.affine_lps)


def moved(grid: Grid, motion: Affine) -> Grid:
    """The grid after `motion`, still knowing what its file states."""
    return replace(grid, affine_lps=motion @ grid.affine_lps)


def place_labels(labels: NDArray[Any], grid: Grid, target: Grid) -> NDArray[Any]:
    """`labels` on `target`: each voxel takes the label nearest in space, or 0 outside `grid`."""
    index_from_target = np.linalg.inv(grid.affine_lps) @ target.affine_lps
    reorder = Reorder.to_standard(
        _STANDARD_DIRECTIONS_LPS @ np.linalg.inv(index_from_target)[:3, :3]
    )
    if reorder.grid(grid).matches(target):
        return np.ascontiguousarray(reorder.array(labels))

    # SciPy's `affine_transform` takes ten times as long over a knee.
    placed = np.zeros(target.shape, labels.dtype)
    box = bounding_box(labels)
    if not labels[box].size:
        return placed
    corners = [(*c, 1) for c in itertools.product(*((s.start - 1, s.stop) for s in box))]
    reach = (np.linalg.inv(index_from_target) @ np.transpose(corners))[:3]
    first = np.clip(np.floor(reach.min(axis=1)), 0, target.shape).astype(int)
    stop = np.clip(np.ceil(reach.max(axis=1)) + 1, 0, target.shape).astype(int)
    # The border of zeros takes every index that falls outside.
    padded = np.pad(labels[box], 1)
    rows, columns = np.ogrid[first[1] : stop[1], first[2] : stop[2]]
    in_plane = [
        # The small excess makes a point halfway between two voxels always round the same way.
        (line[1] * rows + line[2] * columns + line[3] + 1.501 - part.start).astype(np.float32)
        for line, part in zip(index_from_target, box, strict=False)
    ]
    for index in range(first[0], stop[0]):
        nearest = tuple(
            np.clip(plane + np.float32(step * index), 0, size - 1).astype(np.intp)
            for plane, step, size in zip(
                in_plane, index_from_target[:3, 0], padded.shape, strict=True
            )
        )
        placed[index, first[1] : stop[1], first[2] : stop[2]] = padded[nearest]
    return placed


def bounding_box(labels: NDArray[Any]) -> Box:
    """The smallest box around all that is not 0. That of an empty array holds no voxel."""
    in_plane = labels.max(axis=0)
    profiles = labels.max(axis=(1, 2)), in_plane.max(axis=1), in_plane.max(axis=0)
    slices, rows, columns = (
        slice(used[0], used[-1] + 1) if used.size else slice(0, 0)
        for used in map(np.flatnonzero, profiles)
    )
    return slices, rows, columns


def true_runs(flags: NDArray[Any]) -> list[list[int]]:
    """The first and stop index of each unbroken run of true values."""
    padded = np.concatenate([[False], flags, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
