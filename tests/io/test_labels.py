import io

import highdicom
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from cartcore.errors import InputError
from cartcore.io.labels import load_labels
from cartcore.io.labels.numbering import parse_mapping
from cartcore.io.scans import load_series
from cartcore.io.scans.turning import CLOCKWISE, turned
from cartcore.io.sources.refusals import MappingNeeded
from cartcore.segmentation import Cartilage, Provenance
from cartcore.tissues import Label
from tests.io import forms
from tests.io.forms import (
    Volume,
    dicom_files,
    mr_images,
    picture_files,
    random_volume,
    volume_files,
)

IMAGE = random_volume(shape=(12, 40, 48))
LABELS = forms.knee_labels()
SPACING = (1.5, 0.4, 0.5)


@pytest.fixture(scope="module")
def series():
    return load_series(volume_files(IMAGE, ".nrrd"))


def label_file(labels, suffix=".nii.gz"):
    return volume_files(IMAGE.holding(labels), suffix)


def truth_of(knee):
    return Volume(knee.truth.labels, knee.truth.grid.affine_lps)


@pytest.mark.parametrize(("suffix", "dtype"), [(".nii.gz", "f4"), (".nrrd", "i2"), (".mhd", "u1")])
def test_a_map_in_another_orientation_lands_on_the_same_voxels(series, suffix, dtype):
    files = volume_files(IMAGE.holding(LABELS.astype(dtype)).rearranged((2, 0, 1), (0, 1)), suffix)
    for onto in (series, series.grid, None):
        loaded = load_labels(files, onto)
        np.testing.assert_array_equal(loaded.labels, LABELS)
        assert loaded.grid.matches(series.grid)
        assert (loaded.provenance, loaded.labelled_slices) == (Provenance.IMPORTED, None)


@pytest.mark.parametrize("seed", range(4))
def test_a_map_on_another_grid_is_placed_as_itk_places_it(series, seed):
    other = random_volume(seed, shape=(50, 70, 80), spacing=(0.6, 0.33, 0.41), tilt_degrees=25)
    centre_mm = IMAGE.affine @ (5.5, 19.5, 23.5, 1)
    other.affine[:, 3] += centre_mm - other.affine @ (24.5, 34.5, 39.5, 1)

    def resampled(image, onto):
        return sitk.Resample(image, forms.itk_image(onto), interpolator=sitk.sitkNearestNeighbor)

    on_other = resampled(forms.itk_image(IMAGE.holding(LABELS)), other)
    expected = sitk.GetArrayFromImage(resampled(on_other, IMAGE))
    loaded = load_labels(forms.itk_files(on_other, ".nrrd"), series)
    assert (loaded.labels != expected).mean() < 0.001
    assert (loaded.labels != LABELS).mean() < 0.03


def test_a_map_elsewhere_is_refused_with_both_places(series):
    affine = IMAGE.affine.copy()
    affine[0, 3] += 150
    with pytest.raises(InputError, match=r"does not overlap.*centred at \(.*the image at \("):
        load_labels(volume_files(Volume(LABELS, affine), ".nii"), series)


def test_a_map_that_lost_its_geometry_is_not_placed_by_guessing(series):
    with pytest.raises(InputError, match="no position or orientation"):
        load_labels(forms.itk_files(sitk.GetImageFromArray(LABELS), ".nii"), series)


def test_cartilages_that_a_map_lacks_are_absent(series):
    assert load_labels(label_file(LABELS * (LABELS == 4)), series).cartilages == (Cartilage.TIBIAL,)


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 1, 0, 2, 0, 3],
        [0, 0, 1, 0, 1, 0, 1],
        [0, 0, 255, 0, 0, 0, 0],
        [0, 1, 3, 2, 4, 0, 0],
        [0, 4, 1, 5, 2, 6, 3],
        [0, 10, 20, 30, 40, 50, 60],
    ],
)
def test_another_numbering_is_asked_for_and_then_used(knee, values):
    truth, values = truth_of(knee), [*values, 0]
    files = volume_files(truth.holding(np.array(values, np.uint8)[truth.voxels]), ".nrrd")
    with pytest.raises(MappingNeeded) as refusal:
        load_labels(files)
    assert set(refusal.value.volumes_mm3) == set(values) - {0}
    loaded = load_labels(files, mapping={values[2]: Label.FEMORAL_CARTILAGE})
    np.testing.assert_array_equal(
        loaded.mask(Cartilage.FEMORAL), np.array(values)[truth.voxels] == values[2]
    )


