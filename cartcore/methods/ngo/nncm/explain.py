"""NNCM's output on a slice. `classifier_of` holds its patches and its learning curve."""

import numpy as np
from numpy.typing import NDArray

from cartcore.methods.interface import Scene
from cartcore.methods.ngo.nncm.inference import probabilities_of
from cartcore.methods.ngo.nncm.parameters import ClassifierParameters
from cartcore.methods.strips import on_slice, region_of


def probability_map(
    scene: Scene, parameters: ClassifierParameters, slice_index: int
) -> NDArray[np.float32]:
    """The classifier's output on the slice's pixels; NaN outside the search region."""
    region = region_of(scene)
    probabilities = probabilities_of(scene, parameters)
    return on_slice(region, probabilities, region.strips_in(slice_index))
