"""How edited slices combine with an automatic result, or stand alone as a tracing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from cartcore.errors import InputError
from cartcore.methods.registry import find_method
from cartcore.segmentation import Cartilage, Labels, Mask, Provenance, Segmentation
from cartcore.series import Grid
from cartcore.study.edits import TRACING
from cartcore.study.marks import Marks
from cartcore.study.results import over_bones
from cartcore.tissues import SOFT_TISSUES, Label


def apply_edits(
    slices: Mapping[int, Marks], under: Segmentation | None, grid: Grid, bones: Labels | None
) -> Segmentation:
    """Corrected slices replace those of `under` whole, so a rerun cannot change a reviewed one."""

    def where(indices: Iterable[int]) -> Mask:
        return np.isin(np.arange(grid.shape[0]), list(indices))

    labels = under.labels.copy() if under else np.zeros(grid.shape, np.uint8)
    for index, marks in slices.items():
        plane = marks.over(labels[index])
        labels[index] = plane if bones is None else over_bones(plane, bones[index])
    filled = {
        tissue: at
        for tissue in SOFT_TISSUES
        if (at := where(i for i, marks in slices.items() if tissue in marks.filled)).any()
    }
    if under:
        return replace(
            under,
            labels=labels,
            name=f"{under.name}-{Provenance.CORRECTED}",
            provenance=Provenance.CORRECTED,
            corrects=under.name,
            filled_slices=filled,
        )
    traced = {
        part: where(index for index, marks in slices.items() if part.tissue in marks.tissues)
        for part in Cartilage
        if any(part.tissue in marks.held for marks in slices.values())
    }
    return Segmentation(
        labels,
        grid,
        TRACING,
        Provenance.TRACED,
        tuple(traced),
        where(slices),
        slices_by_cartilage={part: at for part, at in traced.items() if at.sum() < len(slices)},
        filled_slices=filled,
    )


def drawable(target: str) -> tuple[Label, ...]:
    """The tissues that may be drawn in a method's correction, or in the tracing."""
    return SOFT_TISSUES if target == TRACING else find_method(target).tissues


def check_stroke(grid: Grid, target: str, index: int, labels: Labels, changed: Mask) -> None:
    """Refuse a stroke that is not on a slice of `grid`, or of a tissue that `target` lacks."""
    check_slice(grid, index, labels)
    allowed = drawable(target)
    if not np.isin(labels[changed], [0, *allowed]).all():
        held = ", ".join(tissue.title.lower() for tissue in allowed)
        raise InputError(f"This result holds only {held}. Draw no other tissue.")


def check_slice(grid: Grid, index: int, labels: Labels) -> None:
    slices, rows, columns = grid.shape
    if not 0 <= index < slices or labels.shape != (rows, columns):
        raise InputError(
            f"The edit, of shape {labels.shape} on slice {index + 1}, is not in this series. "
            f"It has {slices} slices of {rows} × {columns}."
        )
