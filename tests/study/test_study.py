from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cartcore.errors import Cancelled, InputError
from cartcore.methods.registry import METHODS
from cartcore.report.html import render_report
from cartcore.series import Grid, Side
from cartcore.study import Study
from cartcore.study.archive import open_study, study_bytes
from tests.study.conftest import paint


def test_areas_and_volumes_of_a_known_bar(new_study):
    study = new_study()
    study.run("bar", {"rows": 4})
    areas = study.areas()
    assert list(areas) == ["method", "slice", "position_mm", "cartilage", "pixels", "area_mm2"]
    femoral = areas[areas.cartilage == "femoral"]
    assert femoral.slice.tolist() == list(range(1, 33))
    assert np.diff(femoral.position_mm) == pytest.approx(2.8)
    assert femoral.area_mm2.to_numpy() == pytest.approx(40 * 0.45**2)
    assert study.volumes().to_numpy().tolist() == [
        ["bar", "femoral", pytest.approx(32 * 40 * 0.45**2 * 2.8)],
        ["bar", "tibial", 0],
        ["bar", "patellar", 0],
    ]


def test_a_tibial_method_leaves_the_other_cartilages_absent(new_study):
    study = new_study()
    study.run("tibial-bar")
    assert set(study.areas().cartilage) == set(study.volumes().cartilage) == {"tibial"}


def test_results_carry_the_locators_bones(new_study, knee):
    labels = new_study().run("bar").labels
    assert np.array_equal(labels[:, 2:], knee.anatomy.bones[:, 2:])


def test_only_a_changed_input_runs_a_method_again(new_study, scenes, knee):
    study = new_study()
    first = study.run("bar")
    study.set_reference(knee.truth)
    study.edits.set_clicks("tibial-bar", 3, [[[1, 2], [3, 4]]])
    paint(study, "bar", 3, 50, 50)
    assert study.run("bar", {"rows": "2"}) is first
    study.run("bar", {"rows": 3})
    study.run("bar", {"rows": 3}, "box")
    study.edits.set_clicks("bar", 3, [])
    study.run("bar", {"rows": 3}, "box")
    assert len(scenes) == 4
    assert scenes[-1].clicks == {3: ()}


def test_a_method_sees_neither_the_network_nor_an_unasked_reference(new_study, knee):
    study = new_study()
    study.set_reference(knee.truth)
    assert study.scene("bar").network_labels is None
    assert study.scene("bar").reference is None
    study.choose_parameters("bar", {"uses_reference": True})
    assert study.scene("bar").reference.labels is knee.truth.labels
    assert np.array_equal(study.run("unet").labels, knee.truth.labels)


def test_a_preview_changes_no_result(new_study, scenes):
    study = new_study()
    before = study.run("bar")
    assert np.count_nonzero(study.preview("bar", 7, {"rows": 5})) == 50
    assert scenes[-1].slices == (7,)
    assert study.automatic("bar") is before


def test_a_cancelled_run_keeps_the_earlier_result(new_study):
    def cancel(fraction, step):
        raise Cancelled

    study = new_study()
    before = study.run("bar")
    with pytest.raises(Cancelled):
        study.run("bar", {"rows": 5}, progress=cancel)
    assert study.run("bar") is before


def test_bright_marrow_is_refused_naming_the_method_that_works(new_study, knee):
    voxels = np.where(knee.anatomy.bones > 0, np.float32(300), knee.series.voxels)
    study = new_study(series=replace(knee.series, voxels=voxels))
    with pytest.raises(InputError, match=r"(?i)u-?net"):
        study.run("bar")
    assert study.run("unet").labels.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("nonesuch",), "Choose from"),
        (("bar", {"columns": 1}), "no parameter"),
        (("bar", {"rows": 99}), "from 1 to 9"),
        (("bar", None, "ring"), "band or box"),
    ],
)
def test_bad_choices_are_refused(new_study, arguments, message):
    with pytest.raises(InputError, match=message):
        new_study().run(*arguments)


