"""Change between two visits of one knee, and the difference between two methods on one scan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cartcore.anatomy.plates import PLATE_NAMES
from cartcore.errors import InputError
from cartcore.measure.change.alignment import Alignment, align
from cartcore.measure.morphometry import Morphometry, measure_plate, plate_columns
from cartcore.measure.morphometry.mesh import Floats
from cartcore.measure.morphometry.thickness import Layer
from cartcore.measure.repeatability import detectable_change
from cartcore.segmentation import Cartilage, Mask
from cartcore.tables import DataFrame, as_frame
from cartcore.tissues import Label

MEASURES = ("volume_mm3", "thickness_mm", "thickness_total_mm")
STAGES = ("baseline", "follow_up", "change", "detectable")
COLUMNS = [f"{stage}_{measure}" for measure in MEASURES for stage in STAGES]
DOUBTFUL_MISFIT_MM = 0.5
WORST_MISFIT_MM = 1.5


@dataclass(frozen=True, eq=False)
class SurfaceMap:
    """Millimetres at each vertex of a layer's surface, to be drawn where `shown`."""

    values_mm: Floats
    shown: Mask


@dataclass(frozen=True, eq=False)
class Change:
    """Two visits. `aligned` holds the follow-up's layers, each moved onto the baseline's bone."""

    baseline: Morphometry
    follow_up: Morphometry
    alignments: Mapping[Cartilage, Alignment]
    aligned: Mapping[Cartilage, Layer]

    @property
    def method(self) -> str:
        """The name that both segmentations have, or an empty one if they were made differently."""
        name = self.baseline.segmentation.name
        return name if name == self.follow_up.segmentation.name else ""

    @cached_property
    def maps(self) -> dict[Cartilage, SurfaceMap]:
        """Follow-up thickness less the baseline's, on the baseline's surfaces."""
        return {c: _difference(self.baseline.layers[c], later) for c, later in self.aligned.items()}

    @cached_property
    def rows(self) -> dict[str, dict[str, float]]:
        """By region, each measure at both visits, its change, and the least detectable change."""
        pairs: dict[str, tuple[dict, dict]] = {}
        for cartilage in self.baseline.segmentation.cartilages:
            if cartilage in self.aligned:
                pairs |= self._measure_alike(cartilage)
            if cartilage in self.follow_up.rows and self._both_whole(cartilage):
                before, after = pairs.get(cartilage, ({}, {}))
                pairs[cartilage.value] = (
                    before | {"volume_mm3": self.baseline.rows[cartilage]["volume_mm3"]},
                    after | {"volume_mm3": self.follow_up.rows[cartilage]["volume_mm3"]},
                )
        return {name: self._row(name, *pairs[name]) for name in PLATE_NAMES if name in pairs}

    def _both_whole(self, cartilage: Cartilage) -> bool:
        """Whether each visit has all of the cartilage outlined, even if that is none."""
        return all(
            cartilage in visit.layers
            or (
                visit.segmentation.slice_is_labelled_for(cartilage).all()
                and visit.rows[cartilage]["volume_mm3"] == 0
            )
            for visit in (self.baseline, self.follow_up)
        )

    def _measure_alike(self, cartilage: Cartilage) -> dict[str, tuple[dict, dict]]:
        """Both visits in the baseline's regions, over the joint surface that either shows."""
        before, after = self.baseline.layers[cartilage], self.aligned[cartilage]
        forwards = before.surface.sample(after.surface.vertices_mm, reach_mm=np.inf)
        backwards = after.surface.sample(before.surface.vertices_mm)
        before, after = (
            replace(before, joint=before.joint | (backwards @ after.joint > 0.5)),
            replace(after, joint=after.joint | (forwards @ before.joint > 0.5)),
        )
        whole = {cartilage.value: np.ones(len(before.surface), dtype=bool)}
        return {
            name: (measure_plate(before, chosen), measure_plate(after, forwards @ chosen))
            for name, chosen in (whole | self.baseline.plates(cartilage)).items()
        }

    def _row(self, plate: str, before: dict, after: dict) -> dict[str, float]:
        row: dict[str, float] = {}
        for measure in MEASURES:
            first, second = before.get(measure, np.nan), after.get(measure, np.nan)
            least = detectable_change(self.method, plate, measure)
            values = first, second, second - first, least
            row |= {f"{stage}_{measure}": v for stage, v in zip(STAGES, values, strict=True)}
        return row

    @property
    def columns(self) -> dict[str, list[Any]]:
        return plate_columns(self.rows, COLUMNS)

    @cached_property
    def table(self) -> DataFrame:
        """One row for each region: the content of `change.csv`."""
        return as_frame(self.columns)

    @property
    def notes(self) -> tuple[str, ...]:
        """What weakens the comparison, in plain text."""
        return tuple(
            dict.fromkeys([*self._own_notes(), *self.baseline.notes, *self.follow_up.notes])
        )

    def _own_notes(self) -> Iterator[str]:
        for cartilage, alignment in self.alignments.items():
            if not alignment.by_bone:
                yield (
                    f"The {cartilage} cartilage is aligned by its own underside, which is less "
                    "exact than by a labelled bone."
                )
            if alignment.misfit_mm > DOUBTFUL_MISFIT_MM:
                yield (
                    f"The {Label(cartilage.bone_label).word} still differs by "
                    f"{alignment.misfit_mm:.1f} mm between the visits once aligned. Check that "
                    "both show the same knee, and that the bone is outlined well in both."
                )
        first, second = (v.segmentation.grid.spacing_mm for v in (self.baseline, self.follow_up))
        if not np.allclose(first, second, rtol=0.1):
            yield (
                "The visits have voxels of different sizes. Some of the change may come from the "
                "scans and not from the knee."
            )


