"""Score every method against the truth of simulated knees, as `cartcore segment` runs it.

python benchmarks/accuracy.py              the 20 held-out knees
python benchmarks/accuracy.py 1000 1012    knees for tuning
"""

import argparse

import numpy as np
import pandas as pd
from speed_tools import print_table

from cartcore.measure.agreement import compare
from cartcore.measure.agreement.statistics import paired_statistics
from cartcore.measure.footprint import TOTAL
from cartcore.segmentation import Cartilage
from cartcore.series import Side
from cartcore.simulate.knee import simulate_knee
from cartcore.study import Study

RUNS = [
    *((method, region) for region in ("band", "box") for method in ("bssm", "nncm", "acmm")),
    ("unet", "band"),
]


def benchmark_knee(seed):
    """Of any eight seeds in a row, half have bright fluid, half arthritis and half are left."""
    return simulate_knee(
        seed,
        shape=(62, 384, 384),
        bright_fluid=bool(seed & 1),
        arthritic=bool(seed & 2),
        side=Side.LEFT if seed & 4 else Side.RIGHT,
    )


def score(seed):
    knee = benchmark_knee(seed)
    study = Study(knee.series)
    for method, region in RUNS:
        parts = compare(study.run(method, region=region), knee.truth).parts
        yield {
            "method": method if method == "unet" else f"{method}, {region}",
            "fluid": "bright fluid" if seed & 1 else "dark fluid",
            "health": "arthritic" if seed & 2 else "healthy",
            **{cartilage.value: parts[cartilage].dice for cartilage in Cartilage},
            "area_error": parts[TOTAL].area_error_percent,
            "volume_error": parts[TOTAL].volume_error_percent,
            "true_mm2": parts[TOTAL].pairs.reference_mm2,
            "found_mm2": parts[TOTAL].pairs.measured_mm2,
        }


def print_scores(scores, by):
    rows = []
    for names, knees in scores.groupby(by, sort=False):
        areas = (np.concatenate(knees[column].tolist()) for column in ("true_mm2", "found_mm2"))
        rows.append(
            [
                ", ".join(names),
                *(f"{knees[part].mean():.3f} ({knees[part].min():.2f})" for part in Cartilage),
                f"{knees.area_error.mean():.1f} %",
                f"{paired_statistics(*areas).r_squared.value:.3f}",
                f"{knees.volume_error.mean():+.1f} %",
            ]
        )
    dice = [f"{cartilage.title()} Dice" for cartilage in Cartilage]
    print_table(["Method", *dice, "Area error", "Area r²", "Volume error"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=[5000, 5020], help="first and end")
    scores = pd.DataFrame(row for seed in range(*parser.parse_args().seeds) for row in score(seed))
    print_scores(scores, ["method"])
    by_default = scores[~scores.method.str.endswith("box")].sort_values("method", kind="stable")
    for kind in ("fluid", "health"):
        print_scores(by_default, ["method", kind])


if __name__ == "__main__":
    main()
