"""The report's sections on agreement and on morphometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from cartcore.measure.agreement import compare
from cartcore.measure.footprint import TOTAL, Footprint
from cartcore.methods.registry import METHODS, title_of
from cartcore.report import agreement_rows
from cartcore.report.agreement_charts import Pairs, bland_altman_chart, correlation_chart
from cartcore.report.maps import thickness_map
from cartcore.report.plates import plate_rows
from cartcore.report.surfaces import knee_3d
from cartcore.segmentation import Provenance
from cartcore.study import Study

Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Section:
    introduction: str
    charts: Sequence[go.Figure]
    tables: dict[str, Rows]
    note: str


def _leading(results: Sequence[Footprint]) -> Footprint:
    """The fullest result; of those a corrected one, else the network's, else the last."""

    def rank(result: Footprint) -> tuple[int, bool, bool]:
        method = METHODS.get(result.method)
        is_corrected = result.provenance is Provenance.CORRECTED
        whole_parts = sum(bool(np.isfinite(areas).all()) for areas in result.areas_mm2.values())
        return whole_parts, is_corrected, bool(method and method.is_network)

    return max(reversed(results), key=rank)


def agreement_section(
    results: Sequence[Footprint], reference: Footprint | None, caveat: str
) -> Section | None:
    if not results:
        return None
    baseline = reference or _leading(results)
    comparisons = [compare(each, baseline) for each in results if each is not baseline]
    if not any(each.parts for each in comparisons):
        return None
    against = title_of(baseline)
    part = max(
        (part for each in comparisons for part in each.parts), key=lambda part: part == TOTAL
    )
    pairs = [Pairs.of_slices(each.parts[part]) for each in comparisons if part in each.parts]
    introduction = (
        f"Each result against the {baseline.name}. {caveat}".strip()
        if reference
        else f"There is no reference, so each result is compared with {against}. That shows "
        "agreement between methods, not accuracy."
    )
    if any(each.name != each.method for each in results) and reference:
        introduction += f" {agreement_rows.ACCURACIES_NOTE}"
    return Section(
        f"{introduction} A point in the charts is one slice's {part} cartilage area.",
        [chart(pairs, against, height=400) for chart in (correlation_chart, bland_altman_chart)],
        {
            heading: agreement_rows.readable_rows(comparisons, columns)
            for heading, columns in agreement_rows.TABLES.items()
        },
        agreement_rows.INTERVALS_NOTE,
    )


def morphometry_section(study: Study, results: Sequence[Footprint]) -> Section | None:
    """Of the leading result only: every result's table would bury the report."""
    leading = _leading(results)
    measured = study.morphometry(leading.name)
    if not measured.layers:
        return None
    side = f", as a {measured.side} knee" if measured.side else ""
    return Section(
        " ".join([f"Measured on {title_of(leading)}{side}.", *measured.notes]),
        [thickness_map(measured), knee_3d(measured)],
        {"By region": plate_rows(measured)},
        "VC: cartilage volume. tAB: the bone's joint surface; cAB: the part that cartilage covers; "
        "dAB: the bare share. ThCcAB and ThCtAB: mean thickness over cAB and over tAB.",
    )
