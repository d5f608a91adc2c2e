"""The seven trainers' learning curves and times."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from cartcore.methods.ngo.trainers import TRAINERS
from cartcore.methods.ngo.trials import Trial
from cartcore.report import style

# Paul Tol's colour-blind-safe bright set.
_PALETTE = ("#4477AA", "#66CCEE", "#228833", "#EE6677", "#CCBB44", "#777777", "#AA3377")
_COLOURS = dict(zip(TRAINERS, _PALETTE, strict=True))
_LOG_AXIS = {"type": "log", "tickformat": "~g", "dtick": 1}


def error_curves(trials: Sequence[Trial], goal: float) -> go.Figure:
    """Every run's error against time."""
    traces = []
    for trainer, colour in _COLOURS.items():
        own = [trial for trial in trials if trial.trainer == trainer]
        traces.append(
            go.Scatter(
                x=[second for trial in own for second in (*trial.seconds[1:], np.nan)],
                y=[loss for trial in own for loss in (*trial.losses[1:], np.nan)],
                mode="lines",
                line={"color": colour, "width": 2},
                opacity=0.8,
                name=trainer,
                hovertemplate="%{y:.4f} after %{x:.3f} s",
            )
        )
    figure = style.figure(
        *traces,
        height=400,
        margin_t=10,
        showlegend=False,
        xaxis=_LOG_AXIS | {"title": "Time (s)"},
        yaxis=_LOG_AXIS | {"title": "Mean squared error"},
    )
    return figure.add_hline(goal, line={"color": style.INK, "dash": "dot", "width": 1.5})


def time_chart(trials: Sequence[Trial]) -> go.Figure:
    """A bar for each trainer's mean time and a mark for each run: a cross if it missed the goal."""
    seconds = [[t.seconds[-1] for t in trials if t.trainer == trainer] for trainer in TRAINERS]
    return style.figure(
        go.Bar(
            y=list(TRAINERS),
            x=[np.mean(each) if each else None for each in seconds],
            orientation="h",
            marker_color=_PALETTE,
            hovertemplate="%{x:.3f} s on average<extra></extra>",
        ),
        go.Scatter(
            y=[trial.trainer for trial in trials],
            x=[trial.seconds[-1] for trial in trials],
            mode="markers",
            marker={"color": style.INK, "size": 8},
            marker_symbol=["circle" if trial.reached_goal else "x" for trial in trials],
            hovertemplate="%{x:.3f} s<extra></extra>",
        ),
        height=400,
        margin_t=10,
        showlegend=False,
        xaxis_title="Time (s); a cross missed the goal",
        yaxis_autorange="reversed",
    )
