"""With the shipped weights, against the published masks of two real knees, which guided them."""

import numpy as np
import pytest

import cartcore
from benchmarks.control import fixed_layer
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.registry import DEFAULT_METHODS

pytestmark = pytest.mark.real_scans

SETS = {
    "dess": [(f"dess_{n}", f"dess_{n}_mask") for n in range(1, 10)],
    "pd": [("pd", "pd_mask_a")],
}


@pytest.fixture(scope="module", params=SETS)
def labels(request, shared):
    """By method, the labels of all of one set's slices, and the published ones."""
    found = []
    for scan, mask in SETS[request.param]:
        folder = shared / "knees" / "traced"
        study = cartcore.segment(folder / f"{scan}.nii.gz")
        found.append(
            {name: study.automatic(name).labels for name in DEFAULT_METHODS}
            | {"published": cartcore.load(folder / f"{mask}.nii.gz").voxels}
            | {"control": fixed_layer(study.scene("bssm"))}
        )
    return {name: np.concatenate([each[name] for each in found]) for name in found[0]}


def scores(labels, name):
    return [dice(labels[name] == label, labels["published"] == label) for label in (2, 4, 6)]


def test_the_network_draws_cartilage_where_people_do(labels):
    assert np.all(np.greater(scores(labels, "unet"), (0.71, 0.74, 0.8)))
    femoral = [np.count_nonzero(labels[name] == 2) for name in ("unet", "published")]
    assert femoral[0] == pytest.approx(femoral[1], rel=0.15)


@pytest.mark.parametrize("name", ["bssm", "nncm", "acmm"])
def test_no_method_loses_a_plate_or_takes_in_much_else(labels, name):
    """The control fails this on both sets: it is half as large again on one plate of each."""
    assert min(scores(labels, name)) > 0.6

    def worst_size_error(method):
        sizes = [[np.sum(labels[n] == label) for label in (2, 4, 6)] for n in (method, "published")]
        return np.abs(np.divide(*sizes) - 1).max()

    assert worst_size_error(name) < 0.25 < worst_size_error("control")
