import numpy as np
import pytest

from cartcore.simulate import fields
from cartcore.simulate.fusion import frame_of
from cartcore.simulate.joint import varied_joint
from cartcore.simulate.materials import Material, material_shares
from cartcore.simulate.phantom import Phantom
from cartcore.simulate.texture import Texture
from cartcore.training.oai import HELD_OUT_KNEES, TRAINING_KNEES, read_label_map, real_joint

pytestmark = pytest.mark.real_scans
KNEE = 41


@pytest.fixture(scope="module")
def joint(shared):
    return real_joint(shared / "anatomy" / "oai", KNEE)


def test_the_held_out_knees_are_not_trained_on():
    assert sorted([*TRAINING_KNEES, *HELD_OUT_KNEES]) == list(range(1, 301))
    assert min(HELD_OUT_KNEES) == 271


def test_a_fused_knee_has_the_volumes_of_its_label_maps(shared, joint):
    planes = ("coronal", "axial", "sagittal")
    maps = [read_label_map(shared / "anatomy" / "oai", plane, KNEE) for plane in planes]
    drawn_mm3 = np.mean(
        [np.bincount(each.labels.ravel()) * abs(np.linalg.det(each.affine)) for each in maps], 0
    )
    cell_mm3 = fields.STEP_MM**3 * abs(np.linalg.det(frame_of(maps[0])[0]))
    plates = [(bone.distance_mm > 0) & (bone.beyond_cartilage_mm < 0) for bone in joint.bones]
    fused_mm3 = [cell_mm3 * np.count_nonzero(each) for each in (*plates, joint.menisci < 0)]
    np.testing.assert_allclose(fused_mm3, drawn_mm3[[2, 4, 6, 7]], rtol=0.1)
    assert joint.patella_centre_mm[2] < -35


def test_the_picture_shows_cartilage_where_the_truth_has_it_and_none_in_holes(joint):
    rng = np.random.default_rng(0)
    phantom = Phantom.build(varied_joint(joint, rng, arthritic=False), rng, False, holes=8)
    points_mm = rng.uniform((-30, -45, -55), (30, 8, 25), (200_000, 3)).T.astype(np.float32)
    shares = material_shares(phantom, Texture.draw(rng), points_mm, edge_mm=0.01)
    labels, place = phantom.truth_at(points_mm)[0], phantom.at(points_mm)
    zones = [Material.CARTILAGE, Material.DEEP_CARTILAGE, Material.SUPERFICIAL_CARTILAGE]
    shown, is_true = shares[zones].sum(axis=0) > 0.01, np.isin(labels, (2, 4, 6))
    in_hole = (place.hole_mm < -0.01) & (place.plate_mm < 0) & (place.bone_mm > 0)
    assert in_hole.sum() > 100 and not (shown | is_true)[in_hole].any()
    assert np.count_nonzero(shown != is_true) < 0.02 * is_true.sum()
    assert shares[Material.MENISCUS, labels == 7].mean() > 0.5
    assert shares.sum(axis=0).max() < 1.001
