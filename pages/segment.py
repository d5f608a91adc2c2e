"""Run the methods, and scroll through their outlines."""

import streamlit as st

from cartcore.methods.titles import title_of
from cartcore.ui.parts.measures import show_areas_and_volumes
from cartcore.ui.shell import state
from cartcore.ui.viewer import Panel, show_viewer
from cartcore.ui.widgets import choices, running
from cartcore.ui.widgets.flags import flagged_slices, show_flags

state.set_up_page("Segment", "Find the femoral, tibial and patellar cartilage.")
study = state.require_study()
notices = st.container()
with notices:
    state.restore_saved_work(study)

methods = choices.method_picker(study)
jobs = choices.jobs_as_set(study, methods)

with notices:
    choices.show_refusals(study, jobs)
busy = any(job.is_waiting for job in jobs)
flags = [] if busy else study.flags()
panels = [
    Panel(picture) if (picture := job.picture()) else Panel(title=title_of(job.method))
    for job in jobs
    if job.method in study.results or not job.refusal
]
show_viewer(study.series, panels, flagged=flagged_slices(flags))
choices.job_controls(study, jobs)
running.finish(jobs)

if study.results:
    show_flags(flags)
    show_areas_and_volumes(study)
