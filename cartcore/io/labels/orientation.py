"""Which way a label map lies when its file cannot say."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.geometry import Reorder
from cartcore.segmentation import Labels
from cartcore.series import Spacing
from cartcore.tissues import Label

_CLEARLY_BETTER = 1.15


def upright(labels: Labels, spacing_mm: Spacing) -> Reorder:
    """The in-plane turn that puts the tibia below the femur, and the trochlea in front."""
    femoral, tibial = (
        np.argwhere(labels == label.value) * spacing_mm
        for label in (Label.FEMORAL_CARTILAGE, Label.TIBIAL_CARTILAGE)
    )
    if not len(femoral) or not len(tibial):
        return Reorder()
    # The tibial plates are flat, so they spread least from top to bottom.
    vertical, horizontal = (1, 2) if tibial[:, 1].std() <= tibial[:, 2].std() else (2, 1)
    # Behind the trochlea, the notch leaves the middle of the femur bare.
    off_middle_mm = abs(femoral[:, 0] - femoral[:, 0].mean())
    trochlea = femoral[off_middle_mm <= np.quantile(off_middle_mm, 0.15)]
    return Reorder(
        (0, vertical, horizontal),
        (
            False,
            bool(tibial[:, vertical].mean() < femoral[:, vertical].mean()),
            bool(trochlea[:, horizontal].mean() > femoral[:, horizontal].mean() + 1),
        ),
    )


def fits_better_reversed(labels: Labels, voxels: NDArray[np.float32]) -> bool:
    """Whether the labels' outlines lie on clearly stronger edges in the other order of slices."""
    slices, rows, columns = np.nonzero(labels[:, 2:-1] != labels[:, 1:-2])

    def edge_strength(image: NDArray[Any]) -> float:
        return float(abs(image[slices, rows + 3, columns] - image[slices, rows, columns]).sum())

    return edge_strength(voxels[::-1]) > _CLEARLY_BETTER * edge_strength(voxels)
