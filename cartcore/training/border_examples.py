"""Training data for the border network: the U-Net's own mistakes on simulated scans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cartcore.locate.columns import (
    LABEL_DEPTHS_MM,
    Columns,
    describe_columns,
    layer_in,
    seen_columns,
    whole_band,
)
from cartcore.locate.locator import tidied
from cartcore.locate.model import Model
from cartcore.locate.predict import air_level, predict
from cartcore.locate.window import Floats, Window
from cartcore.progress import silent
from cartcore.series import Grid, Series
from cartcore.simulate.scanner import Stack
from cartcore.simulate.skeleton import Skeleton
from cartcore.simulate.tissues import Phantom, Texture, truth_at
from cartcore.training.faults import Dice, degrade, draw_contrasts, fat_and_water
from cartcore.training.slabs import draw_build, draw_phantom

_RESCANS = 10
_STACK_SLICES, _RUN_SLICES, _MARGIN_SLICES = 24, 12, 3
_LARGEST_CHEMICAL_SHIFT_MM = 1.8
_FEWEST_COLUMNS = 60


class BorderExample(NamedTuple):
    """A few neighbouring slices. `true_mm` is (2, columns): the inner and the outer border."""

    columns: Columns
    true_mm: Floats


def simulate_examples(
    seed: Sequence[int], atlases: Sequence[Skeleton], model: Model
) -> list[BorderExample]:
    """One new knee, scanned several times with a new contrast and scanner each time."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(int(rng.integers(2**31)))
    # Plates that stop short of the rim keep the network from carrying them over it by habit.
    inset_mm = rng.uniform(-0.5, (1.5, 2.5, 1.5))
    stack = _draw_stack(draw_phantom(rng, atlases, arthritic_share=0.6, inset_mm=inset_mm), rng)
    examples = (_example(stack, *scan, model) for scan in _rescans(stack, rng))
    return [example for example in examples if example]


def _draw_stack(phantom: Phantom, rng: np.random.Generator) -> Stack:
    spacing_mm, thickness_share = (
        (rng.uniform(0.5, 1.1), 1),
        (rng.uniform(1.2, 1.8), rng.choice([1, 2], p=[0.8, 0.2])),
        (rng.uniform(2, 5), rng.uniform(0.75, 1)),
    )[rng.choice(3, p=(0.25, 0.5, 0.25))]
    pixel_mm = 0.28 + 0.35 * rng.random() ** 2.5
    size, slices = int(116 / pixel_mm / 16) * 16, min(_STACK_SLICES, int(95 / spacing_mm))
    slack_mm = max(90 - slices * spacing_mm, 6) / 2
    centre_mm = np.array([rng.uniform(-slack_mm, slack_mm), *rng.normal((-18, -12), 3)])
    grid = Grid.sagittal((slices, size, size), (spacing_mm, pixel_mm, pixel_mm))
    matrix, warp = draw_build(rng)
    return Stack(phantom, grid, spacing_mm * thickness_share, matrix, centre_mm, warp)


def _rescans(stack: Stack, rng: np.random.Generator) -> Iterator[tuple[Floats, int, range]]:
    """Part of the stack as an image, the stack's index of its first slice, and those to label."""
    slices, size, _ = stack.grid.shape
    pixel_mm, texture = stack.grid.spacing_mm[1], Texture.draw(rng)
    contrasts = draw_contrasts(rng, _RESCANS)
    signals = [contrasts @ _shares(stack, index, texture) for index in range(slices)]
    grid = functional.affine_grid(torch.eye(2, 3)[None], [1, 1, size, size], align_corners=False)
    for water, fat in torch.stack(signals, dim=2).unflatten(3, (size, size)):
        count, margin = (1, 0) if rng.random() < 0.04 else (_RUN_SLICES, _MARGIN_SLICES)
        first = int(np.clip(rng.integers(-2, slices - count + 3), 0, slices - count))
        part = slice(max(first - margin, 0), first + count + margin)
        dice = Dice(1, size, torch.device("cpu"))
        shift = _LARGEST_CHEMICAL_SHIFT_MM / (pixel_mm * size)
        image = fat_and_water(water[None, part], fat[None, part], grid, dice, shift)
        run = range(first - part.start, first - part.start + count)
        yield degrade(image, dice, pixel_mm)[0].numpy(), part.start, run


def _shares(stack: Stack, index: int, texture: Texture) -> Tensor:
    return torch.from_numpy(stack.shares(index, texture)).flatten(1)


def _example(
    stack: Stack, image: Floats, offset: int, run: range, model: Model
) -> BorderExample | None:
    spacing_mm = stack.grid.spacing_mm
    series = Series(image, Grid.sagittal(image.shape, spacing_mm))
    centre_mm = np.array(image.shape[1:]) * spacing_mm[1] / 2
    window = Window.around(series.grid, centre_mm, np.array([102.0, 115.0]))
    found = predict(series, model, window, run, silent)
    image = image[run.start : run.stop]
    whole_run = replace(found, box=(slice(None), *found.box[1:]))
    located = tidied(whole_run, Grid.sagittal(image.shape, spacing_mm))
    band = whole_band(located.anatomy)
    if len(band) < _FEWEST_COLUMNS:
        return None
    met = band.look_up(located.network_labels, LABEL_DEPTHS_MM)
    columns = describe_columns(band, band.sample(image) - air_level(image), met)

    points_mm = band.starts_mm.T[..., None] + band.directions.T[..., None] * LABEL_DEPTHS_MM
    slice_indices = np.broadcast_to(band.slice_indices[:, None] + offset + run.start, met.shape)
    indices = np.stack([slice_indices, *points_mm / spacing_mm[1]], dtype=np.float32)
    truth = truth_at(stack.phantom, stack.in_model_mm(indices))[0]
    true_mm = np.stack(layer_in(band, truth), dtype=np.float32)
    return BorderExample(columns, true_mm[:, seen_columns(band)])
