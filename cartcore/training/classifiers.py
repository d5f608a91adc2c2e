"""Train NNCM's two shipped classifiers: `python -m cartcore.training.classifiers --help`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from scipy import ndimage

from cartcore.anatomy.bones import Anatomy
from cartcore.anatomy.regions import SearchRegion, search_region
from cartcore.anatomy.regions.smoothing import smooth_along
from cartcore.locate.channels import ARTICULAR_BIT, FIBULA, PIXEL_MM
from cartcore.methods.ngo.nncm.classifier import SHIPPED, train_anew
from cartcore.methods.ngo.nncm.examples import Examples, draw_examples, labelled_shares
from cartcore.methods.ngo.nncm.patches import StripPatches
from cartcore.methods.ngo.published.greys import SquarePatches
from cartcore.methods.ngo.published.nncm import PUBLISHED
from cartcore.methods.strips import Strips, strips_along
from cartcore.parameters import Region
from cartcore.segmentation import Segmentation
from cartcore.series import Grid
from cartcore.simulate.materials import Material
from cartcore.tissues import BONES, CARTILAGES, only
from cartcore.training import faults
from cartcore.training.oai import ANATOMY_HELP
from cartcore.training.slabs import SLAB_PIXELS, TRAINING_STREAM, Slab, simulate_slabs

_FAT_SUPPRESSED = {"spgr": 0.2, "dess": 0.35, "pd-fs": 0.37, "t2-fs": 0.08}
_PLAIN_SHARE, _PLAIN_GREYS = 0.2, [(0.1, 0.6), (0.1, 0.6), (1.4, 2.4)]
"""Some scans have one grey all round the cartilage, as in a large effusion."""
_AROUND = [Material.FAT, *range(Material.FLUID, len(Material))]
_EVEN_SHARE = 0.4
"""In others the cartilage has no zones, or only a black deep one."""
_SCALES = (0.65, 1.35)
"""Scans are taken for smaller or larger than they are, so that no usual thickness is learnt."""
_BLACK_DEEP_SHARE = 0.3
_PATCHES_A_SCAN = 320
_LOCATOR_ERRORS_MM = (0.15, 0.15, 0.3, 0.6)
_CHEMICAL_SHIFT = 2.0 / (PIXEL_MM * SLAB_PIXELS)


def _scanned(slab: Slab, rng: np.random.Generator) -> np.ndarray:
    """The slab in one fat-suppressed protocol. Its slices go through as one image's channels."""
    contrast = faults.draw_contrasts(rng, 1, _FAT_SUPPRESSED)[0] / 255
    if rng.random() < _PLAIN_SHARE:
        contrast[:, _AROUND] = torch.tensor([[rng.uniform(*rng.choice(_PLAIN_GREYS)) / 255], [0]])
    if rng.random() < _EVEN_SHARE:
        contrast[0, Material.SUPERFICIAL_CARTILAGE] = 1 / 255
        contrast[0, Material.DEEP_CARTILAGE] = rng.choice([0.05, 1, 1]) / 255
    signals = [contrast @ torch.from_numpy(layers).flatten(1).float() for layers in slab.layers]
    water, fat = torch.stack(signals, dim=1).view(2, 1, *slab.truth.shape)
    dice = faults.Dice(1, SLAB_PIXELS, water.device)
    unmoved = torch.nn.functional.affine_grid(torch.eye(2, 3)[None], list(water.shape), False)
    image = faults.shade(faults.fat_and_water(water, fat, unmoved, dice, _CHEMICAL_SHIFT), dice)
    return faults.acquire(image, dice, PIXEL_MM)[0].numpy()


