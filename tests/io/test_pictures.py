import io
import itertools
import random

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile

from cartcore.errors import InputError
from cartcore.io.scans import load_series, open_input
from cartcore.io.scans.turning import CLOCKWISE, IN_PLANE_TURNS, Turn, turned
from cartcore.io.sources.refusals import MissingSpacing
from tests.io import forms
from tests.io.forms import assert_same, picture_files, random_volume

DEEP = random_volume(shape=(11, 10, 12))
SHALLOW = DEEP.holding((DEEP.voxels // 16).astype(np.uint8))
SPACING = (1.5, 0.4, 0.5)


def as_rgb(voxels):
    return np.stack([voxels] * 3, axis=-1)


@pytest.mark.parametrize(
    ("suffix", "volume", "in_colour", "options"),
    [
        (".png", SHALLOW, False, {}),
        (".png", DEEP, False, {}),
        (".png", SHALLOW, True, {}),
        (".tif", DEEP, False, {"compression": "tiff_lzw"}),
        (".tiff", SHALLOW, True, {}),
        (".bmp", SHALLOW, False, {}),
        (".bmp", SHALLOW, True, {}),
    ],
)
def test_a_stack_is_read_in_natural_order(suffix, volume, in_colour, options):
    files = picture_files(as_rgb(volume.voxels) if in_colour else volume.voxels, suffix, **options)
    random.Random(0).shuffle(files)
    series = load_series(files, spacing_mm=SPACING)
    assert_same(series, volume, places=False)
    assert not series.orientation_known


@pytest.mark.parametrize(("suffix", "compress"), [(".png", False), (".tif", False), (".tif", True)])
def test_sixteen_bit_colour_keeps_all_its_bits(suffix, compress):
    files = [
        (
            f"{number}{suffix}",
            forms.itk_files(sitk.GetImageFromArray(plane, True), suffix, compress)[0][1],
        )
        for number, plane in enumerate(as_rgb(DEEP.voxels[:3]))
    ]
    assert_same(load_series(files, spacing_mm=SPACING), DEEP.holding(DEEP.voxels[:3]), places=False)


def test_jpeg():
    series = load_series(picture_files(SHALLOW.voxels, ".jpg", quality=100), spacing_mm=SPACING)
    np.testing.assert_allclose(series.voxels, SHALLOW.voxels, atol=2)


@pytest.mark.parametrize("byte_order", "<>")
def test_a_tiff_with_many_pages(byte_order):
    content = io.BytesIO()
    tifffile.imwrite(content, DEEP.voxels, byteorder=byte_order)
    assert_same(
        load_series(("knee.tif", content.getvalue()), spacing_mm=SPACING), DEEP, places=False
    )


def test_the_spacing_is_asked_for_even_if_the_pictures_give_dots_per_inch():
    files = picture_files(SHALLOW.voxels, ".png", dpi=(72, 72))
    assert open_input(files).default.spacing_mm is None
    with pytest.raises(MissingSpacing, match="--spacing"):
        load_series(files)


def test_masks_and_a_screenshot_in_the_folder_are_not_slices():
    files = picture_files(SHALLOW.voxels, ".png") + picture_files(
        SHALLOW.voxels // 200, ".png", "mask"
    )
    files += picture_files([np.zeros((30, 30), np.uint8)], ".png", "screenshot")
    assert_same(load_series(files, spacing_mm=SPACING), SHALLOW, places=False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slice5.png": None}, "missing between 'slice4.png' and 'slice6.png'"),
        ({"slice05.png": SHALLOW.voxels[0]}, "same slice number"),
        ({"slice5 copy.png": SHALLOW.voxels[0]}, "'slice5 copy.png' is not named like"),
        ({"slice5.png": SHALLOW.voxels[0, :5]}, "'slice5.png' has 5 × 12 pixels"),
        ({"slice5.png": DEEP.voxels[0]}, "bit depth"),
    ],
)
def test_an_inconsistent_stack_is_refused_by_name(changes, message):
    files = dict(picture_files(SHALLOW.voxels, ".png"))
    files |= {
        name: plane is not None and picture_files([plane], ".png")[0][1]
        for name, plane in changes.items()
    }
    with pytest.raises(InputError, match=message):
        load_series([file for file in files.items() if file[1]], spacing_mm=SPACING)


def test_a_truncated_picture_is_refused_by_name():
    files = picture_files(DEEP.voxels[:3], ".png")
    with pytest.raises(InputError, match=r"'slice3\.png'"):
        load_series([*files[:2], (files[2][0], files[2][1][:-60])], spacing_mm=SPACING)


def test_turning_moves_voxels_and_spacing_together():
    series = load_series(picture_files(SHALLOW.voxels, ".png"), spacing_mm=SPACING)
    clockwise = turned(series, CLOCKWISE)
    np.testing.assert_array_equal(clockwise.voxels, np.rot90(SHALLOW.voxels, -1, (1, 2)))
    assert clockwise.spacing_mm == pytest.approx((1.5, 0.5, 0.4))
    assert_same(turned(clockwise, Turn(transpose=True, flip_rows=True)), SHALLOW, places=False)
    np.testing.assert_array_equal(
        turned(series, Turn(reverse_slices=True)).voxels, series.voxels[::-1]
    )
    hashes = [turned(series, turn).voxel_hash for turn in IN_PLANE_TURNS]
    assert all(first != second for first, second in itertools.combinations(hashes, 2))


def test_names_that_give_no_order_are_refused():
    contents = [content for _, content in picture_files(SHALLOW.voxels[:3], ".png")]
    files = list(zip(("9f3a.png", "c07e1.png", "44b.png"), contents, strict=True))
    with pytest.raises(InputError, match="do not give the order"):
        load_series(files, spacing_mm=SPACING)
