"""Where snakes start and crawl: from BSSM in the straight strips, or from a drawing on a slice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cartcore.anatomy.regions.search import COLUMN_STEP_MM, DEPTH_STEP_MM, SearchRegion, Strip
from cartcore.anatomy.regions.surface import Vectors, resample_closed
from cartcore.methods.interface import Points, Scene
from cartcore.methods.ngo.acmm.parameters import AcmmParameters
from cartcore.methods.ngo.acmm.snake import Terrain, evolve
from cartcore.methods.ngo.borders import Outline, runs, wanted_strips
from cartcore.methods.ngo.bssm import detection_of
from cartcore.methods.polygons import pixels_inside
from cartcore.methods.strips import Profiles, on_slice, region_of
from cartcore.segmentation import Cartilage

_STEEPEST_SLOPE = 1.0
"""In contrasts per millimetre: an edge this sharp would stop the balloon."""
_MOST_BRAKING = 0.8
"""Under 1, so that a snake can leave an edge that the classifier was taught is no border."""
_ROUGH_STEP_MM = 0.15
_ROUGH_ROUNDS, _ROUGH_ITERATIONS = 4, 6


@dataclass(frozen=True, eq=False)
class Snake:
    """The contour round one piece of cartilage after each iteration, in its terrain's own frame.

    Two open contours are joined end to end. `to_slice` gives millimetres on the slice.
    """

    slice_index: int
    cartilage: Cartilage
    steps: list[Vectors]
    to_slice: Callable[[Vectors], Vectors]

    def outline(self, step: int = -1) -> Outline:
        return Outline(self.slice_index, self.cartilage, self.to_slice(self.steps[step]))


def snakes(scene: Scene, parameters: AcmmParameters, probabilities: Profiles) -> Iterator[Snake]:
    """Every snake of the wanted slices. A drawing replaces the pieces of BSSM's that it touches."""
    region, detection = region_of(scene), detection_of(scene)
    slopes = np.abs(np.gradient(detection.profiles, DEPTH_STEP_MM, axis=1))
    gradients = np.minimum(slopes / _STEEPEST_SLOPE, _MOST_BRAKING)
    borders = detection.borders
    for strip in wanted_strips(scene, region):
        terrain = Terrain(
            probabilities[strip.columns], gradients[strip.columns], (COLUMN_STEP_MM, DEPTH_STEP_MM)
        )
        drawings = scene.start_contours.get(strip.slice_index, ())
        to_slice = partial(_bend, region, strip)
        for run in runs(strip, borders.present):
            along_mm = (np.arange(run.start, run.stop) - strip.first) * COLUMN_STEP_MM
            inner = np.column_stack([along_mm, borders.inner_mm[run]])
            outer = np.column_stack([along_mm, borders.outer_mm[run]])[::-1]
            if not any(
                _overlap(region, drawn, region.to_pixels(to_slice(np.vstack([inner, outer]))))
                for cartilage, drawn in drawings
                if cartilage is strip.cartilage
            ):
                steps = _from_borders(inner, outer, terrain, parameters)
                yield Snake(strip.slice_index, strip.cartilage, steps, to_slice)
    for index, drawings in scene.start_contours.items():
        if scene.slices is None or index in scene.slices:
            for cartilage, drawn in drawings:
                strips = [each for each in region.strips_in(index) if each.cartilage is cartilage]
                seen, steep = (
                    on_slice(region, each, strips) for each in (probabilities, gradients)
                )
                steps = _from_drawing(
                    drawn, Terrain(seen, steep, region.grid.spacing_mm[1:]), parameters
                )
                yield Snake(index, cartilage, steps, np.flipud)


def _from_borders(
    inner: Vectors, outer: Vectors, terrain: Terrain, parameters: AcmmParameters
) -> list[Vectors]:
    if parameters.contour == "closed":
        return evolve(np.vstack([inner, outer]), terrain, parameters, closed=True)
    sides = [evolve(side, terrain, parameters, closed=False) for side in (inner, outer)]
    count = max(map(len, sides))
    return list(np.concatenate([side + side[-1:] * (count - len(side)) for side in sides], axis=1))


def _from_drawing(drawn: Points, terrain: Terrain, parameters: AcmmParameters) -> list[Vectors]:
    """Outside the search region nothing is known better than the drawing, so there it stays."""
    points = resample_closed(np.asarray(drawn) * terrain.spacing_mm, COLUMN_STEP_MM)
    rows, columns = points.T
    if rows @ np.roll(columns, -1) < columns @ np.roll(rows, -1):
        points = points[::-1]
    known = ~np.isnan(terrain.probabilities)
    reachable = Terrain(
        np.nan_to_num(terrain.probabilities), np.nan_to_num(terrain.gradients), terrain.spacing_mm
    )
    # A drawing is far rougher than BSSM's outline, so it first moves in long and supple steps.
    supple = replace(parameters, continuity=parameters.continuity / 3)
    rough = replace(
        supple, step_mm=_ROUGH_STEP_MM, iterations=min(_ROUGH_ITERATIONS, parameters.iterations)
    )
    steps = [points]
    for stage in [rough] * _ROUGH_ROUNDS + [supple]:
        points = resample_closed(steps[-1], COLUMN_STEP_MM)
        pixels = np.clip(np.rint(points / terrain.spacing_mm), 0, np.array(known.shape) - 1)
        pinned = ~known[tuple(pixels.astype(int).T)]
        steps += evolve(points, reachable, stage, closed=True, pinned=pinned)[1:]
    return steps


def _bend(region: SearchRegion, strip: Strip, points_mm: Vectors) -> Vectors:
    """From distance along a strip and depth, to the slice."""
    position = np.clip(points_mm[:, 0] / COLUMN_STEP_MM, 0, strip.stop - strip.first - 1.001)
    columns, share = strip.first + position.astype(np.intp), position[:, None] % 1
    near, far = (region.points_mm(each, points_mm[:, 1]) for each in (columns, columns + 1))
    return near + share * (far - near)


def _overlap(region: SearchRegion, *polygons: Points) -> bool:
    shape = region.grid.shape[1:]
    first, second = (np.ravel_multi_index(pixels_inside(each, shape), shape) for each in polygons)
    return bool(np.isin(first, second).any())
