"""Two visits of one knee: what changed, and whether that is more than a rescan would show."""

import streamlit as st

from cartcore.ui.parts import change as parts
from cartcore.ui.parts import morphometry
from cartcore.ui.shell import state
from cartcore.ui.text import refusals

state.set_up_page("Change over time", "The open knee is the baseline.")
study = morphometry.open_knee_or_label_map()

choices = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
with choices:
    name = morphometry.choose_result("Result", morphometry.result_names(study), "measured")
with refusals(stop=True):
    baseline = morphometry.morphometry_of(study, name)
with choices:
    morphometry.choose_side(study, baseline)

results, upload = st.container(), st.container()
with upload:
    follow_up = parts.choose_follow_up(study, name)
with results:
    with refusals(stop=True):
        change = parts.change_to(follow_up, study, name, baseline)
    if change is None:
        st.info("Upload a later visit of the same knee to see what has changed.")
        st.stop()
    with choices:
        measure = parts.choose_measure(change)
        if follow_up.is_sample:
            st.caption(parts.SAMPLE_LESION)
    morphometry.show_notes(change.notes)
    pictures, table = st.tabs(["Map", "Table"])
    with pictures:
        parts.show_pictures(change, measure)
    with table:
        parts.show_table(change, measure)
    parts.show_method(change)
