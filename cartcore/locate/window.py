"""A rectangle of the slices at the network's resolution, and the way back to the series' pixels."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cartcore.locate.channels import ARTICULAR_BIT, CLASSES, PIXEL_MM, SIZE_MULTIPLE
from cartcore.series import Grid
from cartcore.tissues import BONES

Floats = NDArray[np.float32]

_IS_BONE = np.isin(np.arange(CLASSES), BONES)


@dataclass(frozen=True)
class Window:
    """`corner_px` is measured from the outer corner of the series' first pixel, in its pixels."""

    corner_px: NDArray[np.float64]
    step_px: NDArray[np.float64]
    shape: tuple[int, int]

    @classmethod
    def around(
        cls,
        grid: Grid,
        centre_mm: NDArray[np.float64],
        size_mm: NDArray[np.float64],
        pixel_mm: float = PIXEL_MM,
    ) -> "Window":
        """The smallest window of at least that size, moved inside the image where it fits."""
        spacing_mm = np.array(grid.spacing_mm[1:])
        shape = np.ceil(size_mm / pixel_mm / SIZE_MULTIPLE - 1e-6).astype(int) * SIZE_MULTIPLE
        spare_mm = np.array(grid.shape[1:]) * spacing_mm - shape * pixel_mm
        corner_mm = np.clip(centre_mm - shape * pixel_mm / 2, 0, np.abs(spare_mm))
        corner_mm = np.where(spare_mm < 0, spare_mm / 2, corner_mm)
        return cls(corner_mm / spacing_mm, pixel_mm / spacing_mm, (int(shape[0]), int(shape[1])))

    def cut(self, image: Floats) -> Floats:
        """Resample one slice into the window. What lies outside the image is zero."""
        far_px = self.corner_px + self.step_px * self.shape
        low, high = np.floor(self.corner_px).tolist(), np.ceil(far_px).tolist()
        part = Image.fromarray(image).crop((low[1], low[0], high[1], high[0]))
        (top, left), (bottom, right) = self.corner_px - low, far_px - low
        box = (left, top, right, bottom)
        return np.asarray(part.resize(self.shape[::-1], Image.Resampling.BICUBIC, box))

    def span(self, axis: int, size: int) -> slice:
        """The rows (axis 0) or columns of an image of that size whose centres the window holds."""
        ends = self.corner_px[axis] + self.step_px[axis] * np.array([0, self.shape[axis]])
        return slice(*np.clip(np.rint(ends), 0, size).astype(int).tolist())

    def decide(self, scores: Floats, image_shape: tuple[int, ...]) -> NDArray[np.uint8]:
        """The class, plus `ARTICULAR_BIT`, of each of the image's pixels within the window.

        Scores are interpolated before the choice, so borders are finer than the network's pixels.
        """
        rows, columns = (
            (np.arange(size)[self.span(axis, size)] + 0.5 - self.corner_px[axis])
            / self.step_px[axis]
            - 0.5
            for axis, size in enumerate(image_shape)
        )
        return _decide(
            scores,
            rows.clip(0, self.shape[0] - 1.001).astype(np.float32),
            columns.clip(0, self.shape[1] - 1.001).astype(np.float32),
        )


@numba.njit(cache=True, nogil=True, fastmath=True)
def _decide(scores: Floats, rows: Floats, columns: Floats) -> NDArray[np.uint8]:
    codes = np.empty((len(rows), len(columns)), np.uint8)
    line = np.empty((CLASSES + 1, scores.shape[2]), np.float32)
    for y in range(len(rows)):
        above = int(rows[y])
        down = rows[y] - np.float32(above)
        for kind in range(CLASSES + 1):
            for x in range(scores.shape[2]):
                upper = scores[kind, above, x]
                line[kind, x] = upper + down * (scores[kind, above + 1, x] - upper)
        for x in range(len(columns)):
            left = int(columns[x])
            across = columns[x] - np.float32(left)
            code, best = 0, np.float32(-1e30)
            for kind in range(CLASSES):
                score = line[kind, left] + across * (line[kind, left + 1] - line[kind, left])
                if score > best:
                    code, best = kind, score
            articular = line[CLASSES, left] + across * (
                line[CLASSES, left + 1] - line[CLASSES, left]
            )
            codes[y, x] = code + (ARTICULAR_BIT if articular > 0 and _IS_BONE[code] else 0)
    return codes
