"""NNCM at work: the patches that it learns from, its learning curve, and its output."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.colors import hex_to_rgb, sequential
from plotly.subplots import make_subplots
from skimage.measure import find_contours

from cartcore.methods.ngo.nncm.examples import Examples, Kind
from cartcore.methods.ngo.nncm.patches import PATCH_PIXELS, PATCH_SIDE
from cartcore.report import style
from cartcore.report.explain.slices import joined, on_slice, slice_figure
from cartcore.series import Series

_KIND_COLOURS = {Kind.INTERIOR: "#00A77A", Kind.BORDER: "#D55E00", Kind.BACKGROUND: "#3D9BE0"}
_SCALE = sequential.Plasma
_PATCHES_SHOWN = 12


def probability_figure(
    series: Series, index: int, probabilities: NDArray[np.float32], threshold: float
) -> go.Figure:
    """The output over the search region, and the line where it crosses the threshold."""
    searched, known = ~np.isnan(probabilities), np.nan_to_num(probabilities)
    stops, colours = np.linspace(0, 1, len(_SCALE)), np.array([hex_to_rgb(c) for c in _SCALE])
    channels = [np.interp(known, stops, channel) for channel in colours.T]
    overlay = np.dstack([*channels, searched * (110 + 100 * known)]).astype(np.uint8)
    figure = slice_figure(series, index, np.argwhere(searched).astype(float), 560, overlay)
    bar = {"title": {"text": "Network's output", "side": "right"}, "thickness": 16, "len": 0.9}
    key = {"color": [0, 1], "colorscale": _SCALE, "colorbar": bar}
    line = {"color": "#00E0FF", "width": 2}
    figure.add_trace(on_slice(np.full((2, 2), np.nan), "markers", marker=key))
    contours = joined(find_contours(known, threshold))
    return figure.add_trace(on_slice(contours, line=line, name=f"Output of {threshold:g}"))


def patch_gallery(examples: Examples) -> go.Figure:
    """A row of patches of each kind, each with its bone side down."""
    shares = {kind: np.mean(examples.kinds == kind) for kind in Kind}
    titles = [f"{kind.name.capitalize()}: {share:.0%} of them" for kind, share in shares.items()]
    figure = make_subplots(rows=len(Kind), subplot_titles=titles, vertical_spacing=0.13)
    greys = examples.patches[:, :PATCH_PIXELS]
    black, white = np.percentile(greys, (1, 99))
    for row, kind in enumerate(Kind, start=1):
        patches = greys[examples.kinds == kind][:_PATCHES_SHOWN]
        tiles = np.full((PATCH_SIDE, _PATCHES_SHOWN, PATCH_SIDE + 1), np.nan)
        tiles[:, : len(patches), :-1] = patches.reshape(-1, PATCH_SIDE, PATCH_SIDE).swapaxes(0, 1)
        look = {"colorscale": "gray", "zmin": black, "zmax": white, "showscale": False}
        figure.add_heatmap(
            z=tiles.reshape(PATCH_SIDE, -1), hoverinfo="skip", row=row, col=1, **look
        )
        figure.update_yaxes(visible=False, scaleanchor=f"x{row}".removesuffix("1"), row=row)
        title = figure.layout.annotations[row - 1]
        title.update(x=0, xanchor="left", font={"color": _KIND_COLOURS[kind], "size": 16})
    figure.update_xaxes(visible=False).update_layout(margin={"l": 0, "r": 0, "t": 26, "b": 0})
    return style.styled(figure, 250)


def learning_curve(losses: Sequence[float]) -> go.Figure:
    line = {"color": style.colour_of("nncm"), "width": 3}
    return style.figure(
        go.Scatter(
            x=np.arange(1, len(losses) + 1),
            y=losses,
            mode="lines",
            line=line,
            hovertemplate="Iteration %{x}: %{y:.4f}<extra></extra>",
        ),
        height=250,
        margin_t=5,
        xaxis_title="Iteration of scaled conjugate gradient",
        yaxis={"title": "Mean squared error", "type": "log", "dtick": "D2", "tickformat": ".2~g"},
    )
