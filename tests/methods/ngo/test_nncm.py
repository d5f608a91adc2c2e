from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der
from threadpoolctl import threadpool_limits

from cartcore.errors import InputError
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.ngo import bssm
from cartcore.methods.ngo.nncm.classifier import train_anew
from cartcore.methods.ngo.nncm.examples import Examples, Kind, draw_examples, labelled_shares
from cartcore.methods.ngo.nncm.explain import probability_map
from cartcore.methods.ngo.nncm.inference import classifier_of
from cartcore.methods.ngo.nncm.parameters import NncmParameters
from cartcore.methods.ngo.nncm.perceptron import forward, initial_weights, loss_and_gradient
from cartcore.methods.ngo.nncm.scg import scaled_conjugate_gradient
from cartcore.methods.strips import region_of
from cartcore.segmentation import Segmentation
from tests.methods.ngo.phantoms import joint
from tests.methods.ngo.scoring import count, segment


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    patches, targets, weights = rng.normal(size=(30, 81)), rng.random(30), initial_weights(81, 0)
    assert len(weights) == 81 * 40 + 40 + 40 + 1
    gradient = loss_and_gradient(weights, patches, targets)[1]
    for index in (0, 1700, 3245, 3300, 3320):
        nudge = 1e-6 * (np.arange(len(weights)) == index)
        above, below = (
            loss_and_gradient(weights + by, patches, targets)[0] for by in (nudge, -nudge)
        )
        assert gradient[index] == pytest.approx((above - below) / 2e-6, rel=1e-4)


def test_scaled_conjugate_gradient_solves_a_quadratic_in_as_many_steps_as_unknowns():
    rng = np.random.default_rng(0)
    root, offset = rng.normal(size=(12, 8)), rng.normal(size=8)
    matrix = root.T @ root
    steps = scaled_conjugate_gradient(
        lambda x: (x @ matrix @ x / 2 - offset @ x, matrix @ x - offset), np.zeros(8)
    )
    assert list(islice(steps, 9))[-1][0] == pytest.approx(np.linalg.solve(matrix, offset), abs=1e-4)


def test_scaled_conjugate_gradient_finds_rosenbrocks_minimum_and_stops():
    steps = scaled_conjugate_gradient(lambda x: (rosen(x), rosen_der(x)), np.array([-1.2, 1.0]))
    weights, losses = zip(*islice(steps, 2000), strict=True)
    assert len(losses) < 2000
    assert (np.diff(losses) <= 0).all()
    assert weights[-1] == pytest.approx([1, 1], abs=1e-4)


class Places:
    """In place of patches: the slice, row and column of each centre."""

    def __init__(self, region):
        self.region = region

    def at(self, columns, depths):
        region = self.region
        pixels = region.to_pixels(region.points_mm(columns, region.depths_mm[depths]))
        return np.column_stack([region.slice_indices[columns], np.rint(pixels)]).astype(int)


def test_patches_of_each_kind_come_from_where_they_should():
    scene, truth = joint()
    region, labelled = region_of(scene), Segmentation(truth, scene.series.grid, "truth")
    drawn = draw_examples(region, Places(region), *labelled_shares(region, labelled), 3000, 0)
    on_cartilage = truth[tuple(drawn.patches.T)] > 0
    assert len(on_cartilage) == pytest.approx(3000, rel=0.1)
    assert on_cartilage[drawn.kinds == Kind.INTERIOR].mean() > 0.97
    assert 0.35 < on_cartilage[drawn.kinds == Kind.BORDER].mean() < 0.65
    assert (truth[tuple(drawn.patches.T)] == 2)[drawn.kinds == Kind.BACKGROUND].mean() < 0.03


def test_a_network_trained_on_whitened_inputs_takes_plain_ones():
    rng = np.random.default_rng(0)
    patches = (5 + rng.normal(size=(900, 1)) + 0.2 * rng.normal(size=(900, 6))).astype(np.float32)
    targets = (patches[:, 0] > patches[:, 1]).astype(np.float32)
    trained = train_anew(Examples(patches[:600], targets[:600], np.zeros(600)), 40, 0)
    assert np.mean((forward(trained.weights, patches[600:])[1] > 0.5) == targets[600:]) > 0.95


def test_by_default_it_owes_bssm_nothing(monkeypatch):
    monkeypatch.setattr(bssm, "detect", lambda *_: pytest.fail("BSSM was run"))
    scene, truth = joint()
    assert dice(segment("nncm", scene) == 2, truth == 2) > 0.92


def test_the_probability_map_lies_on_the_cartilage():
    scene, truth = joint()
    picture = probability_map(scene, NncmParameters(), 1)
    assert dice(picture > 0.5, truth[1] > 0) > 0.92
    assert np.isnan(picture[0, 0])


def test_the_seed_fixes_the_network_on_any_number_of_threads(monkeypatch):
    def taught(seed, threads):
        monkeypatch.setenv("CARTCORE_THREADS", str(threads))
        scene, truth = joint(slices=30, noise=0.1)
        scene = replace(scene, reference=Segmentation(truth, scene.series.grid, "reference"))
        settings = {"uses_reference": True, "seed": seed, "training_iterations": 15}
        with threadpool_limits(threads):
            labels = segment("acmm", scene, **settings)
            return classifier_of(scene, NncmParameters(**settings)).weights, labels

    first, again, other = taught(1, 1), taught(1, 2), taught(2, 1)
    assert all(map(np.array_equal, first, again))
    assert not np.allclose(first[0], other[0])


@pytest.mark.parametrize("name", ["nncm", "acmm"])
def test_one_traced_slice_teaches_its_own_idea_of_the_border(name):
    scene, _ = joint(femoral_mm=3.0)
    thinner = joint(femoral_mm=2.0)[1]
    traced = np.array([False, True, False])
    reference = Segmentation(
        thinner * (thinner == 2) * traced[:, None, None],
        scene.series.grid,
        "tracing",
        labelled_slices=traced,
    )
    labels = segment(name, replace(scene, reference=reference), uses_reference=True)
    assert count(labels, 2) == pytest.approx(count(thinner, 2), rel=0.1)


def test_training_on_a_missing_or_empty_reference_is_refused():
    scene, truth = joint()
    with pytest.raises(InputError, match="no reference"):
        segment("nncm", scene, uses_reference=True)
    empty = Segmentation(np.zeros_like(truth), scene.series.grid, "reference")
    with pytest.raises(InputError, match="no cartilage"):
        segment("nncm", replace(scene, reference=empty), uses_reference=True)
