"""From tracings to a shape model: outlines, landmarks, modes, and the image at each landmark."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.io.sources.atomic import write_file
from cartcore.methods.cheong.appearance import patches_at, profiles_at
from cartcore.methods.cheong.crop import Image, Values, cut_crop, values_at
from cartcore.methods.cheong.outline import PIXEL_MM, PlateOutline, outlines_of, to_points
from cartcore.methods.cheong.parameters import TibialParameters
from cartcore.methods.cheong.plateau import Plateau
from cartcore.methods.cheong.shape_model import BACK_END, PROFILE_LENGTH, ShapeModel
from cartcore.progress import Progress, portion, silent
from cartcore.segmentation import Cartilage, Segmentation
from cartcore.series import Series, Spacing
from cartcore.training.examples import find_examples
from cartcore.training.shapes.landmarks import place_landmarks
from cartcore.training.shapes.statistics import align_to, principal_modes, procrustes_mean

FEWEST_OUTLINES = 20
MOST_OUTLINES = 3000
KEPT_VARIANCE = 0.995

_MARROW_DEPTHS_MM = np.linspace(1, 3, 5)
_PROFILE_NOISE = 1e-4

Tracing = tuple[Series, Segmentation]


def train_shape_model(data: Path, out: Path, progress: Progress = silent) -> ShapeModel:
    """Fit a model to the images and label maps in the folder `data`, and write it to `out`."""
    examples = find_examples(data)

    def tracings() -> Iterator[Tracing]:
        for done, example in enumerate(examples):
            progress(0.8 * done / len(examples), "Reading tracings")
            yield example.load()

    model = fit_shape_model(tracings(), portion(progress, 0.8, 1))
    write_file(out, model.to_bytes())
    return model


def fit_shape_model(tracings: Iterable[Tracing], progress: Progress = silent) -> ShapeModel:
    """Fit to the tibial cartilage of every traced slice, or of a fair sample of very many."""
    examples = _sample(example for tracing in tracings for example in _examples(*tracing))
    if len(examples) < FEWEST_OUTLINES:
        raise InputError(
            f"A shape model needs tibial cartilage on at least {FEWEST_OUTLINES} slices, and this "
            f"has it on {len(examples)}. Trace more slices."
        )
    outlines, images = zip(*examples, strict=True)
    shapes = place_landmarks(outlines, progress)
    mean = procrustes_mean(shapes)
    variances, modes = principal_modes(align_to(shapes, mean))
    if variances[0] < 1e-12:
        raise InputError("All the outlines have the same shape. Trace different slices.")
    kept = np.searchsorted(np.cumsum(variances), KEPT_VARIANCE * variances.sum()) + 1

    placed = list(zip(images, shapes, strict=True))
    profiles = np.array([profiles_at(image, shape)[:, 0] for image, shape in placed])
    covariances = np.array([np.cov(each, rowvar=False) for each in profiles.swapaxes(0, 1)])
    return ShapeModel(
        mean=mean,
        modes=modes[:kept],
        variances=variances[:kept],
        total_variance=float(variances.sum()),
        length_mm=float(np.abs(shapes[:, BACK_END] - shapes[:, 0]).mean() * PIXEL_MM),
        patches=np.mean([patches_at(image, shape) for image, shape in placed], axis=0),
        profiles=profiles.mean(axis=0),
        profile_covariances=covariances + _PROFILE_NOISE * np.eye(PROFILE_LENGTH),
        outline_count=len(shapes),
    )


def _examples(series: Series, tracing: Segmentation) -> Iterator[tuple[PlateOutline, Image]]:
    """Each outline with the crop that a search would see, and counted from its corner."""
    for index in np.flatnonzero(tracing.slice_is_labelled):
        pixels = series.voxels[index]
        mask = tracing.labels[index] == Cartilage.TIBIAL.label
        for outline in outlines_of(mask, series.spacing_mm):
            plateau = Plateau((outline.lower,), levels=_levels(pixels, series.spacing_mm, outline))
            ends = outline.lower[[0, -1]]
            crop = cut_crop(pixels, series.spacing_mm, ends, plateau, TibialParameters())
            origin = crop.origin
            yield PlateOutline(outline.upper - origin, outline.lower - origin), crop.image


def _levels(
    pixels: NDArray[np.float32], spacing_mm: Spacing, outline: PlateOutline
) -> tuple[float, float]:
    """The grey levels of the marrow under an outline and of the cartilage in it."""

    def grey(curves: NDArray) -> Values:
        rows, columns = to_points(curves.ravel(), spacing_mm).T
        return values_at(pixels.astype(float), columns + 1j * rows).reshape(curves.shape)

    marrow = grey(outline.lower + 1j * _MARROW_DEPTHS_MM[:, None] / PIXEL_MM)
    cartilage = grey(np.linspace(outline.lower, outline.upper, 5))
    return float(np.median(marrow)), float(np.median(cartilage.max(axis=0)))


def _sample(examples: Iterable[tuple[PlateOutline, Image]]) -> list[tuple[PlateOutline, Image]]:
    """A seeded reservoir sample, so that hundreds of knees fit in memory."""
    rng = np.random.default_rng(0)
    kept: list[tuple[PlateOutline, Image]] = []
    for seen, example in enumerate(examples):
        if seen < MOST_OUTLINES:
            kept.append(example)
        elif (place := rng.integers(seen + 1)) < MOST_OUTLINES:
            kept[place] = example
    return kept
