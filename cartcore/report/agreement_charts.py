"""Correlation and Bland–Altman charts of paired values: the slices of a knee, or many knees."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import plotly.graph_objects as go

from cartcore.measure.agreement import Agreement
from cartcore.measure.agreement.statistics import PairedStatistics, Values
from cartcore.measure.footprint import Footprint
from cartcore.methods.registry import title_of
from cartcore.report import style
from cartcore.report.charts import dash_of, slice_trace, symbol_of

_LEGEND_ENTRY_PX = 44
CROWD = 400
"""From this many points on, they are drawn small and faint."""


@dataclass(frozen=True)
class Pairs:
    """One method's points. `keys` name them, as slices or another `kind`; a click returns one."""

    name: str
    reference: Values
    measured: Values
    statistics: PairedStatistics
    keys: Sequence[Any]
    colour: str
    kind: str = "Slice"
    dash: str = "solid"
    symbol: str = "circle"

    @classmethod
    def of_slices(cls, agreement: Agreement) -> "Pairs":
        result, pairs = agreement.result, agreement.pairs
        return cls(
            title_of(result),
            pairs.reference_mm2,
            pairs.measured_mm2,
            agreement.statistics,
            (pairs.slice_indices + 1).tolist(),
            style.colour_of(result.method),
            dash=dash_of(result),
            symbol=symbol_of(result),
        )


def correlation_chart(
    methods: Sequence[Pairs],
    reference_name: str = "Reference",
    quantity: str = "area (mm²)",
    height: int = 460,
) -> go.Figure:
    """Each method against the reference, with its fitted line, slope and r², and the identity."""
    values = np.concatenate([[0.0], *(each.reference for each in methods)])
    top = 1.05 * max(values.max(), *(each.measured.max(initial=1) for each in methods), 1)
    identity = {"color": style.MUTED_INK, "width": 1.5, "dash": "dot"}
    traces = [_line([0, top], [0, top], identity, name="Identity", legendrank=2000)]
    for each in methods:
        fit = each.statistics
        label = style.plain(each.name)
        if np.isfinite(fit.r_squared.value):
            label += f"<br>slope {fit.slope.value:.2f}, r² {fit.r_squared.value:.3f}"
            ends = np.array([each.reference.min(), each.reference.max()])
            fitted = fit.intercept.value + fit.slope.value * ends
            traces.append(_method_line(each, ends, fitted, each.dash, 2))
        traces.append(_points(each, each.reference, each.measured, label))
    return style.figure(
        *traces,
        height=max(height, 90 + _LEGEND_ENTRY_PX * len(methods)),
        margin=style.AXES_MARGIN | {"t": 25},
        legend=_legend(methods),
        xaxis={"title": f"{style.plain(reference_name)} {quantity}", "range": [-top / 50, top]},
        yaxis={"title": f"Method's {quantity}", "range": [-top / 50, top]},
    )


def bland_altman_chart(
    methods: Sequence[Pairs],
    reference_name: str = "Reference",
    quantity: str = "area (mm²)",
    height: int = 460,
) -> go.Figure:
    """Difference against mean, with each method's bias and 95 % limits of agreement."""
    means = [(each.measured + each.reference) / 2 for each in methods]
    span = [0, 1.05 * max([1, *(mean.max(initial=1) for mean in means)])]
    zero = {"color": style.MUTED_INK, "width": 1}
    traces = [_line(span, [0, 0], zero, showlegend=False)]
    for each, mean in zip(methods, means, strict=True):
        found = each.statistics
        bias, low, high = found.bias.value, found.lower_limit.value, found.upper_limit.value
        label = style.plain(each.name)
        if np.isfinite(low):
            label += f" bias {bias:+z,.1f}<br>limits {low:z,.0f} to {high:z,.0f}".replace("-", "−")
            traces.append(_method_line(each, span, [bias, bias], each.dash, 2))
            limits = [low, low, None, high, high]
            traces.append(_method_line(each, [*span, None, *span], limits, "dot", 1.5))
        traces.append(_points(each, mean, each.measured - each.reference, label))
    unit = quantity.split()[-1]
    return style.figure(
        *traces,
        height=max(height, 90 + _LEGEND_ENTRY_PX * len(methods)),
        margin=style.AXES_MARGIN | {"t": 25},
        showlegend=True,
        legend=_legend(methods),
        xaxis={"title": f"Mean {quantity}", "range": [-span[1] / 50, span[1]]},
        yaxis={"title": f"Method − {style.plain(reference_name)} {unit}"},
    )


