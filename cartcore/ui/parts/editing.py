"""The Edit page's parts: what is being edited, and what the editor in the browser is told."""

import secrets
from typing import Any

import numpy as np
import streamlit as st

from cartcore.methods.interface import Method
from cartcore.methods.registry import METHODS, RECOMMENDED, title_of
from cartcore.segmentation import Segmentation
from cartcore.study import TRACING, Study
from cartcore.study.corrections import drawable
from cartcore.ui.shell import state
from cartcore.ui.visit import current_visit

TARGET = "target"
"""The name of the choice under "Work on"."""


def target_picker(study: Study) -> str:
    """A method to correct, or the tracing. At first, whatever has been edited or is the best."""
    best_first = sorted(
        study.results, key=lambda name: (name != RECOMMENDED, not METHODS[name].takes_contours)
    )
    options = [*METHODS, TRACING]
    preferred = [*study.edits.worked_on(), *best_first, RECOMMENDED, *options]
    target: str = st.selectbox(
        "Work on", options, format_func=_describe, **state.choosing(TARGET, preferred)
    )
    return target


def keep_for_download(study: Study, target: str) -> None:
    """A result that the editor shows is one of the study's."""
    if target != TRACING and not (study.is_stale(target) or study.refusal(target)):
        study.choose_methods([*study.methods, target])


def _describe(target: str) -> str:
    if target == TRACING:
        return "Manual tracing"
    return title_of(target) + (", from clicks" if METHODS[target].clicks else "")


def picture_to_edit(study: Study, target: str) -> Segmentation | None:
    """The tracing, or the method's result. None while that is still to come."""
    if target == TRACING:
        return study.current(TRACING)
    if study.refusal(target) and target in study.edits.targets("clicks", "contours"):
        # Guidance that is refused has to stay within reach.
        grid = study.series.grid
        blank = np.zeros(grid.shape, np.uint8)
        return Segmentation(blank, grid, target, cartilages=METHODS[target].cartilages)
    return study.provisional(target, state.current_slice())


def describe_editor(study: Study, target: str) -> dict[str, Any]:
    """What `web/editor.js` is given."""
    method, visit = METHODS.get(target), current_visit()
    return {
        "work": visit.work,
        "target": target,
        "canDraw": not (method and study.refusal(target)),
        "history": state.remembered(("history", target), None, secrets.token_hex),
        "labels": drawable(target),
        "isTracing": method is None,
        "saved": visit.last_saved_edit.get(visit.work, 0),
        "edited": study.edits.slice_indices(target),
        "clicksPerPlate": method.clicks if method else 0,
        "clicks": {
            str(index): [points.tolist() for points in plates]
            for index, plates in study.edits.clicks(target).items()
        },
        "proposed": _proposed_points(study, method) if method else {},
        "takesContours": bool(method and method.takes_contours),
        "contours": {
            str(index): [{"label": part.label, "points": points.tolist()} for part, points in drawn]
            for index, drawn in study.edits.start_contours(target).items()
        },
    }


def _proposed_points(study: Study, method: Method) -> dict[str, Any]:
    """The ends that the last run took from the locator or carried over from clicks, by slice."""
    name, propose = method.name, method.propose_clicks
    if propose is None or study.is_stale(name) or study.refusal(name):
        return {}

    def find() -> dict[str, Any]:
        scene, parameters = study.scene(name), study.request(name).parameters
        return {
            str(index): [points.tolist() for points in propose(scene, parameters, index)]
            for index in range(study.series.grid.shape[0])
        }

    return state.remembered(("proposed", name), study.results[name], find)


def discard_button(study: Study, target: str) -> None:
    """Drop all work on a target, after a second thought."""
    if target not in study.edits.worked_on():
        return

    def discard() -> None:
        study.edits.discard(target)
        current_visit().memo.pop(("history", target), None)

    with st.popover("Discard all", icon=":material/delete:", key=f"discard_{target}"):
        st.write(f"Delete all your work on **{title_of(target)}**? This cannot be undone.")
        st.button("Delete it", type="primary", on_click=state.attempt, args=(discard,))
