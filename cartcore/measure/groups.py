"""Summaries of a cohort's table, which has a row for each knee, method and cartilage."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from cartcore.measure.agreement.statistics import Estimate, mean_estimate
from cartcore.measure.footprint import TOTAL
from cartcore.segmentation import Cartilage, Provenance

OUTLIER_SCORE = 3.5
"""Iglewicz and Hoaglin's limit for the z-score from the median and its absolute deviation."""
FEWEST_FOR_OUTLIERS = 10
REFERENCE = "reference"
_DATE_FORMS = ("%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y")
_FIRST_VISITS = ("screening", "baseline", "bl")


def values_by_knee(table: pd.DataFrame, method: str, column: str = "volume_mm3") -> pd.DataFrame:
    """A row for each knee and a column for each cartilage. Volumes also get their total.

    The method `REFERENCE` gives the references' volumes.
    """
    if method == REFERENCE:
        column = "reference_volume_mm3"
        rows = table.dropna(subset=column).drop_duplicates(["knee", "cartilage"])
    else:
        rows = table[table["method"] == method]
    wide = rows.pivot(index="knee", columns="cartilage", values=column)
    wide = wide[[str(part) for part in Cartilage if part in wide]].dropna(axis=1, how="all")
    if column.endswith("volume_mm3") and wide.shape[1] == len(Cartilage):
        wide[TOTAL] = wide.sum(axis=1, skipna=False)
    return wide


def outlier_scores(values: pd.DataFrame) -> pd.DataFrame:
    """Robust z-scores by column. NaN where the knees are too few or mostly equal."""
    centred = values - values.median()
    spread = 1.4826 * centred.abs().median()
    return centred / spread.where((spread > 0) & (values.count() >= FEWEST_FOR_OUTLIERS))


def review_list(table: pd.DataFrame, method: str) -> pd.DataFrame:
    """A row for each knee, by its name: the failed first, then the flagged, then outliers.

    `concern` is "failed", "flagged", "outlier" or empty, and `why` says it in words. Within a
    concern, knees that have been corrected come last.
    """
    knees = table.drop_duplicates("knee").set_index("knee")
    volumes = values_by_knee(table, method).drop(columns=TOTAL, errors="ignore")
    scores = outlier_scores(volumes).reindex(knees.index)
    dice = values_by_knee(table, method, "dice").mean(axis=1).reindex(knees.index)
    findings = {"Low Dice": outlier_scores(dice.to_frame())[0] < -OUTLIER_SCORE}
    for part, score in scores.items():
        findings[f"High {part} volume"] = score > OUTLIER_SCORE
        findings[f"Low {part} volume"] = score < -OUTLIER_SCORE
    outlying = pd.DataFrame(findings).any(axis=1)
    failed, flagged = knees["status"] != "ok", knees["flags"] > 0
    why = knees["reason"].where(failed, "") + knees["flag_messages"].str.replace(" | ", " ")
    for finding, holds in findings.items():
        why = why.mask(holds, why + f" {finding} for this cohort.")

    corrected = table[(table["method"] == method) & (table["provenance"] == Provenance.CORRECTED)]
    concerns = {"failed": failed, "flagged": flagged, "outlier": outlying}
    listed = (
        knees[["subject", "visit", "side"]]
        .join(volumes)
        .assign(
            dice=dice,
            concern=np.select(list(concerns.values()), list(concerns), ""),
            outlier=outlying,
            corrected=knees.index.isin(corrected["knee"]),
            why=why.str.strip(),
        )
    )
    rank = np.select(list(concerns.values()), range(len(concerns)), len(concerns))
    extremity = scores.abs().max(axis=1).where(outlying).fillna(0)
    return listed.iloc[np.lexsort([-extremity, listed["corrected"], rank])]


