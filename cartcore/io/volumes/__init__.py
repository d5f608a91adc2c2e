"""NIfTI, Analyze, NRRD and MetaImage files as stacks."""

import bz2
import contextlib
import gzip
import io
import math
import zlib
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.geometry import axis_steps_mm, directions
from cartcore.io.sources import limits
from cartcore.io.sources.files import LABEL_WORD, VOLUME_SUFFIXES, InputFile, companion
from cartcore.io.sources.refusals import damaged, refusing_damage
from cartcore.io.sources.stack import Stack
from cartcore.io.volumes import metaimage, nifti, nrrd
from cartcore.io.volumes.header import VolumeHeader, not_a_volume, stem
from cartcore.progress import Progress
from cartcore.series import Grid

_MAX_PADDING_BYTES = 512
_READERS = {(".nrrd", ".nhdr"): nrrd.read_header, (".mha", ".mhd"): metaimage.read_header}


def is_volume_file(file: InputFile) -> bool:
    return file.has_suffix(*VOLUME_SUFFIXES)


def with_headers(files: list[InputFile]) -> list[InputFile]:
    """A data file given alone, as knee.raw, is opened through the header of the same name."""
    if len(files) == 1 and files[0].has_suffix(".img", ".img.gz", ".raw", ".zraw", ".raw.gz"):
        for suffix in (".hdr", ".hdr.gz", ".mhd", ".nhdr"):
            with contextlib.suppress(InputError):
                return [companion(files[0], stem(files[0]) + suffix, files), *files]
    return files


def volume_stack(file: InputFile, files: Sequence[InputFile]) -> Stack:
    reader = next((r for ends, r in _READERS.items() if file.has_suffix(*ends)), nifti.read_header)
    with refusing_damage(file.name):
        header = reader(file, files)
    sizes = [size for axis, size in enumerate(header.sizes) if axis != header.echo_axis]
    if len(sizes) != 3 or header.dtype.kind not in "uif":
        raise not_a_volume(file)
    limits.check_shape(header.sizes, f"The file '{file.name}'")
    affine = header.affine_lps[:, [2, 1, 0, 3]]
    steps_mm = axis_steps_mm(affine)
    spacing_doubt = header.spacing_doubt
    if not np.isfinite(affine).all() or min(steps_mm) < 1e-9 or abs(affine).max() > 1e7:
        raise damaged(file.name, "has no valid position or orientation in its header")
    if abs(np.linalg.det(directions(affine))) < 0.1:
        raise damaged(file.name, "has axes that lie in one plane")
    if not limits.is_plausible_spacing(steps_mm):
        size = " × ".join(f"{step_mm:.3g}" for step_mm in steps_mm)
        spacing_doubt = f"The file gives its voxels as {size} mm, which cannot be right."
    # A program that knows no geometry writes straight axes that start at the origin.
    is_placeholder = np.array_equal(abs(np.sign(header.affine_lps)), np.eye(4))

    def read(echo: int, progress: Progress) -> NDArray[Any]:
        progress(0, "Reading the volume")
        with refusing_damage(header.data.name):
            values = _read_values(header)
        if header.echo_axis is not None:
            values = values.take(echo, axis=-1 - header.echo_axis)
        if (header.slope, header.intercept) != (1, 0):
            with np.errstate(all="ignore"):
                return values * np.float32(header.slope) + np.float32(header.intercept)
        return values

    return Stack(
        Grid((sizes[2], sizes[1], sizes[0]), affine),
        read,
        description=f"{header.format_name} volume",
        echoes=1 if header.echo_axis is None else header.sizes[header.echo_axis],
        orientation_known=header.states_orientation and not is_placeholder,
        spacing_doubt=spacing_doubt,
        is_secondary=bool(LABEL_WORD.search(file.name)),
        fields=header.fields,
    )


def _read_values(header: VolumeHeader) -> NDArray[Any]:
    """Read exactly as many bytes as the header promises, however much the stream would give."""
    count = math.prod(header.sizes) * header.dtype.itemsize
    skip = header.data.size - header.offset - count if header.skip == -1 else header.skip
    if not 0 <= skip <= limits.MAX_UNPACKED_BYTES:
        raise damaged(header.data.name, "is cut short")
    # Reading on to the end also makes the stream verify its checksum.
    at_most = count + _MAX_PADDING_BYTES + 1
    with header.data.open() as packed:
        packed.seek(header.offset)
        stream = _UNPACKERS[header.packing](packed, at_most)
        stream.seek(skip, io.SEEK_CUR)
        content = stream.read(at_most)
    if len(content) == at_most:
        raise damaged(header.data.name, "holds more values than its header says")
    if len(content) < count:
        raise damaged(header.data.name, "is cut short")
    return np.frombuffer(content, header.dtype, math.prod(header.sizes)).reshape(header.sizes[::-1])


def _inflated(packed: IO[bytes], at_most: int) -> io.BytesIO:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    content = inflater.decompress(packed.read(), at_most)
    return io.BytesIO(content if inflater.eof or len(content) == at_most else b"")


_UNPACKERS: dict[str, Callable[[IO[bytes], int], Any]] = {
    "raw": lambda packed, at_most: packed,
    "gzip": lambda packed, at_most: gzip.GzipFile(fileobj=packed),
    "bzip2": lambda packed, at_most: bz2.BZ2File(packed),
    "zlib": _inflated,
}
