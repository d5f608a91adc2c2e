"""A page that only measures adds no result and changes no saved work."""

from dataclasses import replace

from streamlit.testing.v1 import AppTest

from cartcore.resources import APP_FILE
from cartcore.study import Study
from cartcore.ui.visit import Visit
from cartcore.ui.widgets.uploads import ScanChoice
from tests.study.conftest import paint


def shown(page, visit):
    app = AppTest.from_file(APP_FILE, default_timeout=120).switch_page(f"pages/{page}.py")
    app.session_state["visit"] = visit
    assert not app.run().exception
    assert app.get("plotly_chart")
    return app


def test_morphometry_measures_the_unet_without_adding_it_to_the_report(new_study):
    study = new_study("bssm")
    assert shown("morphometry", Visit("ada", study)).selectbox[0].value == "unet"
    assert list(study.segmentations()) == ["bssm"]


def test_a_follow_up_keeps_the_parameters_that_its_correction_was_made_with(new_study, monkeypatch):
    study = new_study("bssm")
    monkeypatch.setattr("cartcore.study.study.locate", lambda *_: study.located)
    later = Study(replace(study.series, voxels=study.series.voxels * 2), owner="ada")
    later.run("bssm", region="box")
    for each in study, later:
        paint(each, "bssm", 10, 46, 25, label=0)
    visit = Visit("ada", study)
    visit.memo.value(("scan", "follow_up"), None, lambda: ScanChoice(series=later.series))
    shown("change", visit)
    assert Study(later.series, owner="ada").request("bssm").region == "box"
