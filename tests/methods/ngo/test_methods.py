"""What all three methods must do, on a joint whose truth is known from geometry."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cartcore.anatomy.bones import Anatomy
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.interface import Scene
from tests.methods.ngo.phantoms import joint
from tests.methods.ngo.scoring import THESIS_METHODS, count, segment

pytestmark = pytest.mark.parametrize("name", THESIS_METHODS)


@pytest.mark.parametrize("thickness_mm", [1.2, 2.0, 3.5])
def test_both_borders_follow_the_image_while_the_region_stays(name, thickness_mm):
    scene, truth = joint(femoral_mm=thickness_mm)
    labels = segment(name, scene)
    for label in (2, 4):
        assert dice(labels == label, truth == label) > 0.92
    middle = np.s_[:, 120:]  # the rows that leave out the rims, which the region cuts short
    found_mm = thickness_mm * count(labels[middle], 2) / count(truth[middle], 2)
    assert found_mm == pytest.approx(thickness_mm, abs=0.1)


def test_the_inner_border_is_the_images_and_not_the_locators(name):
    scene, truth = joint()
    anatomy = scene.anatomy
    bones, articular = (np.roll(each, 3, axis=1) for each in (anatomy.bones, anatomy.articular))
    bones[:, :3] = 0
    labels = segment(
        name, replace(scene, anatomy=replace(anatomy, bones=bones, articular=articular))
    )
    assert dice(labels == 4, truth == 4) > 0.92


def test_a_deep_layer_as_dark_as_bone_is_no_hole(name):
    scene, truth = joint(femoral_mm=4.0, bone_gap_mm=9.0)
    deep = ndimage.distance_transform_edt(scene.anatomy.bones != 1, (9, 0.3125, 0.3125)) < 2.0
    series = replace(scene.series, voxels=np.where(deep, np.float32(32), scene.series.voxels))
    found = segment(name, replace(scene, series=series)) == 2
    assert dice(found & ~deep, (truth == 2) & ~deep) > 0.9
    assert np.mean(truth[found] == 2) > 0.95


@pytest.mark.parametrize("fluid", [0.3, 2.0])
def test_a_hole_stays_empty_whether_its_fluid_is_dark_or_bright(name, fluid):
    scene, truth = joint(hole_degrees=24, hole_level=fluid)
    hole = (joint()[1] == 2) & (truth == 0)
    labels = segment(name, scene)
    assert np.mean(labels[hole] > 0) < 0.2
    assert dice(labels == 2, truth == 2) > 0.92


def test_bright_fluid_all_round_is_left_out(name):
    scene, truth = joint(surround=1.9)
    assert dice(segment(name, scene) == 2, truth == 2) > 0.9


def test_cartilages_that_touch_without_an_edge_stay_apart(name):
    scene, truth = joint(femoral_mm=2.0, tibial_mm=2.0, bone_gap_mm=3.8)
    labels = segment(name, scene)
    for label in (2, 4):
        assert dice(labels == label, truth == label) > 0.92


def test_the_box_follows_the_curl_too(name):
    scene, truth = joint(region="box")
    labels = segment(name, scene)
    assert dice(labels == 2, truth == 2) > 0.88
    assert dice(labels == 4, truth == 4) > 0.88


@pytest.mark.parametrize(
    "geometry",
    [{"slices": 1}, {"spacing_mm": (5.0, 0.4, 0.6)}, {"spacing_mm": (0.5, 0.4, 0.4), "noise": 0.2}],
)
def test_one_slice_thick_slices_and_noisy_thin_ones(name, geometry):
    scene, truth = joint(**geometry)
    assert dice(segment(name, scene) == 2, truth == 2) > 0.88


def test_no_joint_surface_or_a_blank_image_gives_no_cartilage(name):
    scene, _ = joint()
    bare = replace(scene.anatomy, articular=np.zeros_like(scene.anatomy.articular))
    blank = replace(scene.series, voxels=np.zeros_like(scene.series.voxels))
    assert not segment(name, Scene(scene.series, bare)).any()
    assert not segment(name, Scene(blank, scene.anatomy)).any()


@pytest.fixture(scope="module")
def scene(knee):
    return Scene(knee.series, knee.anatomy)


@pytest.fixture(scope="module")
def reversed_and_dimmed(knee):
    anatomy = knee.anatomy
    parts = (each[::-1].copy() for each in (anatomy.bones, anatomy.articular, anatomy.fibula))
    series = replace(knee.series, voxels=knee.series.voxels[::-1] * np.float32(0.1))
    return Scene(series, Anatomy(anatomy.grid, *parts))


def test_a_simulated_knee(name, knee, scene):
    labels = segment(name, scene)
    for label in (2, 4, 6):
        assert dice(labels == label, knee.truth.labels == label) > 0.86


def test_slice_order_and_intensity_scale_do_not_matter(name, scene, reversed_and_dimmed):
    labels, other = segment(name, scene), segment(name, reversed_and_dimmed)[::-1]
    for label in (2, 4, 6):
        assert count(other, label) == pytest.approx(count(labels, label), rel=0.01)
        assert dice(other == label, labels == label) > 0.98  # training amplifies rounding


def test_a_fresh_preview_equals_its_slice_of_the_whole_result(name, scene):
    preview = segment(name, Scene(scene.series, scene.anatomy, slices=(10,)))
    assert preview[10].any()
    assert np.array_equal(preview[10], segment(name, scene)[10])
