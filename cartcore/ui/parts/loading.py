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
from cartcore.ui.visitors import can_open_server_paths, is_local, server_path
from cartcore.ui.widgets.uploads import FORMATS, ScanChoice, file_drop

_TURNS = {
    ":material/rotate_right: Turn": CLOCKWISE,
    ":material/swap_horiz: Front to back": Turn(flip_columns=True),
    ":material/swap_vert: Top to bottom": Turn(flip_rows=True),
    ":material/sync_alt: Slice order": Turn(reverse_slices=True),
}


def scan_choice() -> ScanChoice:
    return state.remembered("scan", None, ScanChoice)


def show_ways_in() -> DeltaGenerator:
    """Returns the place for a picture of the sample."""
    choice = scan_choice()
    own, sample = st.columns([3, 2], border=True)
    with own:
        st.subheader("Your own scan", anchor=False)
        st.write(f"{FORMATS}. A whole exam is fine, and so is a study file that CartCore saved.")
        file_drop("Files or a zip", "scan_files", choice.open)
        file_drop("A folder", "scan_folder", choice.open, folder=True)
        if can_open_server_paths():
            _ask_for_path(choice)
    with sample:
        st.subheader("No scan at hand?", anchor=False)
        st.write("The sample is simulated, so its cartilage is known exactly.")
        pressed = state.sample_button()
        picture_place = st.container()
    if pressed:
        state.open_sample()
        st.switch_page(page_path("segment"))
    return picture_place


def _ask_for_path(choice: ScanChoice) -> None:
    def open_path() -> None:
        try:
            choice.open(server_path(st.session_state["scan_path"]))
        except InputError as error:
            choice.open([])
            choice.refusal = error

    label = "A path on this computer" if is_local() else "A path in the server's shared folder"
    with (
        st.form("scan_path_form", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        st.text_input(label, key="scan_path", autocomplete="off")
        st.form_submit_button("Open", on_click=open_path)


def open_what_was_chosen() -> bool:
    """Make a study of the input. False while that is refused, or waits for an answer."""

    choice = scan_choice()
    source = choice.source
    only: Path | Upload | None = source if isinstance(source, Path) else None
    if isinstance(source, list) and len(source) == 1:
        only = source[0]
    name, content = only if isinstance(only, tuple) else (str(only), only)
    visit = current_visit()
    visit.is_opening = source is not None and not (choice.series or choice.refusal)
    try:
        if content and name.lower().endswith(SUFFIX) and not choice.refusal:
            state.set_study(open_study(content, visit.owner))
            st.rerun()
        series = choice.load()
        if series and choice.opened is not series:
            with st.spinner("Opening the series"):
                _open(state.new_study(series), choice)
            st.rerun()
    except InputError as error:
        choice.series, choice.refusal = None, error
        st.rerun()
    visit.is_opening = False
    return source is None or series is not None


def _open(study: Study, choice: ScanChoice) -> None:
    state.set_study(study)
    choice.opened = choice.series
    state.remembered("scan", None, lambda: choice)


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
    choice = scan_choice()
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
