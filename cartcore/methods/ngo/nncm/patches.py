"""The 9 × 9 patches that the classifier sees, and the choice of those that it learns from."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import DEPTH_STEP_MM, Indices, SearchRegion
from cartcore.anatomy.regions.smoothing import smooth_across
from cartcore.methods.ngo.borders import Borders
from cartcore.methods.ngo.nncm.perceptron import INPUTS, PATCH_SIDE
from cartcore.methods.strips import Profiles, Strips
from cartcore.segmentation import Mask

_ROWS_MM = (-4.5, -2.75, -1.5, -0.5, 0.0, 0.5, 1.0, 1.75, 3.0)
"""Dense at the centre, for the border; sparse further out, to reach the bone."""
_SLICE_SMOOTHING_MM = 0.8
_BORDER_REACH_MM = 0.6
_BACKGROUND_REACH_MM = 3.0
_BALANCE = 0.7
_BARE_BONE_WEIGHT = 5
"""Holes are rare, and would be lost among the other background."""
_RANDOM_ROWS = 16381


class Kind(IntEnum):
    INTERIOR = 0
    BORDER = 1
    BACKGROUND = 2


_SHARES = {Kind.INTERIOR: 0.25, Kind.BORDER: 0.5, Kind.BACKGROUND: 0.25}


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Patches (n, 81) with their targets and `Kind`, and the column and depth of each centre."""

    patches: NDArray[np.float32]
    targets: NDArray[np.float32]
    kinds: NDArray[np.uint8]
    columns: Indices
    depths: Indices


class Patches:
    """Cuts patches from the straightened strips, so that the bone is always towards row 0."""

    def __init__(self, strips: Strips) -> None:
        region, reach = strips.region, PATCH_SIDE // 2
        profiles = smooth_across(region, strips.profiles, _SLICE_SMOOTHING_MM)
        # Centred and spread so that the starting weights put the neurons on their slopes.
        self._inputs = (np.clip(profiles, -0.5, 2.5) - 0.6) * 4
        self._beside = np.column_stack([region.along(step) for step in range(-reach, reach + 1)])
        self._rows = np.rint(np.array(_ROWS_MM) / DEPTH_STEP_MM).astype(np.intp)

    def at(self, columns: Indices, depths: Indices) -> NDArray[np.float32]:
        patches = np.empty((len(columns), INPUTS), dtype=np.float32)
        _cut(self._inputs, self._beside, self._rows, columns, depths, patches)
        return patches


@njit(cache=True, nogil=True)
def _cut(
    inputs: Profiles,
    beside: Indices,
    rows: Indices,
    columns: Indices,
    depths: Indices,
    patches: NDArray[np.float32],
) -> None:
    for patch in range(patches.shape[0]):
        for row in range(PATCH_SIDE):
            depth = min(max(depths[patch] + rows[row], 0), inputs.shape[1] - 1)
            for side in range(PATCH_SIDE):
                patches[patch, row * PATCH_SIDE + side] = inputs[
                    beside[columns[patch], side], depth
                ]


def training_set(
    region: SearchRegion, patches: Patches, taught: Borders, trusted: Mask, count: int, seed: int
) -> TrainingSet:
    """Draw about `count` patches from the trusted columns, labelled by the `taught` borders."""
    columns = np.flatnonzero(trusted)
    depths_mm = region.depths_mm.astype(np.float32)
    inner_mm, outer_mm = (
        border[columns, None].astype(np.float32) for border in (taught.inner_mm, taught.outer_mm)
    )
    inside_mm = np.minimum(depths_mm - inner_mm, outer_mm - depths_mm)
    # On bare bone, the examples lie where cartilage would otherwise be.
    over_bone = (depths_mm > region.bone_from_mm) & (depths_mm < region.bone_to_mm + 1.5)
    inside_mm[~taught.present[columns]] = np.where(over_bone, -1, -np.inf)
    inside_mm[:, depths_mm < region.bone_from_mm] = -np.inf
    pools = {
        Kind.INTERIOR: inside_mm > _BORDER_REACH_MM,
        Kind.BORDER: np.abs(inside_mm) <= _BORDER_REACH_MM,
        Kind.BACKGROUND: (inside_mm < -_BORDER_REACH_MM) & (inside_mm > -_BACKGROUND_REACH_MM),
    }
    # Drawn evenly, the femur's many columns would teach its thickness to the patella.
    labels = region.labels[columns]
    chances = np.bincount(labels, minlength=1)[labels] ** -_BALANCE
    chances *= np.where(taught.present[columns], 1, _BARE_BONE_WEIGHT)
    ranks = _sampling_keys(region, columns, seed) / chances[:, None].astype(np.float32)
    chosen = []
    for kind, pool in pools.items():
        total = max(float(pool.sum(axis=1) @ chances), 1e-9)
        drawn = np.flatnonzero(pool & (ranks < count * _SHARES[kind] / total))
        chosen.append(drawn[np.argsort(ranks.ravel()[drawn])])
    kinds = np.repeat(np.array(list(pools), dtype=np.uint8), [len(drawn) for drawn in chosen])
    rows, depths = np.divmod(np.concatenate(chosen), len(depths_mm))
    # A target between 0 and 1 tells where the border lies between two samples.
    targets = np.clip(0.5 + inside_mm[rows, depths] / (2 * DEPTH_STEP_MM), 0, 1)
    return TrainingSet(patches.at(columns[rows], depths), targets, kinds, columns[rows], depths)


def _sampling_keys(region: SearchRegion, columns: Indices, seed: int) -> NDArray[np.float32]:
    """A random number from 0 to 1 for each sample, the same whichever way the slices run."""
    table = np.random.default_rng(seed).random(
        (_RANDOM_ROWS, len(region.depths_mm)), dtype=np.float32
    )
    from_middle = np.abs(2 * region.slice_indices - (region.grid.shape[0] - 1))
    keys = from_middle * 617 + region.labels * 1543 + region.place_in_strip
    return table[keys[columns] % _RANDOM_ROWS]
