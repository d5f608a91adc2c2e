"""Uploading a reference: a label map, masks, a DICOM SEG or a table of areas."""

from dataclasses import dataclass

import streamlit as st

from cartcore.errors import InputError
from cartcore.io.exports import label_title
from cartcore.io.labels.references import load_reference
from cartcore.io.sources.files import Upload
from cartcore.io.sources.refusals import MappingNeeded
from cartcore.measure.footprint import Footprint
from cartcore.segmentation import Label, Segmentation
from cartcore.study import Study
from cartcore.ui.shell import state
from cartcore.ui.text import plain, show_refusal
from cartcore.ui.widgets.uploads import file_drop

_MOST_VALUES_ASKED = 60


@dataclass
class _Attempt:
    """The last upload, for as long as it needs an answer from the user."""

    files: list[Upload]
    refusal: InputError | None = None


def upload_reference(study: Study) -> None:
    attempt = state.remembered("reference", None, lambda: _Attempt([]))

    def read(files: list[Upload], mapping: dict[int, int] | None = None) -> None:
        attempt.files, attempt.refusal = [], None
        try:
            reference = load_reference(files, study.series, mapping)
            if not isinstance(reference, Segmentation):
                Footprint.of_table(
                    reference, study.series.grid
                )  # refuses slices that are not there
            study.set_reference(reference)
        except InputError as error:
            attempt.files, attempt.refusal = files, error

    file_drop(
        "A label map, mask pictures, a DICOM SEG, or a table of areas", "reference_files", read
    )
    if isinstance(attempt.refusal, MappingNeeded):
        if (mapping := ask_for_mapping(attempt.refusal, "reference")) is not None:
            read(attempt.files, mapping)
            st.rerun()
    elif attempt.refusal:
        show_refusal(attempt.refusal)
    if description := _describe(study):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(description)
            st.button("Remove", size="small", on_click=study.set_reference, args=(None,))


def _describe(study: Study) -> str:
    if labels := study.reference_labels:
        labelled = labels.slice_is_labelled
        return (
            f"In use: a label map of {', '.join(labels.cartilages)} cartilage, on "
            f"{labelled.sum()} of {labelled.size} slices."
        )
    if study.reference_areas is not None:
        return f"In use: a table of areas on {study.reference_areas['slice'].nunique()} slices."
    return ""


def ask_for_mapping(needed: MappingNeeded, key: str) -> dict[int, int] | None:
    """What each value of a label map is. None until the user has said."""
    mapping: dict[int, Label | None] = {}
    with st.form(f"{key}_mapping"):
        st.write("**This label map is numbered in its own way.** Say what each value is.")
        for value, volume_mm3 in list(needed.volumes_mm3.items())[:_MOST_VALUES_ASKED]:
            mapping[value] = st.selectbox(
                plain(f"Value {value} {needed.names.get(value, '')} ({volume_mm3:,.0f} mm³)"),
                list(Label),
                format_func=lambda label: label_title(label) if label else "Something else",
                key=f"{key}_value_{value}",
            )
        submitted = st.form_submit_button("Use these labels", type="primary")
    return {value: label for value, label in mapping.items() if label} if submitted else None
