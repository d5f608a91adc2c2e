"""BSSM at work: its scan on the slice, the straightened strip, and one column's profile."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.subplots import make_subplots

from cartcore.anatomy.regions.search import COLUMN_STEP_MM
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.bssm import detection_of
from cartcore.methods.ngo.bssm.explain import ScannedStrip
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.methods.ngo.bssm.scan import Source
from cartcore.methods.strips import region_of
from cartcore.report import style
from cartcore.report.explain.slices import joined, on_slice, slice_figure
from cartcore.segmentation import Cartilage
from cartcore.series import Series

SOURCE_NAMES = {
    Source.EDGE: "Edge",
    Source.CUBIC_FIT: "Cubic fit",
    Source.MEAN_THICKNESS: "Mean thickness",
}
_SOURCE_MARKERS = {
    Source.EDGE: {"color": "#00C896", "size": 5},
    Source.CUBIC_FIT: {"color": "#F0E442", "size": 9, "symbol": "diamond"},
    Source.MEAN_THICKNESS: {"color": style.WARNING_COLOUR, "size": 8, "symbol": "square"},
}
_BONE_BORDER = {"color": "#7FC8FF", "width": 2}
_CHOSEN_COLUMN = {"color": "#FF5CA8", "width": 3}
_START = {"symbol": "star", "size": 18, "color": "white", "line": {"color": style.INK, "width": 1}}
_CONTRAST_SHOWN = 1.5


def named_strips(strips: Sequence[ScannedStrip]) -> dict[str, ScannedStrip]:
    """Those with cartilage, as "Femoral", "Femoral, part 2" and so on, the longest part first."""
    named = {}
    for cartilage in Cartilage:
        own = [each for each in strips if each.cartilage is cartilage and each.sources.any()]
        for number, strip in enumerate(sorted(own, key=lambda each: -len(each.profiles)), 1):
            named[cartilage.capitalize() + f", part {number}" * (number > 1)] = strip
    return named


def most_fall_back(scene: Scene, parameters: BssmParameters, cartilage: Cartilage) -> int | None:
    """The slice on which the fall-back decided the most columns of this cartilage, if any."""
    region, detection = region_of(scene), detection_of(scene, parameters)
    fell_back = detection.borders.present & (detection.sources > Source.EDGE)
    slices = region.slice_indices[fell_back & (region.labels == cartilage.label)]
    return int(np.bincount(slices).argmax()) if len(slices) else None


def source_shares(strip: ScannedStrip) -> dict[str, float]:
    """Of the columns with cartilage, the share whose outer border each source decided."""
    found = max(np.count_nonzero(strip.sources), 1)
    return {name: np.sum(strip.sources == source) / found for source, name in SOURCE_NAMES.items()}


def scan_on_slice(series: Series, index: int, strip: ScannedStrip, column: int) -> go.Figure:
    ends = np.stack([strip.column_starts, strip.column_ends], axis=1)
    figure = slice_figure(series, index, ends.reshape(-1, 2), height=470)
    faint = {"color": "rgba(255,255,255,0.22)", "width": 1}
    figure.add_trace(on_slice(joined(ends[::4]), line=faint))
    figure.add_traces(_scan_traces(strip, strip.inner_points, strip.outer_points, ends, column))
    return figure


def straightened_strip(strip: ScannedStrip, column: int) -> go.Figure:
    """The columns side by side, with the bone below."""
    along_mm = np.arange(len(strip.profiles)) * COLUMN_STEP_MM
    inner, outer, starts, ends = (
        np.column_stack(np.broadcast_arrays(depths_mm, along_mm))
        for depths_mm in (strip.inner_mm, strip.outer_mm, *strip.depths_mm[[0, -1]])
    )
    picture = go.Heatmap(
        z=strip.profiles.T,
        x=along_mm,
        y=strip.depths_mm,
        colorscale="gray",
        zmin=-0.1,
        zmax=_CONTRAST_SHOWN,
        zsmooth="best",
        showscale=False,
        hoverinfo="skip",
    )
    return style.figure(
        picture,
        *_scan_traces(strip, inner, outer, np.stack([starts, ends], axis=1), column),
        height=270,
        showlegend=False,
        margin_t=5,
        xaxis={"title": "Along the bone (mm)", "range": along_mm[[0, -1]]},
        yaxis={"title": "Depth (mm)", "range": strip.depths_mm[[0, -1]]},
    )


def _scan_traces(
    strip: ScannedStrip, inner: NDArray, outer: NDArray, ends: NDArray, column: int
) -> list[go.Scatter]:
    traces = [
        on_slice(ends[column], line=_CHOSEN_COLUMN),
        on_slice(inner, line=_BONE_BORDER, name="Bone border"),
    ]
    for source, name in SOURCE_NAMES.items():
        columns = np.flatnonzero(strip.sources == source)
        details: dict[str, Any] = {
            "marker": _SOURCE_MARKERS[source],
            "customdata": style.point_keys((columns + 1).tolist()),
            "hovertemplate": f"Column %{{customdata[1]}}: {name.lower()}<extra></extra>",
            "hoverinfo": None,
        }
        traces.append(on_slice(outer[columns], "markers", name=name, **details))
    start = (inner + outer)[[strip.start_column]] / 2
    return [*traces, on_slice(start, "markers", marker=_START, name="Start")]


def column_profile(strip: ScannedStrip, column: int, chosen_operator: str) -> go.Figure:
    """The column's brightness with Otsu's threshold, over each operator's response and edges."""
    figure = make_subplots(
        rows=1 + len(strip.edges),
        shared_xaxes=True,
        vertical_spacing=0.02,
        row_heights=[3.2] + [1] * len(strip.edges),
    )
    depths_mm, threshold = strip.depths_mm, float(strip.thresholds[column])
    figure.add_scatter(
        x=depths_mm, y=strip.profiles[column], line={"color": style.INK, "width": 3}, name="Profile"
    )
    figure.add_scatter(
        x=depths_mm[[0, -1]],
        y=[threshold] * 2,
        mode="lines",
        line={"color": style.WARNING_COLOUR, "dash": "dash"},
        name="Otsu's threshold",
    )
    labels = []
    for row, (operator, edges) in enumerate(strip.edges.items(), start=2):
        chosen = operator == chosen_operator
        colour = style.colour_of("bssm") if chosen else style.MUTED_INK
        response, own = edges.response[column], edges.columns == column
        line = go.Scatter(x=depths_mm, y=response, line={"color": colour, "width": 1.5 + chosen})
        marks = go.Scatter(
            x=edges.depths_mm[own],
            y=np.interp(edges.depths_mm[own], depths_mm, response),
            mode="markers",
            marker={"color": colour, "size": 2 + 11 * np.minimum(np.abs(edges.slopes[own]), 1)},
        )
        for trace in (line, marks):
            figure.add_trace(trace.update(showlegend=False, hoverinfo="skip"), row, 1)
        text = f"<b>{operator.capitalize()}</b>" if chosen else operator.capitalize()
        place = {"xref": "paper", "x": 0, "xanchor": "right", "yref": f"y{row} domain", "y": 0.5}
        labels.append(place | {"text": text, "showarrow": False, "font": {"color": colour}})
        figure.layout[f"yaxis{row}"].update(visible=False)
        figure.layout[f"xaxis{row - 1}"].update(ticks="", showline=False)
    if strip.sources[column]:
        figure.add_shape(
            type="rect",
            x0=strip.inner_mm[column],
            x1=strip.outer_mm[column],
            yref="paper",
            y0=0,
            y1=1,
            fillcolor=style.translucent(strip.cartilage.tissue.colour, 0.3),
            line_width=0,
            layer="below",
            name="Cartilage",
            showlegend=True,
        )
    figure.update_layout(
        annotations=labels, margin=style.AXES_MARGIN | {"l": 105}, yaxis_title="Contrast"
    )
    figure.update_xaxes(title="Depth, from inside the bone (mm)", row=1 + len(strip.edges))
    return style.styled(figure, 470)