def _textbook(slab: Slab, rng: np.random.Generator) -> np.ndarray:
    """The truth in flat greys. Among hard scans alone, a classifier never learns to be exact."""
    classes = slab.truth & np.uint8(ARTICULAR_BIT - 1)
    image = np.full(classes.shape, rng.uniform(*rng.choice(_PLAIN_GREYS)), dtype=np.float32)
    image[np.isin(classes, BONES)] = marrow = rng.uniform(0.03, 0.25)
    image[np.isin(classes, CARTILAGES)] = 1
    if rng.random() < _BLACK_DEEP_SHARE:
        is_deep = slab.layers[:, Material.DEEP_CARTILAGE] > rng.uniform(30, 130)
        image[is_deep & (image == 1)] = marrow
    image = ndimage.gaussian_filter(image, rng.uniform(0.4, 1), axes=(1, 2))
    return np.abs(image + rng.uniform(0.005, 0.1) * rng.standard_normal(image.shape, np.float32))


def _misplaced(region: SearchRegion, rng: np.random.Generator) -> SearchRegion:
    """The true bones' region with a locator's errors, so that the image has to be read."""
    local = smooth_along(region, rng.normal(0, 4, len(region)), 3.0)
    error_mm = rng.choice(_LOCATOR_ERRORS_MM) * (rng.normal(size=8)[region.labels] + local)
    moved_mm = error_mm[:, None] * region.directions
    return replace(
        region,
        starts_mm=region.starts_mm + moved_mm,
        places_mm=region.places_mm + moved_mm,
        facing_bone_mm=region.facing_bone_mm - error_mm,
    )


def _lessons(
    slab: Slab, rng: np.random.Generator
) -> Iterator[tuple[Strips, np.ndarray, Segmentation]]:
    """Scans of the slab, each with its strips and its truth."""
    scans = [(Region.BOX, _scanned), (Region.BOX, _textbook)]
    scans += [(Region.BAND, _scanned)] * 4 + [(Region.BAND, _textbook)] * 2
    classes = slab.truth & np.uint8(ARTICULAR_BIT - 1)
    fibula, articular = classes == FIBULA, slab.truth > ARTICULAR_BIT
    labels = classes * ~fibula
    for kind, scan in scans:
        spacing_mm = np.array([slab.slice_spacing_mm, PIXEL_MM, PIXEL_MM]) * rng.uniform(*_SCALES)
        grid = Grid.sagittal(labels.shape, tuple(spacing_mm))
        region = search_region(Anatomy(grid, only(labels, BONES), articular, fibula), kind)
        if slab.is_sagittal_knee and len(region.plates) == len(CARTILAGES):
            voxels = scan(slab, rng)
            truth = Segmentation(labels, grid, "truth")
            yield strips_along(_misplaced(region, rng), voxels), voxels, truth


def _shuffled(parts: list[Examples], rng: np.random.Generator) -> Examples:
    joined = [np.concatenate(each) for each in zip(*(vars(p).values() for p in parts), strict=True)]
    order = rng.permutation(len(joined[0]))
    return Examples(*(each[order] for each in joined))


def train_classifiers(
    anatomy: Annotated[Path, typer.Option(help=ANATOMY_HELP)],
    knees: int = 80,
    iterations: int = 1000,
    seed: int = 1,
) -> None:
    """Train the improved and the published classifier on simulated knees, in place."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    drawn: dict[Path, list[Examples]] = {SHIPPED: [], PUBLISHED: []}
    for knee in range(knees):
        for slab in simulate_slabs([seed, TRAINING_STREAM, knee], anatomy):
            for strips, voxels, truth in _lessons(slab, rng):
                region, draw = strips.region, (_PATCHES_A_SCAN, int(rng.integers(2**31)))
                columns, shares = labelled_shares(region, truth)
                patches = StripPatches(strips)
                drawn[SHIPPED].append(draw_examples(region, patches, columns, shares, *draw))
                if region.kind == Region.BOX:
                    # The thesis's network knows cartilage, but not whose it is.
                    shares = region.sample(only(truth.labels, CARTILAGES) > 0)[columns]
                    squares = SquarePatches(strips, voxels)
                    drawn[PUBLISHED].append(draw_examples(region, squares, columns, shares, *draw))
    for path, parts in drawn.items():
        classifier = train_anew(_shuffled(parts, rng), iterations, seed)
        classifier.save(path)
        typer.echo(f"{path}: mean squared error {classifier.losses[-1]:.4f}")


if __name__ == "__main__":
    typer.run(train_classifiers)
