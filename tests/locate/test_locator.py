from dataclasses import replace

import numpy as np
import pytest
from skimage import data

import cartcore
from cartcore.errors import InputError
from cartcore.io.scans.turning import IN_PLANE_TURNS
from cartcore.locate.channels import CLASSES
from cartcore.locate.locator import locate
from cartcore.locate.orientation import orient_by_anatomy
from cartcore.locate.window import Window
from cartcore.measure.agreement.overlap import dice
from cartcore.segmentation import Cartilage
from cartcore.series import Grid, Series


def series_of(voxels, spacing_mm, **details):
    voxels = np.ascontiguousarray(voxels, dtype=np.float32)
    return Series(voxels, Grid.sagittal(voxels.shape, spacing_mm), **details)


def volumes(series):
    labels = locate(series).network_labels
    counts = np.bincount(labels.ravel(), minlength=7)[2::2]
    return counts * series.grid.voxel_volume_mm3


@pytest.fixture(scope="module")
def located(knee):
    return locate(knee.series)


@pytest.mark.parametrize("pixel_mm", [(0.15, 0.15), (0.3125, 0.5), (0.8, 0.7)])
def test_a_disc_comes_back_through_the_window_in_its_place(pixel_mm):
    shape = tuple(round(120 / mm) for mm in pixel_mm)
    rows_mm, columns_mm = (np.indices(shape) + 0.5) * np.reshape(pixel_mm, (2, 1, 1))
    inward_mm = (15 - np.hypot(rows_mm - 50, columns_mm - 71)).astype(np.float32)
    grid = Grid.sagittal((1, *shape), (1, *pixel_mm))
    window = Window.around(grid, np.array([53.3, 66.1]), np.array([60.0, 70.0]))
    scores = np.zeros((CLASSES + 1, *window.shape), dtype=np.float32)
    scores[2] = window.cut(inward_mm)
    found = np.zeros(shape, dtype=np.uint8)
    found[window.span(0, shape[0]), window.span(1, shape[1])] = window.decide(scores, shape)
    assert dice(found == 2, inward_mm > 0) > 0.998


def test_bones_and_cartilage_match_the_truth(knee, located):
    for cartilage in Cartilage:
        assert dice(located.network_labels == cartilage.label, knee.truth.mask(cartilage)) > 0.88
    assert dice(located.anatomy.articular, knee.anatomy.articular) > 0.85
    assert set(np.unique(located.anatomy.bones)) == {0, 1, 3, 5}


def test_slice_order_scale_and_offset_do_not_matter(knee, located):
    changed = replace(knee.series, voxels=knee.series.voxels[::-1] * 1e-4 - 3)
    differing = locate(changed).network_labels[::-1] != located.network_labels
    assert differing.sum() < 1e-3 * np.count_nonzero(located.network_labels)


def test_a_single_slice_in_a_tight_field_of_view(knee):
    index = knee.truth.mask(Cartilage.FEMORAL).sum(axis=(1, 2)).argmax()
    box = np.s_[index : index + 1, 60:200, 60:230]
    found = locate(series_of(knee.series.voxels[box], knee.series.spacing_mm)).network_labels
    assert dice(found == 2, knee.truth.labels[box] == 2) > 0.85


NOT_KNEES = {
    "blank": lambda: np.zeros((256, 256)),
    "noise": lambda: np.random.default_rng(0).rayleigh(size=(256, 256)),
    "head phantom": data.shepp_logan_phantom,
    "photograph": data.camera,
    "coins": data.coins,
}


@pytest.mark.parametrize("name", NOT_KNEES)
def test_an_image_without_a_knee_is_refused(name):
    picture = NOT_KNEES[name]()
    with pytest.raises(InputError, match="No knee"):
        locate(series_of([picture] * 3, (3, 150 / len(picture), 150 / len(picture))))


def test_two_knees_are_refused(knee):
    voxels = knee.series.voxels[::2]
    both = np.concatenate([voxels, np.zeros_like(voxels[:5]), voxels[::-1]])
    with pytest.raises(InputError, match="two knees"):
        locate(series_of(both, (5.6, *knee.series.spacing_mm[1:])))


@pytest.mark.parametrize("turn", IN_PLANE_TURNS[::3])
def test_pictures_are_turned_upright(knee, turn):
    voxels = knee.series.voxels[12:24]
    lying = series_of(turn.reorder.array(voxels), knee.series.spacing_mm, orientation_known=False)
    np.testing.assert_array_equal(orient_by_anatomy(lying).voxels, voxels)


def test_a_file_that_is_no_model_is_refused(knee, tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"not a model")
    with pytest.raises(InputError, match="not a CartCore model"):
        locate(knee.series, model=tmp_path / "model.onnx")


@pytest.mark.real_scans
def test_two_sequences_of_one_real_knee_give_like_volumes(shared):
    study = shared / "knees" / "clinical_study.zip"
    fat_saturated, t1 = (volumes(cartcore.load(study, series=number)) for number in (3, 6))
    np.testing.assert_allclose(t1, fat_saturated, rtol=0.15)
