"""The paper's spline search: six control points move between two fixed ends."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from cartcore.methods.cheong.crop import Image, Values
from cartcore.methods.cheong.outline import Curve

CONTROL_POINTS = 8
SAMPLES = 43  # the eight points, and five between each pair

_TAPER_SAMPLES = 3  # at each end, where a border has to close on the other


@cache
def spline_basis() -> Values:
    """Shape (43, 8): times the control points, it gives the natural cubic spline through them."""
    knots = np.arange(CONTROL_POINTS, dtype=float)

    def natural_cubics(at: Values) -> Values:
        cubes = np.maximum(at[:, None] - knots, 0) ** 3
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([np.ones_like(at), at, slopes[:, :-1] - slopes[:, -1:]])

    samples = np.linspace(0, knots[-1], SAMPLES)
    return natural_cubics(samples) @ np.linalg.inv(natural_cubics(knots))


@dataclass(frozen=True, eq=False)
class Restraint:
    """What holds a search back.

    It makes at most `rounds` of moves, and no point slides more than `slide` pixels sideways.
    `stiffness` is the cost of changes in the spline's height above the rows in `floor`.
    """

    rounds: int
    slide: float
    stiffness: float
    floor: Values


def climb(response: Image, controls: Curve, step: float, restraint: Restraint) -> Curve:
    """Move the inner control points by `step` pixels for as long as the paper's cost falls."""
    moved = controls.copy()
    _climb(
        np.ascontiguousarray(response),
        spline_basis(),
        moved,
        spline_basis() @ controls,
        float(step),
        int(restraint.rounds),
        float(restraint.slide),
        float(restraint.stiffness),
        restraint.floor,
    )
    return moved


@njit(cache=True, nogil=True)
def _climb(
    response: Image,
    basis: Values,
    controls: Curve,
    samples: Curve,
    step: float,
    rounds: int,
    slide: float,
    stiffness: float,
    floor: Values,
) -> None:
    slid = np.zeros(len(controls))
    best = _cost(response, samples, basis[:, 0], 0j, stiffness, floor)
    for _ in range(rounds):
        before = best
        for point in range(1, len(controls) - 1):
            tangent = controls[point + 1] - controls[point - 1]
            tangent *= step / max(abs(tangent), 1e-9)
            chosen = 0j
            for turn in (1j, -1j, 1 + 0j, -1 + 0j):
                if abs(slid[point] + step * turn.real) <= slide:
                    move = tangent * turn
                    cost = _cost(response, samples, basis[:, point], move, stiffness, floor)
                    if cost < best - 1e-9:
                        best, chosen = cost, turn
            slid[point] += step * chosen.real
            controls[point] += tangent * chosen
            for sample in range(len(samples)):
                samples[sample] += basis[sample, point] * tangent * chosen
        if best == before:
            return


@njit(cache=True, nogil=True)
def _cost(
    response: Image, samples: Curve, weights: Values, move: complex, stiffness: float, floor: Values
) -> float:
    """Equation 1, for the spline with one control point moved."""
    total, length, previous, previous_height = 0.0, 1e-9, samples[0], 0.0
    for sample in range(len(samples)):
        point = samples[sample] + weights[sample] * move
        row = min(max(point.imag, 0.0), response.shape[0] - 1.001)
        column = min(max(point.real, 0.0), response.shape[1] - 1.001)
        y, x = int(row), int(column)
        down, right = row - y, column - x
        total += (1 - down) * ((1 - right) * response[y, x] + right * response[y, x + 1])
        total += down * ((1 - right) * response[y + 1, x] + right * response[y + 1, x + 1])
        height = (1 - right) * floor[x] + right * floor[x + 1] - row
        if _TAPER_SAMPLES < sample < len(samples) - _TAPER_SAMPLES:
            total -= stiffness * (height - previous_height) ** 2
        length += ((point - previous).real ** 2 + (point - previous).imag ** 2) ** 0.5
        previous, previous_height = point, height
    return -total / length
