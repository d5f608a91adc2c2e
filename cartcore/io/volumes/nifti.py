"""The headers of NIfTI and of Analyze, its forerunner."""

import gzip
import io
from collections.abc import Sequence
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from cartcore.geometry import LPS_FROM_RAS, axis_steps_mm
from cartcore.io.sources import limits
from cartcore.io.sources.files import InputFile, companion
from cartcore.io.sources.refusals import damaged
from cartcore.io.volumes.header import NO_SPACING, VolumeHeader, stem
from cartcore.series import Grid

_MM_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}
_COMMENT_EXTENSION = 6
_RECORD_PREFIX = b"cartcore:"
_SCANNER_SPACE = 1


def read_header(file: InputFile, files: Sequence[InputFile]) -> VolumeHeader:
    header = _parse(file)
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    sizes = [*map(int, header.get_data_shape()), 1, 1]
    sizes = sizes[:3] + [size for size in sizes[3:] if size != 1]
    steps = abs(header["pixdim"][1:4]).astype(float)
    doubt = None if (steps > 0).all() and np.isfinite(steps).all() else NO_SPACING
    states_orientation = is_nifti and bool(header["sform_code"] or header["qform_code"])
    if states_orientation:
        if header["pixdim"][0] != -1:
            header["pixdim"][0] = 1
        affine = LPS_FROM_RAS @ header.get_best_affine()
        # Programs differ in which of the two they believe.
        conflict = not doubt and not np.allclose(axis_steps_mm(affine), steps, rtol=0.01)
        doubt = "The file gives two different voxel sizes (pixdim and sform)." if conflict else None
    else:
        # As ITK, and so ITK-SNAP and 3D Slicer, place such a file.
        affine = np.diag([*(np.ones(3) if doubt else steps), 1.0])
    if is_nifti:
        affine[:3] *= _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    data = file
    if file.has_suffix(".hdr", ".hdr.gz"):
        data = companion(
            file, stem(file) + (".img.gz" if file.has_suffix(".gz") else ".img"), files
        )
    slope, intercept = header.get_slope_inter()
    return VolumeHeader(
        "NIfTI" if is_nifti else "Analyze",
        tuple(sizes),
        header.get_data_dtype(),
        affine,
        data,
        states_orientation=states_orientation,
        spacing_doubt=doubt,
        echo_axis=3 if len(sizes) > 3 else None,
        packing=_packing(data),
        skip=max(header.get_data_offset(), header.single_vox_offset if data is file else 0),
        slope=slope or 1.0,
        intercept=intercept or 0.0,
        fields={"cartcore": _record(header)},
    )


def _record(header: Any) -> str:
    for extension in getattr(header, "extensions", ()):
        if extension.content.startswith(_RECORD_PREFIX):
            return extension.content.removeprefix(_RECORD_PREFIX).rstrip(b"\0").decode()
    return ""


def _packing(file: InputFile) -> str:
    # Browsers unpack a .nii.gz on download and keep its name, so the name is not believed.
    if file.has_suffix(".img"):
        return "raw"
    return "gzip" if file.read(2) == b"\x1f\x8b" else "raw"


def _parse(file: InputFile) -> Any:
    with file.open() as stored:
        stream = gzip.GzipFile(fileobj=stored) if _packing(file) == "gzip" else stored
        start = stream.read(544)
        for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header, nibabel.Spm2AnalyzeHeader):
            if kind.may_contain_header(start):
                header = kind(start[: kind.sizeof_hdr], check=False)
                break
        else:
            raise damaged(file.name, "has no NIfTI or Analyze header")
        if not file.has_suffix(".nii", ".nii.gz"):
            return header
        if not isinstance(header, nibabel.Nifti1Header):
            raise damaged(file.name, "has no NIfTI header")
        offset = header.get_data_offset()
        if not len(start) < offset < limits.MAX_HEADER_BYTES:
            offset = len(start)
        whole = io.BytesIO(start + stream.read(offset - len(start)))
        return type(header).from_fileobj(whole, check=False)


def nifti_gz(values: NDArray[Any], grid: Grid, description: str, record: str = "") -> bytes:
    """A .nii.gz file of `values`, indexed as `grid` is, with `record` as a comment."""
    affine_ras = LPS_FROM_RAS @ grid.affine_lps[:, [2, 1, 0, 3]]
    header = nibabel.Nifti1Header()
    header.set_data_shape(values.shape[::-1])
    header.set_data_dtype(values.dtype)
    header.set_qform(affine_ras, _SCANNER_SPACE)
    header.set_sform(affine_ras, _SCANNER_SPACE)
    header.set_xyzt_units("mm")
    header["descrip"] = description.encode("ascii", "replace")[:79]
    if record:
        comment = _RECORD_PREFIX + record.encode()
        header.extensions.append(nibabel.nifti1.Nifti1Extension(_COMMENT_EXTENSION, comment))
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        header.write_to(stream)
        stream.write(np.ascontiguousarray(values).data)
    return packed.getvalue()
