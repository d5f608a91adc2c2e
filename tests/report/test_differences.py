import pytest

from cartcore.measure.morphometry import measure_morphometry
from cartcore.report.differences import difference_chart
from tests.measure.morphometry.shells import shell


def test_a_thinner_shell_shows_its_loss_in_millimetres_and_per_cent():
    thick, thin = (measure_morphometry(shell("cylinder", mm).segmentation) for mm in (2.5, 2.0))
    (cartilage,) = thick.layers
    (bars,) = difference_chart([thin], thick, cartilage, 300).data
    assert len(bars.y) > 0
    assert list(bars.y) == pytest.approx([-0.5] * len(bars.y), abs=0.05)
    assert set(bars.text) <= {"−19 %", "−20 %", "−21 %"}
