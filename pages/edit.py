"""Correct a method's result, guide it with clicks or a contour, or trace by hand."""

import streamlit as st

from cartcore.study import TRACING
from cartcore.ui.parts import editing
from cartcore.ui.parts.cohort_link import show_way_back
from cartcore.ui.parts.measures import show_effect_of_edits
from cartcore.ui.shell import state
from cartcore.ui.text import show_refusal
from cartcore.ui.viewer import Panel, show_viewer
from cartcore.ui.widgets import choices
from cartcore.ui.widgets.flags import flagged_slices, show_flags

state.set_up_page("Edit", "Correct a result or trace by hand. Every stroke is saved as you draw.")
study = state.require_study()
with st.container():
    show_way_back()
viewer_place, side = st.columns([10, 3])

with side:
    with st.container():
        state.restore_saved_work(study)
    target = editing.target_picker(study)

is_method = target != TRACING
editing.keep_for_download(study, target)
picture = editing.picture_to_edit(study, target)
has_result = target in study.results and not study.is_stale(target)
flags = study.flags(target) if has_result else []
with viewer_place:
    editor = editing.describe_editor(study, target) if picture else None
    show_viewer(study.series, [Panel(picture)], flagged=flagged_slices(flags), editor=editor)
choices.finish(study, [target] if is_method else [])

with side:
    if is_method and (refusal := study.refusal(target)):
        show_refusal(refusal)
    if not is_method or target in study.results:
        show_effect_of_edits(study, target)
    if has_result:
        show_flags(flags, expanded=False)
    editing.discard_button(study, target)
