"""Charts of many knees. A point's `customdata` is its knee's name."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cartcore.measure.agreement.statistics import paired_statistics
from cartcore.measure.groups import OUTLIER_SCORE, VisitChanges, outlier_scores
from cartcore.methods.registry import title_of
from cartcore.report import style
from cartcore.report.agreement_charts import CROWD, Pairs
from cartcore.segmentation import Cartilage

TOTAL_COLOUR = "#9FB0C0"


def part_colour(part: str) -> str:
    return Cartilage(part).tissue.colour if part in list(Cartilage) else TOTAL_COLOUR


def distribution_chart(values: pd.Series, quantity: str, height: int = 185) -> go.Figure:
    """A histogram of one cartilage's values, named by the series, with each outlier as a point."""
    values, part = values.dropna(), str(values.name)
    counts, edges = np.histogram(values, bins=int(np.clip(2 * np.sqrt(values.size), 5, 60)))
    outliers = values[outlier_scores(values.to_frame())[part].abs() > OUTLIER_SCORE]
    form = ",.0f" if values.max() > 100 else ".2f"
    low, median, high = values.quantile([0.25, 0.5, 0.75])
    bars = go.Bar(
        x=(edges[:-1] + edges[1:]) / 2,
        y=counts,
        marker_color=part_colour(part),
        unselected_marker_opacity=1,
        hovertemplate=f"%{{y}} knees near %{{x:{form}}}<extra></extra>",
    )
    points = go.Scatter(
        x=outliers.to_numpy(),
        y=np.full(outliers.size, 0.2 * counts.max()),
        customdata=style.point_keys(outliers.index),
        mode="markers",
        marker={"color": style.INK, "size": 11, "symbol": "triangle-down"},
        hovertemplate=f"Outlier: %{{customdata[1]}}<br>%{{x:{form}}}<extra></extra>",
    )
    return style.figure(
        bars,
        points,
        height=height,
        margin=style.AXES_MARGIN | {"b": 34},
        bargap=0.06,
        showlegend=False,
        title={
            "text": f"<b>{part.capitalize()}</b> {quantity}: median {median:{form}}, "
            f"quartiles {low:{form}} to {high:{form}}",
            "font_size": 16,
        },
        xaxis={"showgrid": False, "tickformat": form},
        yaxis={"title": "Knees", "nticks": 4},
    )


def knee_pairs(volumes: pd.DataFrame, method: str) -> Pairs:
    """The points of `paired_volumes`, with intervals that treat subjects as the unit."""
    reference, measured = volumes["reference"].to_numpy(), volumes["measured"].to_numpy()
    return Pairs(
        title_of(method),
        reference,
        measured,
        paired_statistics(reference, measured, volumes["subject"].to_numpy(str)),
        list(volumes.index),
        style.colour_of(method),
        kind="Knee",
    )


def change_chart(
    changes: VisitChanges, part: str, baseline: str, quantity: str, height: int = 460
) -> go.Figure:
    """Each knee's change from baseline, and the mean with its 95 % confidence interval."""
    visits, knees = [baseline, *changes.means], changes.knees
    places = (
        knees["visit"].map({visit: place for place, visit in enumerate(visits)}).to_numpy(float)
    )
    crowded = len(knees) >= CROWD
    points = go.Scatter(
        x=places + np.random.default_rng(0).uniform(-0.15, 0.15, places.size),
        y=knees["change_percent"].to_numpy(),
        customdata=style.point_keys(knees.index),
        name="One knee",
        mode="markers",
        marker={"color": part_colour(part), "size": 5 if crowded else 10, "opacity": 0.6},
        hovertemplate="%{customdata[1]}<br>%{y:+.1f} %<extra></extra>",
    )
    means = changes.means.values()
    line = go.Scatter(
        x=list(range(len(visits))),
        y=[0, *(mean.value for mean in means)],
        error_y={"array": [0, *(mean.high - mean.value for mean in means)], "width": 8},
        name="Mean, with its 95 % confidence interval",
        mode="lines+markers",
        line={"color": style.INK, "width": 2.5},
        marker_size=9,
        hovertemplate="Mean %{y:+.2f} %<extra></extra>",
    )
    return style.figure(
        points,
        line,
        height=height,
        margin=style.AXES_MARGIN,
        xaxis={
            "title": "Visit",
            "tickvals": list(range(len(visits))),
            "ticktext": [style.plain(visit) for visit in visits],
            "showgrid": False,
        },
        yaxis={
            "title": f"Change in {part} {quantity} (%)",
            "zeroline": True,
            "zerolinecolor": style.MUTED_INK,
        },
    )
