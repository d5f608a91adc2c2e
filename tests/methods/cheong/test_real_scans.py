"""A guard against gross failure. The outlines are model-labelled, so this is not accuracy."""

import pytest

from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series
from cartcore.locate.locator import locate
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.interface import Scene
from cartcore.segmentation import Cartilage
from tests.methods.cheong.phantoms import NAMES, found


@pytest.mark.real_scans
def test_the_outlines_lie_on_the_tibial_cartilage_of_dess(shared):
    series = load_series(shared / "knees/dess.zip")
    outlines = load_labels(shared / "knees/dess_outlines.nii.gz", series)
    labelled = outlines.labels.any(axis=(1, 2))
    scene = Scene(series, locate(series).anatomy)
    expected = outlines.mask(Cartilage.TIBIAL)[labelled]
    scores = {name: dice(found(name, scene)[labelled], expected) for name in NAMES}
    assert min(scores.values()) > 0.7, scores
