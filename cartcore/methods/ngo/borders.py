"""A cartilage as two borders in each column, and how those become outlines and labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions import SearchRegion
from cartcore.anatomy.regions.search import COLUMN_STEP_MM, Depths, Indices, Strip
from cartcore.anatomy.regions.surface import Vectors
from cartcore.geometry import true_runs
from cartcore.methods.interface import Scene
from cartcore.methods.polygons import pixels_inside
from cartcore.segmentation import Cartilage, Labels, Mask

_SHORTEST_RUN_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class Borders:
    """Where cartilage starts and ends along each column; meaningless where `present` is false."""

    inner_mm: Depths
    outer_mm: Depths
    present: Mask

    @property
    def thickness_mm(self) -> Depths:
        return (self.outer_mm - self.inner_mm) * self.present


@dataclass(frozen=True, eq=False)
class Outline:
    """A polygon that runs clockwise, as a slice is shown, round one piece of cartilage."""

    slice_index: int
    cartilage: Cartilage
    points_mm: Vectors


def wanted_strips(scene: Scene, region: SearchRegion) -> list[Strip]:
    return [s for s in region.strips if scene.slices is None or s.slice_index in scene.slices]


def starting_columns(region: SearchRegion, brightness: NDArray[np.floating]) -> Indices:
    """Each strip's first column, the brightest of its middle third, and its last."""
    scans = np.empty((len(region.strips), 3), dtype=np.intp)
    for scan, strip in zip(scans, region.strips, strict=True):
        third = (strip.stop - strip.first) // 3
        middle = brightness[strip.first + third : strip.stop - third]
        scan[:] = strip.first, strip.first + third + middle.argmax(), strip.stop - 1
    return scans


def runs(strip: Strip, present: Mask) -> list[slice]:
    """The unbroken stretches of cartilage columns in a strip."""
    return [
        slice(strip.first + first, strip.first + stop)
        for first, stop in true_runs(present[strip.columns])
        if stop - first >= _SHORTEST_RUN_COLUMNS
    ]


def outlines(region: SearchRegion, borders: Borders, strips: Iterable[Strip]) -> Iterator[Outline]:
    for strip in strips:
        for run in runs(strip, borders.present):
            # A column stands for the half step on either side of it, the end ones too.
            half_steps = region.directions[run][[0, -1], ::-1] * (-1, 1) * COLUMN_STEP_MM / 2
            sides = []
            for depths_mm in (borders.inner_mm, borders.outer_mm):
                side = region.points_mm(run, depths_mm[run])
                side[0] -= half_steps[0]
                side[-1] += half_steps[1]
                sides.append(side)
            yield Outline(strip.slice_index, strip.cartilage, np.vstack([sides[0], sides[1][::-1]]))


def paint(region: SearchRegion, pieces: Iterable[Outline]) -> Labels:
    """Fill the outlines. A pixel that two cartilages claim goes to the nearer joint surface."""
    labels = np.zeros(region.grid.shape, dtype=np.uint8)
    pixel_mm = np.array(region.grid.spacing_mm[1:])
    for piece in pieces:
        plane, label = labels[piece.slice_index], piece.cartilage.label
        rows, columns = pixels_inside(piece.points_mm / pixel_mm, plane.shape, clockwise_only=True)
        earlier = plane[rows, columns]
        plane[rows, columns] = label
        contested = (earlier != 0) & (earlier != label)
        if contested.any():
            rows, columns, earlier = rows[contested], columns[contested], earlier[contested]
            near = (region.slice_indices == piece.slice_index).nonzero()[0]
            places = region.places_mm[near]
            distances = (rows[:, None] * pixel_mm[0] - places[:, 0]) ** 2
            distances += (columns[:, None] * pixel_mm[1] - places[:, 1]) ** 2
            own, other = (
                distances.min(axis=1, where=region.labels[near] == owner, initial=np.inf)
                for owner in (label, earlier[:, None])
            )
            keeps = other < own
            plane[rows[keeps], columns[keeps]] = earlier[keeps]
    return labels