def dice_chart(
    agreements: Sequence[Agreement], reference_name: str, height: int = 380
) -> go.Figure:
    """Dice against slice, which shows where a method goes wrong."""
    traces = [
        slice_trace(each.result, each.pairs.slice_indices, each.dice_by_slice, "Dice %{y:.3f}")
        for each in agreements
    ]
    return style.figure(
        *traces,
        height=height,
        margin=style.AXES_MARGIN,
        showlegend=True,
        xaxis={"title": "Slice", "showgrid": False},
        yaxis={"title": f"Dice with {style.plain(reference_name)}", "range": [-0.03, 1.03]},
    )


def dice_matrix_chart(results: Sequence[Footprint], part: str, height: int = 380) -> go.Figure:
    """The Dice of every pair of two or more results, all of which hold `part`."""
    dice = np.full((len(results), len(results)), np.nan)
    for first, second in combinations(range(len(results)), 2):
        dice[second, first] = Agreement(results[first], results[second], part).dice
    titles = [style.plain(title_of(result)) for result in results]
    axis = {"showgrid": False, "showline": False, "ticks": "", "fixedrange": True}
    cells = go.Heatmap(
        z=dice[1:, :-1],
        x=titles[:-1],
        y=titles[1:],
        zmin=0.6,
        zmax=1,
        colorscale="Blues",
        showscale=False,
        xgap=4,
        ygap=4,
        text=[
            ["" if np.isnan(value) else f"{value:.3f}" for value in row] for row in dice[1:, :-1]
        ],
        texttemplate="%{text}",
        textfont_size=18 if len(results) < 6 else 13,
        hoverinfo="skip",
    )
    return style.figure(
        cells,
        title="Dice of every pair",
        height=height,
        xaxis=axis,
        yaxis=axis | {"autorange": "reversed"},
    )


def _legend(methods: Sequence[Pairs]) -> dict[str, Any]:
    """Above the chart for one method. More of them need the room beside it."""
    beside = {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top", "tracegroupgap": 0}
    return {"font_size": 14, **(beside if len(methods) > 1 else {})}


def _points(pairs: Pairs, x: Values, y: Values, label: str) -> go.Scatter:
    crowded = x.size >= CROWD
    return go.Scatter(
        x=x,
        y=y,
        customdata=style.point_keys(pairs.keys),
        name=label,
        legendgroup=pairs.name,
        mode="markers",
        marker={
            "color": pairs.colour,
            "symbol": pairs.symbol,
            "size": 5 if crowded else 10,
            "opacity": 0.4 if crowded else 0.8,
            "line": {"color": "white", "width": 0 if crowded else 1},
        },
        hovertemplate=(
            f"{pairs.kind} %{{customdata[1]}}<br>%{{x:,.1f}}, %{{y:,.1f}}"
            f"<extra>{style.plain(pairs.name)}</extra>"
        ),
    )


def _method_line(pairs: Pairs, x: Any, y: Any, dash: str, width: float) -> go.Scatter:
    line = {"color": pairs.colour, "width": width, "dash": dash}
    return _line(x, y, line, legendgroup=pairs.name, showlegend=False)


def _line(x: Any, y: Any, line: dict[str, Any], **trace: Any) -> go.Scatter:
    return go.Scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip", **trace)
