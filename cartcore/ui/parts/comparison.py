"""The Compare page's choices, and its tabs of charts and statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from cartcore.io.tables.writing import csv_bytes
from cartcore.measure.agreement import Comparison, agreement_table, compare
from cartcore.measure.footprint import PARTS, TOTAL, Footprint
from cartcore.methods.registry import METHODS, title_of
from cartcore.report import agreement_rows
from cartcore.report.agreement_charts import (
    Pairs,
    bland_altman_chart,
    correlation_chart,
    dice_chart,
    dice_matrix_chart,
)
from cartcore.report.charts import area_chart, volume_chart
from cartcore.report.differences import difference_chart
from cartcore.report.methods_text import dependence_note
from cartcore.study import REFERENCE, TRACING, Study
from cartcore.ui.parts.downloads import offer
from cartcore.ui.shell import state
from cartcore.ui.viewer import Panel
from cartcore.ui.widgets.charts import show_chart, show_chart_pair

CHART_HEIGHT = 320
_BESIDE_THE_TABS = """<style>
@media (min-width: 1200px) {
  .st-key-comparison_views { position: relative; }
  .st-key-comparison_views > div:has(> .st-key-compared_part) {
    position: absolute; top: -4px; right: 0; z-index: 1;
  }
}
</style>"""


@dataclass(frozen=True)
class Lineup:
    """The results on show, and what they are measured against, which may be one of them."""

    study: Study
    results: Sequence[Footprint]
    baseline: Footprint | None

    @property
    def reference(self) -> Footprint | None:
        """The baseline, unless it is one of the results."""
        return None if self.baseline in self.results else self.baseline

    @property
    def comparisons(self) -> list[Comparison]:
        baseline = self.baseline
        return [_compared(each, baseline) for each in self.results if baseline and each != baseline]

    @property
    def parts(self) -> list[str]:
        """Those that can be compared, or else those that any result holds. The total is first."""
        held = {part for each in self.comparisons for part in each.parts}
        held = held or {part for each in self.results for part in each.areas_mm2}
        return sorted((str(part) for part in PARTS if part in held), key=lambda part: part != TOTAL)


def result_names(study: Study) -> list[str]:
    """Each method's automatic result, with its correction beside it."""
    found = study.segmentations()
    return [name for method in METHODS for name, each in found.items() if each.method == method]


def choose_baseline(study: Study, names: Sequence[str]) -> str | None:
    """The reference if there is one, or else another result."""
    has_reference = study.reference_labels is not None or study.reference_areas is not None
    options = [REFERENCE] * has_reference + [TRACING] * (study.tracing is not None)
    options += reversed(names) if len(names) > 1 else []
    if not options:
        return None
    return st.selectbox(
        "Against",
        options,
        format_func=lambda name: f"Against: {state.title_of_result(name)}",
        label_visibility="collapsed",
        width=200,
        **state.choosing(f"baseline_{options[0]}", options),
    )


def panels(study: Study, names: Sequence[str], baseline: str | None) -> list[Panel]:
    """Each method as it now stands, over the baseline's outline, and where they disagree."""
    shown = [
        study.current(method)
        for method in dict.fromkeys(study.segmentation(n).method for n in names)
    ]
    outline = (study.segmentations() | {REFERENCE: study.reference_labels}).get(baseline or "")
    views = [Panel(each, against=None if each is outline else outline) for each in shown]
    disputing = shown if len(shown) > 1 else [each for each in (*shown, outline) if each]
    return [*views, Panel(disagreement=disputing)] if len(set(disputing)) > 1 else views


def line_up(study: Study, names: Sequence[str], baseline: str | None) -> Lineup:
    results = [study.footprint(name) for name in names]
    return Lineup(study, results, study.footprint(baseline) if baseline else None)


def _compared(result: Footprint, baseline: Footprint) -> Comparison:
    name = "comparison", result.name, baseline.name
    return state.remembered(name, (result, baseline), lambda: compare(result, baseline))


def choose_part(lineup: Lineup) -> str:
    st.html(_BESIDE_THE_TABS)
    with st.container(key="compared_part", width="content"):
        return st.segmented_control(
            "Cartilage",
            lineup.parts,
            required=True,
            format_func=str.capitalize,
            label_visibility="collapsed",
            **state.choosing(f"compared_part_{lineup.parts[0]}", lineup.parts),
        )


