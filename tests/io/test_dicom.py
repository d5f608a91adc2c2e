import copy
import random

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.fileset import FileSet

from cartcore.errors import InputError
from cartcore.io.dicom.writer import dicom_zip
from cartcore.io.scans import load_series, open_input, peek_dicom
from cartcore.io.sources.refusals import MissingSpacing
from cartcore.series import Side
from tests.io import forms
from tests.io.forms import assert_same, dicom_files, enhanced, mr_images, random_volume

VOLUME = random_volume()
PLAIN_SYNTAXES = ["explicit", "implicit", "big-endian", "deflated", "no preamble"]


def without(images, *keywords):
    for image in images:
        for keyword in keywords:
            image.pop(keyword, None)
    return images


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 99),
    order=st.permutations([0, 1, 2]),
    flips=st.sets(st.integers(0, 2)),
    syntax=st.sampled_from(PLAIN_SYNTAXES),
    in_one_file=st.booleans(),
    in_zip=st.booleans(),
)
def test_any_plane_order_and_encoding_gives_the_same_series(
    seed, order, flips, syntax, in_one_file, in_zip
):
    volume = random_volume(seed, shape=(5, 6, 8))
    images = mr_images(volume.rearranged(order, tuple(flips)))
    shuffler = random.Random(seed)
    shuffler.shuffle(images)
    for image in images:
        image.InstanceNumber = shuffler.choice([None, 1, 2, 7])
    files = dicom_files([enhanced(images)] if in_one_file else images, syntax)
    files = [(f"a/{shuffler.randrange(3)}/{name}.{shuffler.randrange(9)}", c) for name, c in files]
    assert_same(load_series(forms.zipped(files) if in_zip else files), volume)


@pytest.mark.parametrize("syntax", forms.GDCM_SYNTAXES)
@pytest.mark.parametrize("signed", [False, True])
def test_compressed_pixels(syntax, signed):
    volume = random_volume(shape=(3, 40, 36))
    if signed:
        volume = volume.holding(volume.voxels.astype(np.int16) - 2000)
    images = mr_images(volume, BitsStored=13, HighBit=12)
    assert_same(load_series(dicom_files(images, syntax)), volume)


def test_compressed_enhanced_file():
    volume = random_volume(shape=(9, 40, 36))
    assert_same(load_series(dicom_files([enhanced(mr_images(volume))], "jpeg lossless")), volume)


def test_unused_high_bits_are_ignored():
    images = mr_images(VOLUME.holding(VOLUME.voxels | 0x9000), BitsStored=12, HighBit=11)
    assert_same(load_series(dicom_files(images)), VOLUME)


@pytest.mark.parametrize("in_one_file", [False, True])
def test_each_slice_has_its_own_rescale_slope(in_one_file):
    slopes = np.array([1, 2, 0.5, 4, 1, 8])[:, None, None]
    images = mr_images(VOLUME)
    for image, slope in zip(images, slopes.ravel(), strict=True):
        image.RescaleSlope = slope
    series = load_series(dicom_files([enhanced(images)] if in_one_file else images))
    assert_same(series, VOLUME.holding(VOLUME.voxels * slopes))


def test_signed_pixels_with_an_intercept():
    stored = VOLUME.holding(VOLUME.voxels.astype(np.int16) - 1024)
    images = mr_images(stored, RescaleSlope=1, RescaleIntercept=1024)
    assert_same(load_series(dicom_files(images)), VOLUME)


@pytest.mark.parametrize("white", [4095, 5000, 65535])
def test_monochrome1_is_inverted(white):
    images = mr_images(
        VOLUME.holding(white - VOLUME.voxels), PhotometricInterpretation="MONOCHROME1"
    )
    assert_same(load_series(dicom_files(images)), VOLUME)


