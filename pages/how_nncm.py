"""NNCM on the slice on view: its patches, its learning curve and its probability map."""

import numpy as np
import streamlit as st

from cartcore.methods.ngo.nncm.explain import probability_map
from cartcore.methods.ngo.nncm.inference import classifier_of
from cartcore.report.explain import nncm as figures
from cartcore.ui.parts import explaining
from cartcore.ui.shell import state
from cartcore.ui.text import refusals
from cartcore.ui.widgets.charts import show_chart

state.set_up_page(
    "NNCM", "A small neural network that tells cartilage from the rest, patch by patch."
)
explaining.show_steps(
    {
        "Cut patches.": "The truth of simulated knees labels patches of 9 × 9 as interior, "
        "border or background.",
        "Learn.": "A network with 40 hidden neurons was fitted to them once. It can go on to "
        "learn from your reference.",
        "Classify.": "Its output along every column, cut at a threshold, is the cartilage.",
    }
)
study = state.require_study()
scene, parameters = explaining.require_scene(study, "nncm")

places = st.columns(3, gap="medium", vertical_alignment="center")
with places[0]:
    index = explaining.slice_slider(study)
with places[1]:
    parameters = explaining.try_parameter(parameters, "threshold")
if parameters.uses_reference:
    with places[2]:
        parameters = explaining.try_parameter(parameters, "training_iterations")

with refusals(stop=True), state.progress_bar() as progress:
    classifier = classifier_of(scene, parameters, progress)
probabilities = probability_map(scene, parameters, index)
explaining.stop_without_cartilage(np.isfinite(probabilities).any())
picture = figures.probability_figure(study.series, index, probabilities, parameters.threshold)

left, right = st.columns([4, 5], gap="medium")
with left:
    source = "your reference" if parameters.uses_reference else "simulated knees"
    st.markdown(f"**Some patches of {source},** straightened so that the bone is below")
    show_chart(figures.patch_gallery(classifier.examples), "patches")
    show_chart(figures.learning_curve(classifier.losses), "learning")
with right:
    show_chart(picture, "probabilities")
