"""The two-way scan: follow one border from column to column, with the statistical fall-back."""

import math
from enum import IntEnum
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import COLUMN_STEP_MM, Depths, Indices
from cartcore.methods.ngo.bssm.candidates import Candidates


class Source(IntEnum):
    """What decided a column's border."""

    NO_CARTILAGE = 0
    EDGE = 1
    CUBIC_FIT = 2
    MEAN_THICKNESS = 3


_EDGE, _CUBIC_FIT, _MEAN_THICKNESS = map(int, list(Source)[1:])
_CUBIC_REACH = 3
"""Columns without an edge after which a cubic would run wild, so the mean takes over."""
_FALL_BACK_SUPPORT = 0.08
"""An edge that is less likely than this, given where it lies, gives way to the prediction."""
_COLUMNS_A_DEGREE = 5
_MEAN_SHARE = 0.25
"""How much of the way to the mean thickness each column without an edge goes."""
_DOUBT_A_MISS, _MOST_DOUBT = 1 / 6, 2.5


@cache
def cubic_weights(history: int) -> NDArray[np.float64]:
    """Row n: the weights, nearest first, by which a fit to n columns predicts the next.

    A short history gets a lower degree, since a cubic through a few points follows their noise.
    """
    weights = np.zeros((history + 1, history))
    for count in range(1, history + 1):
        powers = np.vander(
            np.arange(1.0, count + 1), min(count // _COLUMNS_A_DEGREE, 3) + 1, increasing=True
        )
        weights[count, :count] = np.linalg.pinv(powers)[0]
    return weights


def follow_border(
    scans: Indices,
    candidates: Candidates,
    expected_mm: Depths,
    trust: float,
    tolerance_mm: float,
    history_mm: float,
) -> tuple[Depths, NDArray[np.uint8]]:
    """Each column's border and its `Source`.

    Each row of `scans` is a strip's first, starting and last column. `expected_mm` gives the
    starting column its prediction, and has the share `trust` in all later ones. The border is the
    mean of the edges and the prediction, weighted by their support, so it never jumps on a tie.
    """
    columns, positions_mm, likelihoods = candidates
    borders_mm, sources = np.array(expected_mm, dtype=float), np.zeros(len(expected_mm), np.uint8)
    _scan(
        scans,
        np.searchsorted(columns, np.arange(len(expected_mm) + 1)),
        positions_mm,
        likelihoods,
        cubic_weights(round(history_mm / COLUMN_STEP_MM)),
        float(trust),
        float(tolerance_mm),
        _FALL_BACK_SUPPORT**2,
        borders_mm,
        sources,
    )
    return borders_mm, sources


@njit(cache=True, nogil=True)
def _scan(
    scans: Indices,
    first_candidates: Indices,
    positions: Depths,
    likelihoods: NDArray[np.float64],
    fits: NDArray[np.float64],
    trust: float,
    tolerance: float,
    floor: float,
    borders: Depths,
    sources: NDArray[np.uint8],
) -> None:
    for scan in range(2 * scans.shape[0]):
        step = 1 - 2 * (scan % 2)
        column, last = scans[scan // 2, 1], scans[scan // 2, 1 + step]
        history = misses = 0
        while (last - column) * step >= 0:
            predicted, source = borders[column], _MEAN_THICKNESS
            if history:
                cubic = mean = 0.0
                for back in range(history):
                    earlier = borders[column - (back + 1) * step]
                    cubic += fits[history, back] * earlier
                    mean += earlier / history
                previous = borders[column - step]
                if misses < _CUBIC_REACH:
                    own = min(max(cubic, previous - tolerance / 2), previous + tolerance / 2)
                    source = _CUBIC_FIT
                else:
                    own = previous + _MEAN_SHARE * (mean - previous)
                predicted = trust * predicted + (1 - trust) * own
            # The longer the scan has gone without an edge, the less it knows where one should be.
            doubt = tolerance * min(1 + misses * _DOUBT_A_MISS, _MOST_DOUBT)
            total, border = floor, floor * predicted
            for edge in range(first_candidates[column], first_candidates[column + 1]):
                error = (positions[edge] - predicted) / doubt
                support = likelihoods[edge] * math.exp(-0.5 * error * error)
                support *= support
                total += support
                border += support * positions[edge]
            if total > 2 * floor:
                source = _EDGE
            misses = 0 if source == _EDGE else misses + 1
            borders[column], sources[column] = border / total, source
            history = min(history + 1, fits.shape[1])
            column += step