def test_colour_images_alone_are_refused():
    volume = VOLUME.holding((VOLUME.voxels // 16).astype(np.uint8))
    images = mr_images(volume)
    for image, plane in zip(images, volume.voxels, strict=True):
        image.set_pixel_data(np.stack([plane] * 3, axis=-1), "RGB", 8)
    with pytest.raises(InputError, match="colour screenshots do not count"):
        load_series(dicom_files(images))


def test_clutter_reports_and_screenshots_are_left_out(tmp_path):
    required = {"StudyDate": "20200101", "StudyTime": "1200", "StudyID": "1"}
    disc = FileSet()
    for image in mr_images(VOLUME, **required):
        disc.add(image)
    disc.write(tmp_path)
    report = without(mr_images(VOLUME, SOPClassUID=uid.BasicTextSRStorage), "PixelData")[0]
    screenshot = mr_images(VOLUME, SOPClassUID=uid.SecondaryCaptureImageStorage)[0]
    screenshot.set_pixel_data(np.zeros((9, 9, 3), np.uint8), "RGB", 8)
    clutter = [
        ("__MACOSX/._IM1.dcm", b"\0\5\26\7"),
        (".DS_Store", b"\0\0\0\1Bud1"),
        ("._IM2.dcm", b"\0\5\26\7"),
        ("report.pdf", b"%PDF-1.4"),
        ("empty.txt", b""),
        ("viewer/run.exe", b"MZ"),
        *forms.picture_files(VOLUME.voxels[:2], ".png"),
        *dicom_files([report, screenshot], prefix="extra"),
    ]
    forms.saved(clutter, tmp_path)
    files = [
        (p.relative_to(tmp_path).as_posix(), p.read_bytes())
        for p in tmp_path.rglob("*")
        if p.is_file()
    ]
    for source in (tmp_path, files, forms.zipped(files), forms.zipped([forms.zipped(files)])):
        catalogue = open_input(source)
        assert len(catalogue.series) == 1
        assert_same(catalogue.load(), VOLUME)


@pytest.mark.parametrize("new_uids", [False, True])
@pytest.mark.parametrize("syntax", ["explicit", "implicit", "big-endian", "rle"])
def test_duplicates_count_once(new_uids, syntax):
    images = mr_images(VOLUME)
    copies = copy.deepcopy(images[1:4])
    for image in copies if new_uids else ():
        image.SOPInstanceUID = uid.generate_uid()
    series = load_series(dicom_files(images) + dicom_files(copies, syntax, "copy"))
    assert_same(series, VOLUME)
    assert "3 duplicate" in " ".join(series.notes)


def test_a_whole_copy_stands_in_for_a_truncated_file():
    files = dicom_files(mr_images(VOLUME))
    assert_same(load_series([("A", files[2][1][:-99]), *files]), VOLUME)


def two_echoes(keyword, values):
    second = VOLUME.holding(VOLUME.voxels // 2)
    images = mr_images(VOLUME, **{keyword: values[0]})
    return mr_images(
        second, SeriesInstanceUID=images[0].SeriesInstanceUID, **{keyword: values[1]}
    ) + images, second


@pytest.mark.parametrize(
    ("keyword", "values", "in_one_file"),
    [("EchoTime", (8, 40), False), ("EchoTime", (8, 40), True), ("EchoNumbers", (1, 2), False)],
)
def test_echoes_are_parted_and_the_first_is_the_default(keyword, values, in_one_file):
    images, second = two_echoes(keyword, values)
    catalogue = open_input(dicom_files([enhanced(images)] if in_one_file else images))
    assert (catalogue.default.slices, catalogue.default.echoes) == (6, 2)
    assert_same(catalogue.load(), VOLUME)
    assert_same(catalogue.load(echo=2), second)
    with pytest.raises(InputError, match="no echo 3"):
        catalogue.load(echo=3)


def test_an_echo_that_lacks_its_last_slice_is_refused():
    images, _ = two_echoes("EchoTime", (8, 40))
    with pytest.raises(InputError, match=r"Echo 1 has no image at position -?\d"):
        load_series(dicom_files(images[:-1]))


def test_different_images_in_one_place_are_not_chosen_between():
    images, _ = two_echoes("EchoTime", (8, 8))
    with pytest.raises(InputError, match="different images at position"):
        load_series(dicom_files(images))


def test_phase_images_in_the_series_are_set_apart():
    images, _ = two_echoes(
        "ImageType", (["ORIGINAL", "PRIMARY", "M"], ["ORIGINAL", "PRIMARY", "P"])
    )
    assert_same(load_series(dicom_files(images)), VOLUME)


@pytest.mark.parametrize("series_uid", ["absent", "new in each file"])
@pytest.mark.parametrize("instance_uid", ["absent", "all the same"])
def test_headers_thinned_by_anonymisers(series_uid, instance_uid):
    images = mr_images(VOLUME, SOPInstanceUID="1.2.3")
    without(images, *forms.IDENTITY, "SeriesNumber", "SeriesDescription", "InstanceNumber")
    without(images, "Modality", "SliceThickness", "StudyInstanceUID", "SeriesInstanceUID")
    for image in images if series_uid != "absent" else ():
        image.SeriesInstanceUID = uid.generate_uid()
    if instance_uid == "absent":
        without(images, "SOPInstanceUID")
    files = dicom_files(images, "no preamble")
    assert_same(load_series(files + [(f"copy/{name}", content) for name, content in files]), VOLUME)


def test_without_positions_the_thickness_is_not_taken_for_the_spacing():
    images = without(mr_images(VOLUME), "ImagePositionPatient", "ImageOrientationPatient")
    files = dicom_files(images[::-1])
    with pytest.raises(MissingSpacing, match="how far apart"):
        load_series(files)
    series = load_series(files, spacing_mm=(1.5, 0.4, 0.5))
    assert_same(series, VOLUME, places=False)
    assert not series.orientation_known


def test_slice_location_stands_in_for_position():
    images = without(mr_images(VOLUME, InstanceNumber=1), "ImagePositionPatient")
    for index, image in enumerate(images):
        image.SliceLocation = 1.5 * index - 4
    assert_same(load_series(dicom_files(images[::-1])), VOLUME, places=False)


def test_without_any_order_the_series_is_refused():
    images = without(mr_images(VOLUME), "ImagePositionPatient", "InstanceNumber")
    with pytest.raises(InputError, match="order of the slices is unknown"):
        load_series(dicom_files(images))


def test_missing_pixel_spacing_is_asked_for():
    files = dicom_files(without(mr_images(VOLUME), "PixelSpacing"))
    assert open_input(files).default.spacing_mm is None
    with pytest.raises(MissingSpacing):
        load_series(files)
    assert_same(load_series(files, spacing_mm=(1.5, 0.4, 0.5)), VOLUME)


def test_positions_rounded_to_a_tenth_of_a_millimetre_still_load():
    volume = random_volume(shape=(40, 4, 4), spacing=(0.7, 0.36, 0.36))
    images = mr_images(volume)
    for image in images:
        image.ImagePositionPatient = [f"{value:.1f}" for value in image.ImagePositionPatient]
    assert load_series(dicom_files(images)).spacing_mm[0] == pytest.approx(0.7, abs=0.003)


def moved(images, first, step_mm):
    for image in images[first:]:
        image.ImagePositionPatient = forms.decimals(image.ImagePositionPatient + step_mm)
    return images


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda images: images[:2] + images[3:], r"A slice is missing between 'IM2' \(pos.*'IM3'"),
        (lambda images: images[:1] + images[3:], "2 slices are missing"),
        (lambda images: moved(images, 3, 0.4 * VOLUME.affine[:3, 0]), "uneven: 2.10 mm.*1.50 mm"),
        (lambda images: moved(images, 3, 60 * VOLUME.affine[:3, 0]), "two knees"),
        (lambda images: moved(images, 3, 8 * VOLUME.affine[:3, 1]), "shifted sideways"),
        (
            lambda images: images[:5] + without(images[5:], "ImagePositionPatient"),
            "'IM6' has no pos",
        ),
        (lambda images: images[:5] + without(images[5:], "PixelSpacing"), "'IM6' differs"),
        (
            lambda images: images[:5] + without(images[5:], "ImageOrientationPatient"),
            "'IM6' differs",
        ),
    ],
)
def test_a_stack_that_is_no_grid_is_refused_by_name(spoil, message):
    with pytest.raises(InputError, match=message):
        load_series(dicom_files(spoil(mr_images(VOLUME))))


