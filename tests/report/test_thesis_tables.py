import numpy as np
import pytest

from cartcore.report.explain.thesis_tables import published_areas, recomputed_statistics


@pytest.mark.real_scans
def test_the_typed_table_is_the_published_one(shared):
    published = np.loadtxt(shared / "papers/ngo_table_6_1.csv", delimiter=",", skiprows=1)
    assert np.array_equal(published_areas().to_numpy(), published)


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [
        ("Pearson r²", ["0.774", "0.936", "0.968"]),
        ("Least-squares slope", ["0.9267", "0.9429", "0.9813"]),
        ("Intercept (pixels)", ["279.7", "-43.2", "94.9"]),
        ("Slope through the origin", ["0.9919", "0.9328", "1.0035"]),
        ("Mean absolute error of an area", ["7.72 %", "6.81 %", "1.83 %"]),
        ("Error of the volume", ["-0.47 %", "-6.77 %", "+0.46 %"]),
    ],
)
def test_its_statistics(statistic, expected):
    assert recomputed_statistics().loc[statistic].tolist() == expected
