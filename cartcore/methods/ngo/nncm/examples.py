"""The patches that a classifier learns from, drawn from labels that are taken for true."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.anatomy.regions.search import DEPTH_STEP_MM, Indices, SearchRegion
from cartcore.errors import InputError
from cartcore.methods.ngo.nncm.patches import Patches
from cartcore.methods.strips import Profiles
from cartcore.segmentation import Segmentation

_BORDER_REACH_MM = 0.5
_FAR_MM, _FAR_CHANCE = 4.0, 0.25
"""Background this far from the bone is easy, so less of it is drawn."""
_RANDOM_ROWS = 16381


class Kind(IntEnum):
    INTERIOR = 0
    BORDER = 1
    BACKGROUND = 2


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of inputs in random order, with their targets from 0 to 1 and their `Kind`."""

    patches: NDArray[np.float32]
    targets: NDArray[np.float32]
    kinds: NDArray[np.uint8]


def labelled_shares(region: SearchRegion, labelled: Segmentation) -> tuple[Indices, Profiles]:
    """The columns that the labels speak for, and how far each of their samples is cartilage."""
    shares = np.full((len(region), len(region.depths_mm)), np.nan, dtype=np.float32)
    for cartilage in labelled.cartilages:
        mask = labelled.mask(cartilage)
        # A slice in which only the femur was traced says nothing of the tibia.
        traced = labelled.slice_is_labelled & mask.any(axis=(1, 2))
        own = (region.labels == cartilage.label) & traced[region.slice_indices]
        shares[own] = region.sample(mask)[own]
    if not (shares > 0.5).any():
        raise InputError(
            "The reference has no cartilage on the joint surfaces of this scan. Check that it "
            "belongs to this series, or turn off training on the reference."
        )
    columns = np.flatnonzero(~np.isnan(shares[:, 0]))
    return columns, shares[columns]


def draw_examples(
    region: SearchRegion,
    patches: Patches,
    columns: Indices,
    shares: Profiles,
    count: int,
    seed: int,
) -> Examples:
    """About `count` samples of these columns. A share between 0 and 1 tells where a border lies."""
    reach = 2 * round(_BORDER_REACH_MM / DEPTH_STEP_MM) + 1
    is_inside = ndimage.minimum_filter1d(shares, reach) > 0.5
    is_outside = ndimage.maximum_filter1d(shares, reach) <= 0.5
    kinds = np.select([is_inside, is_outside], [Kind.INTERIOR, Kind.BACKGROUND], Kind.BORDER)
    depths_mm = region.depths_mm
    is_far = is_outside & (np.abs(depths_mm - region.surface_mm[columns, None]) > _FAR_MM)
    chances = np.where(is_far, _FAR_CHANCE, 1.0)
    chances *= (depths_mm >= region.bone_from_mm) & (
        depths_mm < region.facing_bone_mm[columns, None]
    )
    # Drawn evenly, the femur's many columns would drown the patella's few.
    labels = region.labels[columns]
    chances /= np.sqrt(np.bincount(labels)[labels, None])
    keys = _sampling_keys(region, columns, seed)
    drawn = np.flatnonzero(keys < chances * count / chances.sum())
    rows, depths = np.divmod(drawn[np.argsort(keys.flat[drawn] / chances.flat[drawn])], len(keys.T))
    return Examples(
        patches.at(columns[rows], depths),
        shares[rows, depths],
        kinds[rows, depths].astype(np.uint8),
    )


def _sampling_keys(region: SearchRegion, columns: Indices, seed: int) -> NDArray[np.float32]:
    """A random number from 0 to 1 for each sample, the same whichever way the slices run."""
    table = np.random.default_rng(seed).random(
        (_RANDOM_ROWS, len(region.depths_mm)), dtype=np.float32
    )
    from_middle = np.abs(2 * region.slice_indices - (region.grid.shape[0] - 1))
    keys = from_middle * 617 + region.labels * 1543 + region.place_in_strip
    return table[keys[columns] % _RANDOM_ROWS]
