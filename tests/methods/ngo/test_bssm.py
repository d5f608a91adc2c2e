from dataclasses import replace

import numpy as np
import pytest
from skimage.filters import threshold_otsu

from cartcore.measure.agreement.overlap import dice
from cartcore.methods.ngo.bssm import BssmParameters
from cartcore.methods.ngo.bssm.candidates import Candidates
from cartcore.methods.ngo.bssm.edges import OPERATORS, otsu_thresholds
from cartcore.methods.ngo.bssm.explain import scanned_strips
from cartcore.methods.ngo.bssm.scan import Source, follow_border
from tests.methods.ngo.phantoms import CENTRE_MM, RADIUS_MM, joint
from tests.methods.ngo.scoring import segment


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_operator_finds_both_borders_finer_than_a_pixel(operator):
    scene, _ = joint(femoral_mm=2.4, noise=0.01)
    femoral = scanned_strips(scene, BssmParameters(edge_operator=operator), 1)[0]
    for points, radius_mm in ((femoral.inner_points, 0.0), (femoral.outer_points, 2.4)):
        radii = np.hypot(*(points[10:-10] * 0.3125 - CENTRE_MM).T)
        assert radii.mean() - RADIUS_MM == pytest.approx(radius_mm, abs=0.1)


def test_otsu_splits_each_column_as_scikit_image_does():
    rng = np.random.default_rng(0)
    columns = (rng.normal(0, 12, (50, 49)) + 100 * (rng.random((50, 49)) < 0.4)).round() + 60
    for column, threshold in zip(columns, otsu_thresholds(columns.astype(np.float32)), strict=True):
        assert np.array_equal(column > threshold, column > threshold_otsu(column.astype(int)))


def scan(edge_columns, positions_mm, count=80):
    candidates = Candidates(edge_columns, positions_mm, np.ones(len(edge_columns)))
    scans = np.array([[0, 40, count - 1]])
    return follow_border(scans, candidates, np.full(count, 2.0), 0, 0.6, 12.0)


def test_a_stray_edge_gives_way_to_the_cubic_fit_in_both_directions():
    steps = (np.arange(80) - 40) / 40
    cubic_mm = 2 + 0.4 * steps + steps**3
    found_mm = cubic_mm.copy()
    found_mm[[10, 70]] += 3
    borders_mm, sources = scan(np.arange(80), found_mm)
    assert borders_mm == pytest.approx(cubic_mm, abs=0.005)
    assert np.flatnonzero(sources != Source.EDGE).tolist() == [10, 70]
    assert (sources[[10, 70]] == Source.CUBIC_FIT).all()


def test_a_long_gap_falls_back_to_the_mean_thickness():
    borders_mm, sources = scan(np.arange(60), np.full(60, 2.3))
    assert borders_mm[65:] == pytest.approx(2.3, abs=0.02)
    assert (sources[65:] == Source.MEAN_THICKNESS).all()


def test_muscle_as_bright_as_cartilage_is_crossed_by_the_fall_back():
    scene, truth = joint(noise=0.0)
    voxels = scene.series.voxels.copy()
    voxels[:, 75:115, 195:] = 400
    scene = replace(scene, series=replace(scene.series, voxels=voxels))
    assert dice(segment("bssm", scene) == 2, truth == 2) > 0.95
    assert np.sum(scanned_strips(scene, BssmParameters(), 1)[0].sources > Source.EDGE) > 15


def test_the_scan_starts_at_the_brightest_central_column():
    scene, _ = joint(noise=0.0)
    columns = np.arange(scene.series.voxels.shape[2])
    spot = 1 + 0.15 * np.exp(-(((columns - 140) / 5) ** 2)).astype(np.float32)
    scene = replace(scene, series=replace(scene.series, voxels=scene.series.voxels * spot))
    tibial = scanned_strips(scene, BssmParameters(), 1)[1]
    assert tibial.column_starts[tibial.start_column, 1] == pytest.approx(140, abs=3)
