from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from cartcore.anatomy.regions import joint_surfaces, search_region
from cartcore.anatomy.regions.search import INSIDE_BONE_MM
from cartcore.errors import InputError
from cartcore.methods.polygons import pixels_inside
from cartcore.segmentation import Cartilage
from tests.methods.ngo.phantoms import CENTRE_MM, RADIUS_MM, joint


@pytest.mark.parametrize("pixel_mm", [(0.3125, 0.3125), (0.3, 0.6)])
def test_the_surface_of_a_ball_is_its_circle_with_radial_normals(pixel_mm):
    scene, _ = joint(spacing_mm=(1.5, *pixel_mm))
    femur = joint_surfaces(scene.anatomy)[0]
    radial = femur.points_mm - CENTRE_MM
    radii = np.hypot(*radial.T)
    assert femur.cartilage is Cartilage.FEMORAL
    assert radii == pytest.approx(RADIUS_MM, abs=max(pixel_mm) / 2)
    assert (femur.normals * radial / radii[:, None]).sum(axis=1).min() > np.cos(np.radians(3))
    assert np.degrees(np.arctan2(*radial[[0, -1]].T[::-1])) == pytest.approx([-79, 139], abs=2)


def test_a_skin_of_plain_bone_and_a_short_break_do_not_cut_the_surface():
    anatomy = joint()[0].anatomy
    rough = anatomy.articular.copy()
    rough[:, np.flatnonzero((anatomy.bones[0] == 3).any(axis=1))[0]] = False
    rough[:, :, 120:128] = False
    lengths = [
        [len(surface.points_mm) for surface in joint_surfaces(each)]
        for each in (anatomy, replace(anatomy, articular=rough))
    ]
    assert lengths[1] == lengths[0]


def test_the_band_knows_the_gap_to_the_facing_bone():
    band = search_region(joint(bone_gap_mm=4.0)[0].anatomy)
    assert band.facing_bone_mm.min() - INSIDE_BONE_MM == pytest.approx(4.0, abs=0.3)
    assert np.isinf(band.facing_bone_mm[band.directions[:, 1] > 0.9]).all()


def test_boxes_are_scanned_by_columns_and_by_rows():
    directions = search_region(joint()[0].anatomy, "box").directions
    assert {tuple(each) for each in directions} == {(1, 0), (-1, 0), (0, 1), (0, -1)}


def test_columns_sample_a_linear_ramp_exactly():
    anatomy = joint()[0].anatomy
    band = search_region(anatomy)
    ramp_mm = np.broadcast_to(np.arange(anatomy.grid.shape[2]) * 0.3125, anatomy.grid.shape)
    expected = band.starts_mm[:, 1:] + band.directions[:, 1:] * band.depths_mm
    assert band.sample(ramp_mm) == pytest.approx(expected, abs=1e-3)


def test_an_unknown_region_is_refused():
    with pytest.raises(InputError, match="band or box"):
        search_region(joint()[0].anatomy, "disc")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.integers(3, 12))
def test_polygons_fill_as_scikit_image_does_even_past_the_picture(seed, corners):
    rng = np.random.default_rng(seed)
    angles = (np.arange(corners) + rng.uniform(0, 0.4, corners)) * 2 * np.pi / corners
    radii = rng.uniform(2, 25, (corners, 1))
    polygon = rng.uniform(-10, 40, 2) + radii * np.column_stack([np.sin(angles), np.cos(angles)])
    centres = np.argwhere(np.ones((30, 20)))
    expected = centres[points_in_poly(centres, polygon)]
    assert np.array_equal(np.column_stack(pixels_inside(polygon, (30, 20))), expected)
    assert len(pixels_inside(polygon, (30, 20), clockwise_only=True)[0]) == len(expected)
    assert len(pixels_inside(polygon[::-1], (30, 20), clockwise_only=True)[0]) == 0
