"""One look for every Plotly figure, sized to be read on a projector."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from cartcore.methods.registry import METHODS

INK = "#17222D"
MUTED_INK = "#5B6875"
GRID_COLOUR = "#E6EBF0"
REFERENCE_COLOUR = "#666666"
WARNING_COLOUR = "#D55E00"
FONT = '"Source Sans", "Source Sans Pro", system-ui, sans-serif'
THICKNESS_SCALE = "Viridis"
DIFFERENCE_SCALE = "RdBu"
"""Red for a loss and blue for a gain, about a white zero."""

CONFIG = {
    "displaylogo": False,
    "responsive": True,
    "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d", "sendChartToCloud"],
    "toImageButtonOptions": {"format": "png", "scale": 3},
}
"""Plotly's `config`, for the pages and the report."""

AXES_MARGIN = {"l": 84, "r": 10, "t": 46, "b": 62}
"""Room for two titled axes and a legend. Plotly draws again for each margin that it must widen."""

_AXIS = {
    "automargin": True,
    "gridcolor": GRID_COLOUR,
    "linecolor": MUTED_INK,
    "showline": True,
    "ticks": "outside",
    "tickcolor": MUTED_INK,
    "title": {"font": {"size": 16}, "standoff": 10},
    "zeroline": False,
}
TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": FONT, "size": 15, "color": INK},
        "title": {"font": {"size": 18}, "x": 0, "xref": "paper"},
        "colorway": [method.colour for method in METHODS.values()],
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 10, "t": 40, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"font": {"family": FONT, "size": 15}},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    },
    # A click marks its point, and leaves the others as they were.
    data={"scatter": [{"selected_marker_size": 16, "unselected_marker_opacity": 0.8}]},
)


def figure(*traces: Any, height: int = 380, **layout: Any) -> go.Figure:
    """A figure in the product's look. Keywords go to the layout, as in `xaxis_title="Slice"`."""
    return go.Figure(list(traces), {"template": TEMPLATE, "height": height, **layout})


def styled(made: go.Figure, height: int = 380) -> go.Figure:
    """Give the look to a figure made elsewhere, as by `make_subplots`."""
    made.layout.template = TEMPLATE
    made.layout.height = height
    return made


def colour_of(method: str) -> str:
    """Anything but a method is a reference."""
    return METHODS[method].colour if method in METHODS else REFERENCE_COLOUR


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def point_keys(keys: Iterable[Any]) -> Any:
    """`customdata` for points: what a click returns, then the same as text for the hover label."""
    return np.array([(key, plain(key)) for key in keys], dtype=object).reshape(-1, 2)


def plain(text: object) -> str:
    """A user's text for a title or legend, where Plotly would read tags and templates."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")
