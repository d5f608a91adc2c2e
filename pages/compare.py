"""The methods side by side, and how well they agree with a reference or with each other."""

import streamlit as st

from cartcore.ui.parts import comparison
from cartcore.ui.shell import state
from cartcore.ui.text import refusals
from cartcore.ui.viewer import show_viewer
from cartcore.ui.widgets import choices
from cartcore.ui.widgets.departures import show_departures
from cartcore.ui.widgets.flags import flagged_slices, show_flags
from cartcore.ui.widgets.references import upload_reference

heading = state.set_up_page("Compare", "Click a point in a chart to see its slice.")
study = state.require_study()
notices = st.container()

with (
    state.heard_on_any_page(),
    st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"),
):
    methods = choices.method_picker(study)
    with st.popover("Reference", icon=":material/upload:"):
        upload_reference(study)
with notices:
    choices.show_refusals(study)
    show_departures(study)
    progress_place = st.empty()
choices.finish(study, methods, progress_place)
names = comparison.result_names(study)
if not names:
    st.info("Pick one or more methods.")
    st.stop()
with heading:
    baseline = comparison.choose_baseline(study, names)

flags = study.flags()
panels = comparison.panels(study, names, baseline)
height = 290 if len(panels) <= 5 else 480
show_viewer(study.series, panels, flagged=flagged_slices(flags), height=height)

with refusals(stop=True):
    lineup = comparison.line_up(study, names, baseline)
with st.container(key="comparison_views"):
    part = comparison.choose_part(lineup)
    tabs = st.tabs(list(comparison.VIEWS), key="comparison_tab", on_change="rerun")
for tab, show in zip(tabs, comparison.VIEWS.values(), strict=True):
    if tab.open:  # Hidden charts would cost as much as the ones on view.
        with tab:
            show(lineup, part)
comparison.show_scope(lineup, part)
show_flags(flags)
