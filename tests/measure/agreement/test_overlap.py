import numpy as np
import pytest
import surface_distance as oracle
from scipy.ndimage import gaussian_filter

from cartcore.geometry import bounding_box
from cartcore.measure.agreement.overlap import dice, overlap_error_percent, surface_distances


def blobs(seed, shape):
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.normal(size=shape), 3)
    other = field + 0.6 * gaussian_filter(rng.normal(size=shape), 3)
    return field > field.std(), other > field.std()


def oracle_figures(first, second, spacing_mm):
    found = oracle.compute_surface_distances(first, second, spacing_mm)
    weights = [found[f"surfel_areas_{side}"].sum() for side in ("gt", "pred")]
    mean_mm = np.average(oracle.compute_average_surface_distance(found), weights=weights)
    return mean_mm, oracle.compute_robust_hausdorff(found, 95)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spacing_mm", [(1.5, 0.3125, 0.3125), (0.7, 0.4, 1.1), (4.3, 0.4, 0.4)])
def test_distances_match_the_surface_distance_package(seed, spacing_mm):
    first, second = blobs(seed, (20, 44, 40))
    found = surface_distances(first, second, spacing_mm)
    expected = oracle_figures(first, second, spacing_mm)
    assert (found.mean_mm, found.percentile_95_mm) == pytest.approx(expected, rel=0.005)
    assert dice(first, second) == pytest.approx(oracle.compute_dice_coefficient(first, second))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(3))
def test_distances_within_a_slice_match_it_too(seed):
    first, second = blobs(seed, (1, 70, 60))
    found = surface_distances(first, second, (3, 0.3, 0.5), within_slices=True)
    expected = oracle_figures(first[0], second[0], (0.3, 0.5))
    assert (found.mean_mm, found.percentile_95_mm) == pytest.approx(expected, rel=1e-6)


def test_concentric_balls_lie_their_radii_apart():
    radius_mm = 0.25 * np.linalg.norm(np.mgrid[-44:44, -44:44, -44:44], axis=0)
    found = surface_distances(radius_mm < 7, radius_mm < 10, (0.25, 0.25, 0.25))
    assert found.mean_mm == pytest.approx(3, abs=0.25)


def test_outlines_never_reach_into_a_neighbouring_slice():
    first = np.zeros((2, 40, 8), bool)
    first[0, 2:4], first[1, 32:34] = True, True
    found = surface_distances(first, first[::-1], (1, 1, 1), within_slices=True)
    assert found.percentile_95_mm == 30


def test_overlap_of_boxes():
    first = np.zeros((4, 4, 8), bool)
    first[1:3, :, :4] = True
    second = np.roll(first, 1, axis=2)
    assert dice(first, second) == 0.75
    assert overlap_error_percent(0.75) == pytest.approx(100 * 2 / 5)
    assert bounding_box(second) == (slice(1, 3), slice(0, 4), slice(1, 5))


def test_empty_masks():
    empty, full = np.zeros((3, 3, 3), bool), np.ones((3, 3, 3), bool)
    assert (dice(empty, empty), dice(empty, full)) == (1, 0)
    assert full[bounding_box(empty)].size == 0
    found = surface_distances(empty, full, (1, 1, 1))
    assert np.isnan([found.mean_mm, found.percentile_95_mm]).all()
