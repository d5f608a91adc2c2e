"""The Change page's parts: the second visit, and the views of what changed."""

from dataclasses import dataclass

import streamlit as st

from cartcore import resources
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series
from cartcore.io.tables.writing import csv_bytes
from cartcore.measure.change import Change, measure_change
from cartcore.measure.morphometry import Morphometry, measure_morphometry
from cartcore.measure.repeatability import repeatability
from cartcore.methods.registry import title_of
from cartcore.progress import portion
from cartcore.report.maps import difference_map
from cartcore.report.plates import change_chart, change_rows
from cartcore.series import Series
from cartcore.study import Study
from cartcore.study.store import Store, store_path
from cartcore.tissues import Label
from cartcore.ui.parts.downloads import offer
from cartcore.ui.parts.morphometry import PICTURE_HEIGHT, LabelUpload, method_of, show_rows
from cartcore.ui.shell import state
from cartcore.ui.shell.sample import load_sample
from cartcore.ui.visit import current_visit
from cartcore.ui.widgets.charts import show_chart
from cartcore.ui.widgets.uploads import upload_series

SAMPLE_LESION = (
    "The sample's follow-up is simulated: the same knee in another pose, with one lesion, 1 mm "
    "deep and 14 mm across, under the middle of the medial condyle."
)


@st.cache_resource(show_spinner="Opening the sample's follow-up")
def _sample_follow_up() -> tuple[Series, Morphometry]:
    series = load_series(resources.FOLLOW_UP_SCAN)
    truth = load_labels(resources.FOLLOW_UP_TRUTH, series, name="truth")
    return series, measure_morphometry(truth, series.side)


@dataclass
class FollowUp:
    """The second visit: a scan for a method's result, and a label map for any other baseline."""

    series: Series | None = None
    labels: Morphometry | None = None
    is_sample: bool = False


def _is_sample(series: Series) -> bool:
    return series.simulated and series.voxel_hash == load_sample()[0].voxel_hash


def choose_follow_up(study: Study | None, name: str) -> FollowUp:
    is_result = bool(study and method_of(study, name))
    with st.expander("Upload a follow-up", not (study and _is_sample(study.series))):
        if is_result:
            follow_up = FollowUp(series=upload_series("follow_up", "A later scan of the same knee"))
        else:
            upload = LabelUpload.kept("follow_up")
            upload.show("A label map of a later scan of the same knee", "follow_up_labels")
            follow_up = FollowUp(labels=upload.morphometry)
    if study and not (follow_up.series or follow_up.labels) and _is_sample(study.series):
        if is_result:
            return FollowUp(series=_sample_follow_up()[0], is_sample=True)
        if study.reference_labels and name == study.reference_labels.name:
            return FollowUp(labels=_sample_follow_up()[1], is_sample=True)
    return follow_up


def _segment_alike(study: Study, name: str, series: Series) -> Morphometry:
    """The follow-up by the baseline's method and parameters, and corrected if both visits are."""
    later = state.remembered(
        "follow-up study", (series, study.model), lambda: Study(series, model=study.model)
    )
    # A copy of its saved work, so that the parameters saved with that stay as they are.
    later.edits.store.records = Store(store_path(later.series, current_visit().owner)).records
    later.use_shape_model(study.shape_model)
    method = study.segmentation(name).method
    request = study.request(method)
    with state.progress_bar() as progress:
        later.run(method, request.parameters, request.region, portion(progress, 0, 0.8))
        progress(0.8, "Measuring the follow-up")
        return later.morphometry(method if name == method else later.current(method).name)


def change_to(
    follow_up: FollowUp, study: Study | None, name: str, baseline: Morphometry
) -> Change | None:
    later = follow_up.labels
    if study and follow_up.series:
        later = _segment_alike(study, name, follow_up.series)
    if later is None:
        return None
    return state.remembered("change", (baseline, later), lambda: measure_change(baseline, later))


def choose_measure(change: Change) -> str:
    """ThCtAB is the field's measure of loss, as it counts bone laid bare. It needs the bones."""
    by_bone = any(alignment.by_bone for alignment in change.alignments.values())
    titles = {"thickness_total_mm": "ThCtAB"} if by_bone else {}
    titles |= {"thickness_mm": "ThCcAB", "volume_mm3": "Volume"}
    chosen: str = st.segmented_control(
        "Measure",
        list(titles),
        default=next(iter(titles)),
        required=True,
        format_func=titles.__getitem__,
        key=f"change_measure_{by_bone}",
        persist_state="session",
        help="Mean thickness over the whole joint surface, with bare bone as 0 (ThCtAB), or over "
        "the part that cartilage covers (ThCcAB).",
    )
    return chosen


def show_pictures(change: Change, measure: str) -> None:
    flat, chart = st.columns([3, 2], gap="medium")
    with flat:
        figure = state.remembered(
            "change map",
            change,
            lambda: difference_map(
                change.baseline, change.maps, "Change in thickness (mm)", 1.5, True, PICTURE_HEIGHT
            ),
        )
        show_chart(figure, "change_map")
    with chart:
        show_chart(change_chart(change, measure, height=PICTURE_HEIGHT), "change_chart")


def show_table(change: Change, measure: str) -> None:
    offer("change.csv", "Every measure at both visits.", lambda: csv_bytes(change.columns))
    show_rows(change_rows(change, measure))


def show_method(change: Change) -> None:
    fits = ", ".join(
        f"{Label(cartilage.bone_label).word} {alignment.misfit_mm:.2f} mm"
        for cartilage, alignment in change.alignments.items()
    )
    st.caption(f"Each bone is aligned on its own. Median gap after alignment: {fits}.")
    figures, name = repeatability(), change.method
    if name in figures["sd"]:
        st.caption(
            f"The grey band is the least change that {title_of(name)} can detect (95 %), measured "
            f"on {figures['knees']} **simulated** knees scanned twice each at "
            f"{' × '.join(f'{mm:.2g}' for mm in figures['spacing_mm'])} mm, with the shipped "
            "weights and default parameters. Real rescans vary more, and "
            "one region in 20 passes the band by chance."
        )
    else:
        st.caption("No repeatability has been measured for this kind of result.")
