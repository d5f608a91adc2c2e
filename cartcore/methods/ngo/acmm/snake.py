"""The greedy snake: each point in turn moves to the least energy among its 3 × 3 neighbours."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.regions.surface import Vectors
from cartcore.methods.ngo.acmm.parameters import AcmmParameters
from cartcore.segmentation import Mask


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
) -> list[Vectors]:
    """The contour at the start and after each iteration in which a point moved.

    The contour runs anticlockwise round its inside as a picture is shown, rows running down. The
    ends of an open contour move along the second axis only. `pinned` points do not move.
    """
    points = np.array(start_mm, dtype=np.float64, order="C")
    free = np.ones(len(points), dtype=bool) if pinned is None else ~pinned
    restless = free.copy()
    weights = (parameters.continuity, parameters.balloon, parameters.classifier, parameters.step_mm)
    constants = np.array([*weights, *terrain.spacing_mm], dtype=np.float64)
    energies = np.empty((2, 9))
    steps = [points.copy()]
    for _ in range(parameters.iterations):
        if not _iterate(
            points,
            closed,
            free,
            restless,
            terrain.probabilities,
            terrain.gradients,
            constants,
            energies,
        ):
            break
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
    free: Mask,
    restless: Mask,
    probabilities: NDArray[np.float32],
    gradients: NDArray[np.float32],
    constants: NDArray[np.float64],
    energies: NDArray[np.float64],
) -> int:
    """One pass over the points that may still move. Returns how many did."""
    continuity, balloon, classifier = constants[0], constants[1], constants[2]
    step, row_mm, column_mm = constants[3], constants[4], constants[5]
    count = points.shape[0]
    gamma, centre_y, centre_x = 0.5, 0.0, 0.0
    if closed:
        gamma = 0.5 / math.cos(2 * math.pi / max(count, 8))
        for point in range(count):
            centre_y += points[point, 0] / count
            centre_x += points[point, 1] / count
    last_y, last_x = (probabilities.shape[0] - 1) * row_mm, (probabilities.shape[1] - 1) * column_mm
    moved = 0
    for point in range(count):
        if not (restless[point] and free[point]):
            continue
        restless[point] = False
        before, after = (point - 1) % count, (point + 1) % count
        is_end = not closed and (point == 0 or point == count - 1)
        if is_end:
            before, after = max(point - 1, 0), min(point + 1, count - 1)
        y, x = points[point, 0], points[point, 1]
        smooth_y = centre_y + gamma * (points[before, 0] + points[after, 0] - 2 * centre_y)
        smooth_x = centre_x + gamma * (points[before, 1] + points[after, 1] - 2 * centre_x)
        normal_y, normal_x = (
            points[after, 1] - points[before, 1],
            points[before, 0] - points[after, 0],
        )
        inside = 2 * _look_up(probabilities, y / row_mm, x / column_mm) - 1
        push = balloon * inside * (1 - _look_up(gradients, y / row_mm, x / column_mm))
        push /= 2 * (abs(normal_y) + abs(normal_x)) + 1e-12

        least, most = 1e300, 0.0
        for option in range(9):
            down, right = option // 3 - 1, option % 3 - 1
            to_y, to_x = y + down * step, x + right * step
            roughness = (to_y - smooth_y) ** 2 + (to_x - smooth_x) ** 2
            least, most = min(least, roughness), max(most, roughness)
            certainty = abs(2 * _look_up(probabilities, to_y / row_mm, to_x / column_mm) - 1)
            energies[0, option] = roughness
            outwards, sideways = (
                down * normal_y + right * normal_x,
                down * normal_x - right * normal_y,
            )
            # Without a cost for sliding, diagonal moves always win and points run into each other.
            sliding = abs(push * sideways) / 2
            energies[1, option] = classifier * certainty - push * outwards + sliding
            outside = min(to_y, to_x, last_y - to_y, last_x - to_x) < -1e-9
            if option != 4 and (outside or (is_end and down != 0)):
                energies[1, option] = 1e9
        scale = continuity / (most - least)
        best = 4
        lowest = scale * energies[0, 4] + energies[1, 4] - 1e-3
        for option in range(9):
            energy = scale * energies[0, option] + energies[1, option]
            if energy < lowest:
                best, lowest = option, energy
        if best != 4:
            points[point, 0] += (best // 3 - 1) * step
            points[point, 1] += (best % 3 - 1) * step
            restless[before] = restless[point] = restless[after] = True
            moved += 1
    return moved
