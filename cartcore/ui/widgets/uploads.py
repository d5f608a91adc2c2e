"""Uploading a scan, and choosing its series, echo and spacing."""

import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st
from PIL import Image
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from cartcore.errors import InputError
from cartcore.io.exports.overlays import data_url
from cartcore.io.scans import open_input
from cartcore.io.scans.catalogue import Catalogue, SeriesEntry
from cartcore.io.sources.files import Source, Upload
from cartcore.io.sources.refusals import MissingSpacing
from cartcore.series import Series, Spacing
from cartcore.study import Study
from cartcore.ui.shell import state
from cartcore.ui.text import plain, show_refusal

FORMATS = "DICOM files or a zip, NIfTI, NRRD, MetaImage, Analyze, or a stack of pictures"
_THUMBNAILS_PER_ROW = 6


def file_drop(
    label: str, key: str, take: Callable[[list[Upload]], None], *, folder: bool = False, **more: Any
) -> None:
    """An uploader that hands its files over and forgets them: their names may be a patient's."""
    generation = st.session_state.setdefault(f"{key}_generation", 0)

    def hand_over() -> None:
        files = st.session_state[f"{key}_{generation}"]
        # Until the page is redrawn, the browser goes on naming the files that were taken.
        if not files or not all(isinstance(file, UploadedFile) for file in files):
            return
        take([(file.name, file.getvalue()) for file in files])
        st.session_state[f"{key}_generation"] += 1
        # Streamlit would keep every upload in memory until the tab is closed.
        context: Any = get_script_run_ctx()
        for file in files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)

    st.file_uploader(
        label,
        accept_multiple_files="directory" if folder else True,
        key=f"{key}_{generation}",
        on_change=hand_over,
        **more,
    )


@dataclass
class ScanChoice:
    """An input, what the user has chosen of it, and what came of that.

    `studies` holds those that were opened, so that each is as it was left on coming back to it.
    """

    source: Source | None = None
    catalogue: Catalogue | None = None
    number: int | None = None
    echo: int = 1
    spacing_mm: Spacing | None = None
    series: Series | None = None
    studies: dict[Hashable, Study] = field(default_factory=dict)
    refusal: InputError | None = None
    id: str = field(default_factory=secrets.token_hex)

    @property
    def chosen(self) -> Hashable:
        number = self.catalogue and self.catalogue.entry(self.number).number
        return number, self.echo, self.spacing_mm

    def open(self, source: Source | None) -> None:
        vars(self).update(vars(ScanChoice(source)))

    def choose(self, number: int | None, echo: int = 1, spacing_mm: Spacing | None = None) -> None:
        self.number, self.echo, self.spacing_mm = number, echo, spacing_mm
        self.series = self.refusal = None

    def load(self) -> Series | None:
        """The chosen series, read once. What else can be chosen, or is lacking, is shown."""
        with state.progress_bar() as progress:
            try:
                if self.source is not None and self.series is None and self.refusal is None:
                    self.catalogue = self.catalogue or open_input(self.source, progress)
                    self.series = self.catalogue.load(
                        self.number, self.echo, self.spacing_mm, progress
                    )
            except InputError as error:
                self.refusal = error
        with st.container():
            entry = self.catalogue.entry(self.number) if self.catalogue else None
            if self.refusal and not isinstance(self.refusal, MissingSpacing):
                show_refusal(self.refusal)
            if self.catalogue and len(self.catalogue.series) > 1:
                self._show_series(self.catalogue)
            if entry and entry.echoes > 1:
                self._show_echoes(entry)
            if entry and entry.spacing_mm is None:
                self._ask_for_spacing(entry)
        return self.series

    def _show_series(self, catalogue: Catalogue) -> None:
        chosen = catalogue.entry(self.number)
        for position, entry in enumerate(catalogue.series):
            if position % _THUMBNAILS_PER_ROW == 0:
                columns = st.columns(_THUMBNAILS_PER_ROW)
            with columns[position % _THUMBNAILS_PER_ROW], st.container(gap="xsmall"):
                st.html(_thumbnail(entry, is_chosen=entry is chosen))
                st.button(
                    f"Series {entry.number}",
                    key=f"series_{self.id}_{entry.number}",
                    type="primary" if entry is chosen else "secondary",
                    disabled=bool(entry.problem),
                    help=entry.problem and plain(entry.problem),
                    width="stretch",
                    size="small",
                    on_click=None if entry is chosen else self.choose,
                    args=(entry.number,),
                )
                slices = f"{entry.slices} {'slice' if entry.slices == 1 else 'slices'}"
                plane = "" if entry.plane == "unknown" else f", {entry.plane}"
                st.caption(f"{plain(entry.description)}  \n{slices}{plane}")

    def _show_echoes(self, entry: SeriesEntry) -> None:
        choose = partial(self.choose, self.number, spacing_mm=self.spacing_mm)
        shown = state.showing(f"echo_{self.id}_{entry.number}", self.echo, choose)
        st.segmented_control("Echo", range(1, entry.echoes + 1), required=True, **shown)

    def _ask_for_spacing(self, entry: SeriesEntry) -> None:
        names = ("Between slices", "Between rows", "Between columns")
        keys = [f"{name}_{self.id}_{entry.number}" for name in names]

        def use_spacing() -> None:
            spacing_mm: Any = tuple(st.session_state[key] for key in keys)
            self.choose(self.number, self.echo, spacing_mm if all(spacing_mm) else None)

        with st.form(f"spacing_{self.id}"):
            st.write(
                "**These files do not give the size of a voxel.** Every area and volume depends on "
                "it: take it from the scan's protocol. Between slices is centre to centre, which "
                "may differ from their thickness."
            )
            with st.container(horizontal=True, vertical_alignment="bottom"):
                for name, key, mm in zip(names, keys, self.spacing_mm or [None] * 3, strict=True):
                    st.number_input(f"{name} (mm)", 0.0, value=mm, format="%.4f", key=key)
                st.form_submit_button("Use this spacing", type="primary", on_click=use_spacing)


def _thumbnail(entry: SeriesEntry, *, is_chosen: bool) -> str:
    """The picture goes in the page itself: `st.image` would give it a URL that anyone can ask."""
    address = data_url(Image.fromarray(entry.thumbnail), "jpeg")
    classes = "thumbnail" + " chosen" * is_chosen + " unusable" * bool(entry.problem)
    return f'<img class="{classes}" src="{address}" alt="Middle slice of series {entry.number}">'


def upload_series(key: str, label: str) -> Series | None:
    """A scan beside the open study. It is kept across pages until another study is opened."""
    choice = state.remembered(("scan", key), None, ScanChoice)
    files, folder = st.columns(2)
    with files:
        file_drop(label, f"{key}_files", choice.open, help=FORMATS)
    with folder:
        file_drop("Or its folder", f"{key}_folder", choice.open, folder=True)
    return choice.load()
