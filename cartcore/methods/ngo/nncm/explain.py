"""NNCM's internals on a slice. `classifier_of` holds its patches and its learning curve."""

import numpy as np
from numpy.typing import NDArray

from cartcore.methods.interface import Points, Scene
from cartcore.methods.ngo.nncm.classifier import classifier_of, probabilities_of
from cartcore.methods.ngo.nncm.parameters import ClassifierParameters
from cartcore.methods.strips import on_slice, region_of


def probability_map(
    scene: Scene, parameters: ClassifierParameters, slice_index: int
) -> NDArray[np.float32]:
    """The classifier's output on the slice's pixels; NaN outside the search region."""
    region = region_of(scene)
    probabilities = probabilities_of(scene, parameters)
    return on_slice(region, probabilities, region.strips_in(slice_index))


def patch_centres(
    scene: Scene, parameters: ClassifierParameters
) -> tuple[NDArray[np.intp], Points]:
    """The slice index and the pixel at which each training patch was cut."""
    region, training = region_of(scene), classifier_of(scene, parameters).training
    centres_mm = region.points_mm(training.columns, region.depths_mm[training.depths])
    return region.slice_indices[training.columns], region.to_pixels(centres_mm)
