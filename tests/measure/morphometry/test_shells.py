from dataclasses import replace

import numpy as np
import pytest

from cartcore.measure.morphometry import measure_morphometry
from tests.measure.morphometry.shells import SHAPES, shell


def femoral(segmentation):
    return measure_morphometry(segmentation).rows["femoral"]


@pytest.mark.parametrize("thickness_mm", [1, 2.5, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_thickness_area_and_volume_of_tilted_shells(shape, thickness_mm):
    truth = shell(shape, thickness_mm)
    row = femoral(truth.segmentation)
    assert row["thickness_mm"] == pytest.approx(thickness_mm, abs=0.05)
    assert row["thickness_total_mm"] == pytest.approx(thickness_mm, abs=0.05)
    assert row["total_area_mm2"] == pytest.approx(truth.area_mm2, rel=0.03)
    assert row["volume_mm3"] == pytest.approx(truth.volume_mm3, rel=0.01)
    assert row["denuded_percent"] < 1


@pytest.mark.parametrize("shape", SHAPES)
def test_without_bone_only_the_measures_that_need_it_are_empty(shape):
    truth = shell(shape, 2.5, bone=False)
    row = femoral(truth.segmentation)
    assert row["thickness_mm"] == pytest.approx(2.5, abs=0.05)
    assert row["covered_area_mm2"] == pytest.approx(truth.area_mm2, rel=0.03)
    empty = {column for column, value in row.items() if np.isnan(value)}
    assert empty == {"total_area_mm2", "denuded_percent", "thickness_total_mm"}


@pytest.mark.parametrize(
    ("shape", "hole_mm", "gap_mm"), [("cylinder", 3, 0), ("sphere", 7, 0.6), ("plane", 13, 0)]
)
def test_a_planted_hole_is_denuded_and_a_gap_over_the_bone_is_not(shape, hole_mm, gap_mm):
    truth = shell(shape, 2, hole_mm=hole_mm, gap_mm=gap_mm)
    row = femoral(truth.segmentation)
    bare = truth.hole_mm2 / truth.area_mm2
    assert row["denuded_percent"] == pytest.approx(100 * bare, abs=min(2, 40 * bare))
    assert row["thickness_mm"] == pytest.approx(2, abs=0.05)
    assert row["thickness_total_mm"] == pytest.approx(2 * (1 - bare), abs=0.05)


@pytest.mark.parametrize("spacing_mm", [(0.5, 0.5, 0.5), (5, 0.4, 0.4), (0.4, 1, 0.4)])
def test_thickness_is_along_the_3d_normal_at_any_spacing(spacing_mm):
    # Within a slice, this layer is 2.31 mm thick.
    truth = shell("plane", 2, tilt_degrees=(10, 0, 30), spacing_mm=spacing_mm)
    assert femoral(truth.segmentation)["thickness_mm"] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("shape", ["sphere", "bowl"])
def test_the_rim_of_a_curved_layer_on_thick_slices_is_left_out(shape):
    truth = shell(shape, 4, tilt_degrees=(10, 5, 8), spacing_mm=(4.3, 0.4, 0.4))
    assert femoral(truth.segmentation)["thickness_mm"] == pytest.approx(4, abs=0.08)


def test_a_thin_layer_steep_to_the_slices_is_not_taken_for_a_wall():
    truth = shell("sphere", 1, tilt_degrees=(5, 0, 35))
    assert femoral(truth.segmentation)["covered_area_mm2"] == pytest.approx(
        truth.area_mm2, rel=0.03
    )


def test_pinholes_and_a_stray_blob_leave_thickness_alone():
    clean = shell("cylinder", 3).segmentation
    labels = clean.labels.copy()
    inner = (np.roll(labels, 2, axis=1) == 2) & (np.roll(labels, -2, axis=1) == 2) & (labels == 2)
    labels[inner & (np.random.default_rng(0).random(labels.shape) < 0.05)] = 0
    labels[2:5, -8:-2, 2:8] = 2
    assert femoral(replace(clean, labels=labels))["thickness_mm"] == pytest.approx(3, abs=0.05)
