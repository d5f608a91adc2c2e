"""Agreement between paired measurements, with intervals that allow for dependent pairs.

A figure that the data do not define, such as the slope of one point, is NaN.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Values = NDArray[np.float64]

SLICE_BLOCKS = 4
"""Runs of neighbouring slices left out in turn. Few and long, so that they hardly correlate."""
MOST_FOLDS = 40
FEWEST_PAIRS_FOR_INTERVAL = 2 * SLICE_BLOCKS
LIMIT_IN_DEVIATIONS = 1.96


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95 % confidence interval."""

    value: float
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class PairedStatistics:
    """`measured` against `reference`. Differences are measured minus reference."""

    pairs: int
    slope: Estimate
    intercept: Estimate
    slope_through_origin: Estimate
    r_squared: Estimate
    bias: Estimate
    lower_limit: Estimate
    upper_limit: Estimate
    icc: Estimate
    concordance: Estimate


def paired_statistics(
    reference: ArrayLike, measured: ArrayLike, subjects: ArrayLike | None = None
) -> PairedStatistics:
    """Regression, Bland–Altman limits, ICC and Lin's concordance.

    Intervals come from a jackknife that leaves out whole groups of dependent pairs: all pairs of
    some `subjects` or, without those, runs of neighbours in the order given, as for slices.
    """
    x, y = np.asarray(reference, dtype=float), np.asarray(measured, dtype=float)
    if subjects is None:
        folds = np.arange(x.size) * SLICE_BLOCKS // max(x.size, 1)
    else:
        folds = np.unique(np.asarray(subjects), return_inverse=True)[1] % MOST_FOLDS
    count = np.unique(folds).size
    whole = _figures(x, y)
    if x.size < FEWEST_PAIRS_FOR_INTERVAL or count < SLICE_BLOCKS:
        estimates = {name: Estimate(value) for name, value in whole.items()}
    else:
        partial = [_figures(x[folds != fold], y[folds != fold]) for fold in range(count)]
        estimates = {
            name: _jackknife(value, np.array([part[name] for part in partial]), name in _BOUNDED)
            for name, value in whole.items()
        }
    return PairedStatistics(x.size, r_squared=_squared(estimates.pop("correlation")), **estimates)


def icc(ratings: ArrayLike) -> float:
    """Shrout and Fleiss's ICC(2,1), absolute agreement of one rating, from (targets, raters)."""
    table = np.asarray(ratings, dtype=float)
    targets, raters = table.shape
    if targets < 2:
        return np.nan
    by_target, by_rater = table.mean(axis=1, keepdims=True), table.mean(axis=0)
    target_square = raters * by_target.var(ddof=1)
    rater_square = targets * by_rater.var(ddof=1)
    residuals = table - by_target - by_rater + table.mean()
    error_square = np.sum(residuals**2) / ((targets - 1) * (raters - 1))
    return _ratio(
        target_square - error_square,
        target_square
        + (raters - 1) * error_square
        + raters * (rater_square - error_square) / targets,
    )


def mean_estimate(values: Values) -> Estimate:
    """The mean of one or more independent values, with Student's interval."""
    if values.size < 2:
        return Estimate(float(values[0]))
    return _jackknife(float(values.mean()), (values.sum() - values) / (values.size - 1), False)


def mean_absolute_error_percent(reference: Values, measured: Values, at_least: float) -> float:
    """The mean of |error| / reference, over the pairs whose reference is `at_least` (above 0)."""
    used = reference >= at_least
    errors = np.abs(measured[used] - reference[used]) / reference[used]
    return 100 * _ratio(errors.sum(), errors.size)


def total_error_percent(reference: Values, measured: Values) -> float:
    """The signed error of the sum: for areas of evenly spaced slices, that of the volume."""
    return 100 * _ratio(measured.sum() - reference.sum(), reference.sum())


_BOUNDED = ("correlation", "icc", "concordance")


def _figures(x: Values, y: Values) -> dict[str, float]:
    mean_x, mean_y = _ratio(x.sum(), x.size), _ratio(y.sum(), y.size)
    dx, dy, bias = _centred(x), _centred(y), mean_y - mean_x
    slope = _ratio(dx @ dy, dx @ dx)
    deviation = np.sqrt(_ratio(np.sum((dy - dx) ** 2), x.size - 1))
    concordance = _ratio(2 * dx @ dy, dx @ dx + dy @ dy + x.size * bias**2)
    return {
        "slope": slope,
        "intercept": mean_y - slope * mean_x,
        "slope_through_origin": _ratio(x @ y, x @ x),
        "correlation": _ratio(dx @ dy, np.sqrt((dx @ dx) * (dy @ dy))),
        "bias": bias,
        "lower_limit": float(bias - LIMIT_IN_DEVIATIONS * deviation),
        "upper_limit": float(bias + LIMIT_IN_DEVIATIONS * deviation),
        "icc": icc(np.column_stack([x, y])),
        "concordance": concordance if x.size > 1 else np.nan,
    }


def _centred(values: Values) -> Values:
    """Less their mean, and exactly 0 if all are equal, which rounding would not give."""
    shifted = values - values[:1]
    return shifted - _ratio(shifted.sum(), shifted.size)


def _ratio(numerator: float | Values, denominator: float | Values) -> float:
    return float(numerator / denominator) if denominator > 0 else np.nan


def _jackknife(value: float, partial: Values, bounded: bool) -> Estimate:
    """Student's interval from the figures with one fold left out; in Fisher's z if `bounded`."""

    freedom = partial.size - 1
    reach = np.array([-1, 1]) * stdtrit(freedom, 0.975) * np.sqrt(freedom * partial.var())
    low, high = value + reach
    if bounded:
        # The error is carried over to z by its derivative. Folds taken in z itself would give
        # an endless interval as soon as the one without an outlier correlates nearly perfectly.
        inside = np.clip(value, -1 + 1e-9, 1 - 1e-9)
        low, high = np.tanh(np.arctanh(inside) + reach / (1 - inside**2))
    return Estimate(value, float(low), float(high))


def _squared(correlation: Estimate) -> Estimate:
    low, high = sorted([correlation.low**2, correlation.high**2])
    spans_zero = correlation.low < 0 < correlation.high
    return Estimate(correlation.value**2, 0.0 if spans_zero else low, high)
