"""Paint full-thickness holes into the real knees, and see how much is still called cartilage.

python benchmarks/holes.py [--methods unet,bssm] [--model FILE] [--scans DESS,T1]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from real_knees import SCANS, load_scan
from speed_tools import print_table

import cartcore
from cartcore.methods.registry import DEFAULT_METHODS
from cartcore.segmentation import Cartilage
from cartcore.tissues import CARTILAGES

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


def still_cartilage(series, methods, model):
    """By method, fill and diameter, the per cent of each of the five holes that keeps a label."""
    intact = cartcore.Study(series, model=model).run("unet")
    indices = {each: np.argwhere(intact.mask(each)) for each in Cartilage}
    points_mm = {each: indices[each] * series.spacing_mm for each in Cartilage}
    rng = np.random.default_rng(0)
    shares = defaultdict(lambda: defaultdict(list))
    for cartilage, centres in centres_mm(points_mm).items():
        for fill, diameter_mm in product(FILLS, DIAMETERS_MM):
            voxels, holes = series.voxels.copy(), []
            for centre in centres:
                within = np.linalg.norm(points_mm[cartilage] - centre, axis=1) < diameter_mm / 2
                hole = np.zeros(voxels.shape, dtype=bool)
                hole[tuple(indices[cartilage][within].T)] = True
                level = FILLS[fill] * np.median(voxels[hole])
                voxels[hole] = np.abs(rng.normal(level, noise_level(voxels, hole), hole.sum()))
                holes.append(hole)
            study = cartcore.Study(replace(series, voxels=voxels), model=model)
            study.choose_methods(methods)
            study.update()
            for method in study.results:
                labels = study.automatic(method).labels
                kept = [100 * np.isin(labels[hole], CARTILAGES).mean() for hole in holes]
                shares[method][fill, diameter_mm] += kept
    return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default=",".join(DEFAULT_METHODS))
    parser.add_argument("--model", type=Path, help="other weights than the shipped ones")
    parser.add_argument("--scans", default=",".join(SCANS))
    given = parser.parse_args()
    methods = given.methods.split(",")
    print("Each cell gives the mean of five holes, and the worst in brackets, in per cent.\n")
    rows = [
        [
            scan,
            f"`{method}`",
            *(f"{np.mean(five):.0f} ({max(five):.0f})" for five in shares.values()),
        ]
        for scan in given.scans.split(",")
        for method, shares in still_cartilage(load_scan(scan), methods, given.model).items()
    ]
    print_table(
        ["Scan", "Method", *(f"{fill}, {mm} mm" for fill in FILLS for mm in DIAMETERS_MM)], rows
    )


if __name__ == "__main__":
    main()
