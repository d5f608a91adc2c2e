"""Measures by region for people: tables with the field's headings, and the chart of change."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from cartcore.anatomy.plates import PLATE_NAMES
from cartcore.measure.change import STAGES, Change
from cartcore.measure.morphometry import COLUMNS, Morphometry
from cartcore.report import style

LOSS_COLOUR, GAIN_COLOUR = "#B2182B", "#2166AC"
"""The two ends of the difference maps' scale."""


def _text(value: float, column: str, sign: str = "") -> str:
    decimals = {"mm": 2, "percent": 1}.get(column.rsplit("_", 1)[1], 0)
    return "" if np.isnan(value) else f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def _heading(plate: str) -> dict[str, str]:
    return {"Region": plate if plate != plate.lower() else "", "Name": PLATE_NAMES[plate]}


def plate_rows(morphometry: Morphometry) -> list[dict[str, str]]:
    """The table as text under its headings. What cannot be measured is blank."""
    return [
        _heading(plate) | {title: _text(row[column], column) for column, title in COLUMNS.items()}
        for plate, row in morphometry.rows.items()
    ]


def verdict(row: dict[str, float], measure: str) -> str:
    """Whether a change is beyond the method's repeatability; blank if that is not known."""
    change, least = row[f"change_{measure}"], row[f"detectable_{measure}"]
    if np.isnan(change + least):
        return ""
    return "within noise" if abs(change) <= least else "gain" if change > 0 else "loss"


def change_rows(change: Change, measure: str) -> list[dict[str, str]]:
    """One measure at both visits, as text under its headings."""
    return [_heading(plate) | _change_row(row, measure) for plate, row in change.rows.items()]


def _change_row(row: dict[str, float], measure: str) -> dict[str, str]:
    baseline, follow_up, change, least = (row[f"{stage}_{measure}"] for stage in STAGES)
    return {
        "Baseline": _text(baseline, measure),
        "Follow-up": _text(follow_up, measure),
        "Change": _text(change, measure, "+"),
        "Change (%)": _text(100 * change / (baseline or np.nan), "change_percent", "+"),
        "Detectable": "" if np.isnan(least) else f"± {_text(least, measure)}",
        "Reading": verdict(row, measure),
    }


def change_chart(change: Change, measure: str, height: int = 620) -> go.Figure:
    """Each region's change, over a band that shows what two scans of one knee may differ by."""
    rows = change.rows
    names = [name.capitalize() if name == name.lower() else name for name in rows]
    least = np.array([row[f"detectable_{measure}"] for row in rows.values()])
    colours = {"loss": LOSS_COLOUR, "gain": GAIN_COLOUR}
    traces: list[Any] = []
    if np.isfinite(least).any():
        band = {"marker_color": "#D5DCE3", "width": 0.7, "hoverinfo": "skip"}
        name = "Rescan noise (simulated, 95 %)"
        traces.append(go.Bar(y=names, base=-least, x=2 * least, orientation="h", name=name, **band))
    traces.append(
        go.Scatter(
            y=names,
            x=[row[f"change_{measure}"] for row in rows.values()],
            mode="markers",
            marker_color=[colours.get(verdict(row, measure), style.INK) for row in rows.values()],
            marker_size=10,
            text=[PLATE_NAMES[name] for name in rows],
            hovertemplate="%{text}: %{x:+.2f}<extra></extra>",
            showlegend=False,
        )
    )
    return style.figure(
        *traces,
        height=height,
        showlegend=True,
        xaxis={
            "title": f"Change in {COLUMNS[measure]}",
            "zeroline": True,
            "zerolinecolor": style.MUTED_INK,
        },
        yaxis={
            "range": [len(names) - 0.5, -0.5],
            "dtick": 1,
            "showgrid": False,
            "tickfont": {"size": 13},
        },
    )
