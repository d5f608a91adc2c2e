"""Run the methods, and scroll through their outlines."""

import streamlit as st

from cartcore.methods.registry import title_of
from cartcore.ui.parts.measures import show_areas_and_volumes
from cartcore.ui.shell import state
from cartcore.ui.viewer import Panel, show_viewer
from cartcore.ui.widgets import choices
from cartcore.ui.widgets.departures import show_departures
from cartcore.ui.widgets.flags import flagged_slices, show_flags

state.set_up_page("Segment", "Find the femoral, tibial and patellar cartilage.")
study = state.require_study()
notices = st.container()
methods = choices.method_picker(study)
with notices:
    choices.show_refusals(study)
flags = [] if any(map(study.is_stale, methods)) else study.flags()
panels = [
    Panel(study.provisional(method, state.current_slice()))
    if method in study.results
    else Panel(title=title_of(method))
    for method in methods
    if method in study.results or not study.refusal(method)
]
show_viewer(study.series, panels, flagged=flagged_slices(flags))
choices.request_controls(study, methods)
choices.finish(study, methods)

if study.results:
    show_departures(study)
    show_flags(flags)
    show_areas_and_volumes(study)
