"""Showing a Plotly figure, and following a click on one of its points."""

from collections.abc import Callable, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from cartcore.report import style
from cartcore.ui.shell import state


def open_slice(number: int) -> None:
    state.go_to_slice(int(number) - 1)


def show_chart(figure: go.Figure, key: str, on_click: Callable[[Any], None] | None = None) -> None:
    """`on_click`, such as `open_slice`, gets the first `customdata` of the point clicked."""

    def follow_click() -> None:
        points = st.session_state[key].selection.points
        if on_click and (clicked := [point for point in points if "customdata" in point]):
            on_click(clicked[-1]["customdata"][0])

    st.plotly_chart(
        figure,
        key=key,
        theme=None,
        config=style.CONFIG,
        on_select=follow_click if on_click else "ignore",
        selection_mode="points",
    )


def show_chart_pair(
    keys: tuple[str, str],
    inputs: Any,
    draw: Callable[[], Sequence[go.Figure]],
    widths: Sequence[int] = (3, 2),
) -> None:
    """Two charts of one knee, drawn again only for new `inputs`. A click on a slice opens it."""
    figures = state.remembered(keys, inputs, draw)
    for key, column, figure in zip(keys, st.columns(widths, gap="medium"), figures, strict=True):
        with column:
            is_by_slice = any(trace.type == "scatter" for trace in figure.data)
            show_chart(figure, key, open_slice if is_by_slice else None)
