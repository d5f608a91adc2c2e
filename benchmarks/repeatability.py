"""Measure each method's repeatability on simulated rescans, and write the figures that ship.

    python benchmarks/repeatability.py [--knees 12] [--first-seed 1900] [--methods unet,bssm]

Each knee is scanned twice, unchanged, in another pose and with other shading and noise. Every
second knee is arthritic, and every second pair of knees has bright fluid. Run this again whenever
the network's weights or a method change.
"""

import argparse
import json
from collections import defaultdict

import numpy as np

from cartcore.io.sources.atomic import write_file
from cartcore.measure.change import MEASURES, measure_change
from cartcore.measure.repeatability import FIGURES_FILE
from cartcore.methods.registry import METHODS, Preset
from cartcore.simulate.knee import simulate_knee
from cartcore.study import Study

SHAPE = (62, 352, 352)
SPACING_MM = (1.5, 0.3125, 0.3125)


def rescan_changes(seed, methods):
    """(method, region, measure, change) between two scans of one knee."""
    kind = {"arthritic": seed % 2 == 1, "bright_fluid": seed % 4 >= 2}
    studies = [
        Study(simulate_knee(seed, shape=SHAPE, spacing_mm=SPACING_MM, visit=visit, **kind).series)
        for visit in (0, 1)
    ]
    for method in methods:
        for study in studies:
            study.run(method)
        change = measure_change(*(study.morphometry(method) for study in studies))
        for region, row in change.rows.items():
            for measure in MEASURES:
                yield method, region, measure, row[f"change_{measure}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--knees", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=1900)
    parser.add_argument("--methods", default=",".join(Preset.IMPROVED.applied_to(METHODS)))
    options = parser.parse_args()

    changes = defaultdict(list)
    for seed in range(options.first_seed, options.first_seed + options.knees):
        for *key, change in rescan_changes(seed, options.methods.split(",")):
            if np.isfinite(change):
                changes[tuple(key)].append(change)
        print(f"Knee {seed} is done.", flush=True)

    sd = defaultdict(lambda: defaultdict(dict))
    for (method, region, measure), values in changes.items():
        if len(values) == options.knees:
            sd[method][region][measure] = round(float(np.sqrt(np.mean(np.square(values)) / 2)), 4)
    figures = {"simulated": True, "knees": options.knees, "first_seed": options.first_seed}
    figures |= {"spacing_mm": SPACING_MM, "sd": sd}
    write_file(FIGURES_FILE, (json.dumps(figures) + "\n").encode())

    regions = ("femoral", "tibial", "patellar", "MT", "LT", "cMF", "cLF")
    print("\nSD of ThCtAB between simulated rescans (mm)\n")
    print("| Method |", " | ".join(regions), "|\n|---|" + "--:|" * len(regions))
    for method, by_region in sd.items():
        values = [by_region.get(region, {}).get("thickness_total_mm") for region in regions]
        print(f"| {method} |", " | ".join("" if v is None else f"{v:.3f}" for v in values), "|")


if __name__ == "__main__":
    main()
