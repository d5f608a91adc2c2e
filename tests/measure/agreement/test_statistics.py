from dataclasses import fields

import numpy as np
import pytest
from scipy.signal import lfilter

from cartcore.measure.agreement.statistics import (
    icc,
    mean_absolute_error_percent,
    paired_statistics,
    total_error_percent,
)

# Bland and Altman, Lancet 1986, table 1: peak flow in l/min by two meters.
WRIGHT = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]


@pytest.mark.real_scans
@pytest.mark.parametrize(
    ("method", "r_squared", "slope", "intercept", "through_origin", "area_error", "volume_error"),
    [
        ("bssm", 0.774, 0.9267, 279.7, 0.9919, 7.72, -0.47),
        ("nncm", 0.936, 0.9429, -43.2, 0.9328, 6.81, -6.77),
        ("acmm", 0.968, 0.9813, 94.9, 1.0035, 1.83, 0.46),
    ],
)
def test_the_thesis_table(
    shared, method, r_squared, slope, intercept, through_origin, area_error, volume_error
):
    table = np.genfromtxt(shared / "papers/ngo_table_6_1.csv", delimiter=",", names=True)
    manual, measured = table["manual_px"], table[f"{method}_px"]
    found = paired_statistics(manual, measured)
    assert round(found.r_squared.value, 3) == r_squared
    assert round(found.slope.value, 4) == slope
    assert round(found.intercept.value, 1) == intercept
    assert round(found.slope_through_origin.value, 4) == through_origin
    assert round(mean_absolute_error_percent(manual, measured, 1), 2) == area_error
    assert round(total_error_percent(manual, measured), 2) == volume_error


def test_bland_and_altmans_peak_flows():
    found = paired_statistics(MINI, WRIGHT)
    assert round(found.bias.value, 1) == -2.1
    assert round((found.upper_limit.value - found.bias.value) / 1.96, 1) == 38.8
    assert round((found.bias.value - found.lower_limit.value) / 1.96, 1) == 38.8
    assert found.concordance.value == pytest.approx(0.94274243)  # as R's epiR gives


def test_shrout_and_fleiss_six_targets_by_four_judges():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert round(icc(ratings), 2) == 0.29


def test_anscombes_first_regression():
    x = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
    y = [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68]
    found = paired_statistics(x, y)
    figures = [found.slope.value, found.intercept.value, found.r_squared.value]
    assert figures == pytest.approx([0.500, 3.000, 0.667], abs=1e-3)


def test_nists_regression_with_no_intercept():
    found = paired_statistics(np.arange(60, 71), np.arange(130, 141))
    assert found.slope_through_origin.value == pytest.approx(2.07438016528926)


def test_an_offset_keeps_the_correlation_but_spoils_agreement():
    x = np.arange(20.0)
    found = paired_statistics(x, x + 10)
    assert found.r_squared.value == pytest.approx(1)
    assert found.concordance.value == pytest.approx(2 * x.var() / (2 * x.var() + 100))
    assert found.icc.value == pytest.approx(70 / 170)


def autocorrelated(rng, shape, correlation):
    steps = rng.normal(size=(shape[0], shape[1] + 60))
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], steps)[:, 60:]


@pytest.mark.parametrize(("correlation", "least"), [(0.0, 0.91), (0.5, 0.89), (0.8, 0.83)])
def test_intervals_cover_the_truth_when_neighbouring_slices_correlate(correlation, least):
    rng = np.random.default_rng(0)
    reference = 200 + 60 * autocorrelated(rng, (500, 50), correlation)
    measured = 10 + 0.9 * reference + 15 * autocorrelated(rng, (500, 50), correlation)
    variance, deviation = 0.9**2 * 60**2 + 15**2, np.hypot(0.1 * 60, 15)
    concordance = 2 * 0.9 * 60**2 / (60**2 + variance + 10**2)
    truths = {
        "slope": 0.9,
        "intercept": 10,
        "slope_through_origin": 0.9 + 10 * 200 / (200**2 + 60**2),
        "r_squared": 0.9**2 * 60**2 / variance,
        "bias": -10,
        "lower_limit": -10 - 1.96 * deviation,
        "upper_limit": -10 + 1.96 * deviation,
        "icc": concordance,
        "concordance": concordance,
    }
    trials = [paired_statistics(*pair) for pair in zip(reference, measured, strict=True)]
    for name, truth in truths.items():
        estimates = [getattr(trial, name) for trial in trials]
        assert least <= np.mean([each.low <= truth <= each.high for each in estimates]) <= 0.98


def test_one_outlier_leaves_the_interval_of_r_squared_informative():
    x = 100 + 50 * np.sin(np.arange(36) / 3)
    y = x + np.random.default_rng(3).normal(0, 1, 36) - 35 * (np.arange(36) == 26)
    found = paired_statistics(x, y).r_squared
    assert 0.3 < found.low < found.value < found.high < 1


def test_repeating_a_subject_does_not_narrow_its_interval():
    rng = np.random.default_rng(1)
    x, subjects = rng.normal(100, 20, 30), np.arange(30)
    y = x + rng.normal(0, 5, 30)
    once = paired_statistics(x, y, subjects).bias
    thrice = paired_statistics(np.tile(x, 3), np.tile(y, 3), np.tile(subjects, 3)).bias
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))
    # With one pair a subject, the jackknife of a mean is Student's interval.
    assert once.high - once.value == pytest.approx(2.04523 * np.std(y - x, ddof=1) / np.sqrt(30))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pairs", [0, 1, 2, 12])
def test_too_few_or_constant_values_leave_the_regression_undefined(pairs):
    found = paired_statistics(np.full(pairs, 0.1), np.full(pairs, 0.3))
    assert np.isnan([found.slope.value, found.r_squared.value]).all()
    assert found.bias.value == pytest.approx(0.2 if pairs else np.nan, nan_ok=True)


@pytest.mark.filterwarnings("error")
def test_identical_values_agree_perfectly():
    x = np.random.default_rng(2).uniform(10, 300, 40)
    found = paired_statistics(x, x)
    for entry in fields(found)[1:]:
        estimate = getattr(found, entry.name)
        expected = 0 if entry.name in ("intercept", "bias", "lower_limit", "upper_limit") else 1
        assert [estimate.low, estimate.value, estimate.high] == pytest.approx([expected] * 3)
