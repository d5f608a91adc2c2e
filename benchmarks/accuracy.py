"""Score every method against the truth of simulated knees, as `cartcore segment` runs it.

python benchmarks/accuracy.py         the 30 held-out anatomies
python benchmarks/accuracy.py 1 13    anatomies for tuning, which the U-Net was trained on
"""

import argparse

import control
import numpy as np
import pandas as pd
from real_knees import LABELS, OAI
from speed_tools import print_table

from cartcore.measure.agreement import compare
from cartcore.measure.agreement.overlap import dice
from cartcore.measure.agreement.statistics import paired_statistics
from cartcore.measure.footprint import TOTAL
from cartcore.methods.registry import DEFAULT_METHODS, Preset
from cartcore.segmentation import Cartilage, Segmentation
from cartcore.series import Side
from cartcore.simulate.knee import simulate_knee
from cartcore.study import Study
from cartcore.tissues import Label
from cartcore.training.oai import HELD_OUT_KNEES, real_joint

RUNS = [
    "unet",
    *Preset.BOTH.applied_to(["bssm", "nncm", "acmm"]),
    control.NAME,
]


def benchmark_knee(seed):
    """The OAI knee of that number. Half have bright fluid, half get arthritis and half are left."""
    return simulate_knee(
        5000 + seed,
        real=real_joint(OAI, seed),
        shape=(62, 384, 384),
        bright_fluid=bool(seed & 1),
        arthritic=bool(seed & 2),
        side=Side.LEFT if seed & 4 else Side.RIGHT,
    )


def score(seed):
    knee = benchmark_knee(seed)
    study = Study(knee.series)
    for method in RUNS:
        if method == control.NAME:
            found = Segmentation(control.fixed_layer(study.scene("bssm")), knee.series.grid, method)
        else:
            found = study.run(method)
        parts = compare(found, knee.truth).parts
        menisci = [each.labels == Label.MENISCI for each in (found, knee.truth)]
        yield {
            "method": method,
            "fluid": "bright fluid" if seed & 1 else "dark fluid",
            "health": "arthritic" if seed & 2 else "healthy",
            **{cartilage.value: parts[cartilage].dice for cartilage in Cartilage},
            "menisci": dice(*menisci) if method == "unet" else np.nan,
            **{f"{part} volume": parts[part].volume_error_percent for part in Cartilage},
            "area_error": parts[TOTAL].area_error_percent,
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
                *(
                    f"{knees[part].mean():.3f} ({knees[part].min():.2f})".replace("nan (nan)", "")
                    for part in LABELS
                ),
                f"{knees.area_error.mean():.1f} %",
                f"{paired_statistics(*areas).r_squared.value:.3f}",
                " / ".join(f"{knees[f'{part} volume'].mean():+.1f}" for part in Cartilage) + " %",
            ]
        )
    print_table(["Method", *map(str.title, LABELS), "Area error", "Area r²", "Volume error"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "seeds",
        type=int,
        nargs="*",
        default=[HELD_OUT_KNEES.start, HELD_OUT_KNEES.stop],
        help="first and end",
    )
    scores = pd.DataFrame(row for seed in range(*parser.parse_args().seeds) for row in score(seed))
    print_scores(scores, ["method"])
    by_default = scores[scores.method.isin(DEFAULT_METHODS)].sort_values("method", kind="stable")
    for kind in ("fluid", "health"):
        print_scores(by_default, ["method", kind])


if __name__ == "__main__":
    main()
