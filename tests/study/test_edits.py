import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from cartcore.errors import InputError
from cartcore.measure.agreement.overlap import dice
from cartcore.segmentation import Cartilage, Provenance
from cartcore.series import Grid, Side
from cartcore.study import TRACING
from cartcore.study.filling import interpolate_slices
from cartcore.study.store import Key, Store, store_path
from tests.study.conftest import paint


def femoral_pixels(study, method):
    areas = study.areas()
    rows = areas[(areas.method == method) & (areas.cartilage == "femoral")]
    return dict(zip(rows.slice, rows.pixels, strict=True))


def test_a_correction_stands_beside_the_automatic_result(new_study):
    study = new_study()
    study.run("bar")
    paint(study, "bar", 4, slice(20, 23), slice(0, 5))
    assert study.current("bar").provenance is Provenance.CORRECTED
    assert femoral_pixels(study, "bar")[5] == 20
    assert femoral_pixels(study, "bar-corrected")[5] == 35
    assert study.current("bar") is study.current("bar")


def test_running_again_leaves_an_edited_slice_as_it_was(new_study):
    study = new_study()
    study.run("bar")
    paint(study, "bar", 4, 0, 0, label=0)
    study.run("bar", {"rows": 6})
    pixels = femoral_pixels(study, "bar-corrected")
    assert (pixels[4], pixels[5]) == (60, 19)


def test_an_undone_edit_is_no_correction(new_study):
    study = new_study()
    automatic = study.run("bar")
    paint(study, "bar", 4, 0, 0, label=0)
    paint(study, "bar", 4, 0, 0)
    assert study.current("bar") is automatic


def test_untraced_slices_and_cartilages_are_absent_not_empty(new_study):
    study = new_study()
    paint(study, TRACING, 9, slice(0, 3), slice(0, 3), label=4)
    paint(study, TRACING, 11, 0, 0, label=0)
    assert study.areas()[["slice", "cartilage", "pixels"]].to_numpy().tolist() == [
        [10, "tibial", 9],
        [12, "tibial", 0],
    ]
    assert study.reference.cartilages == (Cartilage.TIBIAL,)
    assert not study.reference.labels[10].any()
    study.revert(TRACING)
    assert study.reference is None


def test_edits_that_do_not_fit_are_refused(new_study):
    study = new_study()
    study.run("tibial-bar")
    with pytest.raises(InputError, match="only tibial"):
        paint(study, "tibial-bar", 4, 50, 50, label=2)
    for index, shape in [(-1, (256, 256)), (32, (256, 256)), (0, (8, 8))]:
        with pytest.raises(InputError, match="not in this series"):
            study.edit_slice(TRACING, index, np.zeros(shape, np.uint8))


def test_work_comes_back_for_its_owner_and_series_only(new_study, knee):
    study = new_study("ada")
    study.run("bar", {"rows": 5}, "box")
    paint(study, "bar", 4, 30, 30)
    study.edits.set_clicks("bar", 2, [np.array([[1.5, 2], [3, 4]])])
    study.side_override = Side.LEFT

    again = new_study("ada")
    assert (again.methods, again.is_stale("bar")) == (("bar",), True)
    again.restore()
    assert np.array_equal(again.current("bar").labels, study.current("bar").labels)
    assert (again.results["bar"].region, again.side) == ("box", Side.LEFT)
    assert again.edits.clicks("bar")[2][0].tolist() == [[1.5, 2], [3, 4]]

    rescaled = replace(knee.series, grid=Grid.sagittal(knee.series.grid.shape, (3, 0.45, 0.45)))
    brighter = replace(knee.series, voxels=knee.series.voxels + 1)
    for other in (
        new_study("bo"),
        new_study(),
        new_study("ada", rescaled),
        new_study("ada", brighter),
    ):
        assert not other.edits.store.records


def test_two_tabs_drawing_on_one_slice_keep_both_strokes(new_study):
    tabs = new_study("ada"), new_study("ada")
    for tab in tabs:
        tab.run("bar")
    paint(tabs[0], "bar", 4, 30, slice(0, 3))
    paint(tabs[1], "bar", 4, 40, slice(0, 4))
    assert tabs[0].refresh()
    assert not tabs[0].refresh()
    assert [femoral_pixels(tab, "bar-corrected")[5] for tab in tabs] == [27, 27]
    tabs[1].revert("bar")
    tabs[0].refresh()
    assert list(tabs[0].segmentations()) == ["bar"]


def test_work_is_found_from_a_format_that_rounds_the_spacing(knee):
    exact, rounded = (
        replace(knee.series, grid=Grid.sagittal(knee.series.grid.shape, (1.5, step_mm, step_mm)))
        for step_mm in (0.3125, 0.31250003)
    )
    assert store_path(exact, "ada") == store_path(rounded, "ada")


def test_an_edit_that_cannot_be_saved_is_refused_not_dropped(new_study, tmp_path):
    (tmp_path / "data").write_text("a file where the folder should be")
    study = new_study("ada")
    with pytest.raises(InputError, match="cannot be saved"):
        paint(study, TRACING, 4, 0, 0)
    assert study.tracing is None


COUNTER = """
import sys, time
from pathlib import Path
from cartcore.study.store import Key, Store
store = Store(Path(sys.argv[1]))
while True:
    with store.writing() as changes:
        count = b"%d" % (int(store.records.get(Key("a"), 0)) + 1)
        changes |= {Key("a"): count, Key("b"): count}
    print(count.decode(), flush=True)
    time.sleep(0.005)
"""


def test_processes_killed_while_writing_lose_nothing_that_was_saved(tmp_path):
    path = tmp_path / "edits.sqlite"
    command = [sys.executable, "-c", COUNTER, path]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    counts = []
    for writer in writers:
        counts += [int(writer.stdout.readline()) for _ in range(10)]
        writer.kill()
        counts += map(int, writer.stdout.read().split())
        writer.communicate()
    records = Store(path).records
    assert len(set(counts)) == len(counts)
    assert int(records[Key("a")]) == int(records[Key("b")]) >= max(counts)


def arc(radius, centre_row=20):
    rows, columns = np.indices((100, 120))
    distance = np.hypot(rows - centre_row, columns - 60)
    return (2 * ((abs(distance - radius) < 3) & (rows > centre_row + radius / 2))).astype(np.uint8)


@pytest.mark.parametrize(
    ("first", "middle", "last"),
    [(arc(40), arc(44), arc(48)), (arc(40, 10), arc(40, 20), arc(40, 30))],
    ids=["growing", "moving"],
)
def test_a_thin_arc_is_interpolated_though_its_ends_do_not_overlap(first, middle, last):
    assert not (first & last).any()
    assert dice(interpolate_slices(first, last, 1, (0.3, 0.3))[0] > 0, middle > 0) > 0.9


def test_filling_in_a_traced_knee(new_study, knee):
    study = new_study()
    with pytest.raises(InputError, match="two drawn slices"):
        study.fill_between(TRACING)
    for index in 6, 8, 10:
        study.edit_slice(TRACING, index, knee.truth.labels[index])
    assert study.fill_between(TRACING) == [7, 9]
    filled, true = (each.mask(Cartilage.FEMORAL)[[7, 9]] for each in (study.tracing, knee.truth))
    assert dice(filled, true) > 0.7
