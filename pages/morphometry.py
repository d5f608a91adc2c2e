"""Thickness, areas and volume by plate, in 3D and laid flat."""

import streamlit as st

from cartcore.ui.parts import morphometry as parts
from cartcore.ui.shell import state
from cartcore.ui.text import refusals

state.set_up_page("Morphometry", "Thickness in 3D, by plate and subregion.")
study = parts.open_knee_or_label_map()

with (
    state.heard_on_any_page(),
    st.container(horizontal=True, vertical_alignment="bottom", gap="medium"),
):
    name = parts.choose_result("Result", parts.result_names(study), "measured")
    side_place = st.container(width="content")
    summary_place = st.container(horizontal=True, gap="medium")
    with st.popover("Measure a label map", icon=":material/upload:"):
        parts.LabelUpload.kept().show("A label map made by any tool", "labels")
with refusals(stop=True):
    morphometry = parts.morphometry_of(study, name)
with state.heard_on_any_page(), side_place:
    parts.choose_side(study, morphometry)
with summary_place:
    parts.show_summary(morphometry)
parts.show_notes(morphometry.notes)

pictures, table, difference, downloads = st.tabs(
    ["Thickness", "Table", "Difference between methods", "Download"],
    key="morphometry_view",
    on_change="rerun",
)
with pictures:
    if pictures.open:
        parts.show_pictures(morphometry)
with table:
    parts.show_table(morphometry)
with difference, refusals():
    if difference.open:
        parts.show_difference(study, name, morphometry)
with downloads:
    parts.show_downloads(morphometry)
