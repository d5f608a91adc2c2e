"""Volume, area and thickness of each cartilage, plate and subregion of any label map."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cartcore.anatomy.plates import PLATE_NAMES, Condyles, Division
from cartcore.anatomy.side import side_from
from cartcore.geometry import true_runs
from cartcore.measure.areas import pixel_counts, volume_mm3
from cartcore.measure.morphometry.arrangement import arrange
from cartcore.measure.morphometry.mesh import Floats
from cartcore.measure.morphometry.thickness import Layer, measure_layer
from cartcore.segmentation import Cartilage, Mask, Segmentation
from cartcore.series import Side
from cartcore.tables import DataFrame, as_frame
from cartcore.threads import thread_count

COLUMNS = {
    "volume_mm3": "VC (mm³)",
    "thickness_mm": "ThCcAB (mm)",
    "thickness_total_mm": "ThCtAB (mm)",
    "total_area_mm2": "tAB (mm²)",
    "covered_area_mm2": "cAB (mm²)",
    "denuded_percent": "dAB (%)",
}
"""The table's columns after `region`, each with the field's name for it."""

FEWEST_SLICES = 3
WIDEST_SPACING_MM = 6.0


@dataclass(frozen=True, eq=False)
class Morphometry:
    """The measures of one segmentation. `layers` lacks a cartilage that has no 3D surface.

    `stated_side` comes from the header or the user, and overrules `anatomical_side`.
    """

    segmentation: Segmentation
    layers: Mapping[Cartilage, Layer]
    divisions: Mapping[Cartilage, Division]
    condyles: Condyles | None
    side_votes: Mapping[str, float]
    stated_side: Side | None = None

    @property
    def anatomical_side(self) -> Side | None:
        return side_from(self.side_votes)

    @property
    def side(self) -> Side | None:
        return self.stated_side or self.anatomical_side

    @property
    def needs_side(self) -> bool:
        """Whether medial and lateral plates are held back until someone says which knee it is."""
        return self.side is None and any(d.halves.any() for d in self.divisions.values())

    def with_side(self, side: Side | None) -> "Morphometry":
        """The same measures with the plates named for another side, at no cost."""
        return self if side is self.stated_side else replace(self, stated_side=side)

    def plates(self, cartilage: Cartilage) -> dict[str, Mask]:
        """The vertices of the cartilage's layer that lie in each of its plates and subregions."""
        if cartilage not in self.divisions:
            return {}
        joint = self.layers[cartilage].joint
        found = self.divisions[cartilage].plates(self.side)
        return {name: chosen for name, chosen in found.items() if (chosen & joint).any()}

    @cached_property
    def rows(self) -> dict[str, dict[str, float]]:
        """The measures by region and column. What cannot be measured is NaN."""
        found = {}
        for cartilage in self.segmentation.cartilages:
            row = dict.fromkeys(COLUMNS, np.nan)
            if layer := self.layers.get(cartilage):
                row = measure_plate(layer, np.ones(len(layer.surface), dtype=bool))
                for name, chosen in self.plates(cartilage).items():
                    found[name] = measure_plate(layer, chosen)
            found[cartilage.value] = row | {"volume_mm3": volume_mm3(self.segmentation, cartilage)}
        return {name: found[name] for name in PLATE_NAMES if name in found}

    @property
    def columns(self) -> dict[str, list[Any]]:
        """`table` as plain lists, for callers that would rather not import pandas."""
        return plate_columns(self.rows, list(COLUMNS))

    @cached_property
    def table(self) -> DataFrame:
        """One row for each region: the content of `morphometry.csv`."""
        return as_frame(self.columns)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Why any measure is empty or doubtful, in plain text."""
        return (*self._side_notes(), *self._cartilage_notes())

    def _side_notes(self) -> Iterator[str]:
        if self.needs_side:
            yield (
                "The anatomy does not show surely whether this is a left or a right knee, so the "
                "medial and lateral plates are left out. State the side to get them."
            )
        elif self.anatomical_side not in (None, self.side):
            yield (
                f"The knee is stated to be {self.side}, but is shaped like a "
                f"{self.anatomical_side} one. Medial and lateral follow the statement: check it."
            )

    def _cartilage_notes(self) -> Iterator[str]:
        for cartilage in self.segmentation.cartilages:
            layer = self.layers.get(cartilage)
            if layer is None:
                if self.rows[cartilage]["volume_mm3"] > 0:
                    yield (
                        f"The {cartilage} cartilage is outlined only in part, or on too few "
                        "neighbouring slices for a 3D surface. Its volume is that of the outlined "
                        "slices; outline every slice to get thickness, areas and plates."
                    )
                continue
            if layer.bone is None:
                yield (
                    f"No bone is labelled under the {cartilage} cartilage, so its tAB, dAB and "
                    "ThCtAB are empty."
                )
            if _reaches_edge(self.segmentation, cartilage):
                yield (
                    f"The {cartilage} cartilage reaches the edge of the scan. Whatever lies beyond "
                    "is missing from its volume and areas."
                )
            if cartilage not in self.divisions:
                yield (
                    f"The {cartilage} cartilage does not show both halves of the knee, so it is "
                    "not divided into plates."
                )


def _reaches_edge(segmentation: Segmentation, cartilage: Cartilage) -> bool:
    faces = (np.moveaxis(segmentation.labels, axis, 0)[[0, -1]] for axis in range(3))
    return any((face == cartilage.label).any() for face in faces)


def plate_columns(
    rows: Mapping[str, Mapping[str, float]], names: list[str]
) -> dict[str, list[Any]]:
    measures = {name: [round(row[name], 3) + 0.0 for row in rows.values()] for name in names}
    return {"region": list(rows), **measures}


def measure_plate(layer: Layer, chosen: Mask | Floats) -> dict[str, float]:
    """The measures over some vertices, or over a share of each."""
    areas_mm2 = layer.surface.areas_mm2 * chosen
    covered_mm2 = float(areas_mm2 @ layer.covered)
    total_mm2 = (float(areas_mm2 @ layer.joint) if layer.bone else 0) or np.nan
    column_mm3 = float(areas_mm2 @ layer.thickness_mm)
    return {
        "volume_mm3": float(layer.volume_mm3 @ chosen),
        "thickness_mm": column_mm3 / (covered_mm2 or np.nan),
        "thickness_total_mm": column_mm3 / total_mm2,
        "total_area_mm2": total_mm2,
        "covered_area_mm2": covered_mm2,
        "denuded_percent": 100 * (1 - covered_mm2 / total_mm2),
    }


def measure_morphometry(
    segmentation: Segmentation, side: Side | str | None = None, fibula: Mask | None = None
) -> Morphometry:
    """Measure the volume, thickness and areas of each cartilage, plate and subregion.

    Parameters
    ----------
    segmentation : Segmentation
        Any label map. Without bones, the measures that need them are NaN.
    side : {"left", "right"}, optional
        By default the anatomy decides.
    fibula : bool array of shape (slices, rows, columns), optional
        Helps to tell the side. By default, the segmentation's own.

    Returns
    -------
    Morphometry
        Its `table` is `morphometry.csv`, in mm, mm² and mm³, and its `notes` explain any gaps.

    Examples
    --------
    >>> table = cartcore.measure_morphometry(truth).table.set_index("region")
    >>> bool(1 < table.thickness_mm["MT"] < 3)
    True
    """
    whole = [c for c in segmentation.cartilages if _is_outlined_in_3d(segmentation, c)]
    with ThreadPoolExecutor(thread_count()) as pool:
        measured = pool.map(lambda cartilage: measure_layer(segmentation, cartilage), whole)
    layers = {cartilage: layer for cartilage, layer in zip(whole, measured, strict=True) if layer}
    arrangement = arrange(segmentation, layers, segmentation.fibula if fibula is None else fibula)
    return Morphometry(segmentation, *arrangement, Side(side) if side else None)


def _is_outlined_in_3d(segmentation: Segmentation, cartilage: Cartilage) -> bool:
    """Whether the cartilage runs through neighbouring slices, and up to no untraced one."""
    labelled = segmentation.slice_is_labelled_for(cartilage)
    pixels = pixel_counts(segmentation, cartilage) * labelled
    held = np.pad(pixels > 0, 1)
    if ((held[:-2] | held[2:]) & ~labelled).any():
        return False
    # An uploaded map may hold scattered slices without saying so.
    in_runs = sum(pixels[a:b].sum() for a, b in true_runs(pixels > 0) if b - a >= FEWEST_SLICES)
    return in_runs > 0.8 * pixels.sum() and segmentation.grid.spacing_mm[0] <= WIDEST_SPACING_MM
