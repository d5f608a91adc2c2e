"""Find the bones of a series with the U-Net, and refuse what is no knee."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import numpy as np
from scipy import ndimage

from cartcore.anatomy.bones import Anatomy
from cartcore.errors import InputError
from cartcore.locate.channels import ARTICULAR_BIT, FIBULA
from cartcore.locate.model import load_model
from cartcore.locate.predict import Prediction, find_joint, predict
from cartcore.progress import Progress, portion, silent
from cartcore.segmentation import Labels, Mask
from cartcore.series import Grid, Series
from cartcore.threads import thread_count
from cartcore.tissues import BONES, CARTILAGES, Label, only

_WIDEST_KNEE_MM = 130.0
_LEAST_SHARE_OF_BONE = 0.2
_LEAST_PIECE_MM2 = 8.0

NO_KNEE = (
    "No knee was found in this image. CartCore needs a sagittal MR series of one knee, with the "
    "joint in view. If this is one, check that its pixel spacing and orientation are right."
)


@dataclass(frozen=True, eq=False)
class Located:
    """`network_labels` hold the network's cartilage and menisci too, which only `unet` may see."""

    anatomy: Anatomy
    network_labels: Labels


def locate(series: Series, progress: Progress = silent, model: Path | None = None) -> Located:
    """Run the network, the shipped one unless `model` names another, and tidy its labels in 3D."""
    progress(0, "Finding the joint")
    network, grid = load_model(model), series.grid
    joint = find_joint(series, network)
    if joint is None:
        raise InputError(NO_KNEE)
    found = predict(series, network, joint.window, joint.slices, portion(progress, 0.15, 0.95))
    if found.upright < 0:
        raise InputError(NO_KNEE)

    located = _tidied(found, grid)
    holding = np.flatnonzero((located.anatomy.bones[found.box] == Label.FEMUR).any(axis=(1, 2)))
    if holding.size and np.ptp(holding) * grid.spacing_mm[0] > _WIDEST_KNEE_MM:
        raise InputError(
            "This series holds two knees, or its slice spacing is wrong. "
            "Save each knee's slices as a series of its own, or correct the spacing."
        )
    return located


def _tidied(found: Prediction, grid: Grid) -> Located:
    """The U-Net's labels on the whole grid, less the islands."""
    classes = found.codes & np.uint8(ARTICULAR_BIT - 1)
    groups = [*((tissue, Label(tissue.bone)) for tissue in CARTILAGES), (Label.MENISCI,)]
    with ThreadPoolExecutor(thread_count()) as pool:
        tidy = reduce(np.bitwise_or, pool.map(partial(_less_islands, classes, grid), groups))
    labels, bones = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.uint8)
    articular, fibula = np.zeros(grid.shape, bool), np.zeros(grid.shape, bool)
    labels[found.box] = tidy
    bones[found.box] = only(tidy, BONES)
    marked = _to_the_surface(found.codes > ARTICULAR_BIT, grid)
    articular[found.box] = marked & (bones[found.box] > 0)
    fibula[found.box] = classes == FIBULA
    return Located(Anatomy(grid, bones, articular, fibula), labels)


def _less_islands(classes: Labels, grid: Grid, tissues: tuple[Label, ...]) -> Labels:
    """The menisci, or a cartilage and its bone, less the pieces that are too small to be true."""
    own = only(classes, tissues)
    if own.any():
        rows, columns = (np.flatnonzero(own.any(axis=axes)) for axes in ((0, 2), (0, 1)))
        boxed = own[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        if tissues[0].bone:
            # A few slices can cut one bone into pieces of like size, so the largest will not do.
            boxed *= _large_pieces(boxed > 0, share_of_largest=_LEAST_SHARE_OF_BONE)
        soft = boxed == tissues[0].value
        boxed *= ~soft | _large_pieces(soft, least_voxels=_LEAST_PIECE_MM2 / grid.pixel_area_mm2)
    return own


def _large_pieces(mask: Mask, share_of_largest: float = 0, least_voxels: float = 0) -> Mask:
    pieces = ndimage.label(mask)[0][mask]
    sizes = np.bincount(pieces, minlength=1)
    large = np.zeros_like(mask)
    large[mask] = (sizes >= max(share_of_largest * sizes.max(), least_voxels))[pieces]
    return large


def _to_the_surface(articular: Mask, grid: Grid) -> Mask:
    """The network's mark can stop just short of its own bone's border: grow it by 0.6 mm."""
    for axis in (1, 2):
        grown = np.moveaxis(articular, axis, 0)
        for _ in range(max(round(0.6 / grid.spacing_mm[axis]), 1)):
            grown[1:] |= grown[:-1]
            grown[:-1] |= grown[1:]
    return articular
