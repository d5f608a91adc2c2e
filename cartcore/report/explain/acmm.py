"""The snake step by step, as an animation that plays in the browser."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from cartcore.methods.interface import Points
from cartcore.methods.ngo.bssm.explain import ScannedStrip
from cartcore.report import style
from cartcore.report.explain.slices import joined, on_slice, slice_figure
from cartcore.segmentation import Cartilage
from cartcore.series import Series, Spacing

Snakes = Sequence[tuple[Cartilage, list[Points]]]

_MOST_FRAMES = 30
_FRAME_MS = 300
_SKETCH_SHARES = (0.35, 0.65)
_SHORTEST_SKETCH = 6


def sketches(strips: Sequence[ScannedStrip]) -> tuple[tuple[Cartilage, Points], ...]:
    """Thin contours along the middle of BSSM's pieces: poor starts, so that the snake must work."""
    drawn = []
    for strip in strips:
        found = np.flatnonzero(strip.sources)
        for run in np.split(found, np.flatnonzero(np.diff(found) > 1) + 1):
            if len(run) >= _SHORTEST_SKETCH:
                inner, outer = strip.inner_points[run], strip.outer_points[run]
                near, far = (inner + share * (outer - inner) for share in _SKETCH_SHARES)
                drawn.append((strip.cartilage, np.vstack([near, far[::-1]])))
    return tuple(drawn)


def step_count(snakes: Snakes) -> int:
    return max(len(steps) for _, steps in snakes)


def _by_cartilage(snakes: Snakes, step: int) -> dict[Cartilage, list[Points]]:
    """The contours after a step. A snake that has stopped stays where it is."""
    contours: dict[Cartilage, list[Points]] = {}
    for cartilage, steps in snakes:
        contours.setdefault(cartilage, []).append(steps[min(step, len(steps) - 1)])
    return contours


def snake_animation(series: Series, index: int, snakes: Snakes) -> go.Figure:
    """Opens on the last step. Play starts again from the first."""
    figure = slice_figure(series, index, np.vstack([steps[-1] for _, steps in snakes]), height=600)
    start = {"color": "#E0301E", "width": 1.5, "dash": "dot"}
    figure.add_trace(
        on_slice(joined((steps[0] for _, steps in snakes), True), line=start, name="Start")
    )

    def traces(step: int) -> list[go.Scatter]:
        return [
            on_slice(
                joined(contours, closed=True),
                "lines+markers",
                name=cartilage.capitalize(),
                line={"color": cartilage.tissue.colour, "width": 2, "simplify": False},
                marker_size=4,
            )
            for cartilage, contours in _by_cartilage(snakes, step).items()
        ]

    last = step_count(snakes) - 1
    # Most of the movement is in the first steps, so later ones are skipped.
    shown = np.unique(np.geomspace(1, last + 1, _MOST_FRAMES).round().astype(int) - 1).tolist()
    figure.add_traces(traces(last))
    moving = list(range(1, len(figure.data)))
    figure.frames = [go.Frame(data=traces(step), traces=moving, name=str(step)) for step in shown]

    def play(frames: list[str | None] | None, duration_ms: int) -> dict[str, object]:
        timing = {
            "frame": {"duration": duration_ms, "redraw": False},
            "transition": {"duration": 0},
        }
        return {"method": "animate", "args": [frames, timing | {"mode": "immediate"}]}

    buttons = [{"label": "▶ Play"} | play(None, _FRAME_MS), {"label": "Pause"} | play([None], 0)]
    below = {"y": 0, "yanchor": "top", "xanchor": "left"}
    menu = {"type": "buttons", "direction": "left", "showactive": False, "x": 0, "pad": {"t": 30}}
    slider = {
        "steps": [{"label": str(step)} | play([str(step)], 0) for step in shown],
        "active": len(shown) - 1,
        "currentvalue": {"prefix": "Step ", "offset": 2},
        "x": 0,
        "pad": {"t": 5, "l": 170},
        "transition": {"duration": 0},
    }
    return figure.update_layout(
        updatemenus=[below | menu | {"buttons": buttons}], sliders=[below | slider], margin_b=90
    )


def area_by_step(snakes: Snakes, spacing_mm: Spacing) -> go.Figure:
    def area_mm2(contour: Points) -> float:
        rows, columns = (contour * spacing_mm[1:]).T
        return abs(rows @ np.roll(columns, 1) - columns @ np.roll(rows, 1)) / 2

    steps = [_by_cartilage(snakes, step) for step in range(step_count(snakes))]
    return style.figure(
        *(
            go.Scatter(
                y=[sum(map(area_mm2, contours[cartilage])) for contours in steps],
                name=cartilage.capitalize(),
                mode="lines",
                line={"color": cartilage.tissue.colour, "width": 3},
                hovertemplate="Step %{x}: %{y:.1f} mm²",
            )
            for cartilage in steps[0]
        ),
        height=270,
        showlegend=False,
        margin_t=5,
        xaxis_title="Step",
        yaxis={"title": "Area inside (mm²)", "rangemode": "tozero"},
    )
