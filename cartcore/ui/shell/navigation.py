"""The frame round every page: the list of pages, the logo and the style."""

from pathlib import Path

import streamlit as st
from streamlit.navigation.page import Page

from cartcore.resources import ROOT
from cartcore.ui.visit import current_visit

_HERE = Path(__file__).parent
_SECTIONS = {
    "One knee": (
        ("load", "Load", "upload"),
        ("segment", "Segment", "gesture"),
        ("edit", "Edit", "edit"),
        ("compare", "Compare", "compare"),
        ("morphometry", "Morphometry", "deployed_code"),
        ("download", "Download", "download"),
    ),
    "Many knees": (
        ("change", "Change over time", "timeline"),
        ("cohort", "Cohort", "groups"),
    ),
    "How it works": (
        ("how_bssm", "BSSM", "view_column"),
        ("how_nncm", "NNCM", "network_node"),
        ("how_acmm", "ACMM", "conversion_path"),
        ("shape_model", "Shape model", "polyline"),
        ("how_experiments", "Experiments", "science"),
    ),
}


def page_path(name: str) -> Path:
    """The file of a page, for `st.page_link` and `st.switch_page`."""
    return ROOT / "pages" / f"{name}.py"


def _open_first_page() -> None:
    st.switch_page(page_path("load"))


def show_navigation() -> Page:
    """Put the pages in the sidebar, and return the one that the browser asks for."""
    current_visit()  # The printed link's token is gone once the page changes.
    logo = (_HERE / "logo.svg").read_text("utf-8")
    icon = logo.replace("0 0 150 32", "0 0 32 32")
    # Unless it has an icon first, the browser fetches the page's own from Google's font server.
    st.set_page_config(page_icon=icon, layout="wide")
    st.logo(logo, icon_image=icon, size="large")
    st.html(_HERE / "page.css")
    st.session_state["navigation_shown"] = True
    sections = {
        section: [
            st.Page(page_path(name), title=title, icon=f":material/{symbol}:")
            for name, title, symbol in pages
        ]
        for section, pages in _SECTIONS.items()
    }
    # The default page has no address of its own, and a link to /load has to work.
    sections[""] = [st.Page(_open_first_page, title="Load", default=True, visibility="hidden")]
    return st.navigation(sections, expanded=True)
