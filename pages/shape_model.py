"""The tibial shape model's modes of variation, and fitting one's own."""

import streamlit as st

from cartcore.methods.cheong.shape_model import load_shape_model
from cartcore.report.explain import shapes as figures
from cartcore.ui.parts import explaining
from cartcore.ui.parts.shape_models import show_own_model_controls
from cartcore.ui.shell import state
from cartcore.ui.text import refusals
from cartcore.ui.widgets.charts import show_chart

MODES_WITH_SLIDERS = 6

state.set_up_page("Shape model", "How the tibial cartilage's outline varies (Cheong et al. 2005).")
study = state.current_study()
own_file = study.shape_model if study else None
with refusals(stop=True):
    model = load_shape_model(own_file)
source = "of your outlines" if own_file else "outlines from public label maps"
explaining.show_steps(
    {
        "Place landmarks.": f"Each of {model.outline_count:,} {source} gets 32, where the whole "
        "set is shortest to describe.",
        "Find the modes.": f"Once aligned, the outlines differ in {model.mode_count} main ways. "
        "Move the sliders to see them.",
        "Search.": "From two clicks, landmarks move to the edges that they expect, and the modes "
        "keep the shape plausible.",
    }
)

left, right = st.columns([2, 1], gap="large")
keys = [f"mode_{mode}" for mode in range(min(MODES_WITH_SLIDERS, model.mode_count))]
with right:
    st.markdown("**Modes,** in standard deviations from the mean")
    places = st.columns(2, gap="medium")
    deviations = []
    for mode, key in enumerate(keys):
        st.session_state.setdefault(key, 0.0)
        label = f"Mode {mode + 1}: {100 * model.variances[mode] / model.total_variance:.1f} %"
        deviations.append(places[mode % 2].slider(label, -3.0, 3.0, step=0.25, key=key))
    st.button(
        "Back to the mean",
        icon=":material/restart_alt:",
        disabled=not any(deviations),
        on_click=st.session_state.update,
        args=(dict.fromkeys(keys, 0.0),),
    )
with left:
    show_chart(figures.shape_figure(model, deviations), "shape")

left, right = st.columns(2, gap="large")
with left:
    st.markdown("**How much each mode explains**")
    show_chart(figures.variance_figure(model), "variance")
with right:
    st.markdown("**The vertical gradient that landmarks expect.** White is brighter below.")
    show_chart(figures.patches_figure(model), "patches")

st.subheader("Your own model", anchor=False)
show_own_model_controls(state.require_study(), model)
