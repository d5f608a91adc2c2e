"""Choosing the shape model that asm and asm-cootes use: the built-in one, a file, or a new fit."""

import streamlit as st

from cartcore.methods.cheong.shape_model import ShapeModel, load_shape_model
from cartcore.methods.registry import title_of
from cartcore.segmentation import Provenance, Segmentation
from cartcore.study import REFERENCE, Study
from cartcore.study.models import SHAPES_FILE, kept_model
from cartcore.training.shapes.fit import FEWEST_OUTLINES, fit_shape_model
from cartcore.ui.parts.downloads import offer
from cartcore.ui.shell import state
from cartcore.ui.text import refusals


def show_own_model_controls(study: Study, model: ShapeModel) -> None:
    if study.shape_model:
        st.success("Both shape model methods now use your model on this knee.")
        offer("shape_model.npz", "For another knee, or for `--shape-model`.", model.to_bytes)
        if st.button("Go back to the built-in model", icon=":material/restart_alt:"):
            with refusals():
                _use(study, None)
        return
    left, right = st.columns(2, gap="large")
    with left:
        _offer_to_fit(study)
    upload = right.file_uploader("Or open a model's file", type="npz", max_upload_size=1)
    right.caption("`cartcore train DATA --out MODEL.npz --shapes` fits one to many knees.")
    if upload:
        with refusals():
            _use(study, load_shape_model(upload.getvalue()))


def _offer_to_fit(study: Study) -> None:
    sources = _own_labels(study)
    name = st.selectbox(
        "Fit to this knee's", list(sources), format_func=lambda n: title_of(sources[n])
    )
    st.caption(
        f"It takes tibial cartilage on {FEWEST_OUTLINES} slices or more: a tracing or a correction "
        "from the Edit page, or a reference. Test the model on other knees."
    )
    if st.button("Fit a model", type="primary", disabled=not sources):
        with refusals():
            with state.progress_bar() as progress:
                model = fit_shape_model([(study.series, sources[name])], progress)
            _use(study, model)


def _own_labels(study: Study) -> dict[str, Segmentation]:
    found = study.segmentations()
    if study.reference_labels:
        found[REFERENCE] = study.reference_labels
    return {name: each for name, each in found.items() if each.provenance != Provenance.AUTOMATIC}


def _use(study: Study, model: ShapeModel | None) -> None:
    """Change the model, and bring the results that depend on it up to date."""
    study.use_shape_model(kept_model(model.to_bytes(), SHAPES_FILE) if model else None)
    study.update(list(study.results))
    st.rerun()
