"""Saying what made the results, wherever that is not this version with its defaults."""

import streamlit as st

from cartcore import __version__
from cartcore.methods.registry import METHODS, title_of
from cartcore.parameters import Region
from cartcore.study import Study
from cartcore.ui.text import plain


def show_departures(study: Study) -> None:
    departures = {title_of(name): _departures(study, name) for name in study.results}
    said = [f"{title}: {', '.join(each)}." for title, each in departures.items() if each]
    if study.model and study.results:
        said.append("The network is your fine-tuned model.")
    if not said:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f":material/tune: **Not the defaults.** {plain(' '.join(said))}", width="content"
        )
        if any(result.version != __version__ for result in study.results.values()):
            st.button(f"Run again with {__version__}", size="small", on_click=study.forget_results)


def _departures(study: Study, name: str) -> list[str]:
    method, result, request = METHODS[name], study.results[name], study.request(name)
    found = request.parameters.departures()
    if request.region is not Region.BAND and not (method.is_network or method.region):
        found.insert(0, f"searched the {request.region}")
    if result.shape_model_hash:
        lost = "a shape model that the file does not hold, so a new run takes the built-in one"
        found.append("your shape model" if study.shape_model else lost)
    if result.version != __version__:
        found.append(f"as stored by version {result.version}")
    return found
