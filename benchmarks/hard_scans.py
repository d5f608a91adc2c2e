"""Score the methods on simulated knees scanned in the ways that users' own often are.

python benchmarks/hard_scans.py
"""

import argparse
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np
from cartcore.simulate.tissues import Tissue
from speed_tools import print_table

from cartcore.errors import InputError
from cartcore.geometry import bounding_box
from cartcore.locate.model import SHIPPED_WEIGHTS
from cartcore.measure.agreement import compare
from cartcore.measure.footprint import TOTAL
from cartcore.segmentation import Cartilage
from cartcore.series import Grid, Side
from cartcore.simulate import knee as simulator
from cartcore.simulate.contrast import draw_contrast
from cartcore.study import Study

CARTILAGE_GREY = 80
VIEW_MM = np.array([93, 120, 120])


def clipped_to_8_bits(voxels):
    return np.rint(np.minimum(voxels * (255 / CARTILAGE_GREY), 255))


def noisier(voxels):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *voxels.shape), np.float32)
    return np.hypot(voxels + 0.15 * CARTILAGE_GREY * real, 0.15 * CARTILAGE_GREY * imaginary)


def around_the_cartilage(truth):
    _, *in_plane = bounding_box((truth.labels > 0) & (truth.labels % 2 == 0))
    return slice(None), *(slice(max(span.start - 8, 0), span.stop + 8) for span in in_plane)


def richest_slice(truth):
    index = np.prod([truth.mask(part).sum(axis=(1, 2)) for part in Cartilage], axis=0).argmax()
    return slice(index, index + 1), slice(None), slice(None)


@dataclass(frozen=True)
class Condition:
    """`signals` overrule the sequence's own, with superficial cartilage as 1."""

    title: str
    sequence: str
    spacing_mm: tuple = (1.5, 0.3125, 0.3125)
    signals: dict = field(default_factory=dict)
    spoil: object = np.asarray
    crop: object = lambda truth: (slice(None),) * 3


_NEIGHBOURS = (Tissue.SYNOVIUM, Tissue.FLUID, Tissue.MUSCLE, Tissue.MENISCUS, Tissue.LIGAMENT)
CONDITIONS = [
    Condition(
        "Every neighbour under half as bright", "spgr", signals=dict.fromkeys(_NEIGHBOURS, 0.4)
    ),
    Condition(
        "8 bits, cartilage clipped, synovium at 90 %",
        "spgr",
        (1.0, 0.39, 0.39),
        {Tissue.SYNOVIUM: 0.9},
        clipped_to_8_bits,
    ),
    Condition(
        "Noisy 0.7 mm DESS, grey marrow",
        "dess",
        (0.7, 0.365, 0.365),
        {Tissue.MARROW: 0.3, Tissue.FAT: 0.35},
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
            seed,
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
    parser.add_argument("seeds", type=int, nargs="*", default=[5100, 5104], help="first and end")
    rows = []
    for condition in CONDITIONS:
        found = []
        for seed in range(*parser.parse_args().seeds):
            series, truth = scanned(condition, seed)
            study, alone = Study(series), Study(series, model=SHIPPED_WEIGHTS)
            runs = (study, "unet"), (alone, "unet"), (study, "acmm")
            found.append([scores(*run, truth) for run in runs])
        cells = (
            "refused" if np.isnan(overlap) else f"{overlap:.3f}, {error:.1f} %"
            for overlap, error in np.mean(found, axis=0)
        )
        rows.append([condition.title, *cells])
    print_table(["Scan", "`unet`", "Without the border network", "`acmm`"], rows)


if __name__ == "__main__":
    main()
