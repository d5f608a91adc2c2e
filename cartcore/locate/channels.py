"""What the network takes and gives: shared by training and running."""

import numpy as np
from numpy.typing import NDArray

from cartcore.tissues import Label

PIXEL_MM = 0.4
SIZE_MULTIPLE = 32
FIBULA = len(Label)
CLASSES = FIBULA + 1
"""Each label, and the fibula. One more output marks the bone under the joint surface."""
ARTICULAR_BIT = 16


def neighbour_indices(index: int, slices: int, slice_spacing_mm: float) -> NDArray[np.intp]:
    """The slice itself, then those nearest to 1.5 mm and to 4.5 mm away on either side."""
    near, far = (max(1, round(distance_mm / slice_spacing_mm)) for distance_mm in (1.5, 4.5))
    return np.clip(index + np.array([0, -near, near, -far, far]), 0, slices - 1)
