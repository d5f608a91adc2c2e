import io
import json
import os
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image

from cartcore.errors import InputError
from cartcore.geometry import grid_from_json, grid_to_json
from cartcore.io import exports
from cartcore.io.exports.dicom_seg import dicom_seg_bytes
from cartcore.io.exports.overlays import overlay_png_bytes
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series
from cartcore.io.scans.turning import IN_PLANE_TURNS, Turn, turned
from cartcore.io.sources.atomic import write_file, write_files
from cartcore.segmentation import Cartilage, Provenance, Segmentation
from tests.io import forms
from tests.io.forms import dicom_files, enhanced, mr_images, random_volume, volume_files

IMAGE = random_volume(shape=(12, 40, 48))
LABELS = forms.knee_labels()
# Each voxel's label can be told from its grey value, wherever a reader puts it.
IMAGE = IMAGE.holding(IMAGE.voxels % 100 + 100 * LABELS.astype(np.uint16))
ARRANGEMENTS = {
    "oblique": ((0, 1, 2), ()),
    "reversed": ((0, 1, 2), (0, 2)),
    "coronal": ((2, 1, 0), (1,)),
}
WRITERS = {"labels.nii.gz": exports.nifti_bytes, "labels.seg.nrrd": exports.seg_nrrd_bytes}


