from dataclasses import replace

import numpy as np
import pytest

from cartcore.errors import InputError
from cartcore.io.scans import load_series
from cartcore.methods.interface import Scene
from cartcore.methods.registry import METHODS
from cartcore.quality.flags import FlagKind
from cartcore.quality.refusals import require_usable_contrast
from cartcore.series import Grid
from cartcore.study import Study

pytestmark = pytest.mark.real_scans


@pytest.fixture(scope="module")
def fat_suppressed(shared):
    return Study(load_series(shared / "knees/clinical_study.zip"))


@pytest.mark.parametrize(("file", "series"), [("clinical_study.zip", 6), ("multi_echo.zip", None)])
def test_real_bright_marrow_is_refused(shared, file, series):
    with pytest.raises(InputError, match="Use the unet"):
        Study(load_series(shared / "knees" / file, series=series)).run("bssm")


def test_a_good_real_scan_has_no_flags(fat_suppressed):
    fat_suppressed.run("unet")
    assert fat_suppressed.flags() == []


def test_real_marrow_greyed_by_noise_is_accepted(fat_suppressed):
    series = fat_suppressed.series
    noise = np.random.default_rng(0).normal(0, 0.3 * series.voxels.mean(), (2, *series.grid.shape))
    noisy = replace(series, voxels=np.hypot(series.voxels + noise[0], noise[1]))
    require_usable_contrast(Scene(noisy, fat_suppressed.anatomy), METHODS["bssm"])


def test_half_of_a_real_knee_is_flagged_as_cut_off(fat_suppressed):
    series = fat_suppressed.series
    voxels = series.voxels[:16]
    grid = Grid(voxels.shape, series.grid.affine_lps)
    study = Study(replace(series, voxels=voxels, grid=grid, source_grid=None))
    study.run("unet")
    assert (study.flags()[0].kind, study.flags()[0].slices) == (FlagKind.CUT_OFF, (16,))
