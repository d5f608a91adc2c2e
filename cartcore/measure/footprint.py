"""A result reduced to its cartilage, so that comparing it never touches the whole volume again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.segmentation import Cartilage, Mask, Provenance, Segmentation
from cartcore.series import Grid
from cartcore.tables import DataFrame
from cartcore.tissues import CARTILAGES, is_among

Indices = NDArray[np.intp]
Values = NDArray[np.float64]

TOTAL = "total"
"""The part that is all the cartilages together. Every other part is one `Cartilage`."""
PARTS = (*Cartilage, TOTAL)


@dataclass(frozen=True, eq=False)
class Footprint:
    """Each slice's area by part, and each cartilage's voxels as sorted flat indices.

    An area is NaN on a slice that was not looked at, and a part that was not looked for is
    missing. A table of areas has no `voxels`.
    """

    name: str
    method: str
    provenance: Provenance
    grid: Grid
    areas_mm2: Mapping[str, Values]
    voxels: Mapping[Cartilage, Indices] = field(default_factory=dict)

    @classmethod
    def of(cls, segmentation: Segmentation) -> "Footprint":
        grid = segmentation.grid
        # A slice at a time stays in the processor's cache.
        held = np.concatenate(
            [
                np.flatnonzero(is_among(plane, CARTILAGES)) + index * plane.size
                for index, plane in enumerate(segmentation.labels)
            ]
        )
        labels = segmentation.labels.flat[held]
        voxels = {part: held[labels == part.label] for part in segmentation.cartilages}
        areas: dict[str, Values] = {
            part: np.where(segmentation.slice_is_labelled_for(part), grid.pixel_area_mm2, np.nan)
            * count_by_slice(at, grid)
            for part, at in voxels.items()
        }
        origin = segmentation.name, segmentation.method, segmentation.provenance
        return cls(*origin, grid, _with_total(areas), voxels)

    @classmethod
    def of_table(cls, table: DataFrame, grid: Grid) -> "Footprint":
        """From rows of `slice` (from 1), `cartilage` (or "total") and `area_mm2` or `pixels`.

        A slice without a row was not looked at.
        """
        if outside := [number for number in table["slice"] if not 1 <= number <= grid.shape[0]]:
            raise InputError(
                f"The table of areas has a slice {outside[0]}, but the scan's slices run from 1 "
                f"to {grid.shape[0]}. Number them as the viewer does."
            )
        if (repeated := table[table.duplicated(["slice", "cartilage"])]).size:
            raise InputError(
                f"The table of areas has slice {repeated['slice'].iloc[0]} more than once. "
                "Keep one row for each slice and cartilage."
            )
        areas: dict[str, Values] = {}
        for part, rows in table.groupby("cartilage"):
            given = rows["area_mm2"] if "area_mm2" in rows else rows["pixels"] * grid.pixel_area_mm2
            areas[part] = np.full(grid.shape[0], np.nan)
            areas[part][rows["slice"].to_numpy(int) - 1] = given
        return cls("reference", "reference", Provenance.IMPORTED, grid, _with_total(areas))

    def volume_mm3(self, part: str) -> float:
        """NaN unless every slice was looked at."""
        return float(self.areas_mm2[part].sum() * self.grid.spacing_mm[0])


def as_footprint(result: Segmentation | Footprint | DataFrame, grid: Grid) -> Footprint:
    """`grid` places a table of areas. The others bring their own."""
    if isinstance(result, Footprint):
        return result
    if isinstance(result, Segmentation):
        return Footprint.of(result)
    return Footprint.of_table(result, grid)


def _with_total(areas_mm2: dict[str, Values]) -> dict[str, Values]:
    """The total is of all three cartilages: a tibia-only method has none, nor has a tracing
    in which no slice speaks for all three.
    """
    if not all(cartilage in areas_mm2 for cartilage in Cartilage):
        return areas_mm2
    total = np.sum([areas_mm2[cartilage] for cartilage in Cartilage], axis=0)
    return {TOTAL: total} | areas_mm2 if np.isfinite(total).any() else areas_mm2


def count_by_slice(voxels: Indices, grid: Grid) -> Indices:
    slices, rows, columns = grid.shape
    return np.diff(np.searchsorted(voxels, np.arange(slices + 1) * rows * columns))


def shared_by_slice(first: Indices, second: Indices, grid: Grid) -> Indices:
    """How many voxels of each slice are in both."""
    # A stable sort merges two sorted runs in linear time.
    merged = np.sort(np.concatenate([first, second]), kind="stable")
    return count_by_slice(merged[1:][merged[1:] == merged[:-1]], grid)


def cropped_masks(voxel_sets: Sequence[Indices], grid: Grid) -> list[Mask]:
    """Masks with every slice, but only the rows and columns that some set reaches."""
    places = [np.unravel_index(voxels, grid.shape) for voxels in voxel_sets]
    held = [place for place in places if place[0].size]
    top, left = (min((place[axis].min() for place in held), default=0) for axis in (1, 2))
    bottom, right = (max((place[axis].max() for place in held), default=0) for axis in (1, 2))
    masks = [np.zeros((grid.shape[0], bottom - top + 1, right - left + 1), bool) for _ in places]
    for mask, (slices, rows, columns) in zip(masks, places, strict=True):
        mask[slices, rows - top, columns - left] = True
    return masks


def widest_part(results: Sequence[Footprint]) -> str:
    """The total, unless no result holds all three cartilages."""
    held = [part for part in (TOTAL, *PARTS) if any(part in each.areas_mm2 for each in results)]
    return held[0] if held else TOTAL
