"""Images in memory, judged by where nibabel and ITK themselves put each voxel."""

import logging
import warnings

import nibabel
import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

import cartcore
from cartcore.io.sources.files import LABEL_WORD
from cartcore.io.sources.refusals import MissingSpacing
from tests.io import forms

VALUES = np.random.default_rng(0).integers(0, 999, (20, 16, 8)).astype(np.int16)
LABELS = np.zeros(VALUES.shape, np.uint8)
LABELS[4:12, 5:7] = 4
AFFINE_RAS = np.eye(4)
AFFINE_RAS[:3, :3] = Rotation.from_euler("xyz", (5, 8, -6), True).as_matrix() @ [
    [0, 0, -3],
    [0.5, 0, 0],
    [0, 0.4, 0],
]
AFFINE_RAS[:3, 3] = 40, -20, 7


@pytest.fixture(params=[nibabel.load, SimpleITK.ReadImage])
def in_memory(request, tmp_path):
    def read(values):
        path = tmp_path / f"{values.dtype}.nii"
        nibabel.save(nibabel.Nifti1Image(values, AFFINE_RAS), path)
        return request.param(path)

    return read


def test_an_image_keeps_its_voxels_and_their_places(in_memory):
    series = cartcore.load(in_memory(VALUES))
    assert series.spacing_mm == pytest.approx((3, 0.4, 0.5))
    for index in (0, 0, 0), (19, 3, 7), (5, 15, 2):
        point_lps = AFFINE_RAS @ (*index, 1) * (-1, -1, 1, 1)
        ours = np.linalg.solve(series.grid.affine_lps, point_lps)[:3]
        assert ours == pytest.approx(ours.round(), abs=1e-3)
        assert series.voxels[tuple(ours.round().astype(int))] == VALUES[index]


def test_a_series_and_its_labels_go_back_to_their_places(in_memory):
    series = cartcore.load(in_memory(VALUES))
    labels = cartcore.load_labels(in_memory(LABELS), series)
    given = SimpleITK.GetImageFromArray(VALUES.T)
    given.SetSpacing((0.5, 0.4, 3))
    given.SetOrigin((-40, 20, 7))
    given.SetDirection((AFFINE_RAS[:3, :3] / (0.5, 0.4, 3) * [[-1], [-1], [1]]).ravel().tolist())
    for item, expected in (series, VALUES), (labels, LABELS):
        like = cartcore.to_nibabel(item, like=series)
        np.testing.assert_array_equal(like.dataobj, expected)
        np.testing.assert_allclose(like.affine, AFFINE_RAS, atol=1e-4)
        upright, wanted = map(nibabel.as_closest_canonical, (cartcore.to_nibabel(item), like))
        np.testing.assert_array_equal(upright.dataobj, wanted.dataobj)
        np.testing.assert_allclose(upright.affine, wanted.affine, atol=1e-4)
        for image in cartcore.to_sitk(item), cartcore.to_sitk(item, like=series):
            placed = SimpleITK.Resample(image, given, interpolator=SimpleITK.sitkNearestNeighbor)
            np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(placed).T, expected)


@pytest.mark.parametrize("kind", ["i8", "f2", ">u2"])
def test_an_array_and_its_mask_keep_their_indices(kind):
    series = cartcore.load(VALUES.T.astype(kind), spacing_mm=(3, 0.4, 0.5))
    np.testing.assert_array_equal(series.voxels, VALUES.T)
    assert (series.spacing_mm, series.notes) == ((3, 0.4, 0.5), ())
    for place in {"onto": series}, {"spacing_mm": (3, 0.4, 0.5)}:
        labels = cartcore.load_labels(LABELS.T > 0, mapping={1: "Tibial cartilage"}, **place)
        np.testing.assert_array_equal(labels.labels, LABELS.T)
        assert labels.grid.matches(series.grid)


def test_what_cannot_be_read_is_refused_with_the_remedy():
    series = cartcore.load(VALUES.T, spacing_mm=(3, 0.4, 0.5))
    with pytest.raises(MissingSpacing, match="spacing_mm"):
        cartcore.load(VALUES)
    for attempt, message in (
        (lambda: cartcore.load(VALUES[0], spacing_mm=(1, 1, 1)), "slices, rows, columns"),
        (lambda: cartcore.load_labels(LABELS, series), r"shape \(8, 16, 20\)"),
        (lambda: cartcore.load(SimpleITK.GetImageFromArray(VALUES[0])), "not a 3D volume"),
        (lambda: cartcore.load(None), "Give a path"),
        (lambda: cartcore.load_labels(LABELS.T, series, {4: "shin"}), "4=shin"),
    ):
        with pytest.raises(cartcore.InputError, match=message):
            attempt()


def test_a_mapped_fibula_has_no_label_but_votes_for_the_side(knee):
    values = np.where(knee.anatomy.fibula, 9, knee.truth.labels)
    mapping = {label: label for label in range(7)} | {9: "fibula"}
    labels = cartcore.load_labels(values, knee.series, mapping)
    np.testing.assert_array_equal(labels.fibula, values == 9)
    np.testing.assert_array_equal(labels.labels, values * (values < 7))
    votes = cartcore.measure_morphometry(labels).side_votes
    assert votes == cartcore.measure_morphometry(knee.truth, fibula=values == 9).side_votes
    assert any("fibula" in sign for sign in votes)


@pytest.mark.filterwarnings("always")
def test_a_malformed_header_is_read_in_silence(caplog):
    images = forms.mr_images(forms.random_volume(), SeriesDescription="x" * 40)
    with warnings.catch_warnings(action="ignore"):
        for image in images:
            image.SeriesDescription = "Featherstonehaugh " * 5
        files = forms.dicom_files(images)
    caplog.clear()
    with warnings.catch_warnings(record=True) as caught, caplog.at_level(logging.DEBUG):
        cartcore.load(files)
    assert (caught, caplog.text) == ([], "")


def test_which_names_mean_labels():
    labels = "a_seg.nii", "a.seg.nrrd", "labelsTr/a", "mask01.png", "Truth.mha", "a-labelmap.nii"
    assert all(map(LABEL_WORD.search, labels))
    assert not any(map(LABEL_WORD.search, ("Segovia.nii", "damask.zip", "segmented_epi.nii")))
