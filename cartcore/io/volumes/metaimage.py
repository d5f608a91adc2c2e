"""MetaImage headers: lines of `Key = value`, of which ElementDataFile is the last."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.io.sources.files import InputFile, companion
from cartcore.io.volumes.header import NO_SPACING, VolumeHeader

_MAX_HEADER_BYTES = 2**20
_TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4",
    "LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4",
    "DOUBLE": "f8",
}  # fmt: skip


def read_header(file: InputFile, files: Sequence[InputFile]) -> VolumeHeader:
    text = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    fields: dict[str, str] = {}
    for line in text:
        key, _, value = line.decode("utf-8-sig", "replace").partition("=")
        fields[key.strip()] = value.strip()
        if "ElementDataFile" in fields:
            break

    def numbers(*keys: str) -> NDArray[np.float64] | None:
        return next((np.array(fields[key].split(), float) for key in keys if key in fields), None)

    def is_set(*keys: str) -> bool:
        return any(fields.get(key, "").lower() in ("true", "1") for key in keys)

    data_name = fields["ElementDataFile"]
    if data_name.startswith("LIST") or "%" in data_name or fields.get("BinaryData") == "False":
        raise InputError(
            f"The header '{file.name}' keeps its values as text or in many files. Save the volume "
            "as one .mha file."
        )
    sizes = tuple(int(size) for size in fields["DimSize"].split())
    echo_axis = 3 if len(sizes) == 4 else None
    steps = numbers("ElementSpacing", "ElementSize")
    axes = numbers("TransformMatrix", "Orientation", "Rotation")
    origin = numbers("Offset", "Position", "Origin")
    affine = np.eye(4)
    if len(sizes) >= 3:
        if axes is not None:
            affine[:3, :3] = axes.reshape(len(sizes), -1)[:3, :3].T
        affine[:3, :3] *= 1 if steps is None else steps[:3]
        affine[:3, 3] = 0 if origin is None else origin[:3]
    if (channels := int(fields.get("ElementNumberOfChannels", 1))) != 1:
        sizes, echo_axis = (channels, *sizes), 0
    byte_order = ">" if is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    is_local = data_name.upper() == "LOCAL"
    header_bytes = int(fields.get("HeaderSize", 0))
    return VolumeHeader(
        "MetaImage",
        sizes,
        np.dtype(byte_order + _TYPES[fields["ElementType"].removeprefix("MET_")]),
        affine,
        file if is_local else companion(file, data_name, files),
        states_orientation=axes is not None,
        spacing_doubt=NO_SPACING if steps is None else None,
        echo_axis=echo_axis,
        packing="zlib" if is_set("CompressedData") else "raw",
        offset=text.tell() if is_local else max(header_bytes, 0),
        skip=min(header_bytes, 0),
    )
