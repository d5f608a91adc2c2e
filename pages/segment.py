"""Run the methods, and scroll through their outlines."""

import streamlit as st

from cartcore.methods.titles import title_of
from cartcore.ui import running, settings, state
from cartcore.ui.flags import flagged_slices, show_flags
from cartcore.ui.measures import show_areas_and_volumes
from cartcore.ui.viewer import Panel, show_viewer

state.set_up_page("Segment", "Find the femoral, tibial and patellar cartilage.")
study = state.require_study()
notices = st.container()
with notices:
    state.restore_saved_work(study)

methods = settings.method_picker(study)
jobs = settings.jobs_as_set(study, methods)

with notices:
    settings.show_refusals(study, jobs)
busy = any(job.is_waiting for job in jobs)
flags = [] if busy else study.flags()
panels = [
    Panel(picture) if (picture := job.picture()) else Panel(title=title_of(job.method))
    for job in jobs
    if job.method in study.results or not job.refusal
]
show_viewer(study.series, panels, flagged=flagged_slices(flags))
settings.job_controls(study, jobs)
running.finish(jobs)

if study.results:
    show_flags(flags)
    show_areas_and_volumes(study)
