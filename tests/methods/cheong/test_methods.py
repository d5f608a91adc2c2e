from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from cartcore.errors import Cancelled
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.cheong.appearance import sobel
from cartcore.methods.cheong.spline import Restraint, climb, spline_basis
from cartcore.methods.interface import Scene
from cartcore.methods.registry import METHODS
from cartcore.segmentation import Cartilage
from tests.methods.cheong.phantoms import (
    BACK_MM,
    FRONT_MM,
    MIDDLE_MM,
    NAMES,
    PLATEAU_MM,
    found,
    joint,
)

each_method = pytest.mark.parametrize("name", NAMES)


def middle_thickness_mm(mask, phantom):
    _, row_mm, column_mm = phantom.series.spacing_mm
    middle = abs(np.arange(mask.shape[2]) * column_mm - MIDDLE_MM) < 3
    return mask[0][:, middle].sum(axis=0).mean() * row_mm


def test_the_spline_is_the_natural_cubic_through_eight_points_at_43_samples():
    points = np.random.default_rng(0).normal(size=8)
    expected = CubicSpline(np.arange(8), points, bc_type="natural")(np.arange(43) / 6)
    assert spline_basis() @ points == pytest.approx(expected)


def test_control_points_climb_to_a_ridge_and_the_ends_stay():
    rows, columns = np.indices((40, 141))
    ridge = 20 - 5 * np.sin(np.pi * columns / 140)
    start = np.linspace(0, 140, 8) + 20j
    free = Restraint(rounds=100, slide=0, stiffness=0, floor=np.zeros(141))
    moved = climb(np.exp(-((rows - ridge) ** 2) / 18), start, 0.25, free)
    assert moved[[0, -1]].tolist() == start[[0, -1]].tolist()
    assert moved.imag == pytest.approx(20 - 5 * np.sin(np.pi * moved.real / 140), abs=0.4)


def test_the_gradient_is_the_papers_vertical_sobel():
    impulse = np.zeros((5, 5))
    impulse[2, 2] = 8
    assert sobel(impulse)[1:4, 1:4].tolist() == [[1, 2, 1], [0, 0, 0], [-1, -2, -1]]


@each_method
@pytest.mark.parametrize("thickness_mm", [1.2, 2.1, 3.0, 3.9])
def test_thickness_follows_the_image_while_the_bones_stay(name, thickness_mm):
    phantom = joint(thickness_mm)
    mask = found(name, Scene(phantom.series, joint().anatomy))
    assert middle_thickness_mm(mask, phantom) == pytest.approx(thickness_mm, abs=0.31)


@each_method
def test_a_hole_is_left_out(name):
    phantom = joint(hole_mm=8)
    mask = found(name, Scene(phantom.series, joint().anatomy))
    assert middle_thickness_mm(mask, phantom) == 0
    assert dice(mask, phantom.truth) > 0.8


@each_method
@pytest.mark.parametrize("spacing_mm", [(2, 0.15, 0.15), (2, 0.55, 0.55), (2, 0.25, 0.5)])
def test_any_pixel_size(name, spacing_mm):
    phantom = joint(2.4, arch_mm=2, spacing_mm=spacing_mm)
    assert dice(found(name, phantom.scene()), phantom.truth) > 0.88


@each_method
def test_clicks_a_millimetre_off(name):
    phantom, rng = joint(2.4), np.random.default_rng(1)
    aimed = np.column_stack([np.full(8, PLATEAU_MM - 1.2), np.linspace(FRONT_MM, BACK_MM, 8)])
    aimed[[0, -1], 0] = PLATEAU_MM
    for _ in range(5):
        turns = rng.uniform(0, 2 * np.pi, 8)
        clicks = phantom.pixels(*(aimed + np.column_stack([np.sin(turns), np.cos(turns)])))
        mask = found(name, phantom.scene(clicks={0: (rng.permutation(clicks),)}))
        assert dice(mask, phantom.truth) > 0.85


@each_method
def test_clicks_work_where_the_locator_found_no_joint(name):
    phantom = joint(2.1, arch_mm=2)
    lost = replace(phantom.anatomy, articular=np.zeros_like(phantom.anatomy.articular))
    assert not found(name, Scene(phantom.series, lost)).any()
    columns = np.linspace(FRONT_MM, BACK_MM, METHODS[name].clicks)
    rows = PLATEAU_MM - 3 * (1 - np.linspace(-1, 1, len(columns)) ** 2)
    clicks = {0: (phantom.pixels(*zip(rows, columns, strict=True)),)}
    assert dice(found(name, Scene(phantom.series, lost, clicks=clicks)), phantom.truth) > 0.8


@each_method
def test_touching_cartilages_are_parted(name):
    phantom = joint(2.1, space_mm=4.2, femoral_mm=2.4)
    mask = found(name, phantom.scene())
    assert middle_thickness_mm(mask, phantom) == pytest.approx(2.1, abs=0.5)


@each_method
def test_the_steep_middle_of_the_knee(name):
    phantom = joint(arch_mm=9)
    assert dice(found(name, phantom.scene()), phantom.truth) > 0.85


@each_method
def test_bright_fluid_is_left_out(name):
    phantom = joint(2.1, between=1.9)
    mask = found(name, phantom.scene())
    assert middle_thickness_mm(mask, phantom) == pytest.approx(2.1, abs=0.6)  # two pixels


@each_method
def test_a_blank_image_has_no_cartilage(name):
    phantom = joint()
    blank = replace(phantom.series, voxels=np.zeros_like(phantom.series.voxels))
    assert not found(name, Scene(blank, phantom.anatomy, clicks={0: phantom.ends()})).any()


@each_method
def test_clicks_anywhere_end_in_a_result(name):
    phantom, rng = joint(), np.random.default_rng(2)
    corner = np.array(phantom.truth.shape[1:]) - 1
    for count in rng.integers(2, 11, 15):
        points = rng.random((count, 2)) * corner
        points[:2, 1] = rng.uniform(0, 0.45) * corner[1], rng.uniform(0.55, 1) * corner[1]
        mask = found(name, phantom.scene(clicks={0: (points,)}))
        assert mask.mean() < 0.25


@pytest.fixture(scope="module")
def results(knee):
    scene = Scene(knee.series, knee.anatomy)
    return {name: found(name, scene) for name in NAMES}


@each_method
def test_a_simulated_knee_without_clicks(name, knee, results):
    assert dice(results[name], knee.truth.mask(Cartilage.TIBIAL)) > 0.85


@each_method
def test_a_preview_is_the_slice_of_the_whole_result(name, knee, results):
    index = int(results[name].sum(axis=(1, 2)).argmax())
    preview = found(name, Scene(knee.series, knee.anatomy, "box", slices=(index,)))
    assert np.array_equal(preview[index], results[name][index])
    assert preview.sum() == preview[index].sum()


@each_method
def test_slice_order_and_intensity_scale_change_nothing(name, knee, results):
    series = replace(knee.series, voxels=knee.series.voxels[::-1] * np.float32(0.1))
    bones = {key: getattr(knee.anatomy, key)[::-1] for key in ("bones", "articular", "fibula")}
    mask = found(name, Scene(series, replace(knee.anatomy, **bones)))
    assert dice(mask[::-1], results[name]) > 0.999


@each_method
def test_it_can_be_cancelled(name):
    def cancel(fraction, step):
        if fraction > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        METHODS[name].run(joint(slices=2).scene(), METHODS[name].parameters(), cancel)
