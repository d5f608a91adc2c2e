"""Small knees made of boxes, whose areas and overlaps are known by counting."""

import numpy as np

from cartcore.anatomy.bones import Anatomy
from cartcore.segmentation import Segmentation
from cartcore.series import Grid, Series

GRID = Grid.sagittal((30, 96, 96), (3.0, 1.0, 1.0))
JOINT = slice(4, 26)


def box_labels():
    """Per slice: 160 mm² of femoral, 80 of tibial and, on the middle slices, 75 of patellar."""
    labels = np.zeros(GRID.shape, np.uint8)
    labels[JOINT, 10:46, 25:65] = 1
    labels[JOINT, 46:50, 25:65] = 2
    labels[JOINT, 50:52, 25:65] = 4
    labels[JOINT, 52:85, 25:65] = 3
    labels[10:20, 10:35, 4:14] = 5
    labels[10:20, 10:35, 14:17] = 6
    return labels


def result(name="bssm", labels=None, grid=GRID, **details):
    return Segmentation(box_labels() if labels is None else labels, grid, name, **details)


def box_anatomy():
    labels = box_labels()
    articular = np.zeros(GRID.shape, bool)
    articular[JOINT, 44:46, 25:65] = articular[JOINT, 52:54, 25:65] = True
    articular[10:20, 10:35, 12:14] = True
    return Anatomy(GRID, labels * (labels % 2), articular, np.zeros(GRID.shape, bool))


def box_series(marrow=0.1, noise=0.0, **details):
    """Cartilage at 1 and soft tissue at 0.5, with air at one edge."""
    voxels = np.array([0.5, marrow, 1, marrow, 1, marrow, 1])[box_labels()]
    voxels[:, :, 85:] = 0
    rng = np.random.default_rng(0)
    voxels = np.hypot(*rng.normal([[[[1]]], [[[0]]]] * voxels, noise))
    return Series(voxels.astype(np.float32), GRID, **details)