@pytest.mark.parametrize("kept", [(1, 2, 3, 4, 5, 6), (2, 4, 6), (4,), (4, 6), (6,), (3, 4)])
def test_a_whole_knee_needs_no_mapping_and_has_no_unlabelled_slices(knee, kept):
    truth = truth_of(knee)
    labels = truth.voxels * np.isin(truth.voxels, kept)
    loaded = load_labels(volume_files(truth.holding(labels), ".nrrd"), knee.series)
    np.testing.assert_array_equal(loaded.labels, labels)
    assert loaded.labelled_slices is None


@pytest.mark.parametrize("traced", [[9, 13, 17, 21], [20], [8, 9, 20, 21, 22], range(0, 32, 2)])
def test_a_map_traced_on_some_slices_leaves_the_others_unlabelled(knee, traced):
    truth = truth_of(knee)
    labels = truth.voxels * np.isin(np.arange(32), traced)[:, None, None]
    files = volume_files(truth.holding(labels).rearranged(flips=(0,)), ".nrrd")
    expected = labels.any(axis=(1, 2))
    np.testing.assert_array_equal(load_labels(files, knee.series).labelled_slices, expected)
    assert load_labels(files, knee.series, labelled_slices="all").labelled_slices is None
    chosen = load_labels(files, knee.series, labelled_slices=[3, 20]).labelled_slices
    assert np.flatnonzero(chosen).tolist() == [3, 20]


def test_a_map_traced_on_a_few_coronal_slices_is_refused(knee):
    truth = truth_of(knee)
    labels = truth.voxels * (np.arange(256) % 20 == 0)
    with pytest.raises(InputError, match="a few coronal slices"):
        load_labels(volume_files(truth.holding(labels), ".nrrd"), knee.series)


@pytest.mark.parametrize("turn", [0, 1, 2, 3])
def test_a_map_without_orientation_is_stood_upright_by_its_anatomy(knee, turn):
    labels = knee.truth.labels * (knee.truth.labels < 5)
    image = sitk.GetImageFromArray(np.rot90(labels, turn, (1, 2)).copy())
    image.SetSpacing((0.45, 0.45, 2.8))
    files = forms.itk_files(image, ".mha")
    loaded = load_labels(files)
    np.testing.assert_array_equal(loaded.labels, labels)
    np.testing.assert_array_equal(load_labels(files, loaded.grid).labels, labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (IMAGE.voxels, "not a label map"),
        (LABELS / 7, "not a label map"),
        (0 * LABELS, "no cartilage"),
    ],
)
def test_what_is_no_label_map_is_refused(labels, message):
    with pytest.raises(InputError, match=message):
        load_labels(label_file(labels))


def test_a_mapping_is_read_from_text():
    assert parse_mapping("1=Femoral, 2:4; 9 = tibial cartilage,5=femur") == {1: 2, 2: 4, 9: 4, 5: 1}
    for wrong in ("1=tendon", "femoral", "1=2,1=4", "1=8"):
        with pytest.raises(InputError, match="label mapping"):
            parse_mapping(wrong)


