"""The table of tissues: all that any part of CartCore knows about a label."""

from enum import IntEnum, StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

BONE_COLOUR = "#D9D2C0"


class TissueKind(StrEnum):
    BONE = "bone"
    CARTILAGE = "cartilage"
    MENISCUS = "meniscus"


_BONE, _CARTILAGE, _MENISCUS = TissueKind


class Label(IntEnum):
    """A tissue. Those that SKI10 and OAI-ZIB have are numbered as there.

    A row gives its label; its `word` in tables and mappings; its `kind`; the label of the `bone`
    that it covers, or 0; its `colour`, from Okabe and Ito's set or Paul Tol's; and its
    `dicom_code`, as SNOMED CT's value and meaning.
    """

    BACKGROUND = 0, "background"
    FEMUR = 1, "femur", _BONE, 0, BONE_COLOUR, ("71341001", "Femur")
    FEMORAL_CARTILAGE = 2, "femoral", _CARTILAGE, 1, "#E69F00", ("309312004", "Cartilage")
    TIBIA = 3, "tibia", _BONE, 0, BONE_COLOUR, ("12611008", "Tibia")
    TIBIAL_CARTILAGE = 4, "tibial", _CARTILAGE, 3, "#56B4E9", ("309312004", "Cartilage")
    PATELLA = 5, "patella", _BONE, 0, BONE_COLOUR, ("64234005", "Patella")
    PATELLAR_CARTILAGE = 6, "patellar", _CARTILAGE, 5, "#CC79A7", ("309312004", "Cartilage")
    MENISCI = 7, "menisci", _MENISCUS, 0, "#44BB99", ("74135004", "Meniscus")

    def __new__(cls, label: int, *row: Any) -> Self:
        tissue = int.__new__(cls, label)
        tissue._value_ = label
        return tissue

    def __init__(
        self,
        label: int,
        word: str = "",
        kind: TissueKind | None = None,
        bone: int = 0,
        colour: str = "",
        dicom_code: tuple[str, str] = ("", ""),
    ) -> None:
        self.word, self.kind, self.bone = word, kind, bone
        self.colour, self.dicom_code = colour, dicom_code
        self.title = self._name_.replace("_", " ").capitalize()


BY_WORD = {tissue.word: tissue for tissue in Label}
BONES = tuple(tissue for tissue in Label if tissue.kind is _BONE)
CARTILAGES = tuple(tissue for tissue in Label if tissue.kind is _CARTILAGE)
SOFT_TISSUES = tuple(tissue for tissue in Label if tissue and tissue not in BONES)
"""What methods outline and users draw, on top of the locator's bones."""


def is_among(labels: NDArray[Any], tissues: tuple[Label, ...]) -> NDArray[np.bool_]:
    """Where `labels` hold one of the tissues. `np.isin` takes ten times as long on a volume."""
    found = np.zeros(labels.shape, bool)
    for tissue in tissues:
        found |= labels == tissue.value
    return found


def only(labels: NDArray[np.uint8], tissues: tuple[Label, ...]) -> NDArray[np.uint8]:
    """A copy of `labels` with all but the tissues made background."""
    return labels * is_among(labels, tissues)
