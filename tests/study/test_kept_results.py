"""A result stays as it was made until something that made it is changed."""

import json
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest

from cartcore.errors import InputError
from cartcore.locate.model import FAST_WEIGHTS
from cartcore.methods.registry import METHODS
from cartcore.outputs import output_files
from cartcore.parameters import Parameters, parameter
from cartcore.report.html import render_report
from cartcore.study import TRACING, Study
from cartcore.study.archive import open_study, study_bytes
from tests.study.conftest import paint
from tests.study.test_archive import FORMAT_1


@pytest.fixture
def own_models(scenes, monkeypatch, tmp_path):
    monkeypatch.setitem(METHODS, "bar", replace(METHODS["bar"], takes_shape_model=True))
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "shapes").write_bytes(b"abc")
    shutil.copy(FAST_WEIGHTS, tmp_path / "own" / "tuned.onnx")
    return {"model": tmp_path / "own" / "tuned.onnx", "shape_model": tmp_path / "own" / "shapes"}


def test_a_study_file_brings_its_models_to_another_machine(new_study, own_models, scenes, knee):
    study = Study(knee.series, located=new_study().located, **own_models)
    study.run("bar")
    saved = study_bytes(study)
    shutil.rmtree(own_models["model"].parent)
    opened = open_study(saved, "ada")
    opened.update()
    assert len(scenes) == 1
    assert opened.model.read_bytes() == FAST_WEIGHTS.read_bytes()
    opened.run("bar", {"rows": 3})
    assert scenes[-1].shape_model.read_bytes() == b"abc"


def test_a_result_whose_shape_model_the_file_lacks_stays(new_study, own_models, scenes):
    study = new_study()
    study.use_shape_model(own_models["shape_model"])
    study.run("bar")
    own_models["shape_model"].unlink()
    opened = open_study(study_bytes(study))
    opened.update()
    assert (len(scenes), opened.results["bar"].shape_model_hash[:8]) == (1, "ba7816bf")
    opened.choose_parameters("bar", {"rows": 3})
    assert opened.is_stale("bar")


def test_saved_edits_come_back_with_their_models(new_study, own_models, knee):
    study = Study(knee.series, owner="ada", located=new_study().located, **own_models)
    study.run("bar")
    paint(study, "bar", 4, 30, 30)
    again = new_study("ada")
    assert [again.model, again.shape_model] == list(own_models.values())
    again.use_shape_model(None)
    assert new_study("ada").shape_model is None


def test_another_versions_result_is_exported_as_its_own_until_asked_for_anew(
    new_study, scenes, monkeypatch
):
    @dataclass(frozen=True)
    class Earlier(Parameters):
        rows: int = parameter(12, "Rows", "More than this version takes.")
        gone: bool = parameter(True, "Gone", "This version has no such parameter.")

    with monkeypatch.context() as earlier:
        earlier.setattr("cartcore.study.results.__version__", "0.0.1")
        earlier.setitem(METHODS, "bar", replace(METHODS["bar"], parameters=Earlier))
        (study := new_study()).run("bar")
        paint(study, "bar", 4, 30, 30)
        saved = study_bytes(study)
    opened = open_study(saved, "ada")
    paint(opened, "bar", 5, 30, 30)
    with opened.up_to_date():
        record = json.loads(output_files(opened)["run.json"])
    assert (len(scenes), record["version"]) == (1, "0.0.1")
    assert record["methods"]["bar"]["parameters"] == {"rows": 12, "gone": True}
    assert "analysed with CartCore 0.0.1" in render_report(opened)

    monkeypatch.setattr("cartcore.study.study.locate", lambda *_: study.located)
    opened.forget_results()
    opened.update()
    assert opened.results["bar"].version == record["exported_by"] != "0.0.1"


def test_a_wrong_model_file_changes_nothing(new_study, tmp_path):
    (study := new_study()).run("bar")
    (tmp_path / "wrong.onnx").write_text("no network")
    with pytest.raises(InputError, match="not a CartCore model"):
        study.use_model(tmp_path / "wrong.onnx")
    assert (study.model, list(study.results)) == (None, ["bar"])


def test_a_result_goes_with_the_reference_that_it_was_trained_on(new_study, knee):
    study = new_study()
    study.set_reference(knee.truth)
    study.run_all(["bar", "tibial-bar"], {"bar": {"uses_reference": True}})
    study.set_reference(None)
    assert list(study.segmentations()) == ["tibial-bar"]


def test_a_refused_click_stops_only_its_own_method_and_resets_nothing(new_study):
    study = new_study("ada")
    study.run("asm", region="box")
    study.run("bar", {"rows": 5}, "box")
    paint(study, "bar", 4, 30, 30)
    study.edits.set_clicks("asm", 9, [np.array([[150, 100], [150, 101]])])
    study.update()
    again = new_study("ada")
    again.restore()
    for each in study, again:
        assert "mm apart" in each.refusal("asm")
        assert list(each.segmentations()) == ["bar", "bar-corrected"]
        assert (each.results["bar"].parameters["rows"], each.region) == (5, "box")


def test_a_study_says_when_its_methods_search_different_regions(new_study):
    study = new_study()
    study.run("bar", region="box")
    study.run("tibial-bar")
    assert study.region is None


def test_opening_a_file_again_brings_back_what_was_discarded():
    study = open_study(FORMAT_1, "ada")
    study.edits.discard(TRACING)
    paint(study, "unet", 3, 0, 0)
    again = open_study(FORMAT_1, "ada")
    assert np.count_nonzero(again.tracing.labels == 4) == 16
    assert again.current("unet").labels[3, 0, 0] == 2


def test_a_correction_keeps_its_methods_flags(new_study):
    study = new_study()
    study.run_all(["bar", "tibial-bar"])
    before = [flag.kind for flag in study.flags("bar")]
    paint(study, "bar", 4, 30, 30)
    assert [flag.kind for flag in study.flags("bar")] == before
    assert "empty-plate" in before
    assert len(study.flags("tibial-bar")) < len(before)
