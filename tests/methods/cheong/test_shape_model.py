import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import procrustes

from cartcore.errors import InputError
from cartcore.io.exports import image_nifti_bytes, nifti_bytes
from cartcore.measure.agreement.overlap import dice
from cartcore.methods.cheong.asm import AllowedShapes, ShapeParameters
from cartcore.methods.cheong.outline import PIXEL_MM, PlateOutline, outlines_of
from cartcore.methods.cheong.shape_model import load_shape_model
from cartcore.segmentation import Segmentation
from cartcore.training.shapes import fit, fit_shape_model, train_shape_model
from cartcore.training.shapes.landmarks import NOISE_VARIANCE, place_landmarks
from cartcore.training.shapes.statistics import align_to, principal_modes, procrustes_mean
from tests.methods.cheong.phantoms import BACK_MM, FRONT_MM, found, joint

SHIPPED = load_shape_model()


def variances_of(shapes):
    return principal_modes(align_to(shapes, procrustes_mean(shapes)))[0]


def tracing_of(phantom):
    return phantom.series, Segmentation(phantom.truth * np.uint8(4), phantom.series.grid, "tracing")


@pytest.fixture(scope="module")
def tracings():
    rng = np.random.default_rng(0)
    return [tracing_of(joint(rng.uniform(1.5, 3), arch_mm=rng.uniform(0, 3))) for _ in range(24)]


def test_a_traced_outline_keeps_its_ends_and_area():
    phantom = joint(2.4, arch_mm=3, hole_mm=5, spacing_mm=(2, 0.25, 0.4))
    (outline,) = outlines_of(phantom.truth[0], phantom.series.spacing_mm)
    upper, lower = outline.upper * PIXEL_MM, outline.lower * PIXEL_MM
    assert lower[[0, -1]].real == pytest.approx([FRONT_MM, BACK_MM], abs=0.4)
    area_mm2 = np.trapezoid((lower - upper).imag, lower.real)
    assert area_mm2 == pytest.approx(phantom.truth.sum() * 0.1, rel=0.01)


def test_alignment_leaves_the_residual_that_scipy_finds():
    rng = np.random.default_rng(0)
    target = SHIPPED.mean
    shape = (target + rng.normal(0, 0.01, 64).view(complex)) * 7 * np.exp(0.5j) + (3 + 9j)
    tangent_squared = np.sum(np.abs(align_to(shape, target) - target) ** 2)
    disparity = procrustes(target.view(float).reshape(-1, 2), shape.view(float).reshape(-1, 2))[2]
    assert tangent_squared / (1 + tangent_squared) == pytest.approx(disparity)


def test_planted_modes_are_recovered_under_random_poses():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(500, 2)) * [0.05, 0.01]
    poses = rng.uniform(20, 90, (500, 1)) * np.exp(1j * rng.normal(0, 0.2, (500, 1)))
    shapes = (SHIPPED.mean + weights @ SHIPPED.modes[:2]) * poses + rng.normal(0, 50, (500, 1))
    variances = variances_of(shapes)
    assert variances[:2] == pytest.approx(weights.var(axis=0, ddof=1), rel=0.02)
    assert variances[2] < 1e-7


def test_landmarks_are_not_misled_by_a_ragged_stretch():
    """Jags lengthen the front of one and the same lens, which shifts evenly spaced landmarks."""
    columns = np.linspace(0, 100, 201)
    lens = columns - 6j * np.sin(np.pi * columns / 100)
    jags = 1j * (columns < 30) * (np.arange(201) % 2)
    outlines = [PlateOutline(lens + size * jags, columns + 0j) for size in np.linspace(0, 0.4, 30)]
    even, placed = place_landmarks(outlines, passes=0), place_landmarks(outlines)
    assert placed.shape == (30, 32)
    assert placed[:, [0, 16]].real == pytest.approx(np.tile([0, 100], (30, 1)))
    assert description_length(variances_of(placed)) < description_length(variances_of(even)) - 1
    assert placed[:, 8].real.std() < 0.3 * even[:, 8].real.std()


