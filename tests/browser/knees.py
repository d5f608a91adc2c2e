"""Small inputs whose right answers are known without the product."""

import gzip

import nibabel
import numpy as np

DEFAULT_TITLES = ("BSSM", "NNCM", "ACMM", "U-Net")
SPACING_MM = (2.0, 0.5, 0.25)
SHAPE = (12, 120, 240)


def write_disc(path, radius_mm=15.0, grey=1000):
    """A NIfTI of 60 mm square slices with oblong pixels: a bright disc, on slice 5 alone.

    It holds no knee, so it can only be traced.
    """
    rows_mm, columns_mm = (
        (np.arange(size) - (size - 1) / 2) * step
        for size, step in zip(SHAPE[1:], SPACING_MM[1:], strict=True)
    )
    voxels = np.zeros(SHAPE, np.int16)
    voxels[4] = grey * (np.hypot(rows_mm[:, None], columns_mm) <= radius_mm)
    # Slices run to the right, rows down and columns back: +x, −z and −y in NIfTI's RAS.
    affine = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(voxels, affine * (*SPACING_MM, 1)), path)
    return path


def read_mask(content):
    """A downloaded .nii.gz, with its axes in the order in which they are stored."""
    return np.asarray(nibabel.Nifti1Image.from_bytes(gzip.decompress(content)).dataobj)


def read_dicom_mask(content):
    """The same for a scan that was DICOM, as (slice, row, column) in the standard orientation."""
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
    turn = nibabel.orientations.ornt_transform(
        nibabel.io_orientation(image.affine), nibabel.orientations.axcodes2ornt("RIP")
    )
    return np.asarray(image.as_reoriented(turn).dataobj)
