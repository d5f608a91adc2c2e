"""What the image should look like at each landmark: the one difference between the shape models.

A matcher takes the current landmarks, and returns for each the places where it might go and how
badly the image fits there, as a negative log-likelihood.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from cartcore.methods.cheong.crop import Image, Values, values_at
from cartcore.methods.cheong.shape_model import PATCH_SIDE, PROFILE_LENGTH, Shape, ShapeModel

Matcher = Callable[[Shape], tuple[Shape, Values]]

_PATCH_SHARPNESS = 100.0
_MODEL_GRADIENT = 0.15  # root mean square, in cartilage contrast per pixel
_PROFILE_SHARPNESS = 0.5
_FLAT_PROFILE = 0.002  # keeps a perfectly flat profile from dividing by zero


def normals_of(shape: Shape) -> Shape:
    """Unit normals that point out of the outline."""
    tangents = np.concatenate([shape[1:], shape[:1]]) - np.concatenate([shape[-1:], shape[:-1]])
    return -1j * np.exp(1j * np.angle(tangents))


def sobel(image: Image) -> Image:
    """Equation 8, scaled to contrast per pixel and positive where it gets brighter downwards."""
    return ndimage.sobel(image, axis=0) / 8


def _square(side: int) -> Shape:
    steps = np.arange(side) - side // 2
    return steps + 1j * steps[:, None]


def patches_at(image: Image, shape: Shape) -> Values:
    return values_at(sobel(image), shape[:, None, None] + _square(PATCH_SIDE))


def profiles_at(image: Image, shape: Shape, reach: int = 0) -> Values:
    """Cootes's profiles, (landmarks, places, length), up to `reach` pixels along each normal."""
    count = PROFILE_LENGTH + 2 * reach
    steps = np.arange(count + 1) - count / 2
    derivatives = np.diff(values_at(image, shape[:, None] + normals_of(shape)[:, None] * steps))
    profiles = sliding_window_view(derivatives, PROFILE_LENGTH, axis=1)
    return profiles / (np.abs(profiles).sum(axis=2, keepdims=True) + _FLAT_PROFILE)


def patch_matcher(model: ShapeModel, image: Image, side: int, any_contrast: bool) -> Matcher:
    """The paper's search: every k × k patch of the 3k × 3k gradients around a landmark."""
    margin = (PATCH_SIDE - side) // 2
    means = model.patches[:, margin : margin + side, margin : margin + side].reshape(-1, side**2, 1)
    if any_contrast:
        strengths = np.sqrt(np.mean(means**2, axis=1, keepdims=True))
        means = means * _MODEL_GRADIENT / np.maximum(strengths, 1e-9)
    gradient = sobel(image)
    patches = sliding_window_view(np.pad(gradient, side // 2), (side, side))
    moves = _square(2 * side + 1).ravel()

    def match(shape: Shape) -> tuple[Shape, Values]:
        places = np.round(shape)[:, None] + moves
        rows = places.imag.astype(np.intp).clip(0, image.shape[0] - 1)
        columns = places.real.astype(np.intp).clip(0, image.shape[1] - 1)
        found = patches[rows, columns].reshape(*places.shape, -1)
        # The squared error, less the part that no place changes. Without the patch's own energy,
        # an edge stronger than the mean one counts as a better match, not a worse one.
        errors = -2 * (found @ means)[..., 0]
        if not any_contrast:
            errors += np.square(found).sum(axis=2)
        return places, errors * (_PATCH_SHARPNESS / side**2)

    return match


def profile_matcher(model: ShapeModel, image: Image, reach: int) -> Matcher:
    """Cootes's search: the Mahalanobis distance of the profile at each step along the normal."""
    precisions = np.linalg.inv(model.profile_covariances)
    steps = np.arange(-reach, reach + 1)

    def match(shape: Shape) -> tuple[Shape, Values]:
        deviations = profiles_at(image, shape, reach) - model.profiles[:, None]
        distances = np.sum((deviations @ precisions) * deviations, axis=2)
        return shape[:, None] + normals_of(shape)[:, None] * steps, _PROFILE_SHARPNESS * distances

    return match
