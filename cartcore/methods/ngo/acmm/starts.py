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
from cartcore.methods.ngo.borders import Borders, Outline, runs, wanted_strips
from cartcore.methods.ngo.bssm import detection_of
from cartcore.methods.ngo.bssm.candidates import THINNEST_MM
from cartcore.methods.polygons import pixels_inside
from cartcore.methods.strips import Profiles, at_depth, on_slice, region_of
from cartcore.segmentation import Cartilage

_STEEPEST_SLOPE = 1.0
"""In contrasts per millimetre: an edge this sharp would stop the balloon."""
_MOST_BRAKING = 0.8
"""Under 1, so that a snake can leave an edge that the classifier was taught is no border."""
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


def snakes(
    scene: Scene, parameters: AcmmParameters, probabilities: Profiles, start: Borders | None = None
) -> Iterator[Snake]:
    """Every snake of the wanted slices, from BSSM's borders unless another `start` is given.

    A drawing replaces the pieces that it touches.
    """
    region, detection = region_of(scene), detection_of(scene)
    slopes = np.abs(np.gradient(detection.profiles, DEPTH_STEP_MM, axis=1))
    gradients = np.minimum(slopes / _STEEPEST_SLOPE, _MOST_BRAKING)
    terrain = Terrain(probabilities, gradients, (COLUMN_STEP_MM, DEPTH_STEP_MM))
    from_borders = closed_snakes if parameters.contour == "closed" else _open_snakes
    for strip in wanted_strips(scene, region):
        drawings = scene.start_contours.get(strip.slice_index, ())
        for snake in from_borders(region, strip, start or detection.borders, terrain, parameters):
            if not any(
                _overlap(region, drawn, region.to_pixels(snake.outline().points_mm))
                for cartilage, drawn in drawings
                if cartilage is strip.cartilage
            ):
                yield snake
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


def closed_snakes(
    region: SearchRegion,
    strip: Strip,
    start: Borders,
    terrain: Terrain,
    parameters: AcmmParameters,
    as_published: bool = False,
) -> Iterator[Snake]:
    """One closed contour round each piece that the start has in this strip."""
    own = Terrain(
        terrain.probabilities[strip.columns], terrain.gradients[strip.columns], terrain.spacing_mm
    )
    for run in runs(strip, start.present):
        along_mm = (np.arange(run.start, run.stop) - strip.first) * COLUMN_STEP_MM
        inner = np.column_stack([along_mm, start.inner_mm[run]])
        outer = np.column_stack([along_mm, start.outer_mm[run]])[::-1]
        contour = np.vstack([inner, outer])
        steps = evolve(contour, own, parameters, closed=True, as_published=as_published)
        yield Snake(strip.slice_index, strip.cartilage, steps, partial(_bend, region, strip))


def _open_snakes(
    region: SearchRegion, strip: Strip, start: Borders, terrain: Terrain, parameters: AcmmParameters
) -> Iterator[Snake]:
    """Two open contours along the whole strip, cut into pieces where they end up collapsed.

    Over the start's holes they begin collapsed, and the balloon may open them.
    """
    own = strip.columns
    middle_mm = (start.inner_mm[own] + start.outer_mm[own]) / 2
    # Where the start's middle line misses the classifier's cartilage, its likeliest depth serves.
    likeliest_mm = region.depths_mm[terrain.probabilities[own].argmax(axis=1)]
    is_astray = at_depth(terrain.probabilities[own], middle_mm) < 0.5
    is_astray &= terrain.probabilities[own].max(axis=1) > 0.5
    middle_mm = np.where(is_astray, likeliest_mm, middle_mm)
    along_mm = np.arange(len(middle_mm)) * COLUMN_STEP_MM
    sides = []
    for border_mm, way in ((start.inner_mm, 1), (start.outer_mm, -1)):
        # Each takes the other's side of the middle line for cartilage, so the two cannot cross.
        beyond = way * (region.depths_mm - middle_mm[:, None]) > 0
        seen = np.maximum(terrain.probabilities[own], beyond)
        points = np.column_stack(
            [along_mm, np.where(start.present[own], border_mm[own], middle_mm)]
        )
        half = Terrain(seen, terrain.gradients[own], terrain.spacing_mm)
        sides.append(np.array(evolve(points[::way], half, parameters, closed=False))[:, ::way])
    iterations = np.arange(max(map(len, sides)))
    inner, outer = (side.take(iterations, axis=0, mode="clip") for side in sides)
    is_open = outer[-1, :, 1] - inner[-1, :, 1] > THINNEST_MM
    for run in runs(replace(strip, first=0, stop=len(is_open)), is_open):
        steps = list(np.concatenate([inner[:, run], outer[:, run][:, ::-1]], axis=1))
        yield Snake(strip.slice_index, strip.cartilage, steps, partial(_bend, region, strip))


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
    # A drawing has far to go, so its points are spaced out again every few iterations at first.
    rough = replace(parameters, iterations=min(_ROUGH_ITERATIONS, parameters.iterations))
    steps = [points]
    for stage in [rough] * _ROUGH_ROUNDS + [parameters]:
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
