"""Score the methods on simulated knees scanned in the ways that users' own often are.

python benchmarks/hard_scans.py
"""

import argparse
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np
from real_knees import OAI
from speed_tools import print_table

from cartcore.errors import InputError
from cartcore.geometry import bounding_box
from cartcore.measure.agreement import compare
from cartcore.measure.footprint import TOTAL
from cartcore.segmentation import Cartilage
from cartcore.series import Grid, Side
from cartcore.simulate import knee as simulator
from cartcore.simulate.contrast import draw_contrast
from cartcore.simulate.materials import Material
from cartcore.study import Study
from cartcore.tissues import CARTILAGES, is_among
from cartcore.training.oai import real_joint

CARTILAGE_GREY = 80
VIEW_MM = np.array([93, 120, 120])


def clipped_to_8_bits(voxels):
    return np.rint(np.minimum(voxels * (255 / CARTILAGE_GREY), 255))


def noisier(voxels):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *voxels.shape), np.float32)
    return np.hypot(voxels + 0.15 * CARTILAGE_GREY * real, 0.15 * CARTILAGE_GREY * imaginary)


def around_the_cartilage(truth):
    _, *in_plane = bounding_box(is_among(truth.labels, CARTILAGES))
    return slice(None), *(slice(max(span.start - 8, 0), span.stop + 8) for span in in_plane)


def richest_slice(truth):
    index = np.prod([truth.mask(part).sum(axis=(1, 2)) for part in Cartilage], axis=0).argmax()
    return slice(index, index + 1), slice(None), slice(None)


@dataclass(frozen=True)
class Condition:
    """`signals` overrule the sequence's own, with the cartilage's middle zone as 1."""

    title: str
    sequence: str
    spacing_mm: tuple = (1.5, 0.3125, 0.3125)
    signals: dict = field(default_factory=dict)
    spoil: object = np.asarray
    crop: object = lambda truth: (slice(None),) * 3


_NEIGHBOURS = (
    Material.SYNOVIUM,
    Material.FLUID,
    Material.MUSCLE,
    Material.MENISCUS,
    Material.LIGAMENT,
)
CONDITIONS = [
    Condition(
        "Every neighbour under half as bright", "spgr", signals=dict.fromkeys(_NEIGHBOURS, 0.4)
    ),
    Condition(
        "8 bits, cartilage clipped, synovium at 90 %",
        "spgr",
        (1.0, 0.39, 0.39),
        {Material.SYNOVIUM: 0.9},
        clipped_to_8_bits,
    ),
    Condition(
        "Noisy 0.7 mm DESS, grey marrow",
        "dess",
        (0.7, 0.365, 0.365),
        {Material.MARROW: 0.3, Material.FAT: 0.35},
        noisier,
    ),
    Condition("PD fat-sat, 4 mm", "pd-fs", (4.0, 0.42, 0.42)),
    Condition("T1 with bright marrow, 3 mm", "t1", (3.0, 0.42, 0.42)),
    Condition("Cropped to the joint", "dess", (3.0, 0.42, 0.42), crop=around_the_cartilage),
    Condition("A single slice", "dess", (3.0, 0.42, 0.42), crop=richest_slice),
]


def scanned(condition, seed):
    def contrast(rng, sequence):
        signal = draw_contrast(rng, sequence)
        signal[list(condition.signals)] = list(condition.signals.values())
        return signal

    with patch.object(simulator, "draw_contrast", contrast):
        knee = simulator.simulate_knee(
            6000 + seed,
            real=real_joint(OAI, seed),
            shape=tuple(np.rint(VIEW_MM / condition.spacing_mm).astype(int).tolist()),
            spacing_mm=condition.spacing_mm,
            sequence=condition.sequence,
            arthritic=bool(seed & 1),
            side=Side.LEFT if seed & 2 else Side.RIGHT,
        )
    box = condition.crop(knee.truth)
    voxels = np.ascontiguousarray(condition.spoil(knee.series.voxels[box]), dtype=np.float32)
    grid = Grid.sagittal(voxels.shape, condition.spacing_mm)
    truth = replace(knee.truth, labels=knee.truth.labels[box].copy(), grid=grid)
    return replace(knee.series, voxels=voxels, grid=grid), truth


def scores(study, method, truth):
    """Mean Dice of the three cartilages, and the area error."""
    try:
        parts = compare(study.run(method), truth).parts
    except InputError:
        return np.nan, np.nan
    return np.mean([parts[part].dice for part in Cartilage]), parts[TOTAL].area_error_percent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=[271, 275], help="first and end")
    rows = []
    for condition in CONDITIONS:
        found = []
        for seed in range(*parser.parse_args().seeds):
            series, truth = scanned(condition, seed)
            study = Study(series)
            found.append([scores(study, method, truth) for method in ("unet", "acmm")])
        cells = (
            "refused" if np.isnan(overlap) else f"{overlap:.3f}, {error:.1f} %"
            for overlap, error in np.mean(found, axis=0)
        )
        rows.append([condition.title, *cells])
    print_table(["Scan", "`unet`", "`acmm`"], rows)


if __name__ == "__main__":
    main()
