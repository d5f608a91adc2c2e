"""The greedy snake: each point in turn moves to the least energy among its neighbours."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.regions.surface import Vectors
from cartcore.methods.ngo.acmm.parameters import AcmmParameters
from cartcore.segmentation import Mask

_STIFFNESS_PER_MM = 3.0
"""Makes the continuity energy, a squared length, comparable with the others, which are lengths."""
_CLASSIFIER_REACH_MM = 0.05
_HALVINGS = 2
_FRICTION = 0.004
"""Weaker forces move no point, or a contour would creep on where the classifier is unsure."""


@dataclass(frozen=True, eq=False)
class Terrain:
    """What a snake feels: the classifier's output, and the image's gradient from 0 to 1."""

    probabilities: NDArray[np.float32]
    gradients: NDArray[np.float32]
    spacing_mm: tuple[float, float]


def evolve(
    start_mm: Vectors,
    terrain: Terrain,
    parameters: AcmmParameters,
    *,
    closed: bool,
    pinned: Mask | None = None,
    as_published: bool = False,
) -> list[Vectors]:
    """The contour at the start and after each iteration in which a point moved.

    The contour runs anticlockwise round its inside as a picture is shown, rows running down. The
    points of an open contour move along the second axis only. `pinned` points do not move.

    Once no point moves, the step is halved, twice. With `as_published` it is not, the balloon only
    inflates, each energy is scaled from 0 to 1, and the external one is the output itself.
    """
    points = np.array(start_mm, dtype=np.float64, order="C")
    free = np.ones(len(points), dtype=bool) if pinned is None else ~pinned
    weights = (parameters.continuity, parameters.balloon, parameters.classifier)
    pictures = terrain.probabilities, terrain.gradients
    steps = [points.copy()]
    for halvings in range(1 if as_published else 1 + _HALVINGS):
        restless = free.copy()
        numbers = np.array([*weights, parameters.step_mm / 2**halvings, *terrain.spacing_mm])
        while len(steps) <= parameters.iterations and _iterate(
            points, closed, as_published, free, restless, *pictures, numbers
        ):
            steps.append(points.copy())
    return steps


@njit(cache=True, nogil=True)
def _look_up(image: NDArray[np.float32], row: float, column: float) -> float:
    row = min(max(row, 0.0), image.shape[0] - 1.001)
    column = min(max(column, 0.0), image.shape[1] - 1.001)
    y, x = int(row), int(column)
    down, right = row - y, column - x
    upper = image[y, x] * (1 - right) + image[y, x + 1] * right
    return upper * (1 - down) + (image[y + 1, x] * (1 - right) + image[y + 1, x + 1] * right) * down


@njit(cache=True, nogil=True)
def _iterate(
    points: Vectors,
    closed: bool,
    as_published: bool,
    free: Mask,
    restless: Mask,
    probabilities: NDArray[np.float32],
    gradients: NDArray[np.float32],
    numbers: NDArray[np.float64],
) -> int:
    """One pass over the points that may still move. Returns how many did."""
    continuity, balloon, classifier = numbers[0], numbers[1], numbers[2]
    step, row_mm, column_mm = numbers[3], numbers[4], numbers[5]
    count = points.shape[0]
    gamma, centre_y, centre_x = 0.5, 0.0, 0.0
    if closed:
        gamma = 0.5 / math.cos(2 * math.pi / max(count, 8))
        centre_y, centre_x = points[:, 0].mean(), points[:, 1].mean()
    last_y, last_x = (probabilities.shape[0] - 1) * row_mm, (probabilities.shape[1] - 1) * column_mm
    moved = 0
    for point in range(count):
        if not (restless[point] and free[point]):
            continue
        restless[point] = False
        before, after = (point - 1) % count, (point + 1) % count
        if not closed:
            before, after = max(point - 1, 0), min(point + 1, count - 1)
        y, x = points[point, 0], points[point, 1]
        bend_y = y - centre_y - gamma * (points[before, 0] + points[after, 0] - 2 * centre_y)
        bend_x = x - centre_x - gamma * (points[before, 1] + points[after, 1] - 2 * centre_x)
        normal_y = (points[after, 1] - points[before, 1]) * closed
        normal_x = points[before, 0] - points[after, 0]
        if as_published:  # these are the ranges of the two energies over the 3 × 3 neighbours
            reach_y, reach_x = abs(bend_y), abs(bend_x)
            least = min(reach_y, abs(reach_y - step)) ** 2 + min(reach_x, abs(reach_x - step)) ** 2
            stiffness = continuity / ((reach_y + step) ** 2 + (reach_x + step) ** 2 - least)
            length = 2 * step * (abs(normal_y) + abs(normal_x))
        else:
            stiffness = continuity * _STIFFNESS_PER_MM
            length = math.sqrt(normal_y**2 + normal_x**2)
        normal_y, normal_x = normal_y / (length + 1e-12), normal_x / (length + 1e-12)

        here = _look_up(probabilities, y / row_mm, x / column_mm)
        best_down = best_right = 0.0
        lowest = -_FRICTION * step
        for option in range(0 if closed else 3, 9 if closed else 6):
            down, right = (option // 3 - 1) * step, (option % 3 - 1) * step
            if option == 4 or not (0 <= y + down <= last_y + 1e-9 and 0 <= x + right <= last_x):
                continue
            there = _look_up(probabilities, (y + down) / row_mm, (x + right) / column_mm)
            if as_published:
                push = 1 - _look_up(gradients, y / row_mm, x / column_mm)
                external = there - here
            else:  # taken halfway, so that the way back costs exactly what this move gains
                brake = _look_up(gradients, (y + down / 2) / row_mm, (x + right / 2) / column_mm)
                push = (here + there - 1) * (1 - brake)
                external = (abs(2 * there - 1) - abs(2 * here - 1)) * _CLASSIFIER_REACH_MM
            energy = stiffness * (down * (2 * bend_y + down) + right * (2 * bend_x + right))
            energy += classifier * external - balloon * push * (down * normal_y + right * normal_x)
            if closed and not as_published:  # or points slide along the border into each other
                energy += balloon * abs(push * (down * normal_x - right * normal_y)) / 2
            if energy < lowest:
                best_down, best_right, lowest = down, right, energy
        if best_down or best_right:
            points[point, 0] += best_down
            points[point, 1] += best_right
            restless[before] = restless[point] = restless[after] = True
            moved += 1
    return moved
