"""ACMM on the slice on view: the snake, step by step."""

from dataclasses import replace

import streamlit as st

from cartcore.methods.ngo.acmm.explain import snake_steps
from cartcore.methods.ngo.bssm.explain import scanned_strips
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.report.explain import acmm as figures
from cartcore.segmentation import Cartilage
from cartcore.ui.parts import explaining
from cartcore.ui.shell import state
from cartcore.ui.text import refusals
from cartcore.ui.widgets.charts import show_chart

POOR_START = "A poor sketch, to see it work"

state.set_up_page("ACMM", "An active contour, or snake, step by step. Press Play.")
explaining.show_steps(
    {
        "Start.": "The contour begins on BSSM's outline or on a drawing.",
        "Move.": "Each point steps to the neighbour of least energy: continuity, balloon and "
        "NNCM's classifier.",
        "Stop.": "The balloon turns round at the classifier's border, and the snake ends "
        "when no point moves.",
    }
)
study = state.require_study()
scene, parameters = explaining.require_scene(study, "acmm")

left, right = st.columns([2, 1], gap="medium")
with left:
    slice_place, cartilage_place, start_place = st.columns([3, 2, 3], gap="medium")
with slice_place:
    index = explaining.slice_slider(study)
shown = cartilage_place.selectbox("Cartilage", ["All", *Cartilage], format_func=str.capitalize)
start = start_place.selectbox("Start from", [POOR_START, "The start that ACMM uses"])
with right:
    for name in ("continuity", "balloon", "classifier"):
        parameters = explaining.try_parameter(parameters, name)

with refusals(stop=True), left, st.spinner("Running the snakes"):
    if start == POOR_START:
        drawn = figures.sketches(scanned_strips(scene, BssmParameters(), index))
        scene = replace(scene, start_contours={index: drawn})
    snakes = [
        snake for snake in snake_steps(scene, parameters, index) if shown in ("All", snake[0])
    ]
with left:
    explaining.stop_without_cartilage(snakes)
    show_chart(figures.snake_animation(study.series, index, snakes), "snake")
with right:
    show_chart(figures.area_by_step(snakes, study.series.spacing_mm), "snake_areas")
