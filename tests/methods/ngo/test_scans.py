"""With the shipped locator: the sample's truth, and floors against gross failure on real scans."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.control import fixed_layer
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series
from cartcore.locate.locator import locate
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.interface import Scene
from cartcore.resources import SAMPLE_SCAN, SAMPLE_TRUTH
from tests.methods.ngo.scoring import THESIS_METHODS, segment


def results(scan, outlines):
    series = load_series(scan)
    scene = Scene(series, locate(series).anatomy)
    found = {name: segment(name, scene) for name in THESIS_METHODS}
    return load_labels(outlines, series).labels, found, fixed_layer(scene)


def test_the_sample():
    truth, found, control = results(SAMPLE_SCAN, SAMPLE_TRUTH)
    scores = {
        (name, label): dice(labels == label, truth == label)
        for name, labels in found.items()
        for label in (2, 4, 6)
    }
    assert min(scores.values()) >= 0.85, scores
    blind = np.mean([dice(control == label, truth == label) for label in (2, 4, 6)])
    for name in THESIS_METHODS:
        assert np.mean([scores[name, label] for label in (2, 4, 6)]) > blind + 0.03


@pytest.mark.real_scans
def test_a_pool_of_fluid_in_a_real_condyle_is_no_cartilage(shared):
    series = load_series(shared / "knees" / "dess.zip")
    located = locate(series)
    femoral = np.argwhere(located.network_labels == 2)
    points_mm = femoral * series.spacing_mm
    lowest_mm = points_mm[points_mm[:, 1].argmax()]
    hole = tuple(femoral[np.linalg.norm(points_mm - lowest_mm, axis=1) < 7].T)
    voxels = series.voxels.copy()
    voxels[hole] = 2 * np.median(voxels[hole])
    scene = Scene(replace(series, voxels=voxels), located.anatomy)
    kept = {name: np.mean(segment(name, scene)[hole] > 0) for name in THESIS_METHODS}
    assert max(kept.values()) < 0.2 < np.mean(fixed_layer(scene)[hole] > 0), kept


@pytest.mark.real_scans
@pytest.mark.parametrize(("knee", "floor"), [("dess", 0.75), ("clinical_study", 0.65)])
def test_femoral_cartilage_matches_the_model_labelled_outlines(shared, knee, floor):
    folder = shared / "knees"
    outlines, found, _ = results(folder / f"{knee}.zip", folder / f"{knee}_outlines.nii.gz")
    labelled = outlines.any(axis=(1, 2))
    scores = {
        name: dice(labels[labelled] == 2, outlines[labelled] == 2) for name, labels in found.items()
    }
    assert min(scores.values()) >= floor, scores
