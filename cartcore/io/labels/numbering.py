"""From a label map's own values to ours. A numbering is taken from names or given, not guessed."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from cartcore.errors import InputError
from cartcore.geometry import bounding_box
from cartcore.io.sources.refusals import MappingNeeded
from cartcore.segmentation import Cartilage, Labels, Mask
from cartcore.series import Grid
from cartcore.tissues import BONES, BY_WORD, CARTILAGES, Label

LabelMapping = Mapping[int, int | str] | str
"""From a file's values to tissues, by label or name. Values left out become background."""
FIBULA = 255
"""Its code while a map is read. It has no label: it serves only to tell the side."""

_MAX_VALUES = 256
_BONE_WORDS = {
    Cartilage.FEMORAL: r"femur|femoral",
    Cartilage.TIBIAL: r"tibia",
    Cartilage.PATELLAR: r"patella",
}
_OTHER_TISSUES = (
    r"tendon|ligament|\b[apml]cl\b|menisc|fibula|lesion|defect|fat|musc|arter|vein|nerve|fluid"
    r"|effusion|background"
)
# In a sagittal slice, cartilage is a long band a few millimetres wide, and bone is not.
_WIDEST_BAND_MM = 3.5
_THINNEST_BONE_MM = 12.0
_LARGEST_CARTILAGE_MM3 = 45_000
# Menisci are wedges some 3 mm wide, within 4 mm of the height of the tibial cartilage.
_WIDEST_MENISCUS_MM = 6.0
_FARTHEST_MENISCUS_MM = 10.0


def parse_mapping(given: LabelMapping) -> dict[int, int]:
    """Read `1=femoral,2=tibial,5=femur` or `{1: "femoral"}`. A target may be one of our labels."""
    targets: dict[str, int] = {
        name: tissue for tissue in Label for name in (tissue.word, tissue.name.lower(), str(tissue))
    }
    text = given if isinstance(given, str) else ",".join(f"{v}={to}" for v, to in given.items())
    mapping: dict[int, int] = {}
    for pair in filter(str.strip, re.split("[,;]", text)):
        match = re.fullmatch(r"\s*(-?\d{1,10})(?:\.0)?\s*[=:]\s*(.+?)(?:\.0)?\s*", pair)
        name = re.sub("[ -]", "_", match[2].lower()) if match else ""
        target = FIBULA if name == "fibula" else targets.get(name)
        if not match or target is None or mapping.setdefault(int(match[1]), target) != target:
            raise InputError(
                f"Cannot use '{pair.strip()}' in the label mapping. Give each value once, as in "
                f"1=femoral,2=tibial, with a number from 0 to {max(Label)} or one of "
                f"{', '.join(BY_WORD)} and fibula."
            )
    return mapping


def label_named(name: str) -> Label | None:
    """The label that a segment's name or standard code spells out, if it does."""
    name = name.lower()
    rest = re.sub(r"menisc(us|i)(?![a-z])", "", name)
    if rest != name and not re.search(f"{_OTHER_TISSUES}|tear|cyst", rest):
        return Label.MENISCI
    named = [cartilage for cartilage, words in _BONE_WORDS.items() if re.search(words, name)]
    if len(named) != 1 or re.search(_OTHER_TISSUES, name):
        return None
    if "cart" in name:
        return Label(named[0].label)
    is_bone = re.search(r"(femur|tibia|patella)(?![a-z])|bone", name)
    return Label(named[0].bone_label) if is_bone else None


def renumbered(
    values: NDArray[Any],
    grid: Grid,
    mapping: Mapping[int, int] | None,
    names: Mapping[int, str],
    is_ours: bool,
) -> tuple[Labels, set[int]]:
    """`values`, in the standard orientation, as our labels; and the labels that it holds."""
    box = bounding_box(values != 0)
    used = values[box]
    found, counts = np.unique(used[used != 0], return_counts=True)
    if len(found) > _MAX_VALUES or not np.all((abs(found) < 2**31) & (found == np.rint(found))):
        raise InputError(
            "This is a grey image or a probability map, not a label map. Give a file with one "
            "whole number for each tissue, saved without lossy compression."
        )
    volumes_mm3 = {
        int(v): float(n * grid.voxel_volume_mm3) for v, n in zip(found, counts, strict=True)
    }
    if mapping is None:
        mapping = _evident_mapping(used, grid, volumes_mm3, names, is_ours)
    labels = np.zeros(values.shape, np.uint8)
    held = {value: int(mapping.get(value, 0)) for value in volumes_mm3}
    for value, label in held.items():
        if label:
            np.copyto(labels[box], label, where=used == value)
    return labels, set(held.values())


