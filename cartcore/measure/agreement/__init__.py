"""How well one result agrees with a reference or with another result, cartilage by cartilage."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from cartcore.errors import InputError
from cartcore.measure.agreement import overlap, statistics
from cartcore.measure.footprint import (
    PARTS,
    TOTAL,
    Footprint,
    Indices,
    Values,
    as_footprint,
    count_by_slice,
    cropped_masks,
    shared_by_slice,
)
from cartcore.segmentation import Cartilage, Mask, Segmentation
from cartcore.tables import DataFrame, as_frame

# A relative error means little on a sliver, so area errors leave out slices with less than this.
SMALLEST_TOTAL_AREA_MM2 = 100.0
SMALLEST_CARTILAGE_AREA_MM2 = 25.0


@dataclass(frozen=True)
class AreaPairs:
    """The slices that both sides looked at and where either found cartilage."""

    slice_indices: Indices
    reference_mm2: Values
    measured_mm2: Values


@dataclass(frozen=True, eq=False)
class Agreement:
    """One part of one result against the reference. Each figure is computed when first asked for.

    Only slices that both looked at count. Figures that need outlines are NaN for a table of areas.
    """

    result: Footprint
    reference: Footprint
    part: str

    @cached_property
    def compared(self) -> Mask:
        return np.isfinite(self.result.areas_mm2[self.part] + self.reference.areas_mm2[self.part])

    @cached_property
    def pairs(self) -> AreaPairs:
        reference, measured = self.reference.areas_mm2[self.part], self.result.areas_mm2[self.part]
        # Slices where both are empty would inflate r² and narrow the limits of agreement.
        used = np.flatnonzero(reference + measured > 0)
        return AreaPairs(used, reference[used], measured[used])

    @cached_property
    def statistics(self) -> statistics.PairedStatistics:
        return statistics.paired_statistics(self.pairs.reference_mm2, self.pairs.measured_mm2)

    @property
    def area_error_percent(self) -> float:
        smallest = SMALLEST_TOTAL_AREA_MM2 if self.part == TOTAL else SMALLEST_CARTILAGE_AREA_MM2
        return statistics.mean_absolute_error_percent(
            self.pairs.reference_mm2, self.pairs.measured_mm2, smallest
        )

    @property
    def volume_error_percent(self) -> float:
        return statistics.total_error_percent(self.pairs.reference_mm2, self.pairs.measured_mm2)

    @property
    def has_outlines(self) -> bool:
        return bool(self.result.voxels and self.reference.voxels and self.compared.any())

    @property
    def dice(self) -> float:
        """In the total, a voxel is shared only if both give it to the same cartilage."""
        if not self.has_outlines:
            return np.nan
        shared, both = self._voxel_counts[:, self.compared].sum(axis=1).tolist()
        return overlap.dice_of_counts(shared, both)

    @property
    def dice_by_slice(self) -> Values:
        """For the slices of `pairs`. It takes outlines on both sides."""
        shared, both = self._voxel_counts[:, self.pairs.slice_indices]
        return 2 * shared / both

    @cached_property
    def _voxel_counts(self) -> Indices:
        """Each slice's shared voxels, and its voxels of both sides."""
        grid = self.result.grid
        counts = np.zeros((2, grid.shape[0]), dtype=np.intp)
        for cartilage in Cartilage if self.part == TOTAL else [Cartilage(self.part)]:
            ours, theirs = self.result.voxels[cartilage], self.reference.voxels[cartilage]
            counts[0] += shared_by_slice(ours, theirs, grid)
            counts[1] += count_by_slice(ours, grid) + count_by_slice(theirs, grid)
        return counts


