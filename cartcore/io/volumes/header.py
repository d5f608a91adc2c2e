"""What the readers of the volume formats give, and share."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cartcore.errors import InputError
from cartcore.geometry import Affine
from cartcore.io.sources.files import InputFile

NO_SPACING = "The file gives no usable voxel size."


@dataclass(frozen=True)
class VolumeHeader:
    """What the three formats' headers have in common.

    `sizes` and the columns of `affine_lps` run from the fastest axis to the slowest. `echo_axis`
    is the one of `sizes` that is not in space. `offset` bytes are passed over before unpacking
    and `skip` bytes after; a `skip` of -1 means that the values end the file.
    """

    format_name: str
    sizes: tuple[int, ...]
    dtype: np.dtype[Any]
    affine_lps: Affine
    data: InputFile
    states_orientation: bool = True
    spacing_doubt: str | None = None
    echo_axis: int | None = None
    packing: str = "raw"
    offset: int = 0
    skip: int = 0
    slope: float = 1.0
    intercept: float = 0.0
    fields: Mapping[str, str] = field(default_factory=dict)


def not_a_volume(file: InputFile) -> InputError:
    return InputError(
        f"The file '{file.name}' is not a 3D volume of grey values. Export the magnitude images "
        "as one."
    )


def stem(file: InputFile) -> str:
    name = posixpath.basename(file.path)
    return name[: name.lower().removesuffix(".gz").rindex(".")]
