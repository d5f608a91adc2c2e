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
from cartcore.io.tables.writing import csv_bytes
from cartcore.methods.registry import title_of
from cartcore.segmentation import Provenance
from cartcore.study import Study
from cartcore.ui.shell import state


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


def _offer_format(kind: Format, make: Callable[[], dict[str, bytes]], result: str = "") -> None:
    name = kind.file.format(result)
    offer(name, kind.purpose, lambda: zip_bytes(make()) if name.endswith(".zip") else make()[name])


def _formats_of(subject: Subject) -> list[Format]:
    return [kind for kind in Format if kind.subject is subject]


def offer_everything(study: Study) -> None:
    offer(
        "results.zip",
        "All that `cartcore segment` writes: every mask, the tables and the record of the run.",
        lambda: zip_bytes(outputs.output_files(study)),
        type="primary",
    )
    offer(
        outputs.RUN_FILE,
        "Version, parameters, timings and flags.",
        lambda: json.dumps(outputs.run_record(study), indent=2),
    )


def offer_tables(study: Study) -> None:
    offer("areas.csv", "Area by method, slice and cartilage.", lambda: csv_bytes(study.areas()))
    offer("volumes.csv", "Volume by method and cartilage.", lambda: csv_bytes(study.volumes()))
    for kind in _formats_of(Subject.TABLES):
        _offer_format(kind, lambda: outputs.output_files(study, _formats_of(Subject.TABLES)))


def offer_masks(study: Study) -> None:
    found, series = study.segmentations(), study.series
    drawn = [name for name, each in found.items() if each.provenance is not Provenance.AUTOMATIC]
    name = st.segmented_control(
        "Which result",
        list(found),
        default=[*drawn, *found][0],
        required=True,
        format_func=lambda each: title_of(found[each]),
        key=state.study_key(f"mask_of_{'_'.join(found)}"),
        label_visibility="collapsed",
        wrap=True,
    )
    for kind in _formats_of(Subject.RESULT):
        make = partial(kind.files, found[name], series, name=name)
        if kind is not Format.DICOM_SEG:
            _offer_format(kind, make, name)
        elif series.dicom_headers:
            with st.popover("DICOM SEG, with the patient's identity", icon=":material/warning:"):
                st.warning(IDENTITY_WARNING)
                _offer_format(kind, make, name)


def offer_to_carry_on(study: Study) -> None:
    for kind in _formats_of(Subject.STUDY):
        _offer_format(kind, partial(kind.files, study))
    for target in study.edits.targets():
        if target not in study.segmentations() or not study.current(target).cartilages:
            continue
        offer(
            f"training-{target}.zip",
            "The image with your labels. Unpack several in one folder for `cartcore train`.",
            lambda target=target: zip_bytes(outputs.training_files(study, target)),  # type: ignore[misc]
        )
