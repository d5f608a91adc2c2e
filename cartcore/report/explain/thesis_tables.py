"""Figures published in Ngo Quang Long's thesis (University of Tasmania, 2011), recomputed."""

import numpy as np
import pandas as pd

from cartcore.measure.agreement.statistics import (
    mean_absolute_error_percent,
    paired_statistics,
    total_error_percent,
)
from cartcore.methods.registry import title_of
from cartcore.report import style
from cartcore.report.agreement_charts import Pairs

# Table 6.1: the cartilage's area in pixels on 36 slices of one knee.
# fmt: off
MANUAL_PIXELS = (
    3740, 3565, 3559, 3670, 3790, 4820, 5590, 5550, 4590, 3520, 3710, 3800,
    3745, 3880, 3347, 3460, 3477, 3380, 3400, 2959, 2565, 2751, 2822, 3252,
    3031, 4060, 4980, 4651, 5753, 5571, 5722, 5157, 5287, 4982, 4803, 3759,
)
METHOD_PIXELS = {
    "bssm": (
        3757, 3846, 4042, 4398, 4079, 3849, 5012, 5500, 4321, 3810, 3923, 4011,
        3902, 4021, 3400, 1572, 3812, 3502, 3490, 3005, 2712, 2900, 2859, 3320,
        3002, 4310, 4211, 4602, 6120, 5912, 6220, 5011, 5122, 4723, 4412, 3320,
    ),
    "nncm": (
        3600, 3421, 3552, 3547, 3612, 4523, 5516, 5011, 4023, 3199, 3276, 3123,
        3566, 3742, 2918, 3122, 3014, 3155, 2977, 2516, 2413, 2676, 2812, 3011,
        2892, 4011, 3815, 4556, 5413, 5045, 5359, 5123, 4923, 4899, 4789, 3615,
    ),
    "acmm": (
        3745, 3579, 3575, 3699, 3848, 4818, 5626, 5534, 4649, 3543, 3768, 3807,
        3746, 3901, 3315, 3514, 3513, 3475, 3475, 2929, 2656, 2880, 2829, 3213,
        3116, 4121, 4055, 4700, 5851, 5641, 5849, 5247, 5299, 5080, 4939, 3843,
    ),
}
# fmt: on
PRINTED_R_SQUARED = {"bssm": 0.9995, "nncm": 0.9991, "acmm": 0.9991}


def published_trainers() -> pd.DataFrame:
    """Table 4.2, of 30 trials; for the two slowest trainers, the single trial of Table 4.1."""
    return pd.DataFrame(
        [
            ("Polak–Ribière", "23 of 30", 1.67, 0.133507),
            ("Fletcher–Reeves", "13 of 30", 1.7101, 0.130638),
            ("Powell–Beale", "21 of 30", 1.5836, 0.132037),
            ("Scaled conjugate gradient", "30 of 30", 3.654, 0.13056),
            ("BFGS", "one trial", 240, 0.14801),
            ("One-step secant", "29 of 30", 1.7723, 0.15309),
            ("Levenberg–Marquardt", "one trial", 210, 0.16421),
        ],
        columns=["Trainer", "Converged", "Mean time (s)", "Mean MSE"],
    )


def published_areas() -> pd.DataFrame:
    methods = {title_of(name): pixels for name, pixels in METHOD_PIXELS.items()}
    return pd.DataFrame({"Slice": _slice_numbers(), **methods, "Manual": MANUAL_PIXELS})


def published_pairs() -> list[Pairs]:
    """Each method's areas against the manual ones."""
    manual = np.array(MANUAL_PIXELS, dtype=float)
    return [
        Pairs(
            title_of(name),
            manual,
            np.array(pixels, dtype=float),
            paired_statistics(manual, pixels),
            _slice_numbers(),
            style.colour_of(name),
        )
        for name, pixels in METHOD_PIXELS.items()
    ]


def recomputed_statistics() -> pd.DataFrame:
    """A column of text for each method, and a row for each statistic."""
    columns = {}
    for pairs, printed in zip(published_pairs(), PRINTED_R_SQUARED.values(), strict=True):
        fit, areas = pairs.statistics, (pairs.reference, pairs.measured)
        columns[pairs.name] = {
            "R² as the thesis prints it": f"{printed:.4f}",
            "Pearson r²": f"{fit.r_squared.value:.3f}",
            "95 % interval of r²": f"{fit.r_squared.low:.2f} to {fit.r_squared.high:.2f}",
            "Least-squares slope": f"{fit.slope.value:.4f}",
            "Intercept (pixels)": f"{fit.intercept.value:.1f}",
            "Slope through the origin": f"{fit.slope_through_origin.value:.4f}",
            "ICC": f"{fit.icc.value:.3f}",
            "Mean absolute error of an area": f"{mean_absolute_error_percent(*areas, 1):.2f} %",
            "Error of the volume": f"{total_error_percent(*areas):+.2f} %",
        }
    return pd.DataFrame(columns)


def _slice_numbers() -> list[int]:
    return list(range(1, len(MANUAL_PIXELS) + 1))
