"""Take the tables, masks, report and study file away."""

import streamlit as st

from cartcore.ui.parts import downloads
from cartcore.ui.shell import state
from cartcore.ui.widgets import running
from cartcore.ui.widgets.flags import show_flags

state.set_up_page("Download", "Only DICOM SEG holds the patient's identity.")
study = state.require_study()
if study.tracing:
    state.restore_saved_work(study)
else:
    state.require_results()
running.finish([running.Job.as_last_run(study, method) for method in study.results])

if flags := study.flags():
    show_flags(flags, expanded=False, page="edit")

cards = {
    "Everything": downloads.offer_everything,
    "To carry on later": downloads.offer_to_carry_on,
    "Tables": downloads.offer_tables,
    "Masks and pictures": downloads.offer_masks,
}
places = [*st.columns(2, border=True), *st.columns(2, border=True)]
for place, (title, offer) in zip(places, cards.items(), strict=True):
    with place:
        st.subheader(title, anchor=False)
        offer(study)
