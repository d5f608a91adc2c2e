"""The thesis's experiments again: its seven trainers, and its Table 6.1."""

import streamlit as st

from cartcore.report.agreement_charts import bland_altman_chart, correlation_chart
from cartcore.report.explain import thesis_tables
from cartcore.ui.parts.trainers import show_trainers
from cartcore.ui.shell import state
from cartcore.ui.widgets.charts import show_chart

state.set_up_page("Experiments", "Those of Ngo's thesis (University of Tasmania, 2011), run again.")
trainers_tab, table_tab = st.tabs(["Seven trainers", "Table 6.1"])

with table_tab:
    st.markdown(
        "The thesis's own areas on 36 slices of one knee, against its manual tracing. Its printed "
        "R² is not the usual one. Recomputed, r² ranks ACMM first and BSSM last, but the intervals "
        "overlap, so one knee cannot settle that order."
    )
    pairs = thesis_tables.published_pairs()
    left, right = st.columns(2, gap="large")
    with left:
        st.table(thesis_tables.recomputed_statistics())
        st.dataframe(thesis_tables.published_areas(), hide_index=True, height=420)
    with right:
        show_chart(correlation_chart(pairs, "Manual", "area (pixels)", 420), "correlation")
        show_chart(bland_altman_chart(pairs, "Manual", "area (pixels)", 400), "differences")

with trainers_tab:
    st.markdown(
        "Each algorithm trains the thesis's network of 3,321 weights on 400 patches of simulated "
        "knees. In each trial, all seven start from the same random weights."
    )
    show_trainers()
    with st.expander("What the thesis found"):
        st.dataframe(thesis_tables.published_trainers(), hide_index=True)
        st.caption(
            "Tables 4.1 and 4.2, in MATLAB on a Pentium 4, with other patches. Converged means a "
            "gradient under 0.00001. The thesis chose scaled conjugate gradient, as NNCM does here."
        )
