import numpy as np
import pytest
import torch

from cartcore.errors import InputError
from cartcore.io.exports import image_nifti_bytes, nifti_bytes
from cartcore.locate.locator import locate
from cartcore.locate.model import SHIPPED_WEIGHTS, Model
from cartcore.measure.agreement.overlap import dice
from cartcore.segmentation import Segmentation
from cartcore.series import Grid, Series
from cartcore.training.blend import blend
from cartcore.training.examples import find_examples, read_examples
from cartcore.training.fine_tune import fine_tune
from cartcore.training.muon import Muon
from cartcore.training.pretrain import pretrain
from cartcore.training.unet import UNet, from_onnx, to_onnx


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def write_pair(folder, name, knee, slices, relabel=lambda labels: labels):
    voxels, labels = knee.series.voxels[slices], relabel(knee.truth.labels[slices])
    grid = Grid.sagittal(voxels.shape, knee.series.spacing_mm)
    for role, content in (
        ("images", image_nifti_bytes(Series(voxels, grid))),
        ("labels", nifti_bytes(Segmentation(labels.astype(np.uint8), grid, "truth"))),
    ):
        (folder / role).mkdir(exist_ok=True)
        (folder / role / f"{name}.nii.gz").write_bytes(content)


def test_onnx_runtime_and_a_reloaded_network_compute_what_torch_does(tmp_path):
    torch.manual_seed(0)
    network, slices = UNet(), torch.rand(2, 5, 64, 96)
    network(slices)  # gives batch normalisation something to fold
    expected = network.eval()(slices[:1])[0][0].detach()
    (tmp_path / "model.onnx").write_bytes(to_onnx(network))
    scores, _ = Model((tmp_path / "model.onnx").read_bytes())(slices[0].numpy())
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    reloaded = from_onnx(tmp_path / "model.onnx")(slices[:1])[0][0].detach()
    np.testing.assert_allclose(reloaded, expected, atol=1e-4)


@pytest.mark.parametrize(
    "image, labels",
    [
        ("image-001.mhd", "labels-001.mhd"),
        ("images/A.nii.gz", "labels/A.seg.nrrd"),
        ("imagesTr/knee_7_0000.nii.gz", "labelsTr/knee_7.nii.gz"),
        ("9001104", "segmentation_masks/9001104.segmentation_masks.mhd"),
    ],
)
def test_layouts_pair_up(tmp_path, image, labels):
    for name in (image, labels, "roi-001.mhd", "image-001.raw"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.touch() if path.suffix else path.mkdir()
    (example,) = find_examples(tmp_path)
    assert (example.image, example.labels) == (tmp_path / image, tmp_path / labels)


def test_a_label_map_without_its_image_is_named(tmp_path):
    (tmp_path / "labels-002.mhd").touch()
    with pytest.raises(InputError, match=r"labels-002\.mhd does not pair"):
        find_examples(tmp_path)


def test_a_tibial_plate_numbered_5_is_refused(knee, tmp_path):
    def split_plates(labels):
        labels = labels * (labels < 5)
        labels[16:][labels[16:] == 4] = 5
        return labels

    write_pair(tmp_path, "knee", knee, slice(None), split_plates)
    with pytest.raises(InputError, match="5"):
        list(read_examples(tmp_path))


def test_fine_tuning_learns_another_tracing_convention(knee, tmp_path):
    def thicker(labels):
        above = np.roll(labels, 2, axis=1)
        return np.where((labels == 0) & (above == 2), 2, labels)

    for name in "ab":
        write_pair(tmp_path, name, knee, slice(20, 25), thicker)
    report = fine_tune(tmp_path, tmp_path / "model.onnx", steps=25)
    assert (report.trained_on, report.held_out) == (1, 1)
    assert report.dice_after["femoral"] > report.dice_before["femoral"] + 0.02


def test_no_person_is_both_trained_on_and_scored(knee, tmp_path):
    for name in ("9001_V00", "9001_V01"):
        write_pair(tmp_path, name, knee, slice(22, 23))
    with pytest.raises(InputError, match=r"two people.*9001"):
        fine_tune(tmp_path, tmp_path / "model.onnx", steps=1)
    for name in ("9002_V00", "9002_V01"):
        write_pair(tmp_path, name, knee, slice(22, 23))
    report = fine_tune(tmp_path, tmp_path / "model.onnx", steps=1)
    assert (report.trained_on, report.held_out) == (2, 2)
    assert report.held_out_subjects in [("9001",), ("9002",)]
    assert report.dice_before["menisci"] > 0.5


def test_a_model_with_the_outputs_of_0_2_0_still_runs_and_trains_on(knee, tmp_path):
    network = from_onnx(SHIPPED_WEIGHTS)
    kept = [row for row in range(40) if row // 4 != 7]
    for name in ("weight", "bias"):
        setattr(network.scores, name, torch.nn.Parameter(getattr(network.scores, name)[kept]))
    (tmp_path / "old.onnx").write_bytes(to_onnx(network))
    old, new = (
        locate(knee.series, model=path) for path in (tmp_path / "old.onnx", SHIPPED_WEIGHTS)
    )
    assert old.network_labels.max() == 6
    assert dice(old.anatomy.fibula, new.anatomy.fibula) > 0.99 and old.anatomy.fibula.any()
    assert dice(old.network_labels == 2, new.network_labels == 2) > 0.97
    widened = from_onnx(tmp_path / "old.onnx").scores.weight
    assert torch.equal(widened[kept], network.scores.weight)


def test_unfolding_leaves_the_network_the_same():
    network, slices = from_onnx(SHIPPED_WEIGHTS), torch.rand(4, 5, 128, 128)
    expected = network(slices)[0].detach()
    network.unfold(slices)
    np.testing.assert_allclose(network.train()(slices)[0].detach(), expected, rtol=0.05, atol=0.2)


def test_muon_steps_along_the_gradients_singular_vectors():
    torch.manual_seed(0)
    kernels = [torch.zeros(8, 4, 3, 3), torch.zeros(8, 20, 1, 1)]
    for kernel in kernels:
        kernel.grad = torch.randn_like(kernel)
    Muon(kernels, 0.1).step()
    for kernel in kernels:
        left, _, right = torch.linalg.svd(kernel.grad.flatten(1), full_matrices=False)
        assert torch.cosine_similarity(kernel.flatten(), -(left @ right).flatten(), dim=0) > 0.97


@pytest.mark.real_scans
def test_pretraining_runs_from_the_public_label_maps(shared, tmp_path):
    out = tmp_path / "unet.onnx"
    small = {"steps": 2, "knees": 1, "batch_size": 2, "crop_px": 64}
    pretrain(shared / "anatomy" / "oai", out, start_from=SHIPPED_WEIGHTS, **small)
    scores, _ = Model(out.read_bytes())(np.ones((5, 32, 32), np.float32))
    assert np.isfinite(scores).all()
    assert not torch.equal(from_onnx(out).scores.weight, from_onnx(SHIPPED_WEIGHTS).scores.weight)


def test_a_blend_lies_between_its_two_networks(tmp_path):
    shifted = from_onnx(SHIPPED_WEIGHTS)
    shifted.scores.bias.data += 10
    (tmp_path / "later.onnx").write_bytes(to_onnx(shifted))
    blend(SHIPPED_WEIGHTS, tmp_path / "later.onnx", tmp_path / "blend.onnx", later_share=0.7)
    moved = from_onnx(tmp_path / "blend.onnx").scores.bias - from_onnx(SHIPPED_WEIGHTS).scores.bias
    assert torch.allclose(moved, torch.tensor(7.0))
