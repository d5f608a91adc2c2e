from dataclasses import replace

import numpy as np
import pytest

from cartcore.anatomy.plates import PLATES
from cartcore.errors import InputError
from cartcore.measure import repeatability
from cartcore.measure.change import measure_change, thickness_difference
from cartcore.measure.morphometry import measure_morphometry
from cartcore.report.plates import change_rows
from cartcore.segmentation import Cartilage
from cartcore.series import Grid, Side
from tests.measure.conftest import keeping
from tests.measure.morphometry.shells import shell


@pytest.fixture(scope="module")
def unchanged(measured, rescan):
    return measure_change(measured, measure_morphometry(rescan))


@pytest.mark.parametrize("bone", [True, False])
def test_a_loss_of_a_fifth_of_a_millimetre_is_found_in_another_pose(bone):
    before = shell("cylinder", 2.4, bone=bone).segmentation
    after = shell("cylinder", 2.2, tilt_degrees=(5, 13, 14), bone=bone).segmentation
    change = measure_change(measure_morphometry(before), measure_morphometry(after))
    assert change.rows["femoral"]["change_thickness_mm"] == pytest.approx(-0.2, abs=0.02)
    surface_map = change.maps[Cartilage.FEMORAL]
    assert np.median(surface_map.values_mm[surface_map.shown]) == pytest.approx(-0.2, abs=0.05)


def test_a_new_hole_counts_in_thctab_and_not_in_thccab():
    holed = shell("sphere", 2, hole_mm=6)
    visits = shell("sphere", 2).segmentation, holed.segmentation
    row = measure_change(*map(measure_morphometry, visits)).rows["femoral"]
    loss_mm = 2 * holed.hole_mm2 / holed.area_mm2
    assert row["change_thickness_total_mm"] == pytest.approx(-loss_mm, abs=0.03)
    assert row["change_thickness_mm"] == pytest.approx(0, abs=0.03)


def test_an_unchanged_knee_shows_no_change(unchanged):
    assert all(alignment.misfit_mm < 0.15 for alignment in unchanged.alignments.values())
    changes_mm = unchanged.table.set_index("region").change_thickness_total_mm.abs()
    assert changes_mm[["femoral", "tibial", "patellar"]].max() < 0.05
    # Slices 2.8 mm apart catch a condyle's rim or miss it, which moves its volume by some 5 %.
    assert changes_mm[list(PLATES)].max() < 0.12


def test_each_bone_is_aligned_on_its_own(knee, measured):
    labels = keeping(knee.truth, 1, 2).labels
    tibia = np.roll(keeping(knee.truth, 3, 4).labels, (12, 9), axis=(1, 2))
    tibia[:, :12] = 0
    moved = measure_morphometry(replace(knee.truth, labels=np.maximum(labels, tibia)))
    change = measure_change(measured, moved)
    shift_mm = np.array([0, 12, 9]) * knee.truth.grid.spacing_mm
    assert change.alignments[Cartilage.FEMORAL].rigid == pytest.approx(np.eye(4), abs=0.05)
    assert change.alignments[Cartilage.TIBIAL].rigid[:3, 3] == pytest.approx(-shift_mm, abs=0.1)
    # The patellar cartilage is gone, which is a loss of all its volume.
    assert change.rows["patellar"]["follow_up_volume_mm3"] == 0


def test_another_knee_is_refused(knee, measured):
    with pytest.raises(InputError, match="right knee and the follow-up a left"):
        measure_change(measured, measured.with_side(Side.LEFT))
    grid = knee.truth.grid
    larger = Grid.sagittal(grid.shape, tuple(1.4 * mm for mm in grid.spacing_mm))
    with pytest.raises(InputError, match="No bone of the follow-up fits"):
        measure_change(measured, measure_morphometry(replace(knee.truth, grid=larger)))


def test_the_difference_between_two_methods_has_the_right_sign_and_size():
    thin, thick = (measure_morphometry(shell("sphere", mm).segmentation) for mm in (2, 2.5))
    surface_map = thickness_difference(thin, thick)[Cartilage.FEMORAL]
    assert np.median(surface_map.values_mm[surface_map.shown]) == pytest.approx(0.5, abs=0.03)


def test_change_is_read_against_the_method_s_own_repeatability(monkeypatch):
    figures = {"knees": 10, "sd": {"cylinder": {"femoral": {"thickness_mm": 0.05}}}}
    monkeypatch.setattr(repeatability, "repeatability", lambda: figures)
    baseline, *later = (
        measure_morphometry(shell("cylinder", mm).segmentation) for mm in (2.4, 2.3, 2.2)
    )
    rows = [change_rows(measure_change(baseline, each), "thickness_mm")[0] for each in later]
    # t is 2.228 for 10 degrees of freedom.
    assert [(row["Detectable"], row["Reading"]) for row in rows] == [
        ("± 0.16", "within noise"),
        ("± 0.16", "loss"),
    ]
    assert np.isnan(repeatability.detectable_change("tracing", "femoral", "thickness_mm"))


def test_repeatability_ships_for_the_recommended_method():
    assert repeatability.repeatability()["simulated"]
    assert 0 < repeatability.detectable_change("unet", "cMF", "thickness_total_mm") < 1