def segmented(series):
    return Segmentation((series.voxels // 100).astype(np.uint8), series.grid, "bssm")


def read_with_itk(folder, name, content):
    (folder / name).write_bytes(content)
    return sitk.ReadImage(folder / name)


def assert_lines_up(labels, image):
    for geometry in (sitk.Image.GetOrigin, sitk.Image.GetSpacing, sitk.Image.GetDirection):
        np.testing.assert_allclose(geometry(labels), geometry(image), atol=1e-3)
    np.testing.assert_array_equal(
        sitk.GetArrayFromImage(labels), sitk.GetArrayFromImage(image) // 100
    )


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("form", ["dicom", ".nii", ".mha"])
def test_label_maps_lie_on_the_source_as_itk_reads_both(tmp_path, arrangement, form):
    stored = IMAGE.rearranged(*ARRANGEMENTS[arrangement])
    files = dicom_files(mr_images(stored)) if form == "dicom" else volume_files(stored, form)
    folder = str(forms.saved(files, tmp_path / "scan"))
    paths = (
        sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder)
        if form == "dicom"
        else f"{folder}/knee{form}"
    )
    source, series = sitk.ReadImage(paths), load_series(folder)
    for name, writer in WRITERS.items():
        assert_lines_up(read_with_itk(tmp_path, name, writer(segmented(series), series)), source)
    image = read_with_itk(tmp_path, "image.nii.gz", exports.image_nifti_bytes(series))
    assert_lines_up(sitk.Cast(image, sitk.sitkUInt16) // 100, source)


@pytest.mark.parametrize("turn", [*IN_PLANE_TURNS[::3], Turn(transpose=True, reverse_slices=True)])
@pytest.mark.parametrize("spacing_mm", [None, (2, 0.3, 0.3)])
def test_exports_of_a_turned_analyze_file_still_lie_on_it(tmp_path, turn, spacing_mm):
    image = nibabel.AnalyzeImage(IMAGE.voxels.astype("i2").T, None)
    image.header.set_zooms(IMAGE.spacing[::-1])
    nibabel.save(image, tmp_path / "knee.hdr")
    series = turned(load_series(tmp_path / "knee.hdr", spacing_mm=spacing_mm), turn)
    stored_grid = grid_from_json(json.loads(json.dumps(grid_to_json(series.source_grid))))
    series, result = replace(series, source_grid=stored_grid), segmented(series)
    for name, writer in WRITERS.items():
        content = writer(result, series)
        assert_lines_up(
            read_with_itk(tmp_path, name, content), sitk.ReadImage(tmp_path / "knee.hdr")
        )
        for onto in (series, None):
            loaded = load_labels((name, content), onto)
            np.testing.assert_array_equal(loaded.labels, result.labels)
            assert loaded.grid.matches(series.grid)


def test_exports_of_turned_pictures_keep_the_pictures_own_order(tmp_path):
    pictures = load_series(forms.picture_files(IMAGE.voxels, ".png"), spacing_mm=(1.5, 0.4, 0.5))
    for turn in (*IN_PLANE_TURNS, Turn(reverse_slices=True)):
        series = turned(pictures, turn)
        content = exports.nifti_bytes(segmented(series), series)
        labels = read_with_itk(tmp_path, "labels.nii.gz", content)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(labels), LABELS)
        assert labels.GetSpacing() == pytest.approx((0.5, 0.4, 1.5))
        for onto in (series, None):
            loaded = load_labels(("labels.nii.gz", content), onto)
            np.testing.assert_array_equal(loaded.labels, segmented(series).labels)


@pytest.mark.parametrize("name", [*WRITERS, "labels.dcm"])
@pytest.mark.parametrize("traced", [None, [0, 3, 4]])
def test_exports_read_back_with_their_provenance_cartilages_and_slices(name, traced):
    series = load_series(dicom_files(mr_images(IMAGE.rearranged(flips=(2,)))))
    slices = None if traced is None else np.isin(np.arange(12), traced)
    labels = LABELS * (LABELS == 4) * (1 if slices is None else slices[:, None, None])
    cartilages = (Cartilage.TIBIAL, Cartilage.PATELLAR)
    result = Segmentation(
        labels, series.grid, "asm-corrected", Provenance.CORRECTED, cartilages, slices
    )
    loaded = load_labels((name, WRITERS.get(name, dicom_seg_bytes)(result, series)), series)
    np.testing.assert_array_equal(loaded.labels, labels)
    np.testing.assert_array_equal(loaded.slice_is_labelled, result.slice_is_labelled)
    assert (loaded.name, loaded.provenance, loaded.cartilages) == (
        result.name,
        "corrected",
        cartilages,
    )


def test_seg_nrrd_names_and_colours_its_segments(tmp_path):
    series = load_series(volume_files(IMAGE, ".mha"))
    image = read_with_itk(tmp_path, "a.seg.nrrd", exports.seg_nrrd_bytes(segmented(series), series))
    field = image.GetMetaData
    assert [field(f"Segment{index}_LabelValue") for index in range(6)] == list("123456")
    assert (field("Segment3_Name"), field("Segment3_Extent")) == (
        "Tibial cartilage",
        "18 40 22 23 2 8",
    )
    assert [round(255 * float(part)) for part in field("Segment1_Color").split()] == [230, 159, 0]


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("form", ["files", "enhanced", "enhanced with two echoes"])
def test_each_frame_of_a_dicom_seg_lies_on_the_image_to_which_it_refers(arrangement, form):
    images = mr_images(IMAGE.rearranged(*ARRANGEMENTS[arrangement]), EchoTime=5)[::-1]
    if form == "enhanced with two echoes":
        images = (
            mr_images(
                IMAGE.holding(0 * IMAGE.voxels).rearranged(*ARRANGEMENTS[arrangement]), EchoTime=30
            )
            + images
        )
    sources = images if form == "files" else [enhanced(images)]
    series = load_series(dicom_files(sources))
    seg = pydicom.dcmread(io.BytesIO(dicom_seg_bytes(segmented(series), series)))

    assert (seg.PatientID, seg.StudyInstanceUID) == (
        sources[0].PatientID,
        sources[0].StudyInstanceUID,
    )
    assert seg.FrameOfReferenceUID == sources[0].FrameOfReferenceUID
    tibial = seg.SegmentSequence[3]
    assert tibial.SegmentedPropertyTypeCodeSequence[0].CodeValue == "309312004"
    assert tibial.AnatomicRegionSequence[0].CodeValue == "12611008"
    orientation = seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0]
    assert orientation.ImageOrientationPatient == images[0].ImageOrientationPatient
    by_uid = {image.SOPInstanceUID: image for image in images}
    for frame, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        link = frame.DerivationImageSequence[0].SourceImageSequence[0]
        image = (
            by_uid[link.ReferencedSOPInstanceUID]
            if form == "files"
            else images[link.ReferencedFrameNumber - 1]
        )
        assert frame.PlanePositionSequence[0].ImagePositionPatient == image.ImagePositionPatient
        number = frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        np.testing.assert_array_equal(pixels, image.pixel_array // 100 == number)
    assert seg.pixel_array.sum() == np.count_nonzero(LABELS)


def test_dicom_seg_of_an_empty_result_and_of_images_without_identity():
    images = mr_images(IMAGE)
    for image in images:
        for keyword in (*forms.IDENTITY, "FrameOfReferenceUID", "SliceThickness"):
            del image[keyword]
    series = load_series(dicom_files(images))
    content = dicom_seg_bytes(Segmentation(0 * LABELS, series.grid, "bssm"), series)
    assert not pydicom.dcmread(io.BytesIO(content)).pixel_array.any()


def test_dicom_seg_needs_dicom():
    series = load_series(volume_files(IMAGE, ".nii"))
    assert not series.dicom_headers
    with pytest.raises(InputError, match="must be DICOM"):
        dicom_seg_bytes(segmented(series), series)


def test_an_overlay_has_true_proportions_and_its_outline_on_the_cartilage():
    series = load_series(volume_files(IMAGE, ".nii"))
    picture = np.asarray(Image.open(io.BytesIO(overlay_png_bytes(series, segmented(series), 4))))
    assert picture.shape == (683, 1024, 3)
    rows, columns = np.nonzero((picture == (230, 159, 0)).all(axis=2))
    assert [rows.min(), rows.max()] == pytest.approx(np.array([16, 19]) * 683 / 40, abs=1.5)
    assert [columns.min(), columns.max()] == pytest.approx(np.array([13, 38]) * 1024 / 48, abs=1.5)


def test_a_write_that_fails_midway_leaves_earlier_results_whole(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": b"old", "b": b"old", "stale": b"old"})
    outcomes = iter([None, OSError(28, "No space left on device")])

    def fill_the_disk(descriptor):
        if error := next(outcomes):
            raise error

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_the_disk)
        with pytest.raises(InputError, match="No space left"):
            write_files(tmp_path, {"a": b"new", "b": b"new"}, remove=["stale"])
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == dict.fromkeys(
        ("a", "b", "stale"), b"old"
    )
    write_files(tmp_path, {"a": b"new"}, remove=["stale", "a"])
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "a": b"new",
        "b": b"old",
    }


