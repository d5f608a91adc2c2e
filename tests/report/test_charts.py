import numpy as np
import pytest

from cartcore.measure.agreement import compare
from cartcore.measure.footprint import Footprint
from cartcore.report.agreement_charts import (
    Pairs,
    bland_altman_chart,
    correlation_chart,
    dice_chart,
    dice_matrix_chart,
)
from cartcore.report.charts import area_chart, volume_chart
from cartcore.segmentation import Cartilage, Provenance
from tests.boxes import box_labels, result


def narrowed():
    """Slices 11 to 20 lose 30 of their 75 mm² of patellar cartilage."""
    labels = box_labels()
    labels[:, 10:20][labels[:, 10:20] == 6] = 0
    return Footprint.of(
        result("bssm-corrected", labels, provenance=Provenance.CORRECTED, corrects="bssm")
    )


REFERENCE = Footprint.of(result("reference"))
CANNY = Footprint.of(result("canny", cartilages=(Cartilage.TIBIAL,)))


def test_areas_are_drawn_by_slice_number_in_the_methods_colour():
    reference, corrected = area_chart([narrowed(), CANNY], "total", REFERENCE).data
    assert (reference.name, corrected.name) == ("Reference", "BSSM, corrected")
    assert (corrected.line.color, corrected.line.dash) == ("#0072B2", "dash")
    assert (corrected.x[10], corrected.customdata[10][0], corrected.y[10]) == (11, 11, 240 + 45)


def test_what_was_not_looked_at_has_no_volume_bar():
    tracing = Footprint.of(result("tracing", labelled_slices=np.arange(30) < 9))
    [bar] = volume_chart([CANNY], tracing).data
    assert (bar.x, bar.y) == (("Tibial",), (22 * 80 * 3,))


def test_the_correlation_chart_has_the_identity_the_fit_and_its_figures():
    pairs = Pairs.of_slices(compare(narrowed(), REFERENCE).parts["total"])
    identity, fit, points = correlation_chart([pairs]).data
    assert identity.x == identity.y
    assert [*fit.x, *fit.y] == pytest.approx([240, 315, 240, 285])
    assert "slope 0.60, r² 1.000" in points.name
    assert list(points.customdata[:, 0]) == list(range(5, 27))


def test_the_bland_altman_chart_has_the_bias_and_its_limits():
    pairs = Pairs.of_slices(compare(narrowed(), REFERENCE).parts["total"])
    _, bias, limits, points = bland_altman_chart([pairs]).data
    differences = np.array([0] * 12 + [-30] * 10)
    assert sorted(points.y) == sorted(differences)
    assert bias.y[0] == pytest.approx(differences.mean())
    assert limits.y[-1] == pytest.approx(differences.mean() + 1.96 * differences.std(ddof=1))


def test_dice_by_slice_and_by_pair():
    [line] = dice_chart([compare(narrowed(), REFERENCE).parts["patellar"]], "Reference").data
    assert (line.x, list(line.y)) == (tuple(range(11, 21)), [0.75] * 10)
    [cells] = dice_matrix_chart([narrowed(), Footprint.of(result()), REFERENCE], "patellar").data
    assert [list(row) for row in cells.text] == [["0.750", ""], ["0.750", "1.000"]]