@pytest.mark.parametrize("syntax", ["explicit", "deflated", "jpeg lossless"])
@pytest.mark.parametrize("kept_bytes", [0, 100, 132, 200, 400, 600, -200, -8])
def test_a_truncated_end_slice_is_never_silently_dropped(syntax, kept_bytes):
    files = dicom_files(mr_images(random_volume(shape=(3, 40, 36))), syntax)
    files[2] = files[2][0], files[2][1][:kept_bytes]
    with pytest.raises(InputError, match="'IM3'"):
        load_series(files)


def test_two_knees_side_by_side_are_refused():
    volume = random_volume(shape=(70, 24, 24), spacing=(4, 4, 4))
    across_mm, depth_mm = np.ogrid[0:280:4, -48:48:4]
    for centres_mm in ([70, 210], [140]):
        legs = sum(np.hypot(across_mm - centre, depth_mm) < 48 for centre in centres_mm)
        files = forms.volume_files(
            volume.holding(volume.voxels * legs[:, None].astype("u2")), ".mha"
        )
        if len(centres_mm) == 2:
            with pytest.raises(InputError, match="two knees"):
                load_series(files)
        else:
            assert load_series(files).grid.shape == (70, 24, 24)


def test_a_single_file_is_a_one_slice_series(tmp_path):
    forms.saved(dicom_files(mr_images(VOLUME, Laterality="L")), tmp_path)
    series = load_series(tmp_path / "IM2")
    np.testing.assert_array_equal(series.voxels, VOLUME.voxels[1:2])
    assert series.spacing_mm == pytest.approx((2.5, 0.4, 0.5))
    assert series.side is peek_dicom(tmp_path / "IM2")[2] is Side.LEFT


def test_our_own_dicom_keeps_geometry_side_and_the_mark_of_simulation(knee):
    series = load_series(("knee.zip", dicom_zip(knee.series)))
    np.testing.assert_allclose(series.voxels, knee.series.voxels, atol=0.5)
    assert series.grid.matches(knee.series.grid)
    assert (series.simulated, series.side) == (True, knee.series.side)
    assert not load_series(dicom_files(mr_images(VOLUME))).simulated


@pytest.mark.parametrize("form", ["RLE", "bigendian", "jp2klossless", "jpeg_ls_lossless", "padded"])
def test_files_that_other_programs_encoded(form):
    plain = pydicom.dcmread(get_testdata_file("MR_small.dcm", download=False))
    catalogue = open_input(get_testdata_file(f"MR_small_{form}.dcm", download=False))
    np.testing.assert_array_equal(catalogue.default.middle_slice, plain.pixel_array)


def test_a_wrong_number_of_columns_is_refused():
    with pytest.raises(InputError, match="another number of pixels"):
        load_series(dicom_files(mr_images(VOLUME, Columns=21)))


def test_an_end_slice_with_a_damaged_series_uid_stays_in_its_series():
    images = mr_images(VOLUME)
    images[-1].SeriesInstanceUID = "1.2.3"
    assert_same(load_series(dicom_files(images)), VOLUME)
