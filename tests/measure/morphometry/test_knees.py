from dataclasses import replace

import numpy as np
import pytest

from cartcore.anatomy.plates import PLATE_NAMES, PLATES, SUBREGIONS
from cartcore.anatomy.side import side_from
from cartcore.measure.change import thickness_difference
from cartcore.measure.morphometry import measure_morphometry
from cartcore.report.maps import thickness_map
from cartcore.report.surfaces import knee_3d
from cartcore.segmentation import Cartilage, Segmentation
from cartcore.series import Grid, Side
from tests.measure.conftest import keeping, load_atlas, mirrored


def volume(morphometry, region):
    return morphometry.rows[region]["volume_mm3"]


def test_every_region_is_given_and_the_parts_add_up(measured):
    assert list(measured.table.region) == list(PLATE_NAMES)
    assert len(SUBREGIONS) == 16
    assert not measured.table.isna().any().any()
    wholes = {"femoral": ["cMF", "cLF", "TrF", "pMF", "pLF"], "tibial": ["MT", "LT"]}
    wholes |= {p: [s for s in SUBREGIONS if s[1:] == p] for p in ("MT", "LT", "cMF", "cLF")}
    for whole, parts in wholes.items():
        for column in ("volume_mm3", "total_area_mm2"):
            total = sum(measured.rows[part][column] for part in parts)
            assert total == pytest.approx(measured.rows[whole][column])


def test_subregions_have_their_defined_shares_and_places(measured):
    areas = measured.table.set_index("region").total_area_mm2
    for name, share in (("cMT", 1 / 5), ("cLT", 1 / 5), ("ccMF", 1 / 3), ("ecLF", 1 / 3)):
        assert areas[name] / areas[name[1:]] == pytest.approx(share, abs=0.01)
    centres = {
        name: layer.surface.vertices_mm[chosen & layer.joint].mean(axis=0)
        for cartilage, layer in measured.layers.items()
        for name, chosen in measured.plates(cartilage).items()
    }
    # A right knee runs from medial to lateral along the slices.
    for axis, order in (
        (0, "eMT cMT iMT iLT cLT eLT"),
        (0, "ecMF ccMF icMF icLF ccLF ecLF"),
        (2, "aMT cMT pMT"),
        (2, "TrF cLF pLF"),
    ):
        assert sorted(order.split(), key=lambda name: centres[name][axis]) == order.split()


def test_a_mirrored_knee_is_a_left_one_with_the_same_plates(knee, measured):
    left = measure_morphometry(mirrored(knee.truth))
    assert (measured.side, left.side) == (Side.RIGHT, Side.LEFT)
    for region, row in measured.rows.items():
        assert left.rows[region] == pytest.approx(row, rel=0.01, abs=0.01), region


def test_a_stated_side_overrules_the_anatomy_with_a_note(measured):
    overruled = measured.with_side(Side.LEFT)
    assert overruled.rows["MT"] == measured.rows["LT"]
    assert overruled.rows["ecLF"] == measured.rows["ecMF"]
    assert "shaped like a right" in overruled.notes[0]


def test_a_symmetric_knee_has_its_side_asked_for(knee, measured):
    middle = round(measured.condyles.notch_mm[0] / knee.truth.grid.spacing_mm[0])
    half = knee.truth.labels[middle:]
    labels = np.concatenate([half[::-1], half])
    grid = Grid.sagittal(labels.shape, knee.truth.grid.spacing_mm)
    unsure = measure_morphometry(Segmentation(labels, grid, "symmetric"))
    assert unsure.needs_side
    assert list(unsure.rows) == ["femoral", "tibial", "patellar", "TrF", "P"]
    assert set(PLATES) <= set(unsure.with_side(Side.LEFT).rows)


def test_signs_at_odds_give_no_side():
    assert side_from({"a": 1, "b": 1, "c": -0.2}) is Side.RIGHT
    assert side_from({"a": 3, "b": 1, "c": -1, "d": -1}) is None


def test_healthy_cartilage_has_no_bare_bone_even_if_the_notch_is_bridged(knee, measured):
    labels = knee.truth.labels.copy()
    spacing_mm = knee.truth.grid.spacing_mm
    first, last = np.rint(measured.condyles.poles_mm[:, 0] / spacing_mm[0]).astype(int)
    top = np.flatnonzero((labels[first] == 2).any(axis=1))[0]
    for rows in labels[first:last, top : top + 14]:
        for line in rows:
            end = np.flatnonzero(line == 1)[-1]
            line[end + 1 : end + 5] = 2
    assert (labels != knee.truth.labels).any()
    bridged = measure_morphometry(replace(knee.truth, labels=labels))
    assert bridged.rows["femoral"]["denuded_percent"] < 3
    assert volume(bridged, "cMF") == pytest.approx(volume(measured, "cMF"), rel=0.1)


