"""Shape-based interpolation of the slices between two traced ones."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.errors import InputError
from cartcore.segmentation import Labels, Mask, Segmentation
from cartcore.study.marks import Marks
from cartcore.tissues import CARTILAGES, SOFT_TISSUES, Label, is_among, only

Field = NDArray[np.float64]

_NO_GAP = (
    "Filling in needs two drawn slices that hold the same tissue. Draw it on each side of the gap."
)
_CARTILAGE_LAST = sorted(SOFT_TISSUES, key=lambda tissue: tissue in CARTILAGES)
"""So that a meniscus never takes from what is measured."""
_SMOOTHING_MM = 5.0
_FARTHEST_MOVE_MM = 5.0


@dataclass(frozen=True)
class Gaps:
    """Between the edited `slices` of `current`, which corrects `automatic` or is a tracing."""

    current: Segmentation
    slices: Mapping[int, Marks]
    automatic: Labels | None

    def filled(self, first: int | None, last: int | None) -> dict[int, tuple[Labels, list[Label]]]:
        """The slices by index, each with the tissues that were filled in on it.

        `first` and `last` limit the range.
        """
        current = self.current
        low, high = first or 0, len(current.labels) if last is None else last
        ends = {index for index in (first, last) if index is not None}
        anchors = sorted(index for index in {*self.slices, *ends} if low <= index <= high)
        if len(anchors) < 2 or not current.slice_is_labelled[anchors].all():
            raise InputError(_NO_GAP)
        filled: dict[int, tuple[Labels, list[Label]]] = {}
        for tissue, start, end in self._by_tissue(ends - set(self.slices)):
            if low <= start and end <= high:
                one, other = (only(current.labels[index], (tissue,)) for index in (start, end))
                planes = interpolate_slices(
                    one, other, end - start - 1, current.grid.spacing_mm[1:]
                )
                for index, plane in enumerate(planes, start + 1):
                    earlier, tissues = filled.get(index, (plane, []))
                    filled[index] = np.where(plane, plane, earlier), [*tissues, tissue]
        return dict(sorted(filled.items()))

    def at(self, index: int) -> tuple[int, int]:
        """The ends of the shortest open gap at a slice. With none open, of all the filled ones."""
        around = [gap for gap in self._by_tissue() if gap[1] <= index <= gap[2]]
        if not around:
            raise InputError(_NO_GAP)
        still_open = [
            (end - start, start, end)
            for tissue, start, end in around
            if not all(tissue in self.current.filled_on(at) for at in range(start + 1, end))
        ]
        if still_open:
            return min(still_open)[1:]
        return min(gap[1] for gap in around), max(gap[2] for gap in around)

    def _by_tissue(self, more: Collection[int] = ()) -> Iterator[tuple[Label, int, int]]:
        """Each tissue with the ends of a gap. The unedited slices in `more` count as drawn."""
        for tissue in _CARTILAGE_LAST:
            drawn = (index for index, marks in self.slices.items() if tissue in marks.drawn)
            for start, end in pairwise(sorted([*drawn, *more])):
                is_asked_for = start in more or end in more
                if end - start > 1 and self._can_fill(tissue, [start, end], is_asked_for):
                    yield tissue, start, end

    def _can_fill(self, tissue: Label, ends: list[int], is_asked_for: bool) -> bool:
        held = self.current.labels[ends] == tissue.value
        if not held.any(axis=(1, 2)).all():
            # Between two traced slices that hold nothing, there is nothing.
            is_blank = not is_among(self.current.labels[ends], SOFT_TISSUES).any()
            return is_blank and self.automatic is None
        # A method's outline that was good enough at both ends is better than a guess.
        return (
            self.automatic is None
            or is_asked_for
            or not np.array_equal(held, self.automatic[ends] == tissue.value)
        )


def interpolate_slices(
    first: Labels, last: Labels, count: int, pixel_mm: tuple[float, float]
) -> Labels:
    """`count` evenly spaced slices between two. A tissue is filled only if both hold it.

    Blending signed distances alone erases a thin layer that has moved by more than its
    thickness. So the two outlines are first bent onto each other, and the blend is cut at the
    level that gives the interpolated area.
    """
    filled = np.zeros((count, *first.shape), np.uint8)
    for tissue in _CARTILAGE_LAST:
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
