"""A slice with its cartilage and menisci drawn on it, as a picture."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

from cartcore.segmentation import Segmentation
from cartcore.series import Series
from cartcore.tissues import SOFT_TISSUES, is_among

_FILL_OPACITY = 0.45


def overlay_image(
    series: Series,
    segmentation: Segmentation,
    slice_index: int,
    *,
    filled: bool = False,
    size_px: int = 1024,
    window: tuple[slice, slice] | None = None,
) -> Image.Image:
    """In true proportions, `size_px` on its longer side. `window` crops rows and columns."""
    rows, columns = window or (slice(None), slice(None))
    plane = series.voxels[slice_index, rows, columns]
    extent_mm = np.multiply(plane.shape, series.spacing_mm[1:])
    height, width = (max(round(size_px * side_mm / extent_mm.max()), 1) for side_mm in extent_mm)

    def resized(values: NDArray[Any], resampling: Image.Resampling) -> NDArray[Any]:
        return np.asarray(Image.fromarray(values).resize((width, height), resampling))

    # From the whole series, so that all its slices have the same grey scale.
    step = max(series.grid.shape[1] // 48, 1)
    sample = series.voxels[:, rows, columns][:, ::step, ::step]
    darkest, brightest = np.percentile(sample, (0.5, 99.7)).tolist()
    grey = (resized(plane, Image.Resampling.BICUBIC) - darkest) / (brightest - darkest or 1)
    pixels = np.repeat((255 * grey.clip(0, 1)).astype(np.uint8)[..., None], 3, axis=2)
    labels = resized(segmentation.labels[slice_index, rows, columns], Image.Resampling.NEAREST)
    line_px = max(round(size_px / 512), 1)
    for tissue in SOFT_TISSUES:
        mask = labels == tissue
        shifted = [np.roll(mask, by, axis) for by in (-line_px, line_px) for axis in (0, 1)]
        colour = np.array(ImageColor.getrgb(tissue.colour))
        if filled:
            pixels[mask] = (1 - _FILL_OPACITY) * pixels[mask] + _FILL_OPACITY * colour
        pixels[mask & ~np.logical_and.reduce(shifted)] = colour
    return Image.fromarray(pixels)


def overlay_png_bytes(series: Series, segmentation: Segmentation, slice_index: int) -> bytes:
    """One slice with its outlines, in true proportions, with a caption."""
    picture = overlay_image(series, segmentation, slice_index)
    caption = f"Slice {slice_index + 1}, {segmentation.name}, {segmentation.provenance}"
    caption += ", not labelled" * (not segmentation.slice_is_labelled[slice_index])
    if filled := segmentation.filled_on(slice_index):
        caption += f", filled in: {' and '.join(tissue.word for tissue in filled)}"
    caption += ", simulated knee" * series.simulated
    ImageDraw.Draw(picture).text(
        (12, 10), caption, "white", font_size=20, stroke_width=2, stroke_fill="black"
    )
    return picture_bytes(picture)


def overlay_files(segmentation: Segmentation, series: Series) -> dict[str, bytes]:
    """A picture of each slice that holds an outline."""
    return {
        f"overlays/{segmentation.name}-{index + 1:03}.png": overlay_png_bytes(
            series, segmentation, index
        )
        for index, plane in enumerate(segmentation.labels)
        if is_among(plane, SOFT_TISSUES).any()
    }


def picture_bytes(picture: Image.Image, kind: str = "png") -> bytes:
    picture.save(content := io.BytesIO(), kind, compress_level=1, quality=88, subsampling=0)
    return content.getvalue()


def data_url(picture: Image.Image, kind: str = "png") -> str:
    """For a picture that goes in the page itself, where no one else can ask for it."""
    return f"data:image/{kind};base64,{base64.b64encode(picture_bytes(picture, kind)).decode()}"