@dataclass(frozen=True, eq=False)
class Comparison:
    """A result against a reference, for each part that both looked for."""

    result: Footprint
    reference: Footprint
    parts: Mapping[str, Agreement]

    @cached_property
    def surface_distances(self) -> dict[str, overlap.SurfaceDistances]:
        distances: dict[str, overlap.SurfaceDistances] = {}
        grid = self.result.grid
        for part, agreement in self.parts.items():
            if part == TOTAL or not agreement.has_outlines:
                continue
            sides = [side.voxels[Cartilage(part)] for side in (self.result, self.reference)]
            ours, theirs = (mask[agreement.compared] for mask in cropped_masks(sides, grid))
            has_depth = agreement.compared.all() and grid.shape[0] > 1
            distances[part] = overlap.surface_distances(
                ours, theirs, grid.spacing_mm, within_slices=not has_depth
            )
        # A cartilage that only one side found is at no finite distance, so the total has none.
        missed = any(
            np.isnan(distances[part].mean_mm) and self.parts[part].dice < 1 for part in distances
        )
        if TOTAL in self.parts and distances and not missed:
            distances[TOTAL] = overlap.SurfaceDistances.pooled(list(distances.values()))
        return distances

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """One flat row for each part, ready for JSON: an undefined figure is None."""
        return [self._record(agreement) for agreement in self.parts.values()]

    def _record(self, agreement: Agreement) -> dict[str, Any]:
        distances = self.surface_distances.get(agreement.part)
        figures = {
            "dice": agreement.dice,
            "overlap_error_percent": overlap.overlap_error_percent(agreement.dice),
            "mean_surface_distance_mm": distances.mean_mm if distances else np.nan,
            "surface_distance_95_mm": distances.percentile_95_mm if distances else np.nan,
            "volume_error_percent": agreement.volume_error_percent,
            "area_error_percent": agreement.area_error_percent,
        }
        for entry in fields(agreement.statistics):
            estimate = getattr(agreement.statistics, entry.name)
            if isinstance(estimate, statistics.Estimate):
                name = entry.name + ("_mm2" if entry.name in _IN_MM2 else "")
                figures |= {
                    name: estimate.value,
                    f"{name}_low": estimate.low,
                    f"{name}_high": estimate.high,
                }
        return {
            "method": self.result.name,
            "provenance": str(self.result.provenance),
            "reference": self.reference.name,
            "cartilage": str(agreement.part),
            "slices_compared": int(agreement.compared.sum()),
            "slices_with_cartilage": agreement.statistics.pairs,
            **{
                name: float(value) if np.isfinite(value) else None
                for name, value in figures.items()
            },
        }


_IN_MM2 = ("intercept", "bias", "lower_limit", "upper_limit")


def compare(
    result: Segmentation | Footprint, reference: Segmentation | Footprint | DataFrame
) -> Comparison:
    """Compare on the cartilages and slices that both looked at.

    Parameters
    ----------
    result : Segmentation
    reference : Segmentation or DataFrame
        On the result's grid, or a table of areas as `load_reference` gives.

    Returns
    -------
    Comparison
        Its `parts`, by cartilage and "total", give Dice and the statistics of the areas. Its
        `records` are the rows of `agreement.csv`, in mm, mm² and mm³.

    Examples
    --------
    >>> cartcore.compare(truth, truth).parts["tibial"].dice
    1.0
    """
    ours = as_footprint(result, result.grid)
    theirs = as_footprint(reference, ours.grid)
    if not ours.grid.matches(theirs.grid):
        raise InputError(
            "The result and the reference lie on different grids. "
            "Load the reference onto the result's grid."
        )
    shared_parts = [part for part in PARTS if part in ours.areas_mm2 and part in theirs.areas_mm2]
    return Comparison(ours, theirs, {part: Agreement(ours, theirs, part) for part in shared_parts})


def agreement_table(comparisons: Iterable[Comparison]) -> DataFrame:
    """The records of several comparisons as one table, with NaN for what is undefined.

    Examples
    --------
    >>> agreement_table([cartcore.compare(truth, truth)]).cartilage.tolist()
    ['femoral', 'tibial', 'patellar', 'total']
    """
    table = as_frame([record for each in comparisons for record in each.records])
    return table.astype(dict.fromkeys(table.columns[table.isna().all()], float))
