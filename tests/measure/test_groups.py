import numpy as np
import pandas as pd
import pytest

from cartcore.batch import read_cohort
from cartcore.batch.table import COLUMNS, table_path
from cartcore.measure import groups
from cartcore.report import cohort_charts

TYPICAL_MM3 = {"femoral": 12_000, "tibial": 4_000, "patellar": 2_000}


def knee(name, size=1.0, method="unet", parts=tuple(TYPICAL_MM3), **details):
    about = {"knee": name, "subject": name, "status": "ok", "flags": 0, "method": method}
    return [
        about | {"cartilage": part, "volume_mm3": size * TYPICAL_MM3[part]} | details
        for part in parts
    ]


def failed(name):
    return [{"knee": name, "status": "failed", "flags": 0, "reason": "The zip is damaged."}]


@pytest.fixture
def table_of(tmp_path):
    def written_and_read(*knees):
        rows = [row for each in knees for row in each]
        pd.DataFrame(rows, columns=list(COLUMNS)).to_csv(table_path(tmp_path), index=False)
        return read_cohort(tmp_path)

    return written_and_read


def ordinary(count=20, **details):
    return [knee(f"k{i}", size, **details) for i, size in enumerate(np.linspace(0.8, 1.2, count))]


def test_failed_flagged_and_outlying_knees_come_first(table_of):
    flagged = {"flags": 2, "flag_messages": "Cut off. | Empty."}
    table = table_of(
        *ordinary(),
        knee("large", 2),
        knee("huge", 3),
        knee("mended", provenance="corrected", **flagged),
        knee("flagged", **flagged),
        failed("broken"),
    )
    listed = groups.review_list(table, "unet")
    assert list(listed.index[:6]) == ["broken", "flagged", "mended", "huge", "large", "k0"]
    assert list(listed["concern"][:6]) == ["failed", *["flagged"] * 2, *["outlier"] * 2, ""]
    assert list(listed["why"][:2]) == ["The zip is damaged.", "Cut off. Empty."]
    assert listed.loc["huge", "why"].startswith("High femoral volume")
    assert list(listed.index[listed["corrected"]]) == ["mended"]


def test_a_low_dice_is_an_outlier_and_a_high_one_is_not(table_of):
    knees = [knee(f"k{i}", dice=dice) for i, dice in enumerate(np.linspace(0.89, 0.91, 12))]
    listed = groups.review_list(
        table_of(*knees, knee("good", dice=1), knee("bad", dice=0.7)), "unet"
    )
    assert list(listed.index[listed["outlier"]]) == ["bad"]


def test_a_few_knees_have_no_outliers(table_of):
    assert not groups.review_list(table_of(*ordinary(4), knee("huge", 3)), "unet")["outlier"].any()


def test_a_run_in_which_every_knee_failed_is_still_listed(table_of):
    assert (
        list(groups.review_list(table_of(failed("a"), failed("b")), "")["concern"])
        == ["failed"] * 2
    )


def test_a_tibial_method_is_paired_on_the_tibia_only(table_of):
    table = table_of(*ordinary(3), knee("k1", 1.1, "canny", ["tibial"]), failed("broken"))
    assert groups.paired_volumes(table, "canny", "unet", "total").empty
    pairs = groups.paired_volumes(table, "canny", "unet", "tibial")
    assert pairs.loc["k1"].to_dict() == {"measured": 4400, "reference": 4000, "subject": "k1"}
    assert len(pairs) == 1


def test_only_knees_with_a_reference_are_paired_with_it(table_of):
    table = table_of(knee("a", reference_volume_mm3=5000), knee("b"))
    pairs = groups.paired_volumes(table, "unet", groups.REFERENCE, "total")
    assert pairs[["measured", "reference"]].to_numpy().tolist() == [[18_000, 15_000]]


def test_visits_are_in_natural_order_after_the_baseline(table_of):
    table = table_of(*(knee(visit, visit=visit) for visit in ["12m", "Baseline", "6m"]), knee("x"))
    assert groups.visits_in_order(table) == ["Baseline", "6m", "12m"]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("31/01/2024", "01/03/2024"), ("12/30/2023", "01/02/2024"), ("20.12.2023", "02.01.2024")],
)
def test_dated_visits_are_numbered_in_time(table_of, earlier, later):
    table = table_of(
        knee("k2", 0.9, subject="a", visit=later), knee("k1", subject="a", visit=earlier)
    )
    assert groups.visits_in_order(table) == ["Visit 1", "Visit 2"]
    changes = groups.change_by_visit(table, "unet", "total", "Visit 1")
    assert changes.means["Visit 2"].value == pytest.approx(-10)


def test_dates_whose_order_is_ambiguous_are_not_guessed(table_of):
    dates = ["01/02/2024", "02/01/2024"]
    table = table_of(*(knee(f"k{i}", subject="a", visit=date) for i, date in enumerate(dates)))
    assert groups.visits_in_order(table) == dates


def test_change_pairs_each_knee_with_itself_and_counts_each_person_once(table_of):
    scans = [
        ("a", "left", "0", 1.0),
        ("a", "left", "1", 0.9),
        ("a", "right", "0", 2.0),
        ("a", "right", "1", 1.6),
        ("b", "left", "0", 1.0),
        ("b", "left", "1", 0.95),
        ("no baseline", "left", "1", 5.0),
        ("no side", "", "0", 1.0),
        ("no side", "", "0", 2.0),
        ("no side", "", "1", 1.0),
    ]
    table = table_of(
        *(
            knee(f"k{i}", size, subject=subject, side=side, visit=visit)
            for i, (subject, side, visit, size) in enumerate(scans)
        )
    )
    changes = groups.change_by_visit(table, "unet", "total", "0")
    assert changes.knees["change_percent"].to_dict() == pytest.approx(
        {"k1": -10, "k3": -20, "k5": -5}
    )
    assert changes.ambiguous == 2
    mean = changes.means["1"]
    assert (mean.value, mean.high) == pytest.approx((-10, -10 + 12.7062 * 5), abs=1e-3)


def test_no_knee_with_two_visits_gives_no_change(table_of):
    changes = groups.change_by_visit(
        table_of(knee("a", visit="0"), knee("b", visit="1")), "unet", "total", "0"
    )
    assert (len(changes.knees), changes.means) == (0, {})


def test_a_histogram_counts_every_knee_and_names_its_outlier_as_text(table_of):
    values = groups.values_by_knee(table_of(*ordinary(), knee("<b>x</b>", 3)), "unet")
    bars, outliers = cohort_charts.distribution_chart(values["tibial"], "volume (mm³)").data
    assert bars.y.sum() == 21
    assert outliers.customdata.tolist() == [["<b>x</b>", "&lt;b&gt;x&lt;/b&gt;"]]


def test_a_visit_without_a_side_pairs_with_its_subjects_only_one(table_of):
    scans = [("a", "right", "0", 1), ("a", "", "1", 0.9)]
    scans += [("b", "left", "0", 1), ("b", "right", "0", 1), ("b", "", "1", 0.5)]
    table = table_of(
        *(
            knee(f"k{i}", size, subject=subject, side=side, visit=visit)
            for i, (subject, side, visit, size) in enumerate(scans)
        )
    )
    changes = groups.change_by_visit(table, "unet", "total", "0")
    assert changes.knees["change_percent"].to_dict() == pytest.approx({"k1": -10})
    assert changes.ambiguous == 1
