"""The Load page's parts: the ways in, and what is known of the knee that is open."""

from dataclasses import replace
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cartcore.errors import InputError
from cartcore.io.scans.turning import CLOCKWISE, Turn, turned
from cartcore.io.sources.files import Upload
from cartcore.methods.registry import title_of
from cartcore.series import Series
from cartcore.study import Study
from cartcore.study.archive import SUFFIX, open_study
from cartcore.ui.shell import state
from cartcore.ui.shell.navigation import page_path
from cartcore.ui.text import plain
from cartcore.ui.visit import current_visit
from cartcore.ui.visitors import HOW_TO_OWN, LOCAL_OWNER, can_open_server_paths, server_path
from cartcore.ui.widgets.uploads import FORMATS, ScanChoice, file_drop

_TURNS = {
    ":material/rotate_right: Turn": CLOCKWISE,
    ":material/swap_horiz: Front to back": Turn(flip_columns=True),
    ":material/swap_vert: Top to bottom": Turn(flip_rows=True),
    ":material/sync_alt: Slice order": Turn(reverse_slices=True),
}


def _offered() -> ScanChoice:
    """What was last given to the page, until a knee of it opens."""
    return state.remembered("offered scan", None, ScanChoice)


def _opened() -> ScanChoice:
    """The input that the open knee came from."""
    return state.remembered("opened scan", None, ScanChoice)


def show_ways_in() -> DeltaGenerator:
    """Returns the place for a picture of the sample."""
    choice, owner = _offered(), current_visit().owner
    own, sample = st.columns([3, 2], border=True)
    with own:
        st.subheader("Your own scan", anchor=False)
        st.write(f"{FORMATS}. A whole exam is fine, and so is a study file that CartCore saved.")
        file_drop("Files or a zip", "scan_files", choice.open)
        file_drop("A folder", "scan_folder", choice.open, folder=True)
        if can_open_server_paths(owner):
            _ask_for_path(choice, owner)
        else:
            st.caption(
                f"If this is your own computer, {HOW_TO_OWN} for your files and saved edits."
            )
    with sample:
        st.subheader("No scan at hand?", anchor=False)
        st.write("The sample is simulated, so its cartilage is known exactly.")
        pressed = state.sample_button()
        picture_place = st.container()
    if pressed:
        state.open_sample()
        st.switch_page(page_path("segment"))
    return picture_place


def _ask_for_path(choice: ScanChoice, owner: str) -> None:
    def open_path() -> None:
        try:
            choice.open(server_path(st.session_state["scan_path"], owner))
        except InputError as error:
            choice.open([])
            choice.refusal = error

    is_local = owner == LOCAL_OWNER
    label = "A path on this computer" if is_local else "A path in the server's shared folder"
    with (
        st.form("scan_path_form", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        st.text_input(label, key="scan_path", autocomplete="off")
        st.form_submit_button("Open", on_click=open_path)


def open_what_was_chosen() -> bool:
    """Make a study of the input. False while that waits for an answer.

    An input that is refused whole changes nothing: the open knee stays, with its other series.
    """
    offered, opened = _offered(), _opened()
    if offered.source is not None:
        _open_choice(offered)
        if offered.catalogue:
            if state.current_study():
                st.button("Keep the knee that is open", on_click=offered.open, args=(None,))
            return False
    _open_choice(opened)
    return opened.source is None or opened.series is not None


def _open_choice(choice: ScanChoice) -> None:
    source, visit = choice.source, current_visit()
    only: Path | Upload | None = source if isinstance(source, Path) else None
    if isinstance(source, list) and len(source) == 1:
        only = source[0]
    name, content = only if isinstance(only, tuple) else (str(only), only)
    visit.is_opening = source is not None and not (choice.series or choice.refusal)
    try:
        if content and name.lower().endswith(SUFFIX) and not choice.refusal:
            state.set_study(open_study(content, visit.owner))
            st.rerun()
        series = choice.load()
        study = choice.studies.get(choice.chosen)
        if series and not (study and study is visit.study):
            with st.spinner("Opening the series"):
                _open(study or state.new_study(series), choice)
            st.rerun()
    except InputError as error:
        choice.series, choice.refusal = None, error
        st.rerun()
    visit.is_opening = False


def _open(study: Study, choice: ScanChoice) -> None:
    state.set_study(study)
    choice.studies[choice.chosen] = study
    state.remembered("opened scan", None, lambda: choice)


def describe_series(series: Series) -> None:
    slices, rows, columns = series.grid.shape
    slice_mm, row_mm, column_mm = series.spacing_mm
    thickness_mm = series.slice_thickness_mm
    facts = {
        "Series": ": ".join(str(part) for part in (series.number, series.description) if part),
        "Slices": f"{slices}, {slice_mm:.3g} mm apart"
        + (f", {thickness_mm:.3g} mm thick" if thickness_mm else ""),
        "Pixels": f"{rows} × {columns}, of {row_mm:.4g} × {column_mm:.4g} mm",
        "Extent": f"{slices * slice_mm:.0f} × {rows * row_mm:.0f} × {columns * column_mm:.0f} mm",
        "Side": f"{series.side.capitalize()} knee" if series.side else "Not in the header",
    }
    st.table({name: plain(fact) for name, fact in facts.items() if fact}, border="horizontal")
    for note in series.notes:
        st.caption(f":material/info: {plain(note)}")


def offer_saved_work(study: Study) -> None:
    if targets := study.edits.worked_on():
        names = " and ".join(title_of(target) for target in targets)
        st.success(f"Your saved edits of this series are back: {names}.", icon=":material/history:")
        st.page_link(page_path("edit"), label="Go on editing", icon=":material/edit:")


def offer_turns(study: Study) -> None:
    """For files that do not say which way is up."""
    choice = _opened()
    if choice.series is None or choice.series.orientation_known:
        return

    def turn(how: Turn) -> None:
        _open(state.new_study(replace(turned(study.series, how), orientation_known=True)), choice)

    st.write(
        "**Is it the right way round?** The femur belongs at the top, the kneecap on the left."
    )
    with st.container(horizontal=True, gap="xsmall"):
        for label, how in _TURNS.items():
            st.button(label, size="small", on_click=turn, args=(how,))
