"""The Compare page with each kind of reference. Its clicks are tested in the browser."""

from pathlib import Path

import numpy as np
import pandas as pd
from streamlit.testing.v1 import AppTest

from cartcore.measure.agreement import overlap
from cartcore.measure.footprint import Footprint
from cartcore.methods.registry import Preset
from cartcore.report.html import render_report
from cartcore.study import TRACING
from cartcore.ui.parts.comparison import VIEWS
from cartcore.ui.visit import Visit
from tests.boxes import box_labels, result
from tests.study.tabs import stroke

APP = Path(__file__).resolve().parents[2] / "app.py"


def opened(study, tabs=VIEWS):
    """The page after each of the tabs has been shown, with the last one on view."""
    app = AppTest.from_file(APP, default_timeout=120)
    app.session_state["visit"] = Visit("local", study)
    for tab in tabs:
        app.session_state["comparison_tab"] = tab
        app.switch_page("pages/compare.py").run()
        assert not app.exception
    return app


def overlap_table(app):
    return app.dataframe[0].value.set_index("Method")


def captions(app):
    return " ".join(caption.value for caption in app.caption)


def test_without_a_reference_methods_are_compared_with_each_other(new_study):
    app = opened(new_study("bssm", "canny", "unet"))
    assert overlap_table(app)["Dice"].to_dict() == {"BSSM": "1.000"}
    assert "not accuracy" in captions(app)
    assert "tibia-only results too: Directional Canny" in captions(app)


def test_a_correction_is_listed_beside_the_automatic_result(new_study):
    study = new_study("bssm")
    study.set_reference(result())
    study.edit_slice("bssm", 5, np.zeros_like(box_labels()[5]))
    errors = overlap_table(opened(study))["Volume error (%)"]
    assert errors.to_dict() == {"BSSM": "+0.0", "BSSM, corrected": "−4.0"}  # 240 of 6,030 mm²


def test_a_tracing_says_how_many_slices_it_covers(new_study):
    study = new_study("bssm")
    for index in 8, 12:
        study.edit_slice(TRACING, index, box_labels()[index])
    app = opened(study)
    assert overlap_table(app).loc["BSSM", "Slices used"] == "2"
    assert "the 2 of 30 slices" in captions(app)


def test_cartilages_traced_on_different_slices_are_each_compared_on_their_own(new_study):
    study = new_study("bssm")
    for index, label in (8, 2), (9, 4), (12, 6):
        stroke(study, TRACING, index, box_labels()[index] == label, label)
    app = opened(study)
    assert overlap_table(app).loc["BSSM", ["Dice", "Slices used"]].tolist() == ["1.000", "1"]
    assert "traced by hand on 3 of 30" in render_report(study)


def test_methods_that_searched_different_regions_are_said_to(new_study):
    study = new_study("bssm")
    study.run("nncm", region="box")
    assert "NNCM\\: searched the box" in captions(opened(study, ["Overlap"]))


def test_a_table_of_areas_has_area_figures_only(new_study):
    study = new_study("bssm", "nncm")
    study.set_reference(pd.DataFrame({"slice": [5, 6], "cartilage": "total", "area_mm2": 200.0}))
    row = overlap_table(opened(study)).loc["NNCM"]
    assert (row["Dice"], row["Area error (%)"]) == ("–", "20.0")


def test_one_method_alone_is_charted_and_asks_for_another(new_study):
    study = new_study("canny")
    assert len(opened(study, ["Area and volume"]).get("plotly_chart")) == 2
    assert "Pick a second method" in opened(study).info[0].value


def test_showing_the_page_again_measures_nothing_again(new_study, monkeypatch):
    app = opened(new_study("bssm", "unet"))
    monkeypatch.delattr(Footprint, "of")
    monkeypatch.delattr(overlap, "surface_distances")
    app.session_state["comparison_tab"] = "Statistics"
    assert not app.run().exception
    assert len(overlap_table(app)) == 1


def test_the_preset_puts_a_published_method_beside_its_improved_self(new_study):
    study = new_study("bssm", "unet")
    app = opened(study, ["Statistics"])
    next(each for each in app.selectbox if each.label == "Preset").set_value(Preset.BOTH).run()
    assert list(overlap_table(app).index) == ["BSSM", "BSSM as published"]
    assert [each.region for each in study.results.values()].count("box") == 1
    assert study.region == "band"


def test_a_score_against_the_reference_that_taught_it_is_marked(new_study):
    study = new_study("nncm")
    study.set_reference(result())
    assert not opened(study, ["Statistics"]).warning
    study.run("nncm", {"uses_reference": True})
    assert "not an independent score" in opened(study, ["Statistics"]).warning[0].value
