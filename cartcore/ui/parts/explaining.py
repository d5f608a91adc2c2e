"""What the "How it works" pages share: the scene, the slice on view and the numbered steps."""

from dataclasses import replace
from typing import Any

import streamlit as st

from cartcore.methods.interface import Scene
from cartcore.methods.registry import METHODS
from cartcore.quality.refusals import require_usable_contrast
from cartcore.study import Study
from cartcore.ui.shell import state
from cartcore.ui.text import refusals
from cartcore.ui.widgets.charts import open_slice
from cartcore.ui.widgets.choices import parameter_control


def show_steps(steps: dict[str, str]) -> None:
    """The method in a few numbered cards, by heading."""
    for number, (column, heading) in enumerate(zip(st.columns(len(steps)), steps, strict=True), 1):
        column.markdown(f":blue-badge[{number}] **{heading}** {steps[heading]}")


def require_scene(study: Study, method: str) -> tuple[Scene, Any]:
    """The scene and parameters that the study has for the method. A refusal ends the page."""
    with refusals(stop=True), state.progress_bar() as progress:
        study.locate(progress)
        require_usable_contrast(study.scene(method), METHODS[method])
    return study.scene(method), study.request(method).parameters


def slice_slider(study: Study) -> int:
    """Choose the slice on view, which all pages share, and return its index."""
    if (count := study.series.grid.shape[0]) > 1:
        number = state.current_slice() + 1
        st.slider("Slice", 1, count, **state.showing("explained_slice", number, open_slice))
    return state.current_slice()


def try_parameter(parameters: Any, name: str) -> Any:
    """A control for one parameter. It changes this page's pictures, and no result."""
    key, value = state.study_key(f"explained_{name}"), getattr(parameters, name)
    st.session_state.setdefault(key, value)
    return replace(
        parameters, **{name: parameter_control(parameters.specs()[name], type(value), key=key)}
    )


def stop_without_cartilage(found: Any) -> None:
    if not found:
        st.info("There is no cartilage to show on this slice. Move the slider to another.")
        st.stop()
