"""Charts of one knee's areas and volumes. A point's `customdata` is its slice number."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from cartcore.measure.footprint import TOTAL, Footprint, Indices, Values
from cartcore.methods.registry import title_of
from cartcore.report import style
from cartcore.report.style import REFERENCE_COLOUR
from cartcore.segmentation import Cartilage, Provenance


def area_chart(
    results: Sequence[Footprint],
    part: str = TOTAL,
    reference: Footprint | None = None,
    *,
    height: int = 380,
) -> go.Figure:
    """Area against slice. Results that did not look for `part` are left out."""
    traces = []
    for result in [*([reference] if reference else []), *results]:
        if part not in result.areas_mm2:
            continue
        areas_mm2 = result.areas_mm2[part]
        trace = slice_trace(result, np.arange(areas_mm2.size), areas_mm2, "%{y:.1f} mm²")
        if result is reference and np.isfinite(areas_mm2).all():
            trace.update(
                line={"color": REFERENCE_COLOUR, "width": 1.5},
                marker_size=3,
                fill="tozeroy",
                fillcolor=style.translucent(REFERENCE_COLOUR, 0.14),
            )
        elif result is reference:
            trace.update(mode="markers", marker={"color": REFERENCE_COLOUR, "size": 12})
        traces.append(trace)
    return style.figure(
        *traces,
        height=height,
        margin=style.AXES_MARGIN,
        showlegend=True,
        xaxis={"title": "Slice", "showgrid": False},
        yaxis={"title": f"{part.capitalize()} area (mm²)", "rangemode": "tozero"},
    )


def slice_trace(result: Footprint, indices: Indices, values: Values, hover: str) -> go.Scatter:
    """A result's line through its slices. `hover` shows a value, as in `%{y:.1f} mm²`."""
    numbers = (indices + 1).tolist()
    return go.Scatter(
        x=numbers,
        y=values,
        customdata=[[number] for number in numbers],
        name=style.plain(title_of(result)),
        mode="lines+markers",
        line={"color": style.colour_of(result.method), "width": 2.5, "dash": dash_of(result)},
        marker={"size": 6, "symbol": symbol_of(result)},
        hovertemplate=f"Slice %{{x}}: {hover}",
    )


def volume_chart(
    results: Sequence[Footprint], reference: Footprint | None = None, *, height: int = 380
) -> go.Figure:
    """Volume by cartilage. A tracing of only some slices has no volume, and no bar."""
    bars = []
    for result in [*([reference] if reference else []), *results]:
        volumes_mm3 = {
            part.capitalize(): result.volume_mm3(part)
            for part in Cartilage
            if part in result.areas_mm2 and np.isfinite(result.volume_mm3(part))
        }
        if not volumes_mm3:
            continue
        corrected = result.provenance is Provenance.CORRECTED
        bars.append(
            go.Bar(
                x=list(volumes_mm3),
                y=list(volumes_mm3.values()),
                name=style.plain(title_of(result)),
                marker={
                    "color": style.colour_of(result.method),
                    "pattern_shape": "/" if corrected else "",
                    "cornerradius": 3,
                },
                texttemplate="%{y:,.0f}",
                textposition="outside",
                cliponaxis=False,
                hovertemplate="%{y:,.0f} mm³",
            )
        )
    highest_mm3 = max((max(bar.y) for bar in bars), default=0)
    crowded = len(bars) > 3
    for bar in bars:
        bar.update(textangle=-90 if crowded else 0, textfont_size=11, constraintext="none")
    return style.figure(
        *bars,
        height=height,
        margin=style.AXES_MARGIN,
        bargap=0.18,
        legend_font_size=13 if len(bars) > 5 else None,
        bargroupgap=0.06,
        showlegend=True,
        xaxis={"ticks": "", "categoryarray": [part.capitalize() for part in Cartilage]},
        yaxis={
            "title": "Volume (mm³)",
            "tickformat": ",.0f",
            "range": [0, highest_mm3 * (1.35 if crowded else 1.1)],
        },
    )


def dash_of(result: Footprint) -> str:
    return "dash" if result.provenance is Provenance.CORRECTED else "solid"


def symbol_of(result: Footprint) -> str:
    return "diamond" if result.provenance is Provenance.CORRECTED else "circle"
