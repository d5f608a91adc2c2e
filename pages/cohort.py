"""Review a run of `cartcore batch`, and correct its knees."""

from functools import partial

import streamlit as st

from cartcore.methods.registry import title_of
from cartcore.ui.parts import cohort, cohort_link
from cartcore.ui.shell import state
from cartcore.ui.text import refusals
from cartcore.ui.visit import current_visit
from cartcore.ui.visitors import HOW_TO_OWN, ROOT_VARIABLE, can_open_server_paths, server_path

state.set_up_page(
    "Cohort", "Many knees at once, with those that need a look first.", about_open_knee=False
)
owner, run = current_visit().owner, cohort.open_cohort()
if not can_open_server_paths(owner):
    st.info(
        "This server does not open its own folders to visitors. On the computer that holds the "
        f"cohort, {HOW_TO_OWN}, or ask the operator to name a shared folder in `{ROOT_VARIABLE}`."
    )
    st.stop()

choices = st.container(horizontal=True, vertical_alignment="bottom")
with choices:
    st.text_input(
        "Folder of the run",
        placeholder="The folder given to cartcore batch as --out",
        **state.showing("cohort_folder", run.typed, partial(setattr, run, "typed")),
    )
if not run.typed.strip():
    st.write(
        "Segment a folder of knees, or those in a manifest, then type the results' folder above."
    )
    st.code("cartcore batch scans/ --out results/ --method unet", language="bash")
    st.stop()

with refusals(stop=True):
    run.open(server_path(run.typed, owner))
    with st.container():
        cohort_link.take_in_corrections(run.folder)
    run.refresh()
if run.table.empty:
    st.info("No knee of this run has finished yet.")
    st.stop()

method = run.method
views = {"Knees": cohort.show_review_list}
if run.methods:
    shown = state.showing("cohort_method", run.method, partial(setattr, run, "method"))
    choices.selectbox("Method", run.methods, format_func=title_of, width=200, **shown)
    views |= {
        "Distributions": cohort.show_distributions,
        "Agreement": cohort.show_agreement,
        "Change by visit": cohort.show_change,
    }
with choices:
    cohort.show_simulated_badge(run)
cohort.show_counts(run, method)
left, right = st.columns([2, 1], gap="medium")
for tab, show in zip(
    left.tabs(list(views), key="cohort_tab", on_change="rerun"), views.values(), strict=True
):
    if tab.open:
        with tab:
            show(run, method)
with right, st.container(border=True):
    cohort.show_knee(run, method)
