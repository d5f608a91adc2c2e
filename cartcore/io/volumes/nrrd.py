"""NRRD headers, as https://teem.sourceforge.net/nrrd/format.html defines them."""

import gzip
import io
from collections.abc import Mapping, Sequence
from typing import Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.io.sources.files import InputFile, companion
from cartcore.io.volumes.header import NO_SPACING, VolumeHeader, not_a_volume
from cartcore.series import Grid

_MAX_HEADER_BYTES = 2**20
_PACKINGS = {"raw": "raw", "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"}
_SIGNS_TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}
_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "µm": 0.001, "microns": 0.001}


def read_header(file: InputFile, files: Sequence[InputFile]) -> VolumeHeader:
    text = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    header = nrrd.read_header(text)
    sizes = tuple(map(int, header["sizes"]))
    data_name = header.get("data file", header.get("datafile"))
    if header["encoding"] not in _PACKINGS or header.get("line skip", header.get("lineskip")):
        raise InputError(
            f"The file '{file.name}' stores text, not binary values. Save it with raw or gzip "
            "encoding."
        )
    if len(sizes) not in (3, 4):
        raise not_a_volume(file)
    affine = np.eye(4)
    doubt = None
    space = header.get("space", "lps" if header.get("space dimension") == 4 else "").lower()
    signs = _SIGNS_TO_LPS.get(
        "".join(word[0] for word in space.split("-")) if "-" in space else space
    )
    if "space directions" in header:
        steps = np.asarray(header["space directions"], float)
        # ITK writes a series of volumes as a space of four dimensions.
        in_space = np.nan_to_num(steps[:, :3]).any(axis=1)
        affine[:3, :3] = steps[in_space, :3].T
        affine[:3, 3] = header.get("space origin", (0, 0, 0))[:3]
        affine[:3] *= np.array(signs or (1, 1, 1))[:, None]
    else:
        steps = np.asarray(header.get("spacings", np.full(len(sizes), np.nan)), float)
        in_space = np.isfinite(steps)
        if in_space.sum() == 3:
            affine[:3, :3] = np.diag(steps[in_space])
        else:
            doubt = NO_SPACING
    units = header.get("space units") or header.get("units") or ["mm"]
    affine[:3] *= _MM_PER_UNIT.get(units[-1], 1.0)
    # pynrrd would unpack without a limit, so it is asked only for the type of the values.
    one_value = {key: header[key] for key in ("type", "endian") if key in header}
    one_value |= {"encoding": "raw", "dimension": 1, "sizes": np.ones(1, int)}
    return VolumeHeader(
        "NRRD",
        sizes,
        nrrd.read_data(one_value, io.BytesIO(bytes(8))).dtype,
        affine,
        companion(file, data_name, files) if data_name else file,
        states_orientation=signs is not None and "space directions" in header,
        spacing_doubt=doubt,
        echo_axis=int(np.argmin(in_space)) if len(sizes) == 4 else None,
        packing=_PACKINGS[header["encoding"]],
        offset=0 if data_name else text.tell(),
        skip=int(header.get("byte skip", header.get("byteskip", 0))),
        fields={key: value for key, value in header.items() if isinstance(value, str)},
    )


def label_nrrd(labels: NDArray[Any], grid: Grid, fields: Mapping[str, str]) -> bytes:
    """A NRRD file of 8-bit `labels`, with `fields` as its key-value pairs."""
    header = [
        "NRRD0004",
        "type: unsigned char",
        "dimension: 3",
        "space: left-posterior-superior",
        "sizes: " + nrrd.format_number_list(np.array(grid.shape[::-1])),
        "space directions: " + nrrd.format_matrix(grid.affine_lps[:3, 2::-1].T),
        "kinds: domain domain domain",
        "encoding: gzip",
        "space origin: " + nrrd.format_vector(grid.affine_lps[:3, 3]),
        *(f"{key}:={value}" for key, value in fields.items()),
    ]
    content = gzip.compress(np.ascontiguousarray(labels, np.uint8).data, 1, mtime=0)
    return "\n".join(header).encode("ascii") + b"\n\n" + content
