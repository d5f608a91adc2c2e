import gzip

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from cartcore.errors import InputError
from cartcore.io.scans import load_series, open_input
from cartcore.io.sources.refusals import MissingSpacing
from tests.io import forms
from tests.io.forms import assert_same, random_volume, volume_files

VOLUME = random_volume()
SUFFIXES = [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd"]
AFFINE_RAS = np.diag([-1, -1, 1, 1]) @ VOLUME.affine


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 99),
    order=st.permutations([0, 1, 2]),
    flips=st.sets(st.integers(0, 2)),
    dtype=st.sampled_from(["u2", "i2", "i4", "f4", "f8"]),
    compress=st.booleans(),
)
def test_any_format_and_axis_order_gives_the_same_series(
    suffix, seed, order, flips, dtype, compress
):
    volume = random_volume(seed)
    stored = volume.holding(volume.voxels.astype(dtype)).rearranged(order, tuple(flips))
    assert_same(load_series(volume_files(stored, suffix, compress)), volume)


@pytest.mark.parametrize(
    ("suffix", "opened"), [(".mhd", ".mhd"), (".mhd", ".raw"), (".hdr", ".img")]
)
def test_either_half_of_a_pair_on_disk_finds_the_other(tmp_path, suffix, opened):
    forms.saved(volume_files(VOLUME, suffix), tmp_path)
    assert_same(load_series(tmp_path / f"knee{opened}"), VOLUME)


def nifti(voxels=VOLUME.voxels, affine=AFFINE_RAS, kind=nibabel.Nifti1Image, header=None):
    return kind(voxels, affine, header)


def test_nifti_variants():
    in_metres = nifti(affine=np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE_RAS)
    in_metres.header.set_xyzt_units("meter")
    only_qform = nifti()
    only_qform.set_qform(AFFINE_RAS, 1)
    only_qform.set_sform(None, 0)
    scaled = nifti(VOLUME.voxels * 2 + 6)
    scaled.header.set_slope_inter(0.5, -3)
    images = (
        in_metres,
        only_qform,
        scaled,
        nifti(kind=nibabel.Nifti2Image),
        nifti(header=nibabel.Nifti1Header(endianness=">")),
        nifti(VOLUME.voxels[..., None, None]),
    )
    for image in images:
        assert_same(load_series(("knee.nii", image.to_bytes())), VOLUME)


def test_compression_is_seen_from_the_content_and_not_the_name():
    content = nifti().to_bytes()
    for file in (("knee.nii.gz", content), ("KNEE.NII", gzip.compress(content))):
        assert_same(load_series(file), VOLUME)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_a_fourth_axis_holds_echoes(suffix, join):
    second = VOLUME.holding(VOLUME.voxels // 3)
    files = forms.itk_files(join([forms.itk_image(VOLUME), forms.itk_image(second)]), suffix)
    assert_same(load_series(files), VOLUME)
    assert_same(load_series(files, echo=2), second)


def test_nrrd_in_another_space_byte_order_and_packing(tmp_path):
    header = {
        "space": "right-anterior-superior",
        "space directions": AFFINE_RAS[:3, :3].T,
        "space origin": AFFINE_RAS[:3, 3],
        "encoding": "bzip2",
    }
    nrrd.write(str(tmp_path / "knee.nrrd"), VOLUME.voxels.astype(">u2"), header)
    assert_same(load_series(tmp_path / "knee.nrrd"), VOLUME)


@pytest.mark.parametrize("order", [(2, 1, 0), (2, 0, 1)])
def test_analyze_has_a_spacing_but_no_orientation(tmp_path, order):
    image = nibabel.AnalyzeImage(VOLUME.voxels.astype("i2").transpose(order), None)
    image.header.set_zooms(VOLUME.spacing[list(order)])
    nibabel.save(image, tmp_path / "knee.hdr")
    series = load_series(tmp_path / "knee.hdr")
    assert not series.orientation_known
    assert_same(series, VOLUME, places=False)


def test_straight_axes_at_the_origin_are_not_believed():
    image = sitk.GetImageFromArray(VOLUME.voxels)
    with pytest.raises(MissingSpacing, match="exactly 1 mm"):
        load_series(forms.itk_files(image, ".mhd"))
    image.SetSpacing(VOLUME.spacing[::-1].tolist())
    series = load_series(forms.itk_files(image, ".mhd"))
    assert not series.orientation_known
    assert_same(series, VOLUME, places=False)


def test_two_voxel_sizes_in_one_header_are_not_chosen_between():
    content = bytearray(nifti().to_bytes())
    content[80:84] = np.float32(3.0).tobytes()
    with pytest.raises(MissingSpacing, match="two different voxel sizes"):
        load_series(("knee.nii", bytes(content)))


def test_a_given_spacing_overrules_the_file_with_a_note():
    series = load_series(
        volume_files(VOLUME.rearranged((2, 0, 1)), ".nii"), spacing_mm=(2, 0.3, 0.6)
    )
    assert series.spacing_mm == pytest.approx((2, 0.3, 0.6))
    assert "though the file says 1.5 × 0.4 × 0.5 mm" in series.notes[0]
    for impossible in ((0, 1, 1), (1, -1, 1), (np.nan, 1, 1), (1, 1)):
        with pytest.raises(InputError, match="three numbers"):
            load_series(volume_files(VOLUME, ".nii"), spacing_mm=impossible)


def test_voxels_that_are_not_numbers_become_zero():
    voxels = VOLUME.voxels.astype("f4")
    voxels[0, 0, 0] = np.nan
    assert_same(load_series(("knee.nii", nifti(voxels).to_bytes())), VOLUME)


def test_a_sheared_image_is_refused():
    affine = AFFINE_RAS.copy()
    affine[:3, 0] += affine[:3, 1]
    with pytest.raises(InputError, match="sheared by 15°"):
        load_series(("knee.nii", nifti(affine=affine).to_bytes()))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("compress", [False, True])
def test_a_truncated_volume_is_refused(suffix, compress):
    files = volume_files(VOLUME, suffix, compress)
    name, content = max(files, key=lambda file: len(file[1]))
    with pytest.raises(InputError, match=f"'{name}'.*cut short"):
        load_series(list((dict(files) | {name: content[:-3]}).items()))


def test_a_header_without_its_data_says_what_is_missing():
    with pytest.raises(InputError, match=r"needs its data file 'knee\.raw'"):
        load_series(volume_files(VOLUME, ".mhd")[0])


def test_the_image_is_chosen_over_a_label_map_beside_it():
    volume = random_volume(shape=(12, 40, 48))
    files = [
        ("a.nii", volume_files(volume.holding(forms.knee_labels()), ".nii")[0][1]),
        ("b.nii", volume_files(volume, ".nii")[0][1]),
    ]
    assert_same(open_input(files).load(), volume)