def paired_volumes(table: pd.DataFrame, method: str, against: str, part: str) -> pd.DataFrame:
    """`measured`, `reference` and `subject`, for the knees that have both volumes."""
    sides = {
        side: values_by_knee(table, name).reindex(columns=[part])[part]
        for side, name in (("measured", method), ("reference", against))
    }
    pairs = pd.DataFrame(sides).dropna()
    return pairs.assign(subject=_identities(table)["subject"].reindex(pairs.index))


def visits_in_order(table: pd.DataFrame) -> list[str]:
    """Natural order, so that 6 comes before 12, and a visit called baseline before the rest."""
    visits = natsorted(set(_identities(table)["visit"]) - {""}, alg=ns.IGNORECASE)
    first = [visit for name in _FIRST_VISITS for visit in visits if visit.lower() == name]
    return first + [visit for visit in visits if visit not in first]


@dataclass(frozen=True)
class VisitChanges:
    """`knees` has `subject`, `visit` and `change_percent`; `means` are by visit.

    `ambiguous` counts scans left out because another has the same subject, side and visit, or
    because they name no side and their subject has both.
    """

    knees: pd.DataFrame
    means: dict[str, Estimate]
    ambiguous: int


def change_by_visit(
    table: pd.DataFrame, method: str, part: str, baseline: str, column: str = "volume_mm3"
) -> VisitChanges:
    """Each scan's change from the baseline scan of the same subject and side."""
    values = values_by_knee(table, method, column).reindex(columns=[part])[part].rename("value")
    scans = _identities(table).join(values)
    scans = scans[scans["visit"] != ""]
    ambiguous = scans.duplicated(["subject", "side", "visit"], keep=False)
    has_sides = scans["subject"].isin(scans["subject"][scans["side"] != ""])
    ambiguous |= has_sides & (scans["side"] == "")
    scans = scans[~ambiguous].dropna(subset="value")
    first = scans[(scans["visit"] == baseline) & (scans["value"] > 0)]
    later = scans[scans["visit"] != baseline].join(
        first.set_index(["subject", "side"])["value"].rename("first"),
        on=["subject", "side"],
        how="inner",
    )
    later["change_percent"] = 100 * (later["value"] / later["first"] - 1)
    # A person's two knees are not independent, so each person counts once.
    people = later.groupby(["visit", "subject"])["change_percent"].mean()
    held = [visit for visit in visits_in_order(table) if visit in people.index]
    means = {visit: mean_estimate(people[visit].to_numpy()) for visit in held}
    return VisitChanges(later[["subject", "visit", "change_percent"]], means, int(ambiguous.sum()))


def _identities(table: pd.DataFrame) -> pd.DataFrame:
    """Subject, visit and side by knee. A knee with no subject is a subject of its own.

    A scan without a side takes that of its subject's other scans, if they name only one.
    """
    knees = table.drop_duplicates("knee").set_index("knee")[["subject", "visit", "side"]]
    knees["subject"] = knees["subject"].mask(knees["subject"] == "", knees.index)
    stated = knees["side"].mask(knees["side"] == "").groupby(knees["subject"])
    only_side = stated.transform("first").where(stated.transform("nunique") == 1, "")
    knees["side"] = knees["side"].mask(knees["side"] == "", only_side)
    return knees.assign(visit=_numbered_if_dates(knees))


def _numbered_if_dates(knees: pd.DataFrame) -> pd.Series:
    """Subjects share no dates, so dated visits become each knee's "Visit 1", "Visit 2" and so on.

    Dates that come in another order when day and month are swapped stay as they are.
    """
    dated, readings = knees[knees["visit"] != ""], []
    for form in _DATE_FORMS if len(dated) else ():
        with suppress(ValueError):
            dates = pd.to_datetime(dated["visit"], format=form)
            readings.append(dates.groupby([dated["subject"], dated["side"]]).rank(method="dense"))
    if not readings or not all(each.equals(readings[0]) for each in readings):
        return knees["visit"]
    return readings[0].map("Visit {:.0f}".format).reindex(knees.index, fill_value="")
