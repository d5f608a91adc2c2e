"""The three as published, on a joint whose plates lie apart, as in the thesis's own scan."""

from dataclasses import replace

import numpy as np
import pytest

from cartcore.errors import InputError
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.ngo.published.greys import SquarePatches
from cartcore.methods.registry import Preset
from cartcore.methods.strips import strips_of
from tests.methods.ngo.phantoms import joint
from tests.methods.ngo.scoring import THESIS_METHODS, count, segment

PUBLISHED = Preset.PUBLISHED.applied_to(THESIS_METHODS)


def apart(**changes):
    return joint(region="box", bone_gap_mm=18.0, surround=0.15, **changes)


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_follows_the_image_whatever_its_scale(name):
    (thin, thin_truth), (thick, truth) = apart(femoral_mm=2.0), apart(femoral_mm=3.5)
    labels = segment(name, thick)
    assert dice(labels == 2, truth == 2) > 0.8
    growth = count(labels, 2) - count(segment(name, thin), 2)
    assert 0.5 < growth / (count(truth, 2) - count(thin_truth, 2)) < 1.5
    dimmed = replace(thick.series, voxels=thick.series.voxels / 16)
    assert np.array_equal(segment(name, replace(apart(femoral_mm=3.5)[0], series=dimmed)), labels)


def test_the_hard_fall_back_crosses_a_bright_patch_on_the_surface():
    scene, truth = apart(noise=0.0)
    voxels = scene.series.voxels.copy()
    voxels[:, 200:213, 85:95] = 380
    labels = segment("bssm-published", replace(scene, series=replace(scene.series, voxels=voxels)))
    assert not labels[:, 200:210, 85:95].any()
    assert dice(labels[..., 85:95] == 4, truth[..., 85:95] == 4) > 0.85


def test_a_square_patch_is_the_pixels_around_its_centre():
    scene, _ = apart()
    strips, voxels = strips_of(scene), scene.series.voxels
    region, columns, depths = strips.region, np.array([40]), np.array([14])
    centre_mm = region.points_mm(columns, region.depths_mm[depths])
    ((row, column),) = np.rint(region.to_pixels(centre_mm)).astype(int)
    pixels = voxels[0, row - 4 : row + 5, column - 4 : column + 5].ravel()
    assert np.corrcoef(SquarePatches(strips, voxels).at(columns, depths), pixels)[0, 1] > 0.9999


def test_a_preset_renames_only_the_theses_methods():
    both = ("bssm", "bssm-published", "unet")
    assert Preset("both").applied_to(["bssm", "unet"]) == both
    assert Preset("published").applied_to(both) == both[1:]
    assert Preset("improved").applied_to(both) == both[::2]
    assert [Preset.of(names) for names in (both[::2], both[1:], both)] == list(Preset)
    with pytest.raises(InputError, match="improved, published, both"):
        Preset("thesis")
