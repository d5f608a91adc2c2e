import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from cartcore.errors import InputError
from cartcore.measure.contrast import marrow_ratio
from cartcore.methods.interface import Method, Scene
from cartcore.parameters import Parameters
from cartcore.quality.flags import FlagKind, quality_flags, slice_ranges
from cartcore.quality.refusals import require_usable_contrast
from cartcore.segmentation import Cartilage
from cartcore.series import Grid, Side
from tests.boxes import GRID, box_anatomy, box_labels, box_series, result

BRIGHT_BAND = Method("bssm", "", "", Parameters, None, "", "")


def flags(*results, **details):
    return quality_flags(box_series(**details), box_anatomy(), results)


def without(label, slices=slice(None)):
    labels = box_labels()
    labels[slices][labels[slices] == label] = 0
    return labels


def test_sound_results_raise_no_flag():
    shifted = result("nncm", np.roll(box_labels(), 1, axis=2))
    canny = result("canny", without(2), cartilages=(Cartilage.TIBIAL,))
    assert flags(result(), shifted, canny) == []


@pytest.mark.parametrize(("lost_slices", "percent"), [(1, None), (3, 30)])
def test_volumes_over_a_fifth_apart_are_flagged_where_they_differ(lost_slices, percent):
    smaller = result("nncm", without(6, slice(10, 10 + lost_slices)))
    found = [flag for flag in flags(result(), smaller) if flag.kind is FlagKind.VOLUME_GAP]
    assert len(found) == bool(percent)
    for flag in found:
        assert f"NNCM finds {percent} % less patellar cartilage than BSSM" in flag.message
        assert (flag.slices, flag.methods) == ((11, 12, 13), ("nncm", "bssm"))


def test_a_missing_cartilage_is_flagged_once_with_its_bones_slices():
    [flag] = flags(result(labels=without(6)))
    assert json.loads(json.dumps(asdict(flag))) == {
        "kind": "empty-plate",
        "message": "BSSM found no patellar cartilage. It may be worn away, or missed.",
        "slices": list(range(11, 21)),
        "cartilages": ["patellar"],
        "methods": ["bssm"],
    }
    assert flag.slice_indices == tuple(range(10, 20))


@pytest.mark.parametrize(("side", "plate"), [(Side.RIGHT, "medial"), (Side.LEFT, "lateral")])
def test_an_empty_plateau_is_named_by_the_knees_side(side, plate):
    [flag] = flags(result(labels=without(4, slice(15))), side=side)
    assert f"{plate} tibial plateau" in flag.message
    assert slice_ranges(flag.slices) == "5–15"


@pytest.mark.parametrize("scale", [0.3, 4])
def test_a_wrong_spacing_gives_implausible_volumes(scale):
    found = flags(result(grid=Grid.sagittal(GRID.shape, (3 * scale, 1, 1))))
    assert {flag.kind for flag in found} == {FlagKind.IMPLAUSIBLE_VOLUME}
    assert f"{22 * 160 * 3 * scale:,.0f} mm³ by BSSM" in found[0].message


def test_a_joint_that_reaches_the_last_slice_is_cut_off():
    labels = box_labels()
    labels[26:] = labels[25]
    [flag] = flags(result(labels=labels))
    assert (flag.kind, flag.slices) == (FlagKind.CUT_OFF, (30,))
    assert flag.cartilages == (Cartilage.FEMORAL, Cartilage.TIBIAL)


def test_a_patella_at_the_pictures_edge_is_cut_off():
    labels = np.roll(box_labels(), -20, axis=1)
    labels[:, -20:] = 0
    [flag] = flags(result(labels=labels))
    assert (flag.kind, flag.cartilages) == (FlagKind.CUT_OFF, (Cartilage.PATELLAR,))
    assert slice_ranges(flag.slices) == "11–20"


def test_slices_where_a_method_strays_are_flagged():
    strayed = box_labels()
    strayed[[7, 8, 20], 46:50] = np.roll(strayed[[7, 8, 20], 46:50], 25, axis=2)
    [flag] = flags(result(), result("nncm"), result("acmm", strayed))
    assert (flag.kind, flag.cartilages) == (FlagKind.DISAGREEMENT, (Cartilage.FEMORAL,))
    assert slice_ranges(flag.slices) == "8–9, 21"
    assert "ACMM differs most" in flag.message


@pytest.mark.parametrize("marrow", [1.2, 3])
def test_bright_marrow_refuses_a_bright_band_method_and_names_the_network(marrow):
    series, anatomy = box_series(marrow), box_anatomy()
    with pytest.raises(InputError, match=r"bssm cannot work.*Use the unet"):
        require_usable_contrast(Scene(series, anatomy), BRIGHT_BAND)
    require_usable_contrast(Scene(series, anatomy), replace(BRIGHT_BAND, needs_dark_marrow=False))


def test_grey_noisy_marrow_is_accepted_at_any_scale_and_offset():
    series = box_series(marrow=0.55, noise=0.2)
    for voxels in (series.voxels, 0.1 * series.voxels, 500 * series.voxels + 4000):
        scan = replace(series, voxels=voxels)
        assert marrow_ratio(scan, box_anatomy()) == pytest.approx(0.5, abs=0.05)
        require_usable_contrast(Scene(scan, box_anatomy()), BRIGHT_BAND)
