"""The sample knee. It is nobody's, so all visitors share one copy."""

import streamlit as st
from PIL import Image

from cartcore import resources
from cartcore.io.exports.overlays import overlay_image
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series
from cartcore.segmentation import Segmentation
from cartcore.series import Series
from cartcore.ui.viewer.encoding import layer_of


@st.cache_resource(show_spinner=False)
def load_sample() -> tuple[Series, Segmentation]:
    """The series and its truth."""
    series = load_series(resources.SAMPLE_SCAN)
    return series, load_labels(resources.SAMPLE_TRUTH, series, name="truth")


@st.cache_resource(show_spinner=False)
def sample_picture() -> Image.Image:
    series, truth = load_sample()
    rows = series.grid.shape[1]
    middle = slice(rows // 6, -rows // 6), slice(None)
    index = layer_of(truth).fullest_slice() or 0
    return overlay_image(series, truth, index, filled=True, size_px=900, window=middle)
