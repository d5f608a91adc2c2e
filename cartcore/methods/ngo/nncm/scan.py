"""The two-way scan over the classifier's output."""

import numpy as np
from numba import njit

from cartcore.anatomy.regions.search import DEPTH_STEP_MM, Depths, Indices, SearchRegion
from cartcore.methods.ngo.borders import Borders, starting_columns
from cartcore.methods.strips import Profiles


def scan_probabilities(region: SearchRegion, probabilities: Profiles, threshold: float) -> Borders:
    """In each column, the group of cartilage points that continues the previous column's.

    Borders lie where the output crosses the threshold, between samples.
    """
    excess = np.pad(probabilities, ((0, 0), (1, 1))) - np.float32(threshold)
    above = excess > 0
    columns, depths = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), above.shape[1] - 1)
    before, after = excess[columns, depths], excess[columns, depths + 1]
    crossings_mm = (depths - 1 + before / (before - after)) * DEPTH_STEP_MM
    on_bone = crossings_mm[::2] <= region.last_inner_mm[columns[::2]]
    columns, inner_mm, outer_mm = (
        each[on_bone] for each in (columns[::2], crossings_mm[::2], crossings_mm[1::2])
    )
    chosen = np.full(len(region), -1)
    _scan(
        starting_columns(region, probabilities.sum(axis=1)),
        np.searchsorted(columns, np.arange(len(region) + 1)),
        inner_mm,
        outer_mm,
        chosen,
    )
    return Borders(np.append(inner_mm, 0)[chosen], np.append(outer_mm, 0)[chosen], chosen >= 0)


@njit(cache=True, nogil=True)
def _scan(
    scans: Indices, first_groups: Indices, inner: Depths, outer: Depths, chosen: Indices
) -> None:
    for scan in range(2 * scans.shape[0]):
        step = 1 - 2 * (scan % 2)
        column, last = scans[scan // 2, 1], scans[scan // 2, 1 + step]
        previous = -1
        while (last - column) * step >= 0:
            best = first_groups[column] if first_groups[column] < first_groups[column + 1] else -1
            most = 0.0
            for group in range(first_groups[column], first_groups[column + 1] * (previous >= 0)):
                shared = min(outer[group], outer[previous]) - max(inner[group], inner[previous])
                if shared > most:
                    best, most = group, shared
            chosen[column] = previous = best
            column += step
