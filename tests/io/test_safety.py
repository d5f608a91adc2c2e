"""Privacy, limits and damaged files."""

import gzip
import logging
import sys
import tempfile
import tracemalloc
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest

from benchmarks.damaged_files import damage_and_load
from cartcore.errors import InputError
from cartcore.io import exports
from cartcore.io.exports.overlays import overlay_png_bytes
from cartcore.io.scans import load_series, open_input
from cartcore.io.sources import decoding, limits
from cartcore.segmentation import Segmentation
from tests.io import forms
from tests.io.forms import assert_same, dicom_files, mr_images, random_volume, volume_files

VOLUME = random_volume(shape=(6, 40, 36))


def assert_anonymous(text):
    assert not [secret for secret in forms.IDENTIFYING_TEXT if secret in text.lower()]


def test_no_identity_reaches_the_catalogue_the_series_a_log_or_an_export(caplog, capfd):
    description = "Ann FEATHERSTONEHAUGH_mrn4471902 23.04.1961 sag planning"
    images = mr_images(VOLUME, SeriesDescription=description)
    files = dicom_files(images) + dicom_files(mr_images(VOLUME, SeriesNumber=9)[:2], prefix="B")
    caplog.set_level(logging.DEBUG)
    caplog.clear()
    with warnings.catch_warnings(record=True) as caught:
        catalogue = open_input(forms.zipped(files, "Featherstonehaugh.zip"))
        series = catalogue.load()
    assert series.description == "… sag planning"
    result = Segmentation(np.full(series.grid.shape, 2, np.uint8), series.grid, "bssm")
    contents = (
        gzip.decompress(exports.nifti_bytes(result, series)),
        gzip.decompress(exports.image_nifti_bytes(series)),
        exports.seg_nrrd_bytes(result, series),
        overlay_png_bytes(series, result, 0),
    )
    shown = catalogue.series, [entry.as_json() for entry in catalogue.series], series
    assert_anonymous(
        repr((shown, series.dicom_headers, contents, caplog.text, caught, capfd.readouterr()))
    )


@pytest.mark.parametrize("kept_bytes", [0, 300, -50, None])
def test_a_refusal_names_the_file_but_not_the_patient(kept_bytes):
    files = dicom_files(mr_images(VOLUME), prefix="Featherstonehaugh Ann/MRN4471902_")
    files[2:3] = [] if kept_bytes is None else [(files[2][0], files[2][1][:kept_bytes])]
    with pytest.raises(InputError, match=r"'…_\d'") as refusal:
        load_series(files)
    assert_anonymous(str(refusal.value))


def test_a_volume_is_not_described_by_its_file_name_or_its_free_text():
    image = nibabel.Nifti1Image(VOLUME.voxels, np.diag([-1, -1, 1, 1]) @ VOLUME.affine)
    image.header["descrip"] = "Featherstonehaugh"
    catalogue = open_input(("MRN4471902.nii", image.to_bytes()))
    assert_anonymous(repr((catalogue.series, catalogue.load())))


def test_five_uploads_at_once_stay_apart_and_touch_no_disk(tmp_path, monkeypatch):
    volumes = [random_volume(seed, shape=(8, 40, 36)) for seed in range(5)]
    uploads = [
        forms.zipped(dicom_files(mr_images(volumes[0]), "jpeg lossless")),
        forms.zipped(
            [("../../escape/" + name, data) for name, data in dicom_files(mr_images(volumes[1]))]
        ),
        forms.zipped(volume_files(volumes[2], ".mhd")),
        volume_files(volumes[3], ".nii.gz"),
        volume_files(volumes[4], ".nhdr"),
    ]
    working = tmp_path / "a/b"
    working.mkdir(parents=True)
    monkeypatch.chdir(working)
    monkeypatch.setenv("TMPDIR", str(working))
    monkeypatch.setattr(tempfile, "tempdir", str(working))
    with ThreadPoolExecutor(5) as pool:
        for series, volume in zip(pool.map(load_series, uploads), volumes, strict=True):
            assert_same(series, volume)
    assert set(tmp_path.rglob("*")) == {working, working.parent}


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
@pytest.mark.parametrize("pointer", ["../knee.raw", "{root}/knee.raw", "..\\knee.raw", "link.raw"])
def test_a_header_cannot_reach_a_file_outside_its_folder(tmp_path, suffix, pointer):
    files = dict(volume_files(VOLUME, suffix))
    header = files[f"knee{suffix}"].replace(b"knee.raw", pointer.format(root=tmp_path).encode())
    forms.saved([("knee.raw", files["knee.raw"]), (f"upload/knee{suffix}", header)], tmp_path)
    (tmp_path / "upload/link.raw").symlink_to(tmp_path / "knee.raw")
    upload = (f"knee{suffix}", header)
    for source in (upload, forms.zipped([upload]), tmp_path / f"upload/knee{suffix}"):
        with pytest.raises(InputError, match=r"outside its own folder|is missing"):
            load_series(source)


