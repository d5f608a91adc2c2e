"""The Download page's cards. A file is made when its button is pressed, so it is never stale."""

import io
import json
import zipfile
from collections.abc import Callable
from typing import Any

import streamlit as st

from cartcore.io import exports
from cartcore.io.exports.dicom_seg import dicom_seg_bytes
from cartcore.io.tables.writing import csv_bytes
from cartcore.methods.titles import title_of
from cartcore.segmentation import Provenance
from cartcore.study import Study, outputs
from cartcore.study.archive import SUFFIX, study_bytes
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


def offer_everything(study: Study) -> None:
    offer(
        "results.zip",
        "All that `cartcore segment` writes: every mask, the tables and the record of the run.",
        lambda: zip_bytes(outputs.output_files(study)),
        type="primary",
    )
    offer(
        "report.html",
        "Overlays, charts, tables and methods. Opens offline.",
        lambda: _report(study),
    )


def _report(study: Study) -> str:
    from cartcore.report.html import render_report

    return render_report(study)


def offer_tables(study: Study) -> None:
    offer("areas.csv", "Area by method, slice and cartilage.", lambda: csv_bytes(study.areas()))
    offer("volumes.csv", "Volume by method and cartilage.", lambda: csv_bytes(study.volumes()))
    offer(
        "morphometry.csv",
        "Thickness, area and volume by region.",
        lambda: csv_bytes(outputs.morphometry_table(study)),
    )
    offer(
        "tables.xlsx",
        "All the tables, in one workbook.",
        lambda: outputs.output_files(study, ["xlsx", "morphometry"])["tables.xlsx"],
    )
    offer(
        "run.json",
        "Version, parameters, timings and flags.",
        lambda: json.dumps(outputs.run_record(study), indent=2),
    )


def offer_masks(study: Study) -> None:
    found, series = study.segmentations(), study.series
    drawn = [name for name, each in found.items() if each.provenance is not Provenance.AUTOMATIC]
    name = st.segmented_control(
        "Which result",
        list(found),
        default=[*drawn, *found][0],
        required=True,
        format_func=title_of,
        key=state.study_key(f"mask_of_{'_'.join(found)}"),
        label_visibility="collapsed",
        wrap=True,
    )
    chosen = found[name]
    offer(f"{name}.nii.gz", "For ITK-SNAP.", lambda: exports.nifti_bytes(chosen, series))
    offer(f"{name}.seg.nrrd", "For 3D Slicer.", lambda: exports.seg_nrrd_bytes(chosen, series))
    offer(
        f"{name}-overlays.zip",
        "A PNG of each slice with cartilage.",
        lambda: zip_bytes(outputs.overlay_files(study, chosen)),
    )
    if exports.can_export_dicom_seg(series):
        with st.popover("DICOM SEG, with the patient's identity", icon=":material/warning:"):
            st.warning(exports.DICOM_SEG_WARNING)
            offer(f"{name}.dcm", "For a PACS.", lambda: dicom_seg_bytes(chosen, series))


def offer_to_carry_on(study: Study) -> None:
    offer(
        f"study{SUFFIX}",
        "The image, results, edits and clicks. Open it on the Load page of any CartCore.",
        lambda: study_bytes(study),
    )
    for target in study.edits.targets():
        if target not in study.segmentations() or not study.current(target).cartilages:
            continue
        offer(
            f"training-{target}.zip",
            "The image with your labels. Unpack several in one folder for `cartcore train`.",
            lambda target=target: zip_bytes(outputs.training_files(study, target)),  # type: ignore[misc]
        )
