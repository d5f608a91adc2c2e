"""How much one input may hold. Each limit is checked before the memory is taken."""

import math
from collections.abc import Sequence

from cartcore.errors import InputError

MAX_FILES = 50_000
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_INNER_ZIP_BYTES = 2**30
MAX_VOXELS = 2**30
MAX_SIDE_PIXELS = 8192
MAX_HEADER_BYTES = 32 * 2**20
MAX_TABLE_BYTES = 64 * 2**20
SPACING_RANGE_MM = (0.01, 50.0)


def check_totals(files: int, unpacked_bytes: int) -> None:
    if files > MAX_FILES:
        raise InputError(
            f"The input holds more than {MAX_FILES:,} files, which is the limit. "
            "Open one study at a time, or use `cartcore batch` for many."
        )
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The input unpacks to more than {MAX_UNPACKED_BYTES / 2**30:g} GiB, which is the "
            "limit. Open only the series that you need."
        )


def check_shape(shape: Sequence[int], subject: str) -> None:
    size = " × ".join(map(str, shape))
    if min(shape) < 1:
        raise InputError(f"{subject} gives its size as {size}, so it is damaged. Export it again.")
    if max(shape) > MAX_SIDE_PIXELS or math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{subject} has {size} voxels; the limit is {MAX_VOXELS:,} in all and "
            f"{MAX_SIDE_PIXELS:,} along one axis. Crop it to the knee, or resample it."
        )


def is_plausible_spacing(spacing_mm: Sequence[float]) -> bool:
    least_mm, most_mm = SPACING_RANGE_MM
    return all(least_mm <= step_mm <= most_mm for step_mm in spacing_mm)
