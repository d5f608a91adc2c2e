"""An undo takes back only its own change, and filling in goes by slice and cartilage."""

import json

import numpy as np
import pytest

import cartcore
from cartcore.errors import InputError
from cartcore.io.tables.writing import csv_bytes
from cartcore.outputs import output_files, training_files
from cartcore.report.methods_text import methods_text
from cartcore.segmentation import Cartilage
from cartcore.study import TRACING
from cartcore.study.archive import open_study, study_bytes
from tests.study.conftest import paint
from tests.study.tabs import send, stroke

FEMORAL, TIBIAL = np.s_[20:24, 20:40], np.s_[40:42, 20:40]


@pytest.fixture
def tabs(new_study):
    return new_study("ada"), new_study("ada")


def pixels(study, target, index):
    study.refresh()
    return [np.sum(study.current(target).labels[index] == label) for label in (2, 4)]


def traced_areas(study, cartilage):
    rows = study.areas().query("method == 'tracing' and cartilage == @cartilage")
    return dict(zip(rows.slice, rows.pixels, strict=True))


@pytest.mark.parametrize("dab_is_first", [False, True])
def test_undoing_a_dab_leaves_the_other_tabs_tracing_whole(tabs, dab_is_first):
    blank = np.zeros((256, 256), np.uint8)
    strokes = [(tabs[0], FEMORAL, 2), (tabs[1], np.s_[22:26, 30:32], 4)]
    names = {
        tab: stroke(tab, TRACING, 29, where, label, blank)
        for tab, where, label in strokes[:: -1 if dab_is_first else 1]
    }
    send(tabs[1], TRACING, "undo", names[tabs[1]])
    assert pixels(tabs[0], TRACING, 29) == [80, 0]
    send(tabs[1], TRACING, "redo", names[tabs[1]])
    assert pixels(tabs[0], TRACING, 29) == [76, 8]


def test_undoing_a_fill_leaves_the_other_tabs_slice(tabs):
    for index in 10, 14:
        stroke(tabs[0], TRACING, index, FEMORAL)
    fill = send(tabs[0], TRACING, "fill", slice=14)
    stroke(tabs[1], TRACING, 12, TIBIAL, 4)
    send(tabs[0], TRACING, "undo", fill)
    assert tabs[0].edits.slice_indices(TRACING) == [10, 12, 14]
    assert pixels(tabs[0], TRACING, 12) == [0, 40]


def test_each_tabs_start_contour_stays_through_the_others_undo(tabs):
    for tab, label in zip(tabs, (2, 4), strict=True):
        drawn = [{"label": label, "points": [[1, 1], [1, 9], [9, 9]]}]
        name = send(tab, "acmm", "contours", slice=3, drawn=drawn, insteadOf=[label])
    assert [part for part, _ in tabs[1].edits.start_contours("acmm")[3]] == ["femoral", "tibial"]
    send(tabs[1], "acmm", "undo", name)
    assert [part for part, _ in tabs[1].edits.start_contours("acmm")[3]] == ["femoral"]


def test_an_edit_that_is_sent_again_after_a_restart_counts_once(tabs, new_study):
    blank = np.zeros((256, 256), np.uint8)
    name = stroke(tabs[0], TRACING, 5, FEMORAL)
    tabs[1].refresh()
    stroke(tabs[1], TRACING, 5, np.s_[20, :], 0)
    stroke(restarted := new_study("ada"), TRACING, 5, FEMORAL, seen=blank, name=name)
    assert pixels(restarted, TRACING, 5) == [60, 0]


def test_a_stroke_is_saved_as_it_was_seen_though_its_method_has_yet_to_run(tabs):
    seen = tabs[0].run("bar", {"rows": 5}).labels[4]
    stroke(tabs[1], "bar", 4, FEMORAL, seen=seen)
    tabs[1].restore()
    assert [pixels(tabs[1], "bar", index)[0] for index in (3, 4)] == [20, 50 + 80]


def test_edits_outlive_their_file_while_the_knee_is_open(tabs, new_study):
    stroke(tabs[0], TRACING, 5, FEMORAL)
    tabs[0].edits.store.path.unlink()
    stroke(tabs[0], TRACING, 6, FEMORAL)
    assert new_study("ada").edits.slice_indices(TRACING) == [5, 6]