def huge_inputs():
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    yield "limit", ("knee.nii.gz", gzip.compress(header.binaryblock + bytes(4)))
    yield "limit", dicom_files(mr_images(VOLUME, Rows=60000, Columns=60000))
    yield "limit", dicom_files(mr_images(VOLUME, NumberOfFrames=2**31 - 1))
    many = mr_images(random_volume(shape=(20, 2, 2)), Rows=8000, Columns=8000)
    yield "limit", dicom_files(many)
    small = volume_files(VOLUME, ".nii")[0][1]
    yield "more values than", ("knee.nii.gz", gzip.compress(small + bytes(2**25), 1))


def test_input_past_a_limit_is_refused_before_its_memory_is_taken():
    for message, source in huge_inputs():
        tracemalloc.start()
        with pytest.raises(InputError, match=message):
            load_series(source)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 2**24


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 5), ("MAX_UNPACKED_BYTES", 9000)])
def test_limits_on_files_and_bytes(tmp_path, monkeypatch, limit, value):
    files = dicom_files(mr_images(VOLUME))
    monkeypatch.setattr(limits, limit, value)
    for source in (files, forms.zipped(files), forms.saved(files, tmp_path)):
        with pytest.raises(InputError, match="which is the limit"):
            load_series(source)


def test_a_zip64_with_too_many_files_is_refused_before_it_is_listed(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 3)
    upload = forms.zipped([(str(number), b"") for number in range(6)])
    monkeypatch.setattr(limits, "MAX_FILES", 5)
    monkeypatch.setattr(zipfile, "ZipFile", None)
    with pytest.raises(InputError, match="more than 5 files"):
        load_series(upload)


def test_the_limits_admit_a_large_series():
    limits.check_shape((400, 1024, 1024), "The series")
    limits.check_totals(400, 400 * 1024 * 1024 * 4)


@pytest.mark.parametrize(
    "program", ["import os; os.kill(os.getpid(), 9)", "import time; time.sleep(99)"]
)
def test_a_decoder_that_dies_or_hangs_gives_a_refusal(monkeypatch, program):
    files = dicom_files(mr_images(VOLUME)[:2], "jpeg 2000")
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "DECODER_COMMAND", [sys.executable, "-c", program])
        patch.setattr(decoding, "SECONDS_FOR_ONE_IMAGE", 0.3)
        with pytest.raises(InputError, match="'IM1' holds an image that cannot be decoded"):
            load_series(files)
    np.testing.assert_array_equal(load_series(files).voxels, VOLUME.voxels[:2])


def test_broken_jpeg_data_is_not_filled_in():
    files = dicom_files(mr_images(VOLUME)[:2], "jpeg lossless")
    name, content = files[1]
    with pytest.raises(InputError, match="'IM2'"):
        load_series([files[0], (name, content[:-900] + b"\xff\xd9" + content[-898:])])


@pytest.mark.parametrize(
    "source", ["no/such/path", "a\0b", [], ("a.zip", b"PK"), ("a.tar.gz", b"x"), ("a.txt", b"")]
)
def test_what_holds_no_scan_is_refused(source):
    with pytest.raises(InputError):
        load_series(source)


def test_damaged_files_end_in_a_result_or_a_plain_message():
    outcomes = damage_and_load(count=112, seed=1)
    assert [outcome for outcome in outcomes if outcome.fault] == []
    assert {outcome.ending for outcome in outcomes} == {"result", "refusal"}
