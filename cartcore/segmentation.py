"""A label map of the knee, numbered as in the table of tissues."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from cartcore.series import Grid
from cartcore.tissues import BY_WORD, Label

Labels = NDArray[np.uint8]
Mask = NDArray[np.bool_]


class Cartilage(StrEnum):
    """The cartilages that are measured, by their words in the table of tissues."""

    FEMORAL = "femoral"
    TIBIAL = "tibial"
    PATELLAR = "patellar"

    @property
    def tissue(self) -> Label:
        return BY_WORD[self]

    @property
    def label(self) -> int:
        return int(self.tissue)

    @property
    def bone_label(self) -> int:
        return self.tissue.bone


class Provenance(StrEnum):
    """Who drew a segmentation. Every export says which it holds."""

    AUTOMATIC = "automatic"
    CORRECTED = "corrected"
    TRACED = "traced"
    IMPORTED = "imported"


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels on a grid in the standard orientation.

    Cartilages missing from `cartilages` were not looked for, and slices that are false in
    `labelled_slices` were not looked at: both are absent from measures, not zero. A cartilage
    that was looked for on fewer slices than that has them in `slices_by_cartilage`, and
    `filled_slices` are those on which a tissue was interpolated. `corrects` is the name of the
    automatic result that this one corrects. `fibula` comes from a mapping that names it, and helps
    to tell the side.
    """

    labels: Labels
    grid: Grid
    name: str
    provenance: Provenance = Provenance.AUTOMATIC
    cartilages: tuple[Cartilage, ...] = tuple(Cartilage)
    labelled_slices: Mask | None = None
    corrects: str | None = None
    fibula: Mask | None = None
    slices_by_cartilage: Mapping[Cartilage, Mask] = field(default_factory=dict)
    filled_slices: Mapping[Label, Mask] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.labels.shape != self.grid.shape:
            raise ValueError(f"Labels have shape {self.labels.shape}, the grid {self.grid.shape}.")

    @property
    def method(self) -> str:
        """The method behind a result, corrected or not. For anything else, its name."""
        return self.corrects or self.name

    @property
    def tissues(self) -> list[Label]:
        """Each cartilage looked for, even if none was found, and each other tissue that is here."""
        looked_for = [cartilage.tissue for cartilage in self.cartilages]
        return [t for t in Label if t in looked_for or (t and (self.labels == t.value).any())]

    def mask(self, cartilage: Cartilage) -> Mask:
        return np.equal(self.labels, cartilage.label)

    @property
    def slice_is_labelled(self) -> Mask:
        if self.labelled_slices is None:
            return np.ones(self.grid.shape[0], dtype=bool)
        return self.labelled_slices

    def slice_is_labelled_for(self, *cartilages: Cartilage) -> Mask:
        """Whether each slice was looked at for all of these cartilages."""
        fewer = [slices for part, slices in self.slices_by_cartilage.items() if part in cartilages]
        return np.asarray(np.all([self.slice_is_labelled, *fewer], axis=0))

    def filled_on(self, index: int) -> list[Label]:
        """The tissues that were interpolated on a slice."""
        return [tissue for tissue, slices in self.filled_slices.items() if slices[index]]