def test_a_file_in_the_way_of_a_folder_is_refused(tmp_path):
    write_file(tmp_path / "new/file", b"")
    with pytest.raises(InputError, match="Cannot write"):
        write_file(Path(tmp_path, "new/file/inside"), b"")


def test_labels_changed_under_our_header_are_not_taken_for_ours(tmp_path):
    series = load_series(volume_files(IMAGE, ".nii"))
    (tmp_path / "a.nii.gz").write_bytes(exports.nifti_bytes(segmented(series), series))
    ours = nibabel.load(tmp_path / "a.nii.gz")
    values = np.asarray(ours.dataobj)
    tibial = nibabel.Nifti1Image(values * (values == 4), ours.affine, ours.header)
    loaded = load_labels(("b.nii", tibial.to_bytes()), series)
    assert (loaded.provenance, loaded.cartilages) == ("imported", (Cartilage.TIBIAL,))


def test_results_written_into_the_scans_folder_do_not_change_what_it_holds(tmp_path):
    forms.saved(forms.picture_files(IMAGE.voxels, ".png"), tmp_path)
    series = load_series(tmp_path, spacing_mm=(1.5, 0.4, 0.5))
    write_file(tmp_path / "out/bssm.nii.gz", exports.nifti_bytes(segmented(series), series))
    again = load_series(tmp_path, spacing_mm=(1.5, 0.4, 0.5))
    assert (again.voxel_hash, again.notes) == (series.voxel_hash, ())
    with pytest.raises(InputError, match="not a scan"):
        load_series(tmp_path / "out")
