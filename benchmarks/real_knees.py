"""The real knees that the benchmarks read, and sheets of their slices with outlines."""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import cartcore
from cartcore.tissues import SOFT_TISSUES

SHARED = Path(os.environ.get("CARTCORE_SHARED", Path(__file__).parents[2] / "shared"))
KNEES = SHARED / "knees"
OAI = SHARED / "anatomy" / "oai"
SCANS = {
    "DESS": ("dess.zip", None),
    "T1ρ": ("t1rho.zip", None),
    "PD fat-sat": ("clinical_study.zip", 3),
    "T1": ("clinical_study.zip", 6),
    "Multi-echo": ("multi_echo.zip", None),
}
LABELS = {tissue.word: tissue.value for tissue in SOFT_TISSUES}
_COLOURS = {tissue.value: tissue.colour for tissue in SOFT_TISSUES}


def load_scan(name):
    file, number = SCANS[name]
    return cartcore.load(KNEES / file, series=number)


def write_sheet(path, tiles, across=4):
    """Each tile is a slice, the labels found in it, and published labels (dotted) or None."""
    figure, axes = plt.subplots(-(-len(tiles) // across), across, layout="constrained")
    drawn = np.any([np.isin(found, list(_COLOURS)) for _, found, _ in tiles], axis=0)
    (box,) = ndimage.find_objects(ndimage.maximum_filter(drawn, len(drawn) // 20).astype(int))
    white = np.percentile([image[box] for image, _, _ in tiles], 99.3)
    for axis in axes.flat:
        axis.axis("off")
    for axis, (image, found, published) in zip(axes.flat, tiles, strict=False):
        axis.imshow(image[box], "gray", vmin=0, vmax=white, interpolation="bicubic")
        for label, colour in _COLOURS.items():
            axis.contour(found[box] == label, [0.5], colors=colour, linewidths=0.6)
            if published is not None:
                outline = published[box] == label
                axis.contour(outline, [0.5], colors="red", linewidths=0.6, linestyles="dotted")
    height, width = drawn[box].shape
    figure.set_size_inches(4 * across, 4 * height / width * axes.size / across)
    figure.savefig(path, dpi=110)
    plt.close(figure)
