"""Shape-based interpolation of the slices between two traced ones."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.errors import InputError
from cartcore.segmentation import Labels, Mask, Segmentation
from cartcore.tissues import CARTILAGES, SOFT_TISSUES

Field = NDArray[np.float64]

_SMOOTHING_MM = 5.0
_FARTHEST_MOVE_MM = 5.0


def fill_gaps(
    current: Segmentation, drawn: Sequence[int], first: int | None, last: int | None
) -> dict[int, Labels]:
    """The slices between drawn ones, by index. `first` and `last` limit the range."""
    low, high = first or 0, len(current.labels) if last is None else last
    anchors = sorted({i for i in (*drawn, first, last) if i is not None and low <= i <= high})
    if len(anchors) < 2 or not current.slice_is_labelled[anchors].all():
        raise InputError("Filling in needs two drawn slices. Draw one on each side of the gap.")
    pixel_mm = current.grid.spacing_mm[1:]
    return {
        index: plane
        for start, end in pairwise(anchors)
        if end - start > 1
        for index, plane in enumerate(
            interpolate_slices(
                current.labels[start], current.labels[end], end - start - 1, pixel_mm
            ),
            start + 1,
        )
    }


def interpolate_slices(
    first: Labels, last: Labels, count: int, pixel_mm: tuple[float, float]
) -> Labels:
    """`count` evenly spaced slices between two. A tissue is filled only if both hold it.

    Blending signed distances alone erases a thin layer that has moved by more than its
    thickness. So the two outlines are first bent onto each other, and the blend is cut at the
    level that gives the interpolated area.
    """
    filled = np.zeros((count, *first.shape), np.uint8)
    # Cartilage goes last, so that a meniscus never takes from what is measured.
    for tissue in sorted(SOFT_TISSUES, key=lambda tissue: tissue in CARTILAGES):
        masks = first == tissue, last == tissue
        if not (masks[0].any() and masks[1].any()):
            continue
        (window,) = ndimage.find_objects(
            ndimage.maximum_filter(masks[0] | masks[1], 5).astype(np.uint8)
        )
        start, end = (_signed_distance_mm(mask[window], pixel_mm) for mask in masks)
        travel = _travel(start, end, pixel_mm)
        for index in range(count):
            weight = (index + 1) / (count + 1)
            blend = (1 - weight) * _moved(start, weight * travel)
            blend += weight * _moved(end, (weight - 1) * travel)
            pixels = round((1 - weight) * masks[0].sum() + weight * masks[1].sum())
            deepest = np.argsort(blend, axis=None, kind="stable")[:pixels]
            filled[index][window][np.unravel_index(deepest, blend.shape)] = tissue
    return filled


def _travel(start: Field, end: Field, pixel_mm: tuple[float, float]) -> Field:
    """A smooth displacement from one shape to the other, by iterated closest points."""
    places = np.indices(start.shape)
    sigma = np.divide(_SMOOTHING_MM, pixel_mm)
    travel = np.zeros(places.shape)
    for _ in range(4):
        halfway = _moved(start, travel / 2) < 0, _moved(end, -travel / 2) < 0
        if not (halfway[0].any() and halfway[1].any()):
            break
        pull, weights = np.zeros(places.shape), np.zeros(start.shape)
        for sign, (source, goal) in zip((1, -1), (halfway, halfway[::-1]), strict=True):
            away_mm, nearest = ndimage.distance_transform_edt(~goal, pixel_mm, return_indices=True)
            # A part with no counterpart nearby has appeared, not moved.
            trust = source / (1 + (away_mm / _FARTHEST_MOVE_MM) ** 4)
            pull += sign * trust * (nearest - places)
            weights += trust
        spread = ndimage.gaussian_filter(weights, sigma) + 1e-4
        travel += ndimage.gaussian_filter(pull, (0, *sigma)) / spread
    return travel


def _signed_distance_mm(mask: Mask, pixel_mm: tuple[float, float]) -> Field:
    outside = ndimage.distance_transform_edt(~mask, pixel_mm)
    return outside - ndimage.distance_transform_edt(mask, pixel_mm)


def _moved(distance: Field, offset: Field) -> Field:
    return ndimage.map_coordinates(
        distance, np.indices(distance.shape) - offset, order=1, mode="nearest"
    )