def test_a_fill_keeps_the_methods_cartilage_that_an_end_lacks_or_has_unchanged(new_study, knee):
    study = new_study()
    patellar = study.run("unet").mask(Cartilage.PATELLAR)
    held = np.flatnonzero(patellar.any(axis=(1, 2)))
    first, last = int(held[0]) - 1, int(held[-2])
    for index in first, last:
        paint(study, "unet", index, 0, slice(0, 4))
    paint(study, "unet", last, 2, slice(0, 4), label=6)
    assert study.fill_between("unet") == list(range(first + 1, last))
    for each in study, open_study(study_bytes(study)):
        corrected = each.current("unet")
        femoral = corrected.mask(Cartilage.FEMORAL)
        assert np.array_equal(
            corrected.mask(Cartilage.PATELLAR)[:last], (patellar & ~femoral)[:last]
        )
        assert corrected.mask(Cartilage.PATELLAR).sum() > 0.9 * patellar.sum()
        tibial = study.automatic("unet").mask(Cartilage.TIBIAL)
        assert np.array_equal(corrected.mask(Cartilage.TIBIAL), tibial & ~femoral)
        assert list(corrected.filled_slices) == [2]


def test_a_second_cartilage_is_untraced_until_it_is_drawn_or_filled(new_study):
    study = new_study()
    study.run("bar")
    for index in 10, 14:
        stroke(study, TRACING, index, FEMORAL)
    send(study, TRACING, "fill", slice=10)
    for index in 11, 13:
        stroke(study, TRACING, index, TIBIAL, 4)
    assert traced_areas(study, "tibial") == {12: 40, 14: 40}
    [compared] = study.comparisons()
    assert [compared.parts[part].compared.sum() for part in ("femoral", "tibial")] == [5, 2]

    send(study, TRACING, "fill", slice=13)
    send(study, TRACING, "settle", slices=[10])
    assert traced_areas(study, "tibial") == {11: 0, 12: 40, 13: 40, 14: 40}
    assert traced_areas(study, "femoral") == dict.fromkeys(range(11, 16), 80)

    files = output_files(open_study(study_bytes(study)))
    filled = {"femoral": [12, 13, 14], "tibial": [13]}
    assert json.loads(files["run.json"])["filled_slices"] == {"tracing": filled}
    rows_of_tracing = study.areas().query("method == 'tracing'")
    rows = rows_of_tracing.query("filled").groupby("cartilage").slice.agg(list)
    assert rows.to_dict() == filled
    assert len(cartcore.load_reference(("a.csv", csv_bytes(rows_of_tracing)), study.series)) == 9
    paragraph = methods_text(study, agreement=False, morphometry=False).paragraph
    assert "by hand on 4 of 32 slices, and filled in by interpolation on 3" in paragraph

    study.set_reference(cartcore.load_labels(("t.nii.gz", files["tracing.nii.gz"]), study.series))
    tibial = open_study(study_bytes(study)).reference.slice_is_labelled_for(Cartilage.TIBIAL)
    assert np.flatnonzero(tibial).tolist() == [10, 11, 12, 13]


def test_filling_again_follows_a_changed_end_and_spares_what_was_drawn(new_study):
    study = new_study()
    for index in 10, 14:
        stroke(study, TRACING, index, FEMORAL)
    send(study, TRACING, "fill", slice=12)
    stroke(study, TRACING, 12, np.s_[24:28, 20:40])
    send(study, TRACING, "fill", slice=12)
    assert list(traced_areas(study, "femoral").values()) == [80, 120, 160, 120, 80]


def test_cartilages_that_share_no_traced_slice_are_neither_filled_nor_trained_on(new_study):
    study = new_study()
    stroke(study, TRACING, 10, FEMORAL)
    stroke(study, TRACING, 14, TIBIAL, 4)
    with pytest.raises(InputError, match="the same tissue"):
        send(study, TRACING, "fill", slice=12)
    with pytest.raises(InputError, match="mark slices as complete"):
        training_files(study, TRACING)
