"""A slice as the backdrop of a figure whose axes count the slice's pixels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from PIL import Image

from cartcore.io.exports.overlays import data_url
from cartcore.methods.interface import Points
from cartcore.report import style
from cartcore.series import Series

_MARGIN_MM = 6.0


def slice_figure(
    series: Series,
    index: int,
    around: Points,
    height: int,
    overlay: NDArray[np.uint8] | None = None,
) -> go.Figure:
    """The slice in true proportions, opening on the box that holds the points `around`.

    `overlay` holds RGBA pixels to lay over it.
    """
    pixels, pixel_mm = series.voxels[index], np.array(series.spacing_mm[1:])
    low = np.maximum(np.nanmin(around, axis=0) - _MARGIN_MM / pixel_mm, 0)
    high = np.minimum(np.nanmax(around, axis=0) + _MARGIN_MM / pixel_mm, np.array(pixels.shape) - 1)
    (top, left), (bottom, right) = low.astype(int), high.astype(int)
    black, white = np.percentile(pixels[top : bottom + 1, left : right + 1], (0.5, 97))
    grey = np.clip((pixels - black) / max(1.25 * (white - black), 1e-20), 0, 1)
    hidden = {"visible": False, "showgrid": False}
    figure = style.figure(
        height=height,
        margin={"l": 0, "r": 0, "t": 36, "b": 0},
        plot_bgcolor="black",
        dragmode="pan",
        xaxis=hidden | {"range": [left, right]},
        yaxis=hidden
        | {"range": [bottom, top], "scaleanchor": "x", "scaleratio": pixel_mm[0] / pixel_mm[1]},
    )
    picture = Image.fromarray((255 * grey).astype(np.uint8))
    if overlay is not None:
        picture = Image.alpha_composite(picture.convert("RGBA"), Image.fromarray(overlay))
    figure.add_layout_image(
        source=data_url(picture),
        xref="x",
        yref="y",
        x=-0.5,
        y=-0.5,
        sizex=picture.width,
        sizey=picture.height,
        sizing="stretch",
        layer="below",
    )
    return figure


def joined(curves: Iterable[Points], closed: bool = False) -> NDArray[np.float32]:
    """Several curves as one, with a break between each and the next."""
    gap = np.full((1, 2), np.nan)
    parts = [part for curve in curves for part in (curve, curve[: int(closed)], gap)]
    return np.concatenate([gap, *parts], dtype=np.float32)


def on_slice(points: NDArray, mode: str = "lines", **details: Any) -> go.Scatter:
    """A trace through (row, column) points."""
    details = {"hoverinfo": "skip", "showlegend": "name" in details} | details
    return go.Scatter(x=points[:, 1], y=points[:, 0], mode=mode, **details)
