import numpy as np
import onnxruntime
import pytest
import torch

from cartcore.anatomy.regions.search import INSIDE_BONE_MM
from cartcore.locate.model import SHIPPED_WEIGHTS, load_model
from cartcore.training import border_examples
from cartcore.training.border_fitting import fit_borders
from cartcore.training.border_network import BorderNetwork, to_onnx
from cartcore.training.muon import Muon
from cartcore.training.quantise import write_quantised


@pytest.fixture(scope="module")
def examples():
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (("_RESCANS", 2), ("_STACK_SLICES", 4), ("_RUN_SLICES", 3)):
            patch.setattr(border_examples, name, value)
        return border_examples.simulate_examples([0, 8, 1], [], load_model())


def test_the_true_borders_lie_where_the_unet_put_them(examples):
    assert examples
    for columns, (inner_mm, outer_mm) in examples:
        assert np.median(np.abs(inner_mm - INSIDE_BONE_MM)) < 0.35
        assert np.median(np.abs(outer_mm - columns.outer_mm)) < 0.35


def test_training_learns_and_onnx_runtime_computes_the_same(examples):
    columns, true_mm = examples[0]
    thicker = border_examples.BorderExample(columns, true_mm + np.float32([[0], [0.8]]))
    torch.manual_seed(0)
    network = BorderNetwork()
    list(fit_borders(network, [thicker], steps=90))
    session = onnxruntime.InferenceSession(to_onnx(network))
    answers = session.run(None, columns._asdict())
    with torch.no_grad():
        np.testing.assert_allclose(answers, network(*map(torch.tensor, columns)), atol=1e-3)
    assert np.median(answers[1] - true_mm[1]) == pytest.approx(0.8, abs=0.15)


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    ours, theirs = torch.zeros(2, 24, 10)
    optimisers = Muon([ours], 0.1), torch.optim.Muon([theirs], 0.1, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(4, 24, 10):
        ours.grad, theirs.grad = gradient, gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


def test_rounding_to_8_bits_keeps_the_labels(knee, tmp_path):
    slices = knee.series.voxels[[10, 9, 11, 8, 12], 64:192, 64:192]
    write_quantised(SHIPPED_WEIGHTS, tmp_path / "fast.onnx", torch.tensor(slices[None]))
    fast, full = (
        load_model(path)(slices)[0][:8].argmax(axis=0)
        for path in (tmp_path / "fast.onnx", SHIPPED_WEIGHTS)
    )
    assert (tmp_path / "fast.onnx").stat().st_size < SHIPPED_WEIGHTS.stat().st_size / 3
    assert np.mean(fast != full) < 0.01 * np.mean(full > 0)
