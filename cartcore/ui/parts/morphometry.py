"""The Morphometry page's parts: what to measure, which side it is, and the views of the result."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from cartcore.errors import InputError
from cartcore.io.exports.meshes import MESH_TYPES
from cartcore.io.labels import load_labels
from cartcore.io.sources.files import Upload
from cartcore.io.tables.writing import csv_bytes
from cartcore.measure.change import thickness_difference
from cartcore.measure.morphometry import Morphometry, measure_morphometry
from cartcore.measure.morphometry.solids import mesh_files
from cartcore.methods.registry import METHODS, RECOMMENDED
from cartcore.report.maps import difference_map, thickness_map
from cartcore.report.plates import plate_rows
from cartcore.report.surfaces import knee_3d
from cartcore.segmentation import Provenance
from cartcore.series import Side
from cartcore.study import REFERENCE, Study
from cartcore.ui.parts.downloads import offer, zip_bytes
from cartcore.ui.shell import state
from cartcore.ui.text import plain
from cartcore.ui.widgets.charts import show_chart
from cartcore.ui.widgets.references import labels_drop

UPLOADED = "label map"
PICTURE_HEIGHT = 560


@dataclass
class LabelUpload:
    """A label map that comes without its scan."""

    morphometry: Morphometry | None = None

    @classmethod
    def kept(cls, key: str = UPLOADED) -> "LabelUpload":
        return state.remembered(("labels", key), None, cls)

    def read(self, files: list[Upload], mapping: dict[int, str] | None) -> None:
        self.morphometry = None
        self.morphometry = measure_morphometry(load_labels(files, None, mapping, name=UPLOADED))

    def show(self, label: str, key: str) -> None:
        labels_drop(label, key, self.read, help="NIfTI, NRRD, MetaImage or DICOM SEG")


def open_knee_or_label_map() -> Study | None:
    """The open study. With neither that nor a label map, offer both and end the page."""
    upload = LabelUpload.kept()
    notice = st.container()
    if state.current_study() is None:
        if upload.morphometry:
            return None
        with st.container(border=True):
            upload.show("Or measure a label map made by any tool, without its scan", "labels")
    with notice:
        study = state.require_study()
        state.restore_saved_work(study)
    return study


def result_names(study: Study | None) -> list[str]:
    """All that can be measured, with the best first."""
    names = [UPLOADED] if LabelUpload.kept().morphometry else []
    if study is None:
        return names
    found = study.segmentations()
    names += [name for name, each in found.items() if each.provenance is Provenance.CORRECTED]
    # The network has already run, as the locator, so its result is always to be had.
    names += [RECOMMENDED, *found, *([REFERENCE] if study.reference_labels else [])]
    return list(dict.fromkeys(names))


def choose_result(label: str, names: list[str], key: str) -> str:
    """A new upload or correction becomes the choice; otherwise the choice is kept."""
    kept = state.choosing(f"{key}_{names[0]}", names)
    chosen: str = st.selectbox(label, names, format_func=state.title_of_result, width=210, **kept)
    return chosen


def method_of(study: Study, name: str) -> str | None:
    """The method behind a name of `result_names`, if there is one."""
    method = found.method if (found := study.segmentations().get(name)) else name
    return method if method in METHODS else None


def morphometry_of(study: Study | None, name: str) -> Morphometry:
    uploaded = LabelUpload.kept().morphometry
    if uploaded and name == UPLOADED:
        return uploaded
    assert study, "only an uploaded map is offered without a study"
    if method := method_of(study, name):
        with state.progress_bar() as progress:
            study.update([method], progress)
        if refusal := study.refusal(method):
            raise InputError(refusal)
    with st.spinner("Measuring"):
        return study.morphometry(name)


def choose_side(study: Study | None, morphometry: Morphometry) -> None:
    upload = LabelUpload.kept()
    owner = None if morphometry is upload.morphometry else study

    def overrule(side: Side | None) -> None:
        if owner:
            owner.side_override = side
        else:
            upload.morphometry = morphometry.with_side(side)

    if morphometry.stated_side is None:
        origin = "from the anatomy" if morphometry.side else "please choose"
    else:
        origin = "from the header" if owner and not owner.side_override else "as you chose"
    st.segmented_control(
        f"Side, {origin}",
        list(Side),
        format_func=lambda side: f"{side.capitalize()} knee",
        help="The side says which plates are medial and which lateral.",
        **state.showing("side", morphometry.side, overrule),
    )


def show_notes(notes: tuple[str, ...]) -> None:
    if notes:
        st.warning("  \n".join(map(plain, notes)), icon=":material/info:")


def show_summary(morphometry: Morphometry) -> None:
    for cartilage in morphometry.segmentation.cartilages:
        row = morphometry.rows[cartilage]
        volume = f"{row['volume_mm3'] / 1000:.2f} ml"
        if cartilage in morphometry.layers:
            volume = f"{row['thickness_mm']:.2f} mm · {volume}"
        st.markdown(f":small[{cartilage.capitalize()}]  \n**{volume}**", width="content")


def show_pictures(morphometry: Morphometry) -> None:
    if not morphometry.layers:
        st.info("There is no cartilage surface to draw. The table has the volumes.")
        return
    solid, flat = st.columns([2, 3])
    # The map goes first, since a browser without a GPU takes a second over the 3D view.
    with flat:
        place = st.container()
        fine = st.toggle("Subregions", True, key="map_subregions", persist_state="session")
        with place:
            figure = state.remembered(
                ("map", fine), morphometry, lambda: thickness_map(morphometry, fine, PICTURE_HEIGHT)
            )
            show_chart(figure, "thickness_map")
    with solid:
        place = st.container()
        opened = st.toggle(
            "Open the joint",
            True,
            key="joint_opened",
            persist_state="session",
            help="Seen from the front, with each bone turned to show its cartilage. Drag to turn.",
        )
        with place:
            figure = state.remembered(
                ("3D", opened), morphometry, lambda: knee_3d(morphometry, opened, PICTURE_HEIGHT)
            )
            # The map beside it has the same scale.
            show_chart(figure.update_coloraxes(showscale=False), "knee_3d")


def show_rows(rows: list[dict[str, str]]) -> None:
    """Columns of text, with figures to the right, and without those that are blank throughout."""
    shown = [title for title in (rows[0] if rows else ()) if any(row[title] for row in rows)]
    figures = [title for title in shown if title not in ("Region", "Name", "Reading")]
    st.dataframe(
        rows,
        column_order=shown,
        column_config={title: st.column_config.TextColumn(alignment="right") for title in figures},
        height="content",
        row_height=30,
    )


def show_table(morphometry: Morphometry) -> None:
    show_rows(plate_rows(morphometry))
    st.caption(
        "VC is the cartilage's volume. tAB is the area of the bone's joint surface, cAB the part "
        "that cartilage covers and dAB the bare share. ThCcAB is the mean thickness over cAB, and "
        "ThCtAB that over tAB, with bare bone counting as 0."
    )


def show_difference(study: Study | None, name: str, morphometry: Morphometry) -> None:
    others = [other for other in result_names(study) if other not in (name, UPLOADED)]
    if name == UPLOADED or not others:
        st.info("Run a second method on the Segment page, or upload a reference, to compare with.")
        return
    others.sort(key=lambda other: other != REFERENCE)
    ours = state.title_of_result(name)
    choices, picture = st.columns([1, 4])
    with choices:
        other_name = choose_result("Against", others, "difference_from")
        limit_mm = st.select_slider("Colour range (± mm)", (0.25, 0.5, 1.0, 1.5, 2.0, 3.0), 1.0)
        st.caption(
            f"Blue is where {ours} is thicker, and red where it is thinner. Bone that "
            "only one of them covers counts as thickness 0 in the other."
        )
    with picture:
        other = morphometry_of(study, other_name)
        maps = thickness_difference(other, morphometry)
        if not maps:
            st.info("These two have no cartilage surface in common.")
            return
        title = f"{ours} − {state.title_of_result(other_name)} (mm)"
        show_chart(
            difference_map(other, maps, title, limit_mm, height=PICTURE_HEIGHT), "difference"
        )


def show_downloads(morphometry: Morphometry) -> None:
    name = morphometry.segmentation.name.replace(" ", "-")
    offer(
        f"{name}-morphometry.csv",
        "Every region's measures.",
        lambda: csv_bytes(morphometry.columns),
    )
    captions = (
        "Each cartilage and bone, and any menisci, as a closed mesh in LPS millimetres.",
        "The same, with the thickness at each vertex of the cartilage.",
    )
    for file_type, caption in zip(MESH_TYPES, captions, strict=True):
        make = partial(_meshes_zip, morphometry, file_type)
        offer(f"{name}-{file_type}.zip", caption, make, disabled=not morphometry.layers)


def _meshes_zip(morphometry: Morphometry, file_type: str) -> bytes:
    return zip_bytes(mesh_files(morphometry, file_type))
