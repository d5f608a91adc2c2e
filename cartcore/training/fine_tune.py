"""Adapt the U-Net to a user's own scans and label maps."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from cartcore.errors import InputError
from cartcore.geometry import bounding_box
from cartcore.io.sources.atomic import write_file
from cartcore.locate.channels import ARTICULAR_BIT, FIBULA, PIXEL_MM
from cartcore.locate.locator import Located, locate
from cartcore.locate.model import SHIPPED_WEIGHTS
from cartcore.locate.window import Window
from cartcore.measure.agreement.overlap import dice
from cartcore.progress import Progress, silent
from cartcore.segmentation import Cartilage, Labels, Segmentation
from cartcore.series import Series
from cartcore.tissues import BONES, CARTILAGES, SOFT_TISSUES, Label, is_among
from cartcore.training.batches import Pool
from cartcore.training.examples import Example, find_examples
from cartcore.training.fitting import Fitter, best_device
from cartcore.training.slabs import SLAB_PIXELS, SLAB_SLICES, UNLABELLED, Slab
from cartcore.training.subjects import subjects_of
from cartcore.training.unet import from_onnx, to_onnx

_HELD_OUT_SHARE = 0.2
_LEARNING_RATE = 5e-5


@dataclass(frozen=True)
class FineTuneReport:
    """Mean Dice by tissue on the held-out knees, with the shipped weights and the new ones."""

    trained_on: int
    held_out: int
    held_out_subjects: tuple[str, ...]
    dice_before: dict[str, float]
    dice_after: dict[str, float]


def fine_tune(
    data: Path, out: Path, steps: int = 600, seed: int = 0, progress: Progress = silent
) -> FineTuneReport:
    """Train on four fifths of the people in `data`, write the model to `out` and score the rest."""
    examples = find_examples(data)
    owners = subjects_of([example.labels.relative_to(data) for example in examples])
    subjects = sorted(set(owners))
    if len(subjects) < 2:
        raise InputError(
            "Training needs the knees of at least two people, so that one can be held out. Going "
            f"by the files' names, all are of '{subjects[0]}'. Start each name with its subject."
        )
    if steps < 1:
        raise InputError("Give at least one training step.")
    count = max(round(len(subjects) * _HELD_OUT_SHARE), 1)
    held = sorted(np.random.default_rng(seed).permutation(subjects)[:count].tolist())
    held_out = [each for each, owner in zip(examples, owners, strict=True) if owner in held]
    training = [each for each in examples if each not in held_out]
    before = _score(held_out, None)

    slabs: list[Slab] = []
    for done, example in enumerate(training):
        progress(0.1 * done / len(training), "Reading the knees")
        slabs += _slabs_of(*example.load())
    torch.manual_seed(seed)
    pool = Pool(len(slabs), 1, best_device(), seed)
    while slabs:
        pool.add(slabs.pop())
    network = from_onnx(SHIPPED_WEIGHTS)
    network.to(pool.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    adam = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, (0.9, 0.98), weight_decay=0.03)
    fitter = Fitter(network, [adam])
    batch_size = 32 if pool.device.type == "cuda" else 4
    for step in range(1, steps + 1):
        fitter.step(pool.draw(batch_size, 256), (step - 0.5) / steps)
        progress(0.1 + 0.85 * step / steps, "Training")
    write_file(out, to_onnx(network))
    progress(0.95, "Scoring the held-out knees")
    return FineTuneReport(len(training), len(held_out), tuple(held), before, _score(held_out, out))


def _located_or_none(series: Series, model: Path | None) -> Located | None:
    """A scan that the network does not take for a knee is the very kind to fine-tune on."""
    try:
        return locate(series, model=model)
    except InputError:
        return None


def _traced(truth: Segmentation) -> np.ndarray:
    """Which slices were traced. Empty ones count only beyond a tracing that has no gaps."""
    holds_labels = truth.labels.any(axis=(1, 2))
    has_gaps = np.any(np.diff(np.flatnonzero(holds_labels)) > 1)
    return truth.slice_is_labelled_for(*truth.cartilages) & (holds_labels if has_gaps else True)


def _score(examples: list[Example], model: Path | None) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for example in examples:
        series, truth = example.load()
        located, traced = _located_or_none(series, model), _traced(truth)
        found = located.network_labels if located else np.zeros_like(truth.labels)
        for tissue in SOFT_TISSUES:
            if (true := truth.labels[traced] == tissue).any():
                scores.setdefault(tissue.word, []).append(dice(found[traced] == tissue, true))
    return {name: float(np.mean(values)) for name, values in scores.items()}


def _completed(truth: Segmentation, located: Located | None) -> Labels:
    """The user's labels, with what they leave out (the patella, say) as the network sees it."""
    codes = truth.labels.copy()
    articular = np.zeros(codes.shape, dtype=bool)
    if located:
        missing = np.setdiff1d(np.arange(1, len(Label)), np.flatnonzero(np.bincount(codes.ravel())))
        codes += located.network_labels * (np.isin(located.network_labels, missing) & (codes == 0))
        codes[located.anatomy.fibula & (codes == 0)] = FIBULA
        articular |= located.anatomy.articular
    reach_px = [1, *(2 * round(1.6 / mm) + 1 for mm in truth.grid.spacing_mm[1:])]
    for cartilage in Cartilage:
        near = ndimage.maximum_filter(codes == cartilage.label, reach_px)
        articular |= near & (codes == cartilage.bone_label)
    codes[articular & is_among(codes, BONES)] += ARTICULAR_BIT
    codes[~_traced(truth)] = UNLABELLED
    return codes


def _slabs_of(series: Series, truth: Segmentation) -> Iterator[Slab]:
    """The joint at the network's resolution, in runs of slices about 1.5 mm or more apart."""
    cartilage = is_among(truth.labels, CARTILAGES)
    if not cartilage.any():
        raise InputError("A label map holds no cartilage. Number the cartilages 2, 4 and 6.")
    slice_mm, *pixel_mm = series.spacing_mm
    _, *spans = bounding_box(cartilage)
    centre_mm = np.array([(span.start + span.stop) / 2 for span in spans]) * pixel_mm
    window = Window.around(series.grid, centre_mm, np.full(2, SLAB_PIXELS * PIXEL_MM))
    stride = max(round(1.5 / slice_mm), 1)
    air, white = np.percentile(series.voxels[:, ::4, ::4], [0.2, 99.9])
    scaled = ((series.voxels[::stride] - air) * (255 / (white - air))).astype(np.float32)
    images = np.stack([window.cut(image) for image in scaled]).round().clip(0, 255)
    pixels = np.indices(window.shape).transpose(1, 2, 0) + 0.5
    at = (window.corner_px + pixels * window.step_px - 0.5).transpose(2, 0, 1)
    codes = np.stack(
        [
            ndimage.map_coordinates(labels, at, order=0, cval=UNLABELLED)
            for labels in _completed(truth, _located_or_none(series, None))[::stride]
        ]
    )
    for run in np.array_split(np.arange(len(images)), -(-len(images) // SLAB_SLICES)):
        yield Slab(images[run, None].astype(np.uint8), codes[run], stride * slice_mm)
