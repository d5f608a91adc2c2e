import numpy as np
import pytest
from scipy import ndimage

import cartcore
from cartcore import resources
from cartcore.segmentation import Cartilage
from cartcore.series import Side
from cartcore.simulate import fields
from cartcore.simulate.fields import X, Y, Z
from cartcore.simulate.knee import simulate_knee
from cartcore.simulate.sample import LESION
from cartcore.simulate.surface import Surface
from cartcore.tissues import Label

COARSE = {"shape": (15, 128, 128), "spacing_mm": (6.0, 0.9, 0.9)}


@pytest.mark.parametrize("periodic", [False, True])
def test_table_lookup_matches_scipy(periodic):
    rng = np.random.default_rng(0)
    table = rng.random((8, 8, 8, 2), dtype=np.float32)
    points = rng.uniform(-9, 17, (3, 500))
    stored = np.pad(table, [(0, 1)] * 3 + [(0, 0)], mode="wrap") if periodic else table
    mode = "grid-wrap" if periodic else "nearest"
    expected = [ndimage.map_coordinates(table[..., c], points, order=1, mode=mode) for c in (0, 1)]
    np.testing.assert_allclose(fields.look_up(stored, points, periodic), expected, atol=3e-3)


def test_true_distance_of_a_sphere_given_by_a_quadratic():
    radius_mm = np.sqrt(Z**2 + Y**2 + X**2)
    surface = Surface(radius_mm**2 - 400)
    distance, height = surface.distance_mm, surface.carry(Y + 0 * radius_mm)
    shell = np.abs(radius_mm - 21) < 3
    assert np.abs(distance - (radius_mm - 20))[shell].max() < 0.2
    assert np.abs(height - 20 * Y / (radius_mm + 1e-9))[shell].max() < 1


def test_strand_is_a_capsule():
    tube = fields.strand([(0.3, -20, 0.3, 10), (0.3, 0, 0.3, 10), (0.3, 20, 0.3, 10)])
    volume_mm3 = np.count_nonzero(tube < 0) * fields.STEP_MM**3
    assert volume_mm3 == pytest.approx(np.pi * 100 * 40 + 4 / 3 * np.pi * 1000, rel=0.03)


def test_a_healthy_knee_has_a_plausible_amount_of_cartilage_on_the_right_bones(knee):
    total_ml = 0
    for cartilage in Cartilage:
        mask = knee.truth.mask(cartilage)
        total_ml += mask.sum() * knee.truth.grid.voxel_volume_mm3 / 1000
        to_bone_mm = ndimage.distance_transform_edt(
            knee.truth.labels != cartilage.bone_label, knee.series.spacing_mm
        )
        assert to_bone_mm[mask].max() < 7
    assert 10 < total_ml < 32
    assert not (knee.anatomy.articular & (knee.anatomy.bones == 0)).any()


def test_the_other_side_is_the_mirror_image_and_the_fibula_is_lateral():
    right, left = (simulate_knee(3, side=side, **COARSE) for side in (Side.RIGHT, Side.LEFT))
    assert np.mean(right.truth.labels != left.truth.labels[::-1]) < 1e-4
    tibia_slice = np.nonzero(right.truth.labels == Label.TIBIA)[0].mean()
    assert np.nonzero(right.anatomy.fibula)[0].mean() > tibia_slice + 2


def test_the_sample_has_the_thesis_geometry_and_is_marked_as_simulated():
    series = cartcore.load(resources.SAMPLE_SCAN)
    assert series.voxels.shape == (62, 512, 512)
    assert series.spacing_mm == pytest.approx((1.5, 0.3125, 0.3125))
    assert series.simulated
    assert sum(file.stat().st_size for file in resources.SAMPLE_SCAN.parent.iterdir()) <= 15e6


def test_the_follow_up_has_lost_about_the_lesions_volume():
    def femoral_mm3(path):
        truth = cartcore.load_labels(path, None)
        return truth.mask(Cartilage.FEMORAL).sum() * truth.grid.voxel_volume_mm3

    lost_mm3 = femoral_mm3(resources.SAMPLE_TRUTH) - femoral_mm3(resources.FOLLOW_UP_TRUTH)
    assert lost_mm3 == pytest.approx(np.pi * LESION.radius_mm**2 * LESION.depth_mm, rel=0.5)
