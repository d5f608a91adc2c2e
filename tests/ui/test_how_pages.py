"""The How it works pages and the Shape model page, run without a browser."""

import json
from dataclasses import replace

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from cartcore.locate.locator import Located
from cartcore.methods.cheong.shape_model import load_shape_model
from cartcore.resources import APP_FILE
from cartcore.study import Study
from cartcore.ui.visit import Visit

LIVE_PAGES = ("how_bssm", "how_nncm", "how_acmm")


def study_of(knee, series=None):
    study = Study(series or knee.series, located=Located(knee.anatomy, knee.truth.labels))
    study.set_reference(knee.truth)
    return study


@pytest.fixture(scope="module")
def study(knee):
    return study_of(knee)


def opened(page, study):
    app = AppTest.from_file(APP_FILE, default_timeout=300).switch_page(f"pages/{page}.py")
    app.session_state["visit"] = Visit("owner", study)
    return ran(app)


def ran(widget):
    app = widget.run()
    assert not app.exception
    return app


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def charts(app):
    return [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]


@pytest.mark.parametrize("page", LIVE_PAGES)
def test_a_page_follows_the_slice_and_says_when_it_holds_no_cartilage(page, study, knee):
    app = opened(page, study)
    before = charts(app)
    shown = labelled(app.slider, "Slice")
    app = ran(shown.set_value(shown.value + 1))
    assert len(charts(app)) == len(before) > 1
    assert charts(app) != before
    empty = int(np.flatnonzero(~knee.anatomy.articular.any(axis=(1, 2)))[0])
    app = ran(labelled(app.slider, "Slice").set_value(empty + 1))
    assert "no cartilage" in app.info[0].value
    assert not study.results


def test_a_contrast_that_the_method_cannot_use_is_refused(knee):
    bright_marrow = np.where(knee.anatomy.bones > 0, np.float32(400), knee.series.voxels)
    app = opened("how_bssm", study_of(knee, replace(knee.series, voxels=bright_marrow)))
    assert "marrow" in app.error[0].value
    assert not charts(app)


def test_the_profile_shows_five_operators_and_marks_the_chosen_one(study):
    app = ran(labelled(opened("how_bssm", study).selectbox, "Edge").set_value("roberts"))
    names = [note["text"] for note in charts(app)[1]["layout"]["annotations"]]
    assert names == ["Sobel", "Prewitt", "<b>Roberts</b>", "Laplacian", "Zero-crossing"]


def test_the_trainers_run_on_request(study):
    app = opened("how_experiments", study)
    assert len(charts(app)) == 2
    labelled(app.slider, "Trials").set_value(1)
    labelled(app.slider, "Most iterations").set_value(75)
    app = ran(labelled(app.button, "Run").click())
    (table,) = (each.value for each in app.dataframe if "Least MSE" in each.value)
    assert len(table) == 7
    assert table["Mean MSE"].max() < 0.1


def test_modes_move_with_no_knee_open():
    app = opened("shape_model", None)
    mean = charts(app)[0]["data"][1]
    app = ran(app.slider(key="mode_0").set_value(2.0))
    assert charts(app)[0]["data"][1] != mean
    assert charts(ran(labelled(app.button, "Back").click()))[0]["data"][1] == mean


def test_fitting_a_model_updates_the_results_and_can_be_undone(knee, tmp_path, monkeypatch):
    monkeypatch.setenv("CARTCORE_DATA", str(tmp_path))
    study = study_of(knee)
    built_in = study.run("asm").labels
    app = ran(labelled(opened("shape_model", study).button, "Fit").click())
    assert load_shape_model(study.shape_model).outline_count < 40
    assert not np.array_equal(study.automatic("asm").labels, built_in)
    ran(labelled(app.button, "Go back").click())
    assert np.array_equal(study.automatic("asm").labels, built_in)