def _evident_mapping(
    values: NDArray[Any],
    grid: Grid,
    volumes_mm3: Mapping[int, float],
    names: Mapping[int, str],
    is_ours: bool,
) -> Mapping[int, int]:
    """By the segments' names if they name a cartilage, and otherwise by our numbers."""
    named = {value: label for value, name in names.items() if (label := label_named(name))}
    if any(label in CARTILAGES for label in named.values()):
        unnamed = [
            value
            for value in volumes_mm3
            if value not in named and not re.search(_OTHER_TISSUES, names.get(value, "").lower())
        ]
        if not unnamed:
            return named
        doubt: str | None = f"the name of {unnamed[0]} does not say what it is"
    else:
        doubt = None if is_ours else _doubt(values, grid, volumes_mm3)
    if doubt is None:
        return {label: label for label in Label}
    listed = ", ".join(map(str, list(volumes_mm3)[:20])) + ", …" * (len(volumes_mm3) > 20)
    ours = ", ".join(f"{label} {label.title.lower()}" for label in Label if label)
    raise MappingNeeded(
        f"The label map has the values {listed}, and {doubt}. CartCore expects {ours}. Say what "
        "each value is, as in --mapping 1=femoral,2=tibial,3=patellar.",
        volumes_mm3,
        names,
    )


def _doubt(values: NDArray[Any], grid: Grid, volumes_mm3: Mapping[int, float]) -> str | None:
    """Why the map cannot be in our numbering, if anything speaks against that."""
    if not set(volumes_mm3) <= set(Label):
        return "some of them are not CartCore's"
    if volumes_mm3 and set(volumes_mm3).isdisjoint(CARTILAGES):
        return "none of them is a cartilage's number"
    _, row_mm, column_mm = grid.spacing_mm
    for value, volume_mm3 in volumes_mm3.items():
        mask = values == value
        # By Cauchy's formula, from the outline's crossings of the rows and the columns.
        crossings_mm = sum(
            np.count_nonzero(np.diff(mask, axis=axis, prepend=False, append=False)) * step_mm
            for axis, step_mm in ((1, column_mm), (2, row_mm))
        )
        half_outline_mm = crossings_mm * np.pi / 8
        width_mm = volume_mm3 / grid.spacing_mm[0] / half_outline_mm
        length_mm = half_outline_mm / np.count_nonzero(mask.any(axis=(1, 2)))
        if value in BONES and width_mm < _WIDEST_BAND_MM and length_mm > max(6 * width_mm, 12):
            return f"{value} has the shape of cartilage, not of bone"
        is_bulky = width_mm > _THINNEST_BONE_MM and volume_mm3 > _LARGEST_CARTILAGE_MM3
        if value in CARTILAGES and is_bulky:
            return f"{value} has the shape of bone, not of cartilage"
        if value == Label.MENISCI and (
            width_mm > _WIDEST_MENISCUS_MM or not _is_on_plateau(mask, values, row_mm)
        ):
            return f"{value} does not lie on the tibial cartilage as the menisci do"
    return None


def _is_on_plateau(mask: Mask, values: NDArray[Any], row_mm: float) -> bool:
    """Whether most of the mask has tibial cartilage in its slice, at about its own height."""
    tibial_rows = (values == Label.TIBIAL_CARTILAGE.value).any(axis=2)
    near = maximum_filter1d(tibial_rows, 2 * round(_FARTHEST_MENISCUS_MM / row_mm) + 1, axis=1)
    return bool(mask[near].sum() > mask.sum() / 2)


def painting_order(names: Mapping[int, str]) -> list[int]:
    """Where segments overlap, cartilage goes over bone, then the menisci, then the rest."""

    def rank(number: int) -> int:
        label = label_named(names[number])
        return 0 if label is None else 3 if label in CARTILAGES else 2 if label in BONES else 1

    return sorted(names, key=rank)