def test_slicer_segments_are_known_by_name_also_in_overlapping_layers(series, tmp_path):
    layers = np.stack([np.isin(LABELS, (1, 2)), (LABELS == 2) + 2 * (LABELS == 4)]).astype("u1")
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([[np.nan] * 3, IMAGE.affine[:3, :3].T]),
        "space origin": IMAGE.affine[:3, 3],
    }
    segments = [("Femoral cartilage", 1, 1), ("Femur", 0, 1), ("medial_tibial_cartilage", 1, 2)]
    for index, (name, layer, value) in enumerate(segments):
        fields = {"Name": name, "Layer": str(layer), "LabelValue": str(value)}
        header |= {f"Segment{index}_{key}": text for key, text in fields.items()}
    nrrd.write(str(tmp_path / "knee.seg.nrrd"), layers, header)
    loaded = load_labels(tmp_path / "knee.seg.nrrd", series)
    np.testing.assert_array_equal(loaded.labels, LABELS * np.isin(LABELS, (1, 2, 4)))

    nrrd.write(str(tmp_path / "knee.seg.nrrd"), layers, header | {"Segment2_Name": "Segment_3"})
    with pytest.raises(MappingNeeded, match="the name of 3") as refusal:
        load_labels(tmp_path / "knee.seg.nrrd", series)
    assert refusal.value.names[3] == "Segment_3"


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("traced", [range(12), [3, 6], [5]])
def test_dicom_seg_from_another_writer(series, kind, traced):
    empty = dict.fromkeys(("PatientSex", "StudyID", "StudyDate", "StudyTime"))
    labels = LABELS * np.isin(LABELS, (2, 4)) * np.isin(np.arange(12), traced)[:, None, None]
    segments = [
        highdicom.seg.SegmentDescription(
            number, name, codes.SCT.Tissue, codes.SCT.Cartilage, "MANUAL", anatomic_regions=[bone]
        )
        for number, name, bone in ((1, "one", codes.SCT.Tibia), (2, "two", codes.SCT.Femur))
    ]
    dataset = highdicom.seg.Segmentation(
        mr_images(IMAGE, **empty),
        np.stack([labels == 4, labels == 2], axis=-1).astype(np.uint8),
        kind, segments, generate_uid(), 1, generate_uid(), 1, "Maker", "Model", "1", "1",
    )  # fmt: skip
    content = io.BytesIO()
    dataset.save_as(content)
    loaded = load_labels([("seg", content.getvalue()), *dicom_files(mr_images(IMAGE))], series)
    np.testing.assert_array_equal(loaded.labels, labels)
    assert np.flatnonzero(loaded.slice_is_labelled).tolist() == list(traced)


def test_mask_pictures_follow_their_pictures_however_those_are_turned():
    series = turned(load_series(picture_files(IMAGE.voxels, ".png"), spacing_mm=SPACING), CLOCKWISE)
    for files in (
        picture_files(LABELS, ".png"),
        forms.itk_files(sitk.GetImageFromArray(LABELS), ".nii"),
    ):
        np.testing.assert_array_equal(
            load_labels(files, series).labels, np.rot90(LABELS, -1, (1, 2))
        )
    with pytest.raises(InputError, match=r"masks are 11 slices of 40 × 48.*image is 12 slices"):
        load_labels(picture_files(LABELS[1:], ".png"), series)


def test_coloured_masks_are_mapped_by_colour(series):
    colours = np.zeros((7, 3), np.uint8)
    colours[2], colours[4] = (255, 0, 0), (0, 255, 0)
    loaded = load_labels(picture_files(colours[LABELS], ".bmp"), series, {0xFF0000: 2, 0x00FF00: 4})
    np.testing.assert_array_equal(loaded.labels, LABELS * np.isin(LABELS, (2, 4)))


def test_mask_pictures_in_the_reverse_order_of_the_slices_are_refused(knee):
    labels = knee.truth.labels
    np.testing.assert_array_equal(
        load_labels(picture_files(labels, ".png"), knee.series).labels, labels
    )
    with pytest.raises(InputError, match="reverse order"):
        load_labels(picture_files(labels[::-1], ".png"), knee.series)


@pytest.mark.real_scans
def test_a_public_label_map_gives_its_published_volumes_once_mapped(shared):
    path = shared / "anatomy/pymskt_knee.nrrd"
    with pytest.raises(MappingNeeded):
        load_labels(path)
    loaded = load_labels(path, mapping=parse_mapping("1=femoral,2=tibial,3=tibial,4=patellar"))
    volumes = [loaded.mask(part).sum() * loaded.grid.voxel_volume_mm3 for part in Cartilage]
    assert volumes == pytest.approx([11846, 3765, 1178], abs=0.5)
