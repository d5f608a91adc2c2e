"""The worst errors of morphometry on shells of known size: `python -m benchmarks.shells`."""

from itertools import product

import numpy as np

from cartcore.measure.morphometry import measure_morphometry
from tests.measure.morphometry.shells import SHAPES, shell

CASES = {
    "On bone": {},
    "With a hole of 12 mm": {"hole_mm": 6},
    "With a gap of 0.6 mm over the bone": {"gap_mm": 0.6},
    "Without bone": {"bone": False},
    "Slices 0.7 mm apart": {"spacing_mm": (0.7, 0.365, 0.365)},
    "Slices 4.3 mm apart": {"spacing_mm": (4.3, 0.4, 0.4), "tilt_degrees": (10, 5, 8)},
    "Tilted 35° across the slices": {"tilt_degrees": (5, 0, 35)},
}


def errors(shape, thickness_mm, options):
    truth = shell(shape, thickness_mm, **options)
    row = measure_morphometry(truth.segmentation).rows["femoral"]
    return (
        row["thickness_mm"] - thickness_mm,
        100 * (row["covered_area_mm2"] / (truth.area_mm2 - truth.hole_mm2) - 1),
        100 * (row["volume_mm3"] / truth.volume_mm3 - 1),
        row["denuded_percent"] - 100 * truth.hole_mm2 / truth.area_mm2,
    )


if __name__ == "__main__":
    print("| Shells | ThCcAB (mm) | cAB (%) | VC (%) | dAB (points) |\n|---|--:|--:|--:|--:|")
    for title, options in CASES.items():
        found = [errors(*case, options) for case in product(SHAPES, (1, 2.5, 4))]
        thickness, *others = np.abs(found).max(axis=0)
        rest = " | ".join("" if np.isnan(value) else f"{value:.1f}" for value in others)
        print(f"| {title} | {thickness:.3f} | {rest} |", flush=True)
