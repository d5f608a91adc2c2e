from dataclasses import replace

import numpy as np
import pytest

from cartcore.io.labels import load_labels
from cartcore.measure.morphometry import measure_morphometry
from cartcore.simulate.knee import simulate_knee

ATLAS_LABELS = {
    "pymskt_knee": {1: 2, 2: 4, 3: 4, 4: 6, 5: 1, 6: 3, 7: 5},
    "spl_atlas": {83: 2, 84: 4, 85: 4, 86: 6, 95: 1, 96: 3, 98: 5},
}


def load_atlas(shared, name, mapping=None):
    return load_labels(shared / "anatomy" / f"{name}.nrrd", mapping=mapping or ATLAS_LABELS[name])


def mirrored(segmentation):
    return replace(segmentation, labels=segmentation.labels[::-1])


def keeping(segmentation, *labels):
    kept = np.where(np.isin(segmentation.labels, labels), segmentation.labels, 0)
    return replace(segmentation, labels=kept)


@pytest.fixture(scope="session")
def measured(knee):
    return measure_morphometry(knee.truth)


@pytest.fixture(scope="session")
def rescan(knee):
    """The truth of the same knee in another pose."""
    grid = knee.truth.grid
    return simulate_knee(0, shape=grid.shape, spacing_mm=grid.spacing_mm, visit=1).truth
