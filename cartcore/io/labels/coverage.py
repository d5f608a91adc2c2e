"""Which slices of a label map were traced. The others are unlabelled, which is not empty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.geometry import true_runs
from cartcore.segmentation import Labels, Mask
from cartcore.series import Grid
from cartcore.tissues import Label

_SHORT_RUN_MM = 5.0
_SUBSTANTIAL_FRACTION = 0.25


def detect_labelled_slices(labels: Labels, slice_mm: float) -> Mask | None:
    """The slices with labels if the map was traced on some slices only, and otherwise None.

    A complete map has empty slices too: beyond the knee, and between the tibial plates. But
    there a structure tapers off; it does not fill one or two slices and vanish.
    """
    areas = np.array([np.count_nonzero(plane) for plane in labels])
    substantial = [
        (start, stop)
        for start, stop in true_runs(areas > 0)
        if areas[start:stop].max() > _SUBSTANTIAL_FRACTION * areas.max()
    ]
    has_short_run = any(
        stop - start <= 2 or (len(substantial) > 2 and (stop - start) * slice_mm <= _SHORT_RUN_MM)
        for start, stop in substantial
    )
    # A femur is in one piece from side to side.
    femur_is_split = (
        sum((labels[start:stop] == Label.FEMUR).any() for start, stop in substantial) > 2
    )
    return areas > 0 if has_short_run or femur_is_split else None


def require_sagittal_tracing(labels: NDArray[Any]) -> None:
    """Refuse a map traced on some slices of another plane, of which no slice here is whole."""
    seen_from_the_side = labels.max(axis=0)
    for plane, axis in (("axial", 1), ("coronal", 0)):
        lengths = np.diff(true_runs(seen_from_the_side.any(axis=axis)))
        if len(lengths) > 2 and lengths.max() <= 2:
            raise InputError(
                f"The label map is traced on a few {plane} slices, and CartCore compares sagittal "
                "ones. Fill in the slices between, or trace sagittal slices."
            )


def carried_over(labelled: Mask, grid: Grid, target: Grid, labels: Labels) -> Mask:
    """The slices of `target` whose cartilage would lie wholly in traced slices of `grid`.

    `labels`, on `target`, show which part of the field of view holds the joint.
    """
    rows, columns = np.nonzero(labels.max(axis=0))
    if not len(rows):
        rows, columns = np.array([[target.shape[1] // 2], [target.shape[2] // 2]])
    per_slice, per_row, per_column, offset = (np.linalg.inv(grid.affine_lps) @ target.affine_lps)[0]
    in_plane = (per_row * rows + per_column * columns + offset)[:: len(rows) // 500 + 1]
    nearest = np.floor(per_slice * np.arange(target.shape[0])[:, None] + in_plane + 0.501)
    padded = np.pad(labelled, 1)
    return padded[np.clip(nearest + 1, 0, len(padded) - 1).astype(int)].mean(axis=1) > 0.95
