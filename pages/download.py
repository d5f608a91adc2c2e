"""Take the tables, masks, report and study file away."""

import streamlit as st

from cartcore.ui.parts import downloads
from cartcore.ui.shell import state
from cartcore.ui.widgets import choices
from cartcore.ui.widgets.departures import show_departures
from cartcore.ui.widgets.flags import show_flags

state.set_up_page("Download", "Only DICOM SEG holds the patient's identity.")
study = state.require_study()
downloads.follow_other_tabs(study)
if not (study.methods or study.tracing):
    choices.add_default_methods(study)
choices.finish(study, study.methods)
choices.show_refusals(study)
show_departures(study)
if not study.segmentations():
    st.info("There is no result yet. Pick a method on the Segment page, or trace on the Edit page.")
    st.stop()
if flags := study.flags():
    show_flags(flags, expanded=False, page="edit")

cards = {
    "Everything": downloads.offer_everything,
    "To read, or to carry on later": downloads.offer_to_carry_on,
    "Tables": downloads.offer_tables,
    "Masks and pictures": downloads.offer_masks,
}
places = [*st.columns(2, border=True), *st.columns(2, border=True)]
for place, (title, offer) in zip(places, cards.items(), strict=True):
    with place:
        st.subheader(title, anchor=False)
        offer(study)
