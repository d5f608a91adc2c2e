"""Agreement figures as text for people, the same on the page, in the report and in a terminal."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from cartcore.measure.agreement import (
    SMALLEST_CARTILAGE_AREA_MM2,
    SMALLEST_TOTAL_AREA_MM2,
    Comparison,
)
from cartcore.measure.agreement.statistics import Estimate, PairedStatistics
from cartcore.methods.registry import title_of

UNDEFINED = "–"


@dataclass(frozen=True)
class Column:
    """One figure of `Comparison.records`, with its format."""

    key: str
    heading: str
    form: str
    meaning: str

    def text(self, record: dict[str, Any]) -> str:
        """The figure, and its confidence interval if it has one."""
        found = (record.get(self.key + end) for end in ("", "_low", "_high"))
        estimate = Estimate(*(math.nan if value is None else value for value in found))
        return estimate_text(estimate, self.form)


def estimate_text(estimate: Estimate, form: str) -> str:
    """A figure, with its confidence interval in brackets if it has one."""
    if math.isnan(estimate.value):
        return UNDEFINED
    value, low, high = (format(each, form).replace("-", "−") for each in astuple(estimate))
    return value if math.isnan(estimate.low + estimate.high) else f"{value} ({low} to {high})"


OVERLAP = (
    Column(
        "dice", "Dice", "z.3f", "Twice the shared voxels over the voxels of both; 1 is perfect."
    ),
    Column(
        "overlap_error_percent",
        "Overlap error (%)",
        "z.1f",
        "The share of the union that only one side marks.",
    ),
    Column(
        "mean_surface_distance_mm",
        "Mean distance (mm)",
        "z.2f",
        "The mean distance between the two surfaces, both ways.",
    ),
    Column(
        "surface_distance_95_mm",
        "95 % distance (mm)",
        "z.2f",
        "95 % of each surface lies within this distance of the other.",
    ),
    Column(
        "volume_error_percent",
        "Volume error (%)",
        "+z.1f",
        "Over the slices compared; positive if the method finds more.",
    ),
    Column(
        "area_error_percent",
        "Area error (%)",
        "z.1f",
        f"The mean absolute error of a slice's area, over slices with at least "
        f"{SMALLEST_TOTAL_AREA_MM2:g} mm² in total, or {SMALLEST_CARTILAGE_AREA_MM2:g} mm² of one "
        "cartilage.",
    ),
    Column("slices_compared", "Slices used", ".0f", "The slices that both sides looked at."),
)
REGRESSION = (
    Column("r_squared", "r²", "z.3f", "Pearson's correlation of the areas, squared."),
    Column("slope", "Slope", "z.3f", "Of the least-squares line."),
    Column("intercept_mm2", "Intercept (mm²)", "z.1f", "Of the least-squares line."),
    Column("slope_through_origin", "Slope through 0", "z.3f", "Of the line with no intercept."),
    Column("slices_with_cartilage", "Slices", ".0f", "Those where either side found cartilage."),
)
LIMITS = (
    Column("bias_mm2", "Bias (mm²)", "z.1f", "The mean of method minus reference."),
    Column("lower_limit_mm2", "Lower limit (mm²)", "z.1f", "The bias less 1.96 deviations."),
    Column("upper_limit_mm2", "Upper limit (mm²)", "z.1f", "The bias plus 1.96 deviations."),
    Column("icc", "ICC", "z.3f", "Intraclass correlation for absolute agreement, ICC(2,1)."),
    Column("concordance", "Concordance", "z.3f", "Lin's concordance correlation coefficient."),
)
AREAS = (*REGRESSION, *LIMITS)
TABLES = {
    "Overlap and error": OVERLAP,
    "Regression of areas": REGRESSION,
    "Limits of agreement": LIMITS,
}
INTERVALS_NOTE = (
    "Brackets hold 95 % confidence intervals, from a jackknife over four runs of neighbouring "
    "slices, which are not independent."
)
ACCURACIES_NOTE = (
    "An automatic result gives the segmentation accuracy, and a corrected one the measurement "
    "accuracy."
)


def readable_rows(
    comparisons: Iterable[Comparison], columns: Sequence[Column] = OVERLAP, part: str | None = None
) -> list[dict[str, str]]:
    """Text by heading: a row for each comparison and part, or for one `part` only."""
    return [
        {
            "Method": title_of(comparison.result),
            "Cartilage": record["cartilage"],
            **{column.heading: column.text(record) for column in columns},
        }
        for comparison in comparisons
        for record in comparison.records
        if part in (None, record["cartilage"])
    ]


def rows_across_knees(statistics: PairedStatistics) -> dict[str, str]:
    """Text by heading, for the statistics of paired volumes."""
    return {
        column.heading.replace("mm²", "mm³"): estimate_text(estimate, column.form)
        for column in AREAS
        if (estimate := getattr(statistics, column.key.removesuffix("_mm2"), None))
    }
