"""Images in memory: nibabel's, SimpleITK's and plain arrays, in and out."""

from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.geometry import LPS_FROM_RAS, as_stated, axis_steps_mm, directions, place_labels
from cartcore.io.sources.files import Source
from cartcore.io.sources.refusals import MissingSpacing
from cartcore.segmentation import Segmentation
from cartcore.series import Grid, Series, Spacing


def as_source(given: Any, spacing_mm: Spacing | None, onto: Grid | None = None) -> Source:
    """An image as a NIfTI file in memory, to pass the checks that a file does. Else `given`.

    An array is in the standard orientation, on the grid `onto` or with `spacing_mm`.
    """
    if isinstance(given, nibabel.spatialimages.SpatialImage):
        values = np.asarray(given.dataobj)
        kind = type(given) if isinstance(given, nibabel.Nifti1Image) else nibabel.Nifti1Image
        image = kind(values, given.affine, given.header, dtype=values.dtype)
    elif isinstance(given, np.ndarray):
        image = _nibabel_image(given, _array_grid(given, spacing_mm, onto))
    elif hasattr(given, "GetDirection"):
        import SimpleITK  # Optional: whoever holds one of its images has it.

        if given.GetDimension() != 3 or given.GetNumberOfComponentsPerPixel() != 1:
            raise InputError("The image is not a 3D volume of grey values. Give one echo's.")
        values, affine = SimpleITK.GetArrayFromImage(given), np.eye(4)
        axes = np.reshape(given.GetDirection(), (3, 3)) * given.GetSpacing()
        affine[:3] = np.c_[axes[:, ::-1], given.GetOrigin()]
        image = _nibabel_image(values, Grid(given.GetSize()[::-1], affine))
    else:
        return given
    return "image.nii", image.to_bytes()


def to_nibabel(item: Series | Segmentation, like: Series | None = None) -> nibabel.Nifti1Image:
    """A series or a segmentation as a nibabel image, at its place in the patient.

    Parameters
    ----------
    item : Series or Segmentation
        Of shape (slices, rows, columns).
    like : Series, optional
        Gives the image the axes and geometry of this series' input, as an export has.

    Returns
    -------
    nibabel.Nifti1Image
        Of shape (columns, rows, slices) without `like`, with an affine to RAS millimetres.

    Examples
    --------
    >>> cartcore.to_nibabel(series).shape[::-1] == series.voxels.shape
    True
    """
    return _nibabel_image(*_placed(item, like), nibabel.Nifti1Image)


def to_sitk(item: Series | Segmentation, like: Series | None = None) -> Any:
    """As `to_nibabel`, but a SimpleITK image, in LPS millimetres. It needs SimpleITK installed.

    Examples
    --------
    >>> cartcore.to_sitk(study.current("unet"), like=series).GetPixelIDTypeAsString()
    '8-bit unsigned integer'
    """
    import SimpleITK

    values, grid = _placed(item, like)
    image, affine = SimpleITK.GetImageFromArray(values), grid.affine_lps[:, [2, 1, 0, 3]]
    image.SetSpacing(axis_steps_mm(affine))
    image.SetDirection(directions(affine).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    return image


def _array_grid(array: NDArray[Any], spacing_mm: Spacing | None, onto: Grid | None) -> Grid:
    if array.ndim != 3 or array.dtype.kind not in "buif" or (onto and array.shape != onto.shape):
        raise InputError(
            f"The array holds {array.dtype} in the shape {array.shape}. Give real numbers in the "
            f"shape {onto.shape if onto else '(slices, rows, columns)'}."
        )
    if onto:
        return onto
    if spacing_mm is None or len(spacing_mm) != 3 or not min(spacing_mm) > 0:
        raise MissingSpacing("Give spacing_mm with an array: between slices, rows and columns.")
    return Grid.sagittal(array.shape, spacing_mm)


def _placed(item: Series | Segmentation, like: Series | None) -> tuple[NDArray[Any], Grid]:
    values = item.voxels if isinstance(item, Series) else item.labels
    grid = (like.source_grid or like.grid) if like else item.grid
    return place_labels(values, item.grid, grid).copy(), as_stated(grid) if like else grid


def _nibabel_image(values: NDArray[Any], grid: Grid, kind: Any = nibabel.Nifti2Image) -> Any:
    """NIfTI-2 keeps the geometry in double precision."""
    values = values.astype(
        np.result_type(values, np.float32 if values.dtype.kind == "f" else "u1"), copy=False
    )
    image = kind(values.T, LPS_FROM_RAS @ grid.affine_lps[:, [2, 1, 0, 3]], dtype=values.dtype)
    image.header.set_xyzt_units("mm")
    return image
