"""BSSM on the slice on view: the scan, one column's profile, and where the fall-back took over."""

import streamlit as st

from cartcore.methods.ngo.bssm.explain import scanned_strips
from cartcore.report.explain import bssm as figures
from cartcore.ui.parts import explaining
from cartcore.ui.shell import state
from cartcore.ui.widgets.charts import show_chart

state.set_up_page("BSSM", "Bi-directional scanning segmentation, live on your slice.")
explaining.show_steps(
    {
        "Start.": "Columns cross the cartilage. The scan starts at the brightest central one and "
        "goes both ways.",
        "Find the borders.": "In each column, edges and Otsu's threshold mark where the bright "
        "layer begins and ends.",
        "Fall back.": "Where no edge fits, a cubic through the earlier borders or their mean "
        "thickness takes over.",
    }
)
study = state.require_study()
scene, parameters = explaining.require_scene(study, "bssm")

slice_place, strip_place, column_place, operator_place = st.columns([3, 2, 3, 2], gap="medium")
with slice_place:
    index = explaining.slice_slider(study)
with operator_place:
    parameters = explaining.try_parameter(parameters, "edge_operator")
with st.spinner("Scanning the knee"):
    strips = figures.named_strips(scanned_strips(scene, parameters, index))
explaining.stop_without_cartilage(strips)
name = strip_place.selectbox("Cartilage", list(strips), key="bssm_strip")
strip = strips[name]
column_key = state.study_key(f"bssm_column_{index}_{name}_{len(strip.profiles)}")
st.session_state.setdefault(column_key, strip.start_column + 1)
column = column_place.slider("Column", 1, len(strip.profiles), key=column_key) - 1


def choose_column(number: int) -> None:
    st.session_state[column_key] = int(number)


left, right = st.columns(2, gap="medium")
with left:
    show_chart(figures.scan_on_slice(study.series, index, strip, column), "scan", choose_column)
with right:
    show_chart(figures.column_profile(strip, column, parameters.edge_operator), "profile")

left, right = st.columns([4, 1], gap="medium")
with left:
    st.markdown("**The same columns side by side.** Click a mark to see its profile.")
    show_chart(figures.straightened_strip(strip, column), "strip", choose_column)
with right:
    st.markdown("**What decided the outer border**")
    st.table({source: f"{share:.0%}" for source, share in figures.source_shares(strip).items()})
    hardest = figures.most_fall_back(scene, parameters, strip.cartilage)
    st.button(
        "Go to the hardest slice",
        help="The one on which the fall-back decided the most columns.",
        disabled=hardest in (None, index),
        on_click=state.go_to_slice,
        args=(hardest,),
    )
