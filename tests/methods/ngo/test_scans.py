"""With the shipped locator: the sample's truth, and floors against gross failure on real scans."""

import pytest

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
    return load_labels(outlines, series).labels, {m: segment(m, scene) for m in THESIS_METHODS}


def test_the_sample():
    truth, found = results(SAMPLE_SCAN, SAMPLE_TRUTH)
    scores = {
        (name, label): dice(labels == label, truth == label)
        for name, labels in found.items()
        for label in (2, 4, 6)
    }
    assert min(scores.values()) >= 0.85, scores


@pytest.mark.real_scans
@pytest.mark.parametrize(("knee", "floor"), [("dess", 0.75), ("clinical_study", 0.65)])
def test_femoral_cartilage_matches_the_model_labelled_outlines(shared, knee, floor):
    folder = shared / "knees"
    outlines, found = results(folder / f"{knee}.zip", folder / f"{knee}_outlines.nii.gz")
    labelled = outlines.any(axis=(1, 2))
    scores = {
        name: dice(labels[labelled] == 2, outlines[labelled] == 2) for name, labels in found.items()
    }
    assert min(scores.values()) >= floor, scores
