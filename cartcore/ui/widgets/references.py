"""Uploading a reference: a label map, masks, a DICOM SEG or a table of areas."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cartcore.errors import InputError
from cartcore.io.labels.references import load_reference
from cartcore.io.sources.files import Upload
from cartcore.io.sources.refusals import MappingNeeded
from cartcore.measure.footprint import as_footprint
from cartcore.study import Study
from cartcore.tissues import BY_WORD, Label
from cartcore.ui.shell import state
from cartcore.ui.text import plain, show_refusal
from cartcore.ui.widgets.uploads import file_drop

_MOST_VALUES_ASKED = 60
_TITLES = {word: tissue.title if tissue else "Something else" for word, tissue in BY_WORD.items()}


def labels_drop(
    label: str, key: str, read: Callable[[list[Upload], Any], None], **more: Any
) -> None:
    """An uploader that passes `read` the files, and again with a mapping if it asks for one."""
    refused: dict[InputError, list[Upload]] = state.remembered(("refused", key), None, dict)

    def attempt(files: list[Upload], mapping: dict[int, str] | None = None) -> None:
        refused.clear()
        try:
            read(files, mapping)
        except InputError as error:
            refused[error] = files

    file_drop(label, f"{key}_files", attempt, **more)
    for refusal, files in list(refused.items()):
        if not isinstance(refusal, MappingNeeded):
            show_refusal(refusal)
        elif (mapping := _ask_for_mapping(refusal, key)) is not None:
            attempt(files, mapping)
            st.rerun()


def upload_reference(study: Study) -> None:
    def read(files: list[Upload], mapping: dict[int, str] | None) -> None:
        reference = load_reference(files, study.series, mapping)
        as_footprint(reference, study.series.grid)  # refuses a table's slices that are not there
        study.set_reference(reference)

    labels_drop("A label map, mask pictures, a DICOM SEG, or a table of areas", "reference", read)
    if description := _describe(study):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(description)
            st.button("Remove", size="small", on_click=study.set_reference, args=(None,))


def _describe(study: Study) -> str:
    if labels := study.reference_labels:
        labelled = labels.slice_is_labelled
        menisci = " and the menisci" * (Label.MENISCI in labels.tissues)
        return (
            f"In use: a label map of {', '.join(labels.cartilages)} cartilage{menisci}, on "
            f"{labelled.sum()} of {labelled.size} slices."
        )
    if study.reference_areas is not None:
        return f"In use: a table of areas on {study.reference_areas['slice'].nunique()} slices."
    return ""


def _ask_for_mapping(needed: MappingNeeded, key: str) -> dict[int, str] | None:
    """What each value of a label map is. None until the user has said."""
    mapping: dict[int, str] = {}
    with st.form(f"{key}_mapping"):
        st.write("**This label map is numbered in its own way.** Say what each value is.")
        for value, volume_mm3 in list(needed.volumes_mm3.items())[:_MOST_VALUES_ASKED]:
            mapping[value] = st.selectbox(
                plain(f"Value {value} {needed.names.get(value, '')} ({volume_mm3:,.0f} mm³)"),
                [*BY_WORD, "fibula"],
                format_func=lambda word: _TITLES.get(word, word.capitalize()),
                key=f"{key}_value_{value}",
            )
        submitted = st.form_submit_button("Use these labels", type="primary")
    return mapping if submitted else None