def test_modes_are_held_within_their_limits():
    allowed = AllowedShapes.of(SHIPPED, ShapeParameters(mode_limit=2, weigh_matches=False))
    ones, deviation = np.ones(32), SHIPPED.modes[0] * np.sqrt(SHIPPED.variances[0])
    for wanted, given in ((1.5, 1.5), (-6, -2)):
        target = 100 * (SHIPPED.mean + wanted * deviation)
        nearest = allowed.nearest(100 * SHIPPED.mean, target, 1j * ones, ones, ones)
        assert nearest == pytest.approx(100 * (SHIPPED.mean + given * deviation), abs=1e-3)


def test_the_shipped_model():
    assert SHIPPED.outline_count >= 1500
    modes = SHIPPED.modes.view(float)
    assert modes @ modes.T == pytest.approx(np.eye(SHIPPED.mode_count), abs=1e-9)
    assert SHIPPED.variances.sum() >= 0.995 * SHIPPED.total_variance
    upper, lower = SHIPPED.patches[2:15, 3, 3], SHIPPED.patches[18:31, 3, 3]
    assert upper.min() > 0 > lower.max()


@pytest.mark.parametrize("name", ["asm", "asm-cootes"])
def test_a_users_model_is_the_one_that_searches(name, tracings, tmp_path):
    model, path = fit_shape_model(tracings), tmp_path / "own.npz"
    assert model.outline_count == 24
    assert model.length_mm == pytest.approx(BACK_MM - FRONT_MM, abs=0.5)
    path.write_bytes(model.to_bytes())
    alike, steep = joint(2.2, arch_mm=1), joint(2.2, arch_mm=10)
    assert dice(found(name, alike.scene(shape_model=path)), alike.truth) > 0.9
    # It has seen no steep plateau, unlike the model that ships.
    assert dice(found(name, steep.scene(shape_model=path)), steep.truth) < 0.6


def test_training_from_a_folder(tracings, tmp_path):
    for number, (series, tracing) in enumerate(tracings):
        (tmp_path / f"image-{number}.nii.gz").write_bytes(image_nifti_bytes(series))
        (tmp_path / f"labels-{number}.nii.gz").write_bytes(nifti_bytes(tracing, series))
    train_shape_model(tmp_path, tmp_path / "model.npz")
    saved = load_shape_model(tmp_path / "model.npz")
    assert saved.mean == pytest.approx(fit_shape_model(tracings).mean, abs=1e-4)


def test_very_many_outlines_are_sampled(tracings, monkeypatch):
    monkeypatch.setattr(fit, "MOST_OUTLINES", 21)
    assert fit_shape_model(tracings).outline_count == 21


def test_too_few_or_identical_outlines_are_refused(tracings):
    with pytest.raises(InputError, match=r"at least 20 slices.* on 5"):
        fit_shape_model(tracings[:5])
    with pytest.raises(InputError, match="same shape"):
        fit_shape_model(tracings[:1] * 20)


def _with_objects():
    np.savez(buffer := io.BytesIO(), variances=np.array([{}], dtype=object))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        SHIPPED.to_bytes()[:5000],
        _with_objects(),
        replace(SHIPPED, mean=SHIPPED.mean[:30]).to_bytes(),
        replace(SHIPPED, variances=-SHIPPED.variances).to_bytes(),
        replace(SHIPPED, patches=SHIPPED.patches * np.nan).to_bytes(),
        replace(SHIPPED, profile_covariances=SHIPPED.profile_covariances * 0).to_bytes(),
    ],
    ids=["empty", "cut short", "pickled", "30 landmarks", "negative", "NaN", "singular"],
)
def test_other_files_are_refused(content):
    with pytest.raises(InputError, match="not a CartCore shape model"):
        load_shape_model(content)


def description_length(variances):
    """Thodberg's cost: logarithmic in the modes above the noise, linear in those below."""
    ratios = variances / NOISE_VARIANCE
    return float(np.sum(np.log(np.maximum(ratios, 1)) + np.minimum(ratios, 1)))
