"""How edited slices combine with an automatic result, or stand alone as a tracing."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cartcore.errors import InputError
from cartcore.methods.registry import find_method
from cartcore.segmentation import Cartilage, Labels, Mask, Provenance, Segmentation
from cartcore.series import Grid
from cartcore.study.edits import TRACING
from cartcore.study.results import over_bones
from cartcore.tissues import SOFT_TISSUES, Label, only


def apply_edits(
    planes: Mapping[int, Labels], under: Segmentation | None, grid: Grid, bones: Labels | None
) -> Segmentation:
    """Edited slices replace those of `under` whole, so a rerun cannot change a reviewed slice."""
    labels = under.labels.copy() if under else np.zeros(grid.shape, np.uint8)
    for index, plane in planes.items():
        labels[index] = plane if bones is None else over_bones(plane, bones[index])
    if under:
        name = f"{under.name}-{Provenance.CORRECTED}"
        return replace(
            under, labels=labels, name=name, provenance=Provenance.CORRECTED, corrects=under.name
        )
    traced = tuple(
        part for part in Cartilage if any(part.label in plane for plane in planes.values())
    )
    labelled = np.isin(np.arange(grid.shape[0]), list(planes))
    return Segmentation(labels, grid, TRACING, Provenance.TRACED, traced, labelled)


def drawable(target: str) -> tuple[Label, ...]:
    """The tissues that may be drawn in a method's correction, or in the tracing."""
    return SOFT_TISSUES if target == TRACING else find_method(target).tissues


def checked_stroke(
    current: Segmentation, index: int, labels: Labels, changed: Mask | None
) -> tuple[Labels, Mask]:
    """The tissues that were drawn on a slice of `current`, and the pixels to write."""
    slices, rows, columns = current.grid.shape
    if not 0 <= index < slices or labels.shape != (rows, columns):
        raise InputError(
            f"The edit, of shape {labels.shape} on slice {index + 1}, is not in this series. "
            f"It has {slices} slices of {rows} × {columns}."
        )
    drawn = only(labels.astype(np.uint8), SOFT_TISSUES)
    if changed is None:
        changed = drawn != only(current.labels[index], SOFT_TISSUES)
    allowed = drawable(current.method)
    if not np.isin(drawn[changed], [0, *allowed]).all():
        held = ", ".join(tissue.title.lower() for tissue in allowed)
        raise InputError(f"This result holds only {held}. Draw no other tissue.")
    return drawn, changed