def show_scope(lineup: Lineup, part: str) -> None:
    """Say what the charts leave out: methods without this part, and slices without a reference."""
    notes = []
    if absent := [title_of(each) for each in lineup.results if part not in each.areas_mm2]:
        notes.append(f"Choose Tibial to see the tibia-only results too: {'; '.join(absent)}.")
    compared = [each.parts[part].compared for each in lineup.comparisons if part in each.parts]
    if compared and not compared[0].all():
        notes.append(
            f"The comparison uses the {compared[0].sum()} of {compared[0].size} slices that the "
            "reference covers."
        )
    if lineup.baseline and not lineup.reference:
        notes.append(
            "This is agreement between methods, not accuracy: that takes a reference. All of them "
            "search along the same located bones, and ACMM settles on NNCM's classifier."
        )
    elif lineup.baseline and (note := dependence_note(lineup.study)):
        st.warning(note, icon=":material/link:")
    if notes:
        st.caption(" ".join(notes))


def show_areas(lineup: Lineup, part: str) -> None:
    show_chart_pair(
        ("area_chart", "volume_chart"),
        (lineup, part),
        lambda: (
            area_chart(lineup.results, part, lineup.reference, height=CHART_HEIGHT),
            volume_chart(lineup.results, lineup.reference, height=CHART_HEIGHT),
        ),
    )


def show_correlation(lineup: Lineup, part: str) -> None:
    pairs = [Pairs.of_slices(each.parts[part]) for each in lineup.comparisons if part in each.parts]
    if not (pairs and lineup.baseline):
        _ask_for_a_second_result()
        return
    against = title_of(lineup.baseline)
    show_chart_pair(
        ("correlation_chart", "bland_altman_chart"),
        (lineup, part),
        lambda: [
            chart(pairs, against, height=CHART_HEIGHT)
            for chart in (correlation_chart, bland_altman_chart)
        ],
        (1, 1),
    )


def show_overlap(lineup: Lineup, part: str) -> None:
    outlined = [
        each
        for each in (*lineup.results, lineup.reference)
        if each and each.voxels and part in each.areas_mm2
    ]
    if len(outlined) < 2:
        _ask_for_a_second_result()
        return
    # A table of areas has no outlines, so the last result stands in for it.
    baseline = lineup.baseline if lineup.baseline in outlined else outlined[-1]
    agreements = [_compared(each, baseline).parts[part] for each in outlined if each != baseline]
    show_chart_pair(
        ("dice_chart", "dice_matrix"),
        (lineup, part),
        lambda: (
            dice_chart(agreements, title_of(baseline), CHART_HEIGHT),
            dice_matrix_chart(outlined, part, CHART_HEIGHT),
        ),
    )


def show_differences(lineup: Lineup, part: str) -> None:
    study, baseline = lineup.study, lineup.baseline
    others = [each.name for each in lineup.results if each != baseline and part in each.areas_mm2]
    if not (others and baseline and part in baseline.areas_mm2):
        _ask_for_a_second_result()
        return
    if not (baseline.voxels and study.segmentation(baseline.name).slice_is_labelled.all()):
        st.info("Thickness takes outlines on every slice. Choose a method under Against.")
        return
    with st.spinner("Measuring thickness"):
        against, *measured = map(study.morphometry, (baseline.name, *others))
    show_chart(difference_chart(measured, against, part, CHART_HEIGHT), "difference_chart")


def show_statistics(lineup: Lineup, part: str) -> None:
    comparisons = lineup.comparisons
    if not any(part in each.parts for each in comparisons):
        _ask_for_a_second_result()
        return
    for heading, columns in agreement_rows.TABLES.items():
        rows = agreement_rows.readable_rows(comparisons, columns, part)
        st.markdown(f"**{heading}**")
        st.dataframe(
            rows,
            height="content",
            column_order=["Method", *(column.heading for column in columns)],
            column_config={
                column.heading: st.column_config.TextColumn(help=column.meaning)
                for column in columns
            },
        )
    corrected = any(each.name != each.method for each in lineup.results)
    st.caption(f"{agreement_rows.INTERVALS_NOTE} {agreement_rows.ACCURACIES_NOTE * corrected}")
    offer("agreement.csv", "Every figure.", lambda: csv_bytes(agreement_table(comparisons)))


def _ask_for_a_second_result() -> None:
    st.info("Pick a second method that outlines this cartilage, or add a reference that holds it.")


VIEWS = {
    "Area and volume": show_areas,
    "Correlation and Bland–Altman": show_correlation,
    "Overlap": show_overlap,
    "Differences": show_differences,
    "Statistics": show_statistics,
}
