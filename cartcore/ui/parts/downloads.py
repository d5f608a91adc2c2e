"""The Download page's cards. A file is made when its button is pressed, so it is never stale."""

import io
import json
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from cartcore import outputs
from cartcore.formats import IDENTITY_WARNING, Format, Subject
from cartcore.io.exports.folder import RUN_FILE
from cartcore.io.tables.writing import csv_bytes
from cartcore.methods.registry import title_of
from cartcore.segmentation import Provenance
from cartcore.study import Study
from cartcore.ui.shell import state
from cartcore.ui.text import refusals

_LOOK_EVERY_SECONDS = 2


def zip_bytes(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def offer(name: str, what: str, make: Callable[[], bytes | str], **button: Any) -> None:
    """A file's button, with what it holds beside it."""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.download_button(
            name, make, name, on_click="ignore", icon=":material/download:", width=250, **button
        )
        st.caption(what)


def _offer_of(study: Study, name: str, what: str, make: Callable[[], Any], **button: Any) -> None:
    """The same for a file of the study. Of several files, it is the one so named, or a zip."""

    def make_afresh() -> Any:
        with study.up_to_date():
            made = make()
        return made.get(name) or zip_bytes(made) if isinstance(made, dict) else made

    offer(name, what, make_afresh, **button)


def _formats_of(subject: Subject) -> list[Format]:
    return [kind for kind in Format if kind.subject is subject]


def follow_other_tabs(study: Study) -> None:
    """Draw the page again when another tab has edited the knee, as that may add files."""
    drawn_at = study.edits.store.revision

    @st.fragment(run_every=_LOOK_EVERY_SECONDS)
    def look() -> None:
        with refusals():
            study.refresh()
        if study.edits.store.revision != drawn_at:
            st.rerun()

    look()


def offer_everything(study: Study) -> None:
    _offer_of(
        study,
        "results.zip",
        "All that `cartcore segment` writes: every mask, the tables and the record of the run.",
        lambda: outputs.output_files(study),
        type="primary",
    )
    _offer_of(
        study,
        RUN_FILE,
        "Version, parameters, timings and flags.",
        lambda: json.dumps(outputs.run_record(study), indent=2),
    )


def offer_tables(study: Study) -> None:
    tables = _formats_of(Subject.TABLES)
    for name, what, table in (
        ("areas.csv", "Area by method, slice and cartilage.", study.areas),
        ("volumes.csv", "Volume by method and cartilage.", study.volumes),
    ):
        _offer_of(study, name, what, partial(lambda make: csv_bytes(make()), table))
    for kind in tables:
        _offer_of(study, kind.file, kind.purpose, lambda: outputs.output_files(study, tables))


def offer_masks(study: Study) -> None:
    found, series = study.segmentations(), study.series
    drawn = [name for name, each in found.items() if each.provenance is not Provenance.AUTOMATIC]
    name = st.segmented_control(
        "Which result",
        list(found),
        required=True,
        format_func=lambda each: title_of(found[each]),
        label_visibility="collapsed",
        wrap=True,
        **state.choosing(f"mask_of_{'_'.join(found)}", [*drawn, *found]),
    )

    def offer_mask(kind: Format) -> None:
        def make() -> dict[str, bytes]:
            return kind.files(study.segmentation(name), series, name=name)

        _offer_of(study, kind.file.format(name), kind.purpose, make)

    for kind in _formats_of(Subject.RESULT):
        if kind is not Format.DICOM_SEG:
            offer_mask(kind)
        elif series.dicom_headers:
            with st.popover("DICOM SEG, with the patient's identity", icon=":material/warning:"):
                st.warning(IDENTITY_WARNING)
                offer_mask(kind)


def offer_to_carry_on(study: Study) -> None:
    for kind in _formats_of(Subject.STUDY):
        _offer_of(study, kind.file, kind.purpose, partial(kind.files, study))
    for target in study.edits.targets():
        if target in study.segmentations() and outputs.is_fit_to_train_on(study.current(target)):
            _offer_of(
                study,
                f"training-{target}.zip",
                "The image with your labels. Unpack several in one folder for `cartcore train`.",
                partial(outputs.training_files, study, target),
            )
