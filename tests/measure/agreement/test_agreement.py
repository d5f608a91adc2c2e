import json

import numpy as np
import pandas as pd
import pytest

from cartcore.errors import InputError
from cartcore.measure.agreement import agreement_table, compare
from cartcore.measure.areas import area_columns
from cartcore.report.agreement_rows import AREAS, OVERLAP, readable_rows
from cartcore.segmentation import Cartilage
from cartcore.series import Grid
from cartcore.tables import as_frame
from tests.boxes import GRID, box_labels, result

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def thinned():
    """A quarter of the femoral cartilage is missing."""
    labels = box_labels()
    labels[:, 46][labels[:, 46] == 2] = 0
    return labels


def records(*sides):
    return {record["cartilage"]: record for record in compare(*sides).records}


def test_figures_of_a_thinned_cartilage():
    found = records(result(labels=thinned()), result("reference"))
    assert list(found) == ["femoral", "tibial", "patellar", "total"]
    femoral = found["femoral"]
    assert femoral["dice"] == pytest.approx(6 / 7)
    assert femoral["overlap_error_percent"] == pytest.approx(25)
    assert femoral["volume_error_percent"] == pytest.approx(-25)
    assert femoral["bias_mm2"] == pytest.approx(-40)
    assert femoral["surface_distance_95_mm"] == 1
    # One face of a slab of 66 × 40 mm, 3 or 4 mm thick, moves by 1 mm.
    moved_share = 66 * 40 / (2 * 66 * 40 + 2 * (66 + 40) * 3.5)
    assert femoral["mean_surface_distance_mm"] == pytest.approx(moved_share, abs=0.01)
    assert (femoral["slices_compared"], femoral["slices_with_cartilage"]) == (30, 22)
    assert (found["tibial"]["dice"], found["tibial"]["mean_surface_distance_mm"]) == (1, 0)
    expected = 100 * (12 * 40 / 240 + 10 * 40 / 315) / 22
    assert found["total"]["area_error_percent"] == pytest.approx(expected)


def test_area_error_leaves_out_slices_under_100_mm2():
    truth = box_labels()
    truth[4][truth[4] == 2] = 0  # leaves 80 mm², against the method's 240
    assert records(result(), result("reference", truth))["total"]["area_error_percent"] == 0


def test_the_total_does_not_credit_a_voxel_of_the_wrong_cartilage():
    labels = box_labels()
    labels[labels == 4] = 2
    total = records(result(labels=labels), result("reference"))["total"]
    assert total["volume_error_percent"] == 0
    assert total["dice"] == pytest.approx(1 - 22 * 80 / (22 * 240 + 10 * 75))


def test_a_tibial_method_is_compared_on_the_tibia_only():
    labels = box_labels()
    labels[labels != 4] = 0
    canny = result("canny", labels, cartilages=(Cartilage.TIBIAL,))
    for found in (records(canny, result()), records(result(), canny)):
        assert list(found) == ["tibial"]
        assert found["tibial"]["dice"] == 1


def test_untraced_slices_are_not_counted_as_empty():
    traced = np.isin(np.arange(30), [0, 6, 12, 13])
    tracing = result("tracing", box_labels() * traced[:, None, None], labelled_slices=traced)
    femoral = records(result(labels=thinned()), tracing)["femoral"]
    assert (femoral["slices_compared"], femoral["slices_with_cartilage"]) == (4, 3)
    assert femoral["dice"] == pytest.approx(6 / 7)
    assert femoral["volume_error_percent"] == pytest.approx(-25)
    assert femoral["surface_distance_95_mm"] == 1
    assert femoral["bias_mm2_low"] is None


@pytest.mark.parametrize("dropped", ["pixels", "area_mm2"])
def test_a_table_of_areas_gives_the_area_figures_of_its_label_map(dropped):
    grid = Grid.sagittal(GRID.shape, (3, 0.5, 0.75))
    ours, theirs = result(labels=thinned(), grid=grid), result("reference", grid=grid)
    of_table = records(ours, as_frame(area_columns([theirs])).drop(columns=dropped))["total"]
    outline_figures = dict.fromkeys(column.key for column in OVERLAP[:4])
    assert of_table == pytest.approx(records(ours, theirs)["total"] | outline_figures)


def test_a_table_of_some_total_areas():
    table = pd.DataFrame({"slice": [5, 12], "cartilage": "total", "area_mm2": [200, 300]})
    found = records(result(), table)
    assert list(found) == ["total"]
    assert found["total"]["slices_compared"] == 2
    assert found["total"]["area_error_percent"] == pytest.approx((20 + 5) / 2)


@pytest.mark.parametrize(
    ("slices", "cause"), [([0, 1], "slice 0, but"), ([1, 31], "slice 31, but"), ([3, 3], "once")]
)
def test_a_table_with_wrong_slices_is_refused(slices, cause):
    with pytest.raises(InputError, match=cause):
        compare(result(), pd.DataFrame({"slice": slices, "cartilage": "total", "area_mm2": 9.0}))


def test_another_grid_is_refused():
    with pytest.raises(InputError, match="different grids"):
        compare(result(), result(grid=Grid.sagittal(GRID.shape, (3, 1, 2))))


def test_empty_results_give_defined_figures_or_none():
    empty = result("empty", np.zeros(GRID.shape, np.uint8))
    missed, invented = records(empty, result())["total"], records(result(), empty)["total"]
    assert (missed["dice"], missed["volume_error_percent"]) == (0, -100)
    assert (invented["dice"], invented["volume_error_percent"]) == (0, None)
    assert missed["mean_surface_distance_mm"] is None
    nothing = compare(empty, empty)
    assert json.loads(json.dumps(nothing.records, allow_nan=False))[0]["dice"] == 1
    assert agreement_table([nothing])["slope"].dtype == float
    assert readable_rows([nothing], AREAS)[0]["Slope"] == "–"


def test_a_cartilage_that_one_side_lacks_leaves_the_total_distance_undefined():
    labels = box_labels()
    labels[labels == 6] = 0
    found = records(result(labels=labels), result("reference"))
    assert found["femoral"]["mean_surface_distance_mm"] == 0
    assert found["total"]["mean_surface_distance_mm"] is None


def test_figures_as_text():
    comparison = compare(result(labels=thinned()), result("reference"))
    [row] = readable_rows([comparison], (*OVERLAP, *AREAS), "femoral")
    assert (row["Dice"], row["Volume error (%)"]) == ("0.857", "−25.0")
    assert row["Bias (mm²)"] == "−40.0 (−40.0 to −40.0)"
