"""NNCM on the slice on view: its patches, its learning curve and its probability map."""

import numpy as np
import streamlit as st

from cartcore.methods.ngo.nncm.classifier import classifier_of
from cartcore.methods.ngo.nncm.explain import patch_centres, probability_map
from cartcore.report.explain import nncm as figures
from cartcore.ui.parts import explaining
from cartcore.ui.shell import state
from cartcore.ui.text import refusals
from cartcore.ui.widgets.charts import show_chart

state.set_up_page("NNCM", "A small neural network that trains itself on your scan.")
explaining.show_steps(
    {
        "Cut patches.": "BSSM's result, or your reference, labels patches of 9 × 9 as interior, "
        "border or background.",
        "Learn.": "A network of 81 inputs, 40 hidden neurons and one output is fitted to them.",
        "Classify.": "Its output along every column, cut at a threshold, is the cartilage.",
    }
)
study = state.require_study()
scene, parameters = explaining.require_scene(study, "nncm")

places = st.columns(4, gap="medium", vertical_alignment="center")
with places[0]:
    index = explaining.slice_slider(study)
with places[1]:
    parameters = explaining.try_parameter(parameters, "training_iterations")
with places[2]:
    parameters = explaining.try_parameter(parameters, "threshold")
show_centres = places[3].toggle("Show where patches were cut")

with refusals(stop=True), state.progress_bar() as progress:
    classifier = classifier_of(scene, parameters, progress)
probabilities = probability_map(scene, parameters, index)
explaining.stop_without_cartilage(classifier.losses and np.isfinite(probabilities).any())
picture = figures.probability_figure(study.series, index, probabilities, parameters.threshold)
if show_centres:
    slices, centres = patch_centres(scene, parameters)
    here = slices == index
    figures.add_patch_centres(picture, centres[here], classifier.training.kinds[here])

left, right = st.columns([4, 5], gap="medium")
with left:
    st.markdown("**Some of the patches,** straightened so that the bone is below")
    show_chart(figures.patch_gallery(classifier.training), "patches")
    show_chart(figures.learning_curve(classifier.losses), "learning")
with right:
    show_chart(picture, "probabilities")
