import numpy as np
import pytest

from cartcore.anatomy.bones import Anatomy
from cartcore.anatomy.regions.search import INSIDE_BONE_MM
from cartcore.locate import refinement
from cartcore.locate.locator import locate
from cartcore.locate.model import SHIPPED_WEIGHTS, load_model
from cartcore.measure.agreement.overlap import dice
from cartcore.segmentation import Cartilage
from cartcore.series import Grid, Series


def ball(pixel_mm, radius_mm):
    """A round femur under 2 mm of cartilage, and each pixel's distance from its centre."""
    shape = (1, *(round(60 / mm) for mm in pixel_mm))
    rows_mm, columns_mm = np.indices(shape[1:]) * np.reshape(pixel_mm, (2, 1, 1))
    reach_mm = np.hypot(rows_mm - 30.1, columns_mm - 29.7)[None]
    labels = np.select([reach_mm < radius_mm, reach_mm < radius_mm + 2], [1, 2]).astype(np.uint8)
    grid = Grid.sagittal(shape, (1.5, *pixel_mm))
    anatomy = Anatomy(grid, labels * (labels & 1), labels == 1, labels > 9)
    return Series((labels == 2).astype(np.float32), grid), anatomy, labels, reach_mm


def answer_with(monkeypatch, inner_mm, outer_mm, odds):
    answers = INSIDE_BONE_MM + inner_mm, INSIDE_BONE_MM + outer_mm, odds

    def network(inputs):
        return [np.full(len(inputs["outer_mm"]), each, np.float32) for each in answers]

    monkeypatch.setattr(refinement, "load_border_model", lambda: network)
    monkeypatch.setattr(refinement, "_TRUST", 1)


@pytest.mark.parametrize("pixel_mm", [(0.2, 0.2), (0.3125, 0.45), (0.6, 0.6)])
@pytest.mark.parametrize("inner_mm, outer_mm", [(-0.7, 3.1), (0.5, 1.4)])
def test_borders_move_to_the_depths_that_the_network_gives(
    monkeypatch, pixel_mm, inner_mm, outer_mm
):
    series, anatomy, labels, reach_mm = ball(pixel_mm, 18)
    answer_with(monkeypatch, inner_mm, outer_mm, odds=5)
    refinement.refine_borders(series, anatomy, labels)
    ring_mm2 = np.pi * ((18 + outer_mm) ** 2 - (18 + inner_mm) ** 2)
    error_mm = (np.sum(labels == 2) * series.grid.pixel_area_mm2 - ring_mm2) / (2 * np.pi * 19)
    assert abs(error_mm) < max(pixel_mm) / 8
    assert (labels[reach_mm < 17.75 + inner_mm] == 1).all()
    assert (labels[(reach_mm > 18.25 + inner_mm) & (reach_mm < 17.75 + outer_mm)] == 2).all()
    assert not labels[reach_mm > 18.25 + outer_mm].any()


def test_bare_bone_loses_its_cartilage_and_no_other_label(monkeypatch):
    series, anatomy, labels, reach_mm = ball((0.3, 0.3), 18)
    labels[(labels == 0) & (reach_mm < 23)] = 4
    facing = labels == 4
    answer_with(monkeypatch, 0, 2, odds=-5)
    refinement.refine_borders(series, anatomy, labels)
    assert np.sum(labels == 2) < 0.01 * facing.sum()
    np.testing.assert_array_equal(labels == 4, facing)


def test_a_cavity_inside_the_cartilage_is_closed(monkeypatch):
    series, anatomy, labels, reach_mm = ball((0.3, 0.3), 18)
    labels[(reach_mm > 21) & (reach_mm < 22)] = 2

    def keeping_the_surface(inputs):
        outer_mm = inputs["outer_mm"]
        return [0 * outer_mm + INSIDE_BONE_MM, outer_mm, 0 * outer_mm + 5]

    monkeypatch.setattr(refinement, "load_border_model", lambda: keeping_the_surface)
    refinement.refine_borders(series, anatomy, labels)
    assert (labels[(reach_mm > 18.3) & (reach_mm < 21.7)] == 2).all()


def test_the_border_network_beats_the_unet_alone(knee):
    refined, alone = (
        np.array([dice(labels == part.label, knee.truth.mask(part)) for part in Cartilage])
        for model in (None, SHIPPED_WEIGHTS)
        for labels in [locate(knee.series, model=model).network_labels]
    )
    assert (refined > alone).all()
    assert refined.mean() > alone.mean() + 0.005


def test_the_shipped_8_bit_unet_is_a_copy_of_the_full_one(knee):
    slices = knee.series.voxels[[10, 9, 11, 8, 12]]
    fast, full = (
        load_model(path)(slices)[0][:8].argmax(axis=0) for path in (None, SHIPPED_WEIGHTS)
    )
    assert dice(fast == 2, full == 2) > 0.97