def test_a_band_worn_right_across_a_plateau_is_denuded(knee, measured):
    layer, spacing_mm = measured.layers[Cartilage.TIBIAL], knee.truth.grid.spacing_mm
    medial = measured.plates(Cartilage.TIBIAL)["MT"] & layer.joint
    across, _, back = layer.surface.vertices_mm.T
    first, last = (round((back[medial].mean() + mm) / spacing_mm[2]) for mm in (-7, 7))
    labels = knee.truth.labels.copy()
    band = labels[: round(across[medial].max() / spacing_mm[0]) + 2, :, first:last]
    band[band == 4] = 0
    worn = measure_morphometry(replace(knee.truth, labels=labels), Side.RIGHT)
    lost = 1 - worn.rows["MT"]["covered_area_mm2"] / measured.rows["MT"]["covered_area_mm2"]
    assert lost > 0.3
    assert worn.rows["MT"]["denuded_percent"] == pytest.approx(100 * lost, abs=8)


def test_a_lone_plateau_is_placed_by_its_bone(knee, measured):
    labels = keeping(knee.truth, 3, 4).labels
    medial = labels[: round(measured.condyles.notch_mm[0] / knee.truth.grid.spacing_mm[0])]
    medial[medial == 4] = 0
    tibial = replace(knee.truth, labels=labels, cartilages=(Cartilage.TIBIAL,))
    found = measure_morphometry(tibial, Side.RIGHT)
    assert set(found.rows) == {"tibial", "LT", "cLT", "eLT", "iLT", "aLT", "pLT"}
    assert volume(found, "LT") == pytest.approx(volume(measured, "LT"), rel=0.05)


@pytest.mark.parametrize("declared", [True, False])
def test_scattered_slices_give_volumes_alone(knee, declared):
    traced = np.arange(32) % 3 == 0
    labels = knee.truth.labels * traced[:, None, None]
    sparse = replace(knee.truth, labels=labels, labelled_slices=traced if declared else None)
    found = measure_morphometry(sparse, Side.RIGHT)
    assert list(found.table.dropna(axis=1).columns) == ["region", "volume_mm3"]
    expected = np.count_nonzero(labels == 2) * sparse.grid.voxel_volume_mm3
    assert volume(found, "femoral") == pytest.approx(expected)
    assert "outlined only in part" in found.notes[0]


def test_half_a_tracing_is_not_passed_off_as_a_whole_plate(knee):
    traced = np.arange(32) < 16
    labels = knee.truth.labels * traced[:, None, None]
    found = measure_morphometry(replace(knee.truth, labels=labels, labelled_slices=traced))
    assert Cartilage.FEMORAL not in found.layers


@pytest.mark.parametrize("seed", range(24))
def test_any_label_map_is_measured_and_drawn_without_a_crash(seed):
    random = np.random.default_rng(seed)
    shape = (random.choice([1, 3, 8, 30]), *random.integers(1, 60, 2))
    labels = np.zeros(shape, dtype=np.uint8)
    for label in random.integers(1, 7, random.integers(0, 9)):
        ends = [np.sort(random.integers(0, size + 1, 2)) for size in shape]
        box = tuple(slice(first, last + 1) for first, last in ends)
        labels[box] = label * (random.random(labels[box].shape) < random.choice([0.3, 1, 1]))
    grid = Grid.sagittal(shape, (random.uniform(0.5, 5), *random.uniform(0.2, 1, 2)))
    found = measure_morphometry(Segmentation(labels, grid, "boxes"), Side.LEFT)
    assert volume(found, "tibial") == pytest.approx((labels == 4).sum() * grid.voxel_volume_mm3)
    assert not (found.table.drop(columns="region") < 0).any().any()
    assert set(thickness_difference(found, found)) == set(found.layers)
    assert len(knee_3d(found).data) >= len(found.layers)
    assert len(thickness_map(found).data) > len(found.layers)


@pytest.mark.real_scans
def test_the_pymskt_knee(shared):
    labels = load_atlas(shared, "pymskt_knee")
    found = measure_morphometry(labels)
    assert [round(volume(found, c)) for c in Cartilage] == [11846, 3765, 1178]
    assert found.side is Side.RIGHT
    bare = measure_morphometry(mirrored(keeping(labels, 2, 4, 6)))
    assert bare.side is Side.LEFT
    for plate in PLATES:
        expected = found.rows[plate]["thickness_mm"]
        assert bare.rows[plate]["thickness_mm"] == pytest.approx(expected, abs=0.08)


@pytest.mark.real_scans
def test_the_spl_atlas_splits_as_its_own_labels_do(shared):
    found = measure_morphometry(load_atlas(shared, "spl_atlas"))
    named = load_atlas(shared, "spl_atlas", {85: 2, 84: 4})
    assert found.side is Side.LEFT
    for plate, label in (("MT", 2), ("LT", 4)):
        expected = np.count_nonzero(named.labels == label) * named.grid.voxel_volume_mm3
        assert volume(found, plate) == pytest.approx(expected, rel=0.01)
