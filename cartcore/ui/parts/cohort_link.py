"""The tie between an open knee and the cohort that it came from."""

from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from cartcore.batch.review import open_knee, update_edited_knees, update_knee
from cartcore.ui.parts.editing import TARGET
from cartcore.ui.shell import state
from cartcore.ui.shell.navigation import page_path
from cartcore.ui.text import plain, refusals


@dataclass
class _Origin:
    folder: Path | None = None
    knee: str = ""


def _origin() -> _Origin:
    """Forgotten when another study is opened."""
    return state.remembered("cohort origin", None, _Origin)


def open_in_editor(folder: Path, knee: str, method: str) -> None:
    with state.progress_bar() as progress:
        study = open_knee(folder, knee, progress)
    state.set_study(study)
    origin = _origin()
    origin.folder, origin.knee = folder, knee
    state.choose(TARGET, method)
    if flagged := [index for flag in study.flags(method) for index in flag.slice_indices]:
        state.go_to_slice(flagged[0])
    st.switch_page(page_path("edit"))


def take_in_corrections(folder: Path) -> None:
    """Put into the cohort's table the open knee's edits, and any left by a tab that was closed."""
    origin, study = _origin(), state.current_study()
    with st.spinner("Updating the cohort's table"):
        if origin.folder and study:
            with refusals():
                update_knee(origin.folder, origin.knee, study)
        searched: set[Path] = state.remembered("cohorts searched for edits", None, set)
        if folder not in searched:
            with refusals(), state.progress_bar() as progress:
                update_edited_knees(folder, progress)
            searched.add(folder)


def show_way_back() -> None:
    """For a knee of a cohort, a link to the Cohort page, which takes in its corrections."""
    if knee := _origin().knee:
        label = f"Done with {plain(knee)}: update the cohort's table"
        st.page_link(page_path("cohort"), label=label, icon=":material/arrow_back:")