def test_a_reference_is_a_map_on_the_grid_or_a_table(new_study, knee):
    study = new_study()
    elsewhere = replace(knee.truth, grid=Grid.sagittal(knee.truth.grid.shape, (1, 1, 1)))
    with pytest.raises(InputError, match="another grid"):
        study.set_reference(elsewhere)
    study.set_reference(knee.truth)
    study.set_reference(pd.DataFrame({"slice": [1], "area_mm2": [2.0]}))
    assert study.reference is None
    assert len(study.reference_areas) == 1


def test_morphometry_is_kept_until_the_side_changes(new_study):
    study = new_study()
    study.run("unet")
    as_right = study.morphometry("unet")
    assert study.morphometry("unet") is as_right
    study.side_override = Side.LEFT
    right, left = (
        each.table.set_index("region").volume_mm3 for each in (as_right, study.morphometry("unet"))
    )
    assert left["MT"] == pytest.approx(right["LT"], rel=0.01)


def test_choices_are_kept_and_only_what_they_touch_is_stale(new_study, scenes):
    study = new_study()
    study.choose_methods(["bar", "tibial-bar"])
    study.update()
    study.choose_parameters("bar", {"rows": 5})
    assert list(filter(study.is_stale, study.methods)) == ["bar"]
    provisional = study.provisional("bar", 7).labels
    assert [np.count_nonzero(provisional[index] == 2) for index in (7, 8)] == [50, 20]
    study.choose_region("box")
    study.update()
    assert [(r.parameters["rows"], r.region) for r in study.results.values()] == [
        (5, "box"),
        (2, "box"),
    ]
    assert study.request("unet").region == "box"
    with pytest.raises(TypeError):
        study.results["bar"] = None
    for name in "results", "located", "shape_model", "model":
        with pytest.raises(AttributeError):
            setattr(study, name, None)


def test_a_dropped_method_comes_back_without_running_and_an_edited_one_stays(new_study, scenes):
    study = new_study()
    study.run_all(["bar", "tibial-bar"])
    paint(study, "bar", 3, 50, 50)
    study.choose_methods([])
    assert list(study.segmentations()) == ["bar", "bar-corrected"]
    study.choose_methods(["tibial-bar"])
    study.update()
    assert (list(study.results), len(scenes)) == (["bar", "tibial-bar"], 2)


def test_a_refusal_stops_one_method_until_its_request_changes(new_study, knee):
    study = new_study()
    study.choose_methods(["nncm", "bar"])
    study.choose_parameters("nncm", {"uses_reference": True})
    study.update()
    assert list(study.results) == ["bar"]
    assert "no reference" in study.refusal("nncm")
    assert not study.is_stale("nncm")
    study.set_reference(knee.truth)
    assert (study.is_stale("nncm"), study.refusal("nncm")) == (True, None)


def test_a_shape_model_makes_stale_only_the_methods_that_take_one(new_study, monkeypatch, tmp_path):
    monkeypatch.setitem(METHODS, "bar", replace(METHODS["bar"], takes_shape_model=True))
    study = new_study()
    study.run_all(["bar", "tibial-bar"])
    (tmp_path / "shapes").write_bytes(b"abc")
    study.use_shape_model(tmp_path / "shapes")
    assert list(filter(study.is_stale, study.methods)) == ["bar"]
    study.update()
    assert study.results["bar"].shape_model_hash.startswith("ba7816bf")


def test_a_result_keeps_the_version_and_weights_that_made_it(new_study, knee, monkeypatch):
    monkeypatch.setattr("cartcore.study.results.__version__", "0.0.1")
    study = Study(knee.series, located=new_study().located, model_hash="abc")
    study.run("bar")
    monkeypatch.setattr("cartcore.study.results.__version__", "0.0.2")
    opened = open_study(study_bytes(study))
    opened.run_all(["bar", "tibial-bar"])
    made_by = [(result.version, result.model_hash) for result in opened.results.values()]
    assert made_by == [("0.0.1", "abc"), ("0.0.2", "abc")]


def test_a_method_registered_in_one_line_reaches_the_report(new_study, monkeypatch):
    entry = replace(METHODS["bar"], colour="#123456", citation="A book of bars.")
    monkeypatch.setitem(METHODS, "bar", entry)
    study = new_study()
    study.run("bar")
    report = render_report(study)
    assert all(text in report for text in ("by a bar [2].", "A book of bars.", "#123456"))