def measure_change(baseline: Morphometry, follow_up: Morphometry) -> Change:
    """Align two visits of one knee bone by bone, and measure both in the baseline's plates.

    Parameters
    ----------
    baseline, follow_up : Morphometry
        From `measure_morphometry`. Their grids may differ.

    Returns
    -------
    Change
        Its `table` is `change.csv`, in mm and mm³.

    Examples
    --------
    >>> visit = cartcore.measure_morphometry(truth)
    >>> float(cartcore.measure_change(visit, visit).table.change_volume_mm3[0])
    0.0
    """
    if baseline.side and follow_up.side and baseline.side is not follow_up.side:
        raise InputError(
            f"The baseline is a {baseline.side} knee and the follow-up a {follow_up.side} one. "
            "Choose two visits of the same knee, or correct the side."
        )
    shared = [cartilage for cartilage in baseline.layers if cartilage in follow_up.layers]
    if not shared:
        raise InputError(
            "No cartilage is outlined in 3D at both visits, so they cannot be aligned. Outline "
            "the same cartilage on every slice of both."
        )
    alignments = {c: align(baseline.layers[c], follow_up.layers[c]) for c in shared}
    if min(alignment.misfit_mm for alignment in alignments.values()) > WORST_MISFIT_MM:
        raise InputError(
            f"No bone of the follow-up fits the baseline's within {WORST_MISFIT_MM} mm. Choose "
            "two visits of the same knee, and check the voxel spacing of both."
        )
    side = baseline.side or follow_up.side
    aligned = {c: follow_up.layers[c].transformed(alignments[c].rigid) for c in shared}
    return Change(baseline.with_side(side), follow_up.with_side(side), alignments, aligned)


def thickness_difference(first: Morphometry, second: Morphometry) -> dict[Cartilage, SurfaceMap]:
    """The second's thickness less the first's, on the first's surfaces. Both are of one scan."""
    if not first.segmentation.grid.matches(second.segmentation.grid):
        raise InputError(
            "The two label maps lie on different grids. Place one on the other's, or compare "
            "them as two visits."
        )
    shared = [cartilage for cartilage in first.layers if cartilage in second.layers]
    return {c: _difference(first.layers[c], second.layers[c]) for c in shared}


def _difference(first: Layer, second: Layer) -> SurfaceMap:
    """Bone that only one of them covers counts as thickness 0 in the other."""
    transfer = second.surface.sample(first.surface.vertices_mm)
    shown = first.joint | (transfer @ second.covered > 0.5)
    difference_mm = transfer @ second.thickness_mm - first.thickness_mm
    weights = first.surface.areas_mm2 * shown
    sums, totals = first.surface.blur(np.column_stack([difference_mm * weights, weights]), 1.0).T
    return SurfaceMap(sums / np.maximum(totals, 1e-12), shown)
