"""Open a knee: an upload, a folder, a study file or the sample."""

import streamlit as st

from cartcore.ui.parts import loading
from cartcore.ui.shell import state
from cartcore.ui.shell.navigation import page_path
from cartcore.ui.shell.sample import sample_picture
from cartcore.ui.viewer import show_viewer
from cartcore.ui.widgets.references import upload_reference

state.set_up_page("Load", "Find and measure knee cartilage in sagittal MRI.")
study = state.current_study()

with st.expander("Open another knee", icon=":material/upload:") if study else st.container():
    picture_place = loading.show_ways_in()
if not loading.open_what_was_chosen():
    if study:
        st.caption("Until a new knee opens, the other pages still show the one from before.")
    st.stop()

if study is None:
    steps = {
        "1. Segment": "Seven methods outline the cartilage, with no click and no tuning.",
        "2. Check and correct": "Scroll the outlines, and drag or paint where you disagree.",
        "3. Measure": "Areas, volumes, thickness by region, and agreement with a reference.",
        "4. Download": "Tables, masks for Slicer and ITK-SNAP, and a report.",
    }
    for column, (step, text) in zip(st.columns(len(steps)), steps.items(), strict=True):
        column.markdown(f"**{step}**  \n{text}")
    picture_place.image(sample_picture(), alt="The simulated sample knee with its true cartilage")
    st.stop()

image, details = st.columns([3, 2], gap="medium")
with image:
    show_viewer(study.series)
with details:
    if st.button("Find the cartilage", type="primary", icon=":material/gesture:", width="stretch"):
        st.switch_page(page_path("segment"))
    loading.offer_saved_work(study)
    loading.offer_turns(study)
    loading.describe_series(study.series)
    with st.expander("Reference, if you have one", icon=":material/fact_check:"):
        upload_reference(study)
