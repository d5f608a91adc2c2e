"""Label maps in the form that the browser reads. `web/runs.js` is the other end."""

import base64
import secrets
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.segmentation import Labels, Mask, Segmentation
from cartcore.tissues import BONES, CARTILAGES, SOFT_TISSUES, is_among

Runs = NDArray[np.uint32]
"""Shape (n, 2): a run's first pixel, and its length times 8 plus its label."""

JOINT_MARGIN_MM = 9.0
_SURROUNDINGS_MM = 6.0


def to_runs(plane: Labels) -> Runs:
    flat = plane.ravel()
    bounds = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    labels = flat[bounds[:-1]]
    return np.column_stack([bounds[:-1], np.diff(bounds) * 8 + labels])[labels > 0].astype("<u4")


def from_runs(text: str, shape: tuple[int, ...]) -> tuple[Labels, Mask]:
    """The labels that the browser sent, and which pixels it sent."""
    labels, sent = np.zeros(shape, np.uint8), np.zeros(shape, bool)
    for start, packed in np.frombuffer(base64.b64decode(text), "<u4").reshape(-1, 2).tolist():
        run = slice(start, start + packed // 8)
        labels.reshape(-1)[run] = packed % 8
        sent.reshape(-1)[run] = True
    return labels, sent


class EncodedLabels:
    """A segmentation as the browser gets it, with where its cartilage is."""

    def __init__(self, segmentation: Segmentation) -> None:
        self.grid = segmentation.grid
        runs = [to_runs(plane) for plane in segmentation.labels]
        self.cartilage_runs = [found[is_among(found[:, 1] % 8, CARTILAGES)] for found in runs]
        held = set(np.unique(np.concatenate(runs)[:, 1] % 8).tolist())
        held |= {cartilage.label for cartilage in segmentation.cartilages}
        self.tissues = [tissue for tissue in SOFT_TISSUES if tissue in held]
        self.id = secrets.token_hex(8)
        self.described = {
            "id": self.id,
            "labels": self.tissues,
            "untraced": {
                part.label: np.flatnonzero(~at).tolist()
                for part, at in segmentation.slices_by_cartilage.items()
            },
            "filled": {
                tissue.value: np.flatnonzero(at).tolist()
                for tissue, at in segmentation.filled_slices.items()
            },
            "hasBones": not held.isdisjoint(BONES),
            "slices": [
                base64.b64encode(found.tobytes()).decode() if is_labelled else None
                for found, is_labelled in zip(runs, segmentation.slice_is_labelled, strict=True)
            ],
        }

    def fullest_slice(self) -> int | None:
        """The fullest with its surroundings: alone, that is often one which grazes a condyle."""
        pixels = np.array([(runs[:, 1] // 8).sum() for runs in self.cartilage_runs], dtype=float)
        around = ndimage.gaussian_filter1d(pixels, _SURROUNDINGS_MM / self.grid.spacing_mm[0])
        return int(np.argmax(around * (pixels > 0))) if pixels.any() else None

    def joint_field(self) -> dict[str, Any] | None:
        """The part of the image that shows all the cartilage, if this layer holds all three."""
        runs = np.concatenate(self.cartilage_runs)
        if len(np.unique(runs[:, 1] % 8)) < 3:
            return None
        rows, columns = np.divmod(runs[:, 0], self.grid.shape[2])
        top, bottom = int(rows.min()), int(rows.max())
        left, right = int(columns.min()), int((columns + runs[:, 1] // 8).max())
        _, row_mm, column_mm = self.grid.spacing_mm
        return {
            "row": (top + bottom) / 2,
            "column": (left + right) / 2,
            "heightMm": (bottom - top) * row_mm + 2 * JOINT_MARGIN_MM,
            "widthMm": (right - left) * column_mm + 2 * JOINT_MARGIN_MM,
        }


_layers: WeakKeyDictionary[Segmentation, EncodedLabels] = WeakKeyDictionary()


def layer_of(segmentation: Segmentation) -> EncodedLabels:
    """Encoded once, and forgotten with the segmentation."""
    if segmentation not in _layers:
        _layers[segmentation] = EncodedLabels(segmentation)
    return _layers[segmentation]
