"""The Edit page's parts: what is being edited, and what the editor in the browser is told."""

import secrets
from typing import Any

import numpy as np
import streamlit as st

from cartcore.methods.registry import METHODS
from cartcore.methods.titles import title_of
from cartcore.segmentation import Cartilage, Segmentation
from cartcore.study import TRACING, Study
from cartcore.ui.shell import state
from cartcore.ui.shell.state import RECOMMENDED
from cartcore.ui.visit import current_visit
from cartcore.ui.widgets.running import Job

TAKES_CONTOURS = "acmm"


def target_picker(study: Study) -> str:
    """A method to correct, or the tracing. At first, whatever has been edited or is the best."""
    edited = study.edits.targets("slice", "clicks", "contours")
    best_first = [name for name in (RECOMMENDED, TAKES_CONTOURS) if name in study.results]
    key = state.study_key("target")
    st.session_state.setdefault(key, [*edited, *best_first, *study.results, RECOMMENDED][0])
    return st.selectbox(
        "Work on", [*METHODS, TRACING], format_func=_describe, key=key, persist_state="session"
    )


def _describe(target: str) -> str:
    if target == TRACING:
        return "Manual tracing"
    return title_of(target) + (", from clicks" if METHODS[target].clicks else "")


def picture_to_edit(study: Study, job: Job | None) -> Segmentation | None:
    """The tracing, or the job's result. None while that is still to come."""
    if job is None:
        return study.current(TRACING)
    if job.refusal and job.method not in study.results and study.edits.clicks(job.method):
        # Clicks that are refused have to stay within reach.
        grid = study.series.grid
        blank = np.zeros(grid.shape, np.uint8)
        return Segmentation(blank, grid, job.method, cartilages=METHODS[job.method].cartilages)
    return job.picture()


def describe_editor(study: Study, job: Job | None) -> dict[str, Any]:
    """What `web/editor.js` is given."""
    target = job.method if job else TRACING
    clicks_per_plate = METHODS[target].clicks if job else 0
    return {
        "target": target,
        "history": state.remembered(("history", target), None, secrets.token_hex),
        "labels": [part.label for part in (METHODS[target].cartilages if job else Cartilage)],
        "isTracing": job is None,
        "saved": current_visit().last_saved_edit.get(study.series.voxel_hash, 0),
        "edited": study.edits.slice_indices(target),
        "clicksPerPlate": clicks_per_plate,
        "clicks": {
            str(index): [points.tolist() for points in plates]
            for index, plates in study.edits.clicks(target).items()
        },
        "proposed": _proposed_points(job) if job and clicks_per_plate else {},
        "takesContours": target == TAKES_CONTOURS,
        "contours": {
            str(index): [{"label": part.label, "points": points.tolist()} for part, points in drawn]
            for index, drawn in study.edits.start_contours(target).items()
        },
    }


def _proposed_points(job: Job) -> dict[str, Any]:
    """The ends that the last run took from the locator or carried over from clicks, by slice."""
    from cartcore.methods.cheong.starts import starts_on

    study = job.study
    if job.is_waiting or job.refusal:
        return {}

    def find() -> dict[str, Any]:
        scene = study.scene(job.method, job.parameters, job.region)
        carry_mm = study.results[job.method].parameters["carry_mm"]
        return {
            str(index): [start.points.tolist() for start in starts_on(scene, index, carry_mm)]
            for index in range(study.series.grid.shape[0])
        }

    return state.remembered(("proposed", job.method), study.results[job.method], find)


def discard_button(study: Study, target: str) -> None:
    """Drop all work on a target, after a second thought."""
    if target not in study.edits.targets("slice", "clicks", "contours"):
        return

    def discard() -> None:
        current_visit().memory.pop(("history", target), None)
        study.revert(target)
        for index in study.edits.clicks(target):
            study.edits.set_clicks(target, index, None)
        for index in study.edits.start_contours(target):
            study.edits.set_start_contours(target, index, [])

    with st.popover("Discard all", icon=":material/delete:", key=f"discard_{target}"):
        st.write(f"Delete all your work on **{title_of(target)}**? This cannot be undone.")
        st.button("Delete it", type="primary", on_click=discard)
