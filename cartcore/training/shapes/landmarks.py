"""Landmarks placed by minimum description length (Thodberg 2003).

Each outline has two borders that share their ends. A few nodes slide along each border, the other
landmarks are spread evenly between them, and the nodes go where the whole set of outlines is
cheapest to describe by its principal modes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cartcore.methods.cheong.outline import PlateOutline, along
from cartcore.methods.cheong.shape_model import LANDMARKS, Shape
from cartcore.progress import Progress, silent
from cartcore.training.shapes.statistics import align_to, principal_modes, procrustes_mean

SPANS = 8  # between the nodes of one border
BORDER_SAMPLES = 129
PASSES = 12
PROBE = 0.002  # of a border's length
MOST_SLIDE = 0.35 / SPANS  # under half a span, so nodes keep their order
# Modes finer than this share of a shape's size count as noise: 0.3 pixels a landmark on a plate
# of 30 mm.
NOISE_VARIANCE = 0.002**2
EVEN_NODES = np.linspace(0, 1, SPANS + 1)


def place_landmarks(
    outlines: Sequence[PlateOutline], progress: Progress = silent, passes: int = PASSES
) -> Shape:
    """Landmarks of shape (outlines, 32); with no passes they are evenly spaced.

    Thodberg's cost is logarithmic in the modes above the noise, and linear in those below. He
    decomposes the covariance again for every trial move. The cost is concave in the covariance, so
    it also falls whenever an outline's Mahalanobis distance does, and that can be lowered for all
    outlines at once.
    """
    even = np.linspace(0, 1, BORDER_SAMPLES)
    borders = np.array([[along(o.upper, even), along(o.lower, even)] for o in outlines])
    slides = np.zeros((len(outlines), 2, SPANS + 1))
    for done in range(passes):
        progress(done / passes, "Placing landmarks")
        slides = _slide_nodes(borders, slides)
        # Left alone, the nodes would crowd where outlines differ least and describe nothing.
        slides -= slides.mean(axis=0)
    return _landmarks(borders, slides)


def _slide_nodes(borders: Shape, slides: NDArray[np.float64]) -> NDArray[np.float64]:
    """One Gauss–Newton step of each outline's nodes, kept if it lowers that outline's distance."""
    shapes = _landmarks(borders, slides)
    mean = procrustes_mean(shapes)
    variances, modes = principal_modes(align_to(shapes, mean))
    whitening = modes.view(np.float64).T / np.sqrt(np.maximum(variances, NOISE_VARIANCE))

    def deviations(trial: NDArray[np.float64]) -> NDArray[np.float64]:
        return (align_to(_landmarks(borders, trial), mean) - mean).view(np.float64) @ whitening

    nodes = np.eye(slides[0].size).reshape(-1, *slides[0].shape)
    nodes = nodes[nodes[:, :, 1:-1].any(axis=(1, 2))]  # the ends stay
    now = deviations(slides)
    slopes = np.stack([(deviations(slides + PROBE * node) - now) / PROBE for node in nodes], axis=1)
    steps = np.linalg.solve(slopes @ slopes.mT + np.eye(len(nodes)), -slopes @ now[..., None])
    trial = (slides + np.tensordot(steps[..., 0], nodes, 1)).clip(-MOST_SLIDE, MOST_SLIDE)
    better = np.square(deviations(trial)).sum(axis=1) < np.square(now).sum(axis=1)
    return np.where(better[:, None, None], trial, slides)


def _landmarks(borders: Shape, slides: NDArray[np.float64]) -> Shape:
    """Front end, upper border, back end, then the lower border back to the front."""
    even = np.linspace(0, 1, LANDMARKS // 2 + 1)
    spread = np.array([np.interp(even, EVEN_NODES, node) for node in np.eye(SPANS + 1)])
    samples = np.clip((EVEN_NODES + slides) @ spread, 0, 1) * (BORDER_SAMPLES - 1)
    before = np.minimum(samples.astype(int), BORDER_SAMPLES - 2)
    first, second = (np.take_along_axis(borders, before + i, axis=2) for i in (0, 1))
    points = first + (samples - before) * (second - first)
    return np.ascontiguousarray(np.hstack([points[:, 0, :-1], points[:, 1, :0:-1]]))
