import io
import zipfile

import nibabel
import numpy as np
import pydicom
import pytest

from cartcore.errors import Cancelled, InputError
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series, open_input
from cartcore.series import Side
from tests.io.forms import assert_same, dicom_files, mr_images, random_volume, volume_files

SAGITTAL = random_volume(shape=(10, 12, 14), spacing=(3, 0.5, 0.5))
THICK_CORONAL = random_volume(shape=(14, 12, 10), spacing=(0.5, 0.5, 4)).rearranged((2, 1, 0))


def study(*series):
    return [
        file
        for number, (volume, description, *attributes) in enumerate(series, start=1)
        for file in dicom_files(
            mr_images(
                volume,
                **dict([("SeriesNumber", number), *attributes]),
                SeriesDescription=description,
            ),
            prefix=f"{number}/",
        )
    ]


@pytest.mark.parametrize(
    "wanted",
    [("PD", ("ScanOptions", "FS")), ("pd_tse_fs_sag",), ("SAG_3D_DESS_WE",), ("PDW_SPAIR",)],
)
def test_the_sagittal_fat_suppressed_series_is_chosen_and_named(wanted):
    files = study(
        (SAGITTAL, "localizer fs"),
        (SAGITTAL, "SAG T1 FSE", ("ImageType", ["DERIVED", "SECONDARY", "M", "FS"])),
        (THICK_CORONAL, "COR PD FS"),
        (SAGITTAL, *wanted),
        (SAGITTAL, "SAG PD non-FS"),
    )
    series = load_series(files)
    assert series.number == 4
    assert series.notes == ("Chose series 4 of 5 series: it is sagittal and fat-suppressed.",)
    assert load_series(files, series=2).description == "SAG T1 FSE"
    with pytest.raises(InputError, match=r"coronal, with slices 4\.0 mm apart"):
        load_series(files, series=3)
    with pytest.raises(InputError, match="one of: 1, 2, 3, 4, 5"):
        load_series(files, series=9)


def test_a_broken_best_series_is_refused_and_not_swapped_for_a_worse():
    files = study((SAGITTAL, "SAG T1"), (SAGITTAL, "SAG FS"))
    del files[-3]
    with pytest.raises(InputError, match="missing"):
        load_series(files)


def test_two_knees_as_two_series_with_one_number_can_each_be_chosen():
    files = study((SAGITTAL, "SAG DESS LEFT"), (SAGITTAL, "SAG_DESS_RIGHT", ("SeriesNumber", 1)))
    catalogue = open_input(files)
    assert [(entry.number, entry.side) for entry in catalogue.series] == [
        (1, Side.LEFT),
        (2, Side.RIGHT),
    ]
    assert "another knee: series 2" in catalogue.load().notes[1]


def test_a_thin_coronal_series_is_resliced():
    volume = random_volume(shape=(14, 12, 10), spacing=(0.4, 0.4, 1.0))
    coronal = volume.rearranged((2, 1, 0), (2,))
    for files in (dicom_files(mr_images(coronal)), volume_files(coronal, ".nrrd")):
        catalogue = open_input(files)
        described = catalogue.default.as_json()
        assert (described["plane"], described["slices"]) == ("coronal", 10)
        assert described["spacing_mm"] == pytest.approx([1.0, 0.4, 0.4], abs=1e-4)
        assert_same(catalogue.load(), volume)


def test_a_thumbnail_has_true_proportions_and_stands_upright():
    volume = random_volume(shape=(3, 20, 10), spacing=(3, 0.25, 1))
    volume.voxels[:] = 0
    volume.voxels[:, :5, :2] = 900
    for files in (volume_files, lambda volume, _: dicom_files(mr_images(volume))):
        thumbnail = open_input(files(volume.rearranged((0, 2, 1), (1,)), ".mha")).default.thumbnail
        assert thumbnail.shape == (96, 192)
        assert thumbnail[:20, :30].min() == 255
        assert thumbnail[30:].max() == thumbnail[:, 45:].max() == 0


def test_loading_reports_progress_and_can_be_cancelled():
    files = dicom_files(mr_images(SAGITTAL))
    fractions = []
    load_series(files, progress=lambda fraction, step: fractions.append(fraction))
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1

    def cancel(fraction, step):
        raise Cancelled

    with pytest.raises(Cancelled):
        open_input(files).load(progress=cancel)


@pytest.mark.real_scans
@pytest.mark.parametrize(
    ("name", "shape", "spacing_mm", "echoes"),
    [
        ("dess", (80, 512, 512), (1.5, 0.3125, 0.3125), 1),
        ("t1rho", (80, 512, 512), (1.5, 0.3125, 0.3125), 1),
        ("clinical_study", (24, 384, 384), (4.29, 0.4427, 0.4427), 1),
        ("multi_echo", (24, 256, 256), (4.0, 0.625, 0.625), 8),
    ],
)
def test_real_scans_read_as_documented_and_as_pydicom_decodes_them(
    shared, name, shape, spacing_mm, echoes
):
    path = shared / "knees" / f"{name}.zip"
    catalogue = open_input(path)
    series = catalogue.load()
    assert (series.grid.shape, catalogue.default.echoes) == (shape, echoes)
    assert series.spacing_mm == pytest.approx(spacing_mm, abs=1e-4)
    checked = 0
    with zipfile.ZipFile(path) as archive:
        for entry in archive.namelist()[::7]:
            image = pydicom.dcmread(io.BytesIO(archive.read(entry)))
            if image.SeriesNumber == series.number and image.EchoNumbers == 1:
                index = np.linalg.solve(series.grid.affine_lps, [*image.ImagePositionPatient, 1])
                np.testing.assert_allclose(index[:3], [round(index[0]), 0, 0], atol=0.01)
                np.testing.assert_array_equal(series.voxels[round(index[0])], image.pixel_array)
                checked += 1
    assert checked >= 3


@pytest.mark.real_scans
def test_the_real_study_its_outlines_and_fat_suppression_seen_in_its_pixels(shared):
    catalogue = open_input(shared / "knees/clinical_study.zip")
    assert [entry.plane for entry in catalogue.series[2:]] == [
        "sagittal",
        "coronal",
        "axial",
        "sagittal",
    ]
    fat_suppressed, t1 = catalogue.load(), catalogue.load(6)
    assert (fat_suppressed.number, fat_suppressed.side) == (3, Side.RIGHT)

    unnamed = [
        file
        for number, series in enumerate((t1, fat_suppressed), start=1)
        for file in dicom_files(
            mr_images(
                SAGITTAL.holding(series.voxels[7:17].astype(np.uint16)),
                SeriesNumber=number,
                SeriesDescription="",
            ),
            prefix=f"{number}/",
        )
    ]
    assert open_input(unnamed).default.number == 2

    path = shared / "knees/clinical_study_outlines.nii.gz"
    outlines = load_labels(path, fat_suppressed)
    np.testing.assert_array_equal(outlines.labels, np.asarray(nibabel.load(path).dataobj).T)
    assert np.flatnonzero(outlines.labelled_slices).tolist() == [5, 11, 15, 16, 17, 18]
