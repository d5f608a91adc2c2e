"""Paint full-thickness holes into the real knees, and see how much is still called cartilage.

python benchmarks/holes.py [--method unet] [--model FILE] [--scans DESS,T1]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from real_knees import SCANS, load_scan
from speed_tools import print_table

import cartcore
from cartcore.segmentation import Cartilage

FILLS = {"bright": 1.8, "grey": 0.6, "dark": 0.15}
"""As shares of the cartilage's median signal in the hole."""
DIAMETERS_MM = (8, 16)


def centres_mm(points_mm):
    """By cartilage: the patella's middle, and each plateau's with the condyle that faces it."""

    def nearest(cartilage, target_mm):
        own = points_mm[cartilage]
        return own[np.linalg.norm(own - target_mm, axis=1).argmin()]

    tibial = points_mm[Cartilage.TIBIAL]
    is_low = tibial[:, 0] < np.percentile(tibial[:, 0], [1, 99]).mean()
    plateaus = [np.median(tibial[half], axis=0) for half in (is_low, ~is_low)]
    targets = dict.fromkeys(Cartilage, plateaus)
    targets[Cartilage.PATELLAR] = [np.median(points_mm[Cartilage.PATELLAR], axis=0)]
    return {each: [nearest(each, target) for target in targets[each]] for each in Cartilage}


def noise_level(voxels, hole):
    """From the differences between neighbouring pixels of the cartilage along the rows."""
    steps = np.diff(voxels, axis=2)[hole[..., 1:] & hole[..., :-1]]
    return 1.48 * np.median(np.abs(steps)) / np.sqrt(2)


def still_cartilage(series, method, model):
    """By fill and diameter, the per cent of each of the five holes that keeps its label."""
    intact = cartcore.Study(series, model=model).run("unet")
    indices = {each: np.argwhere(intact.mask(each)) for each in Cartilage}
    points_mm = {each: indices[each] * series.spacing_mm for each in Cartilage}
    rng = np.random.default_rng(0)
    shares = {(fill, diameter_mm): [] for fill in FILLS for diameter_mm in DIAMETERS_MM}
    for cartilage, centres in centres_mm(points_mm).items():
        for (fill, diameter_mm), found in shares.items():
            voxels, holes = series.voxels.copy(), []
            for centre in centres:
                within = np.linalg.norm(points_mm[cartilage] - centre, axis=1) < diameter_mm / 2
                hole = np.zeros(voxels.shape, dtype=bool)
                hole[tuple(indices[cartilage][within].T)] = True
                level = FILLS[fill] * np.median(voxels[hole])
                voxels[hole] = np.abs(rng.normal(level, noise_level(voxels, hole), hole.sum()))
                holes.append(hole)
            labels = cartcore.Study(replace(series, voxels=voxels), model=model).run(method).labels
            found += [
                100 * np.isin(labels[hole], [c.label for c in Cartilage]).mean() for hole in holes
            ]
    return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="unet")
    parser.add_argument("--model", type=Path, help="other weights than the shipped ones")
    parser.add_argument("--scans", default=",".join(SCANS))
    given = parser.parse_args()
    print("Each cell gives two femoral holes, two tibial ones and the patellar one, in per cent.\n")
    rows = [
        [scan, *(" ".join(f"{share:.0f}" for share in holes) for holes in shares.values())]
        for scan in given.scans.split(",")
        for shares in [still_cartilage(load_scan(scan), given.method, given.model)]
    ]
    print_table(["Scan", *(f"{fill}, {mm} mm" for fill in FILLS for mm in DIAMETERS_MM)], rows)


if __name__ == "__main__":
    main()
