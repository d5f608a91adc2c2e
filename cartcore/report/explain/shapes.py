"""A shape model's modes of variation, and the gradient that it expects at its landmarks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from cartcore.methods.cheong.shape_model import BACK_END, LANDMARKS, PATCH_SIDE, Shape, ShapeModel
from cartcore.report import style
from cartcore.segmentation import Cartilage

_COLOUR = Cartilage.TIBIAL.tissue.colour


def _outline(shape: Shape, **details: Any) -> go.Scatter:
    closed = np.append(shape, shape[0])
    return go.Scatter(x=closed.real, y=-closed.imag, **details)


def shape_figure(model: ShapeModel, deviations: Sequence[float]) -> go.Figure:
    """The shape with its modes at these standard deviations, over the mean shape."""
    shape, half_mm = model.shape_mm(deviations), 0.6 * model.length_mm
    ends = shape[[0, BACK_END]]
    mean_line = {"color": style.MUTED_INK, "dash": "dot"}
    return style.figure(
        _outline(model.shape_mm(), mode="lines", line=mean_line, name="Mean", hoverinfo="skip"),
        _outline(
            shape,
            mode="lines+markers",
            fill="toself",
            fillcolor=style.translucent(_COLOUR, 0.4),
            line={"color": _COLOUR, "width": 3},
            marker={"color": style.INK, "size": 8},
            name=f"{LANDMARKS} landmarks",
            text=[f"Landmark {number % LANDMARKS + 1}" for number in range(LANDMARKS + 1)],
            hoverinfo="text",
        ),
        go.Scatter(
            x=ends.real,
            y=-ends.imag,
            mode="markers",
            marker={"color": style.WARNING_COLOUR, "size": 15},
            name="The two clicks",
            hoverinfo="skip",
        ),
        height=440,
        legend_traceorder="normal",
        xaxis={"title": "Front to back (mm)", "range": [-half_mm, half_mm]},
        yaxis={"title": "Height (mm)", "range": [-half_mm / 3, half_mm / 3], "scaleanchor": "x"},
    )


def variance_figure(model: ShapeModel) -> go.Figure:
    modes, shares = np.arange(1, model.mode_count + 1), 100 * model.variances / model.total_variance
    hover = "Mode %{x}: %{y:.1f} %"
    return style.figure(
        go.Bar(x=modes, y=shares, marker_color=_COLOUR, name="Each mode", hovertemplate=hover),
        go.Scatter(
            x=modes, y=shares.cumsum(), line_color=style.INK, name="So far", hovertemplate=hover
        ),
        height=280,
        xaxis={"title": "Mode", "dtick": 1},
        yaxis={"title": "Variance (%)", "range": [0, 104]},
    )


def patches_figure(model: ShapeModel) -> go.Figure:
    """Every other landmark's mean patch, laid out as the two borders are."""
    upper = np.arange(1, BACK_END, 2)
    patches = model.patches[[upper, LANDMARKS - upper]]
    tiles = np.pad(patches, ((0, 0), (0, 0), (0, 1), (0, 1)), constant_values=np.nan)
    middles = PATCH_SIDE // 2 + (PATCH_SIDE + 1) * np.arange(len(upper))
    bare = {"showgrid": False, "showline": False, "ticks": "", "constrain": "domain"}
    return style.figure(
        go.Heatmap(
            z=np.block([list(border) for border in tiles]),
            colorscale="gray",
            zmid=0,
            showscale=False,
            hoverinfo="skip",
        ),
        height=280,
        margin_t=5,
        xaxis=bare | {"tickvals": middles[[0, -1]], "ticktext": ["Front", "Back"]},
        yaxis=bare
        | {"tickvals": middles[:2], "ticktext": ["Upper", "Lower"]}
        | {"autorange": "reversed", "scaleanchor": "x"},
    )
