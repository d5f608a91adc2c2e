"""A point distribution model of the tibial outline, what its landmarks look like, and its file."""

import io
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cartcore.errors import InputError
from cartcore.methods.cheong.outline import PlateOutline

SHIPPED_MODEL = Path(__file__).with_name("shape_model.npz")
LANDMARKS = 32
BACK_END = LANDMARKS // 2
PATCH_SIDE = 7
PROFILE_LENGTH = 5

Shape = NDArray[np.complex128]
"""Landmarks as column + i·row: the front end, the upper border, the back end, the lower border."""

_FORMAT = 1
_MOST_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """`mean` is centred and of unit size; `modes` are orthonormal, one a row, largest first."""

    mean: Shape
    modes: Shape
    variances: NDArray[np.float64]
    total_variance: float
    length_mm: float
    """The mean distance between the two ends."""
    patches: NDArray[np.float64]
    """Each landmark's mean patch of the vertical Sobel gradient."""
    profiles: NDArray[np.float64]
    """Each landmark's mean normalised derivative along its normal."""
    profile_covariances: NDArray[np.float64]
    outline_count: int

    @property
    def mode_count(self) -> int:
        return len(self.variances)

    def modes_explaining(self, share: float) -> int:
        """The fewest modes that explain this share of the variance, or else all that are kept."""
        needed = np.searchsorted(np.cumsum(self.variances), share * self.total_variance) + 1
        return min(int(needed), self.mode_count)

    def shape_mm(self, deviations: ArrayLike = ()) -> Shape:
        """Equation 6 at the mean size, with the first modes at these standard deviations."""
        weights = np.asarray(deviations, dtype=float)
        count = len(weights)
        shape = self.mean + (weights * np.sqrt(self.variances[:count])) @ self.modes[:count]
        return shape * self.length_mm / abs(self.mean[BACK_END] - self.mean[0])

    def to_bytes(self) -> bytes:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        np.savez(buffer := io.BytesIO(), format=_FORMAT, **arrays)
        return buffer.getvalue()


def outline_of(shape: Shape) -> PlateOutline:
    return PlateOutline(shape[: BACK_END + 1], np.r_[shape[0], shape[: BACK_END - 1 : -1]])


def load_shape_model(source: Path | bytes | None = None) -> ShapeModel:
    """Read a model's file or its content; with no source, the model that ships."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source or SHIPPED_MODEL
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
                raise ValueError("too large")
            arrays = {
                Path(name).stem: np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
        return _checked(arrays)
    except FileNotFoundError:
        raise InputError("The shape model's file does not exist. Choose it again.") from None
    except Exception:  # a damaged archive fails in whatever way its reader happens to
        raise InputError(
            "This file is not a CartCore shape model. Use one from the Shape model page or from "
            "cartcore train --shapes."
        ) from None


def _checked(arrays: dict[str, Any]) -> ShapeModel:
    count = len(arrays["variances"])
    layouts = {
        "mean": ((LANDMARKS,), complex),
        "modes": ((count, LANDMARKS), complex),
        "variances": ((count,), float),
        "total_variance": ((), float),
        "length_mm": ((), float),
        "patches": ((LANDMARKS, PATCH_SIDE, PATCH_SIDE), float),
        "profiles": ((LANDMARKS, PROFILE_LENGTH), float),
        "profile_covariances": ((LANDMARKS, PROFILE_LENGTH, PROFILE_LENGTH), float),
        "outline_count": ((), np.int64),
    }
    for name, (shape, kind) in layouts.items():
        array = arrays[name]
        if array.shape != shape or array.dtype != kind or not np.isfinite(array).all():
            raise ValueError(name)
    model = ShapeModel(**{name: arrays[name][()] for name in layouts})
    np.linalg.cholesky(model.profile_covariances)
    sizes = [*model.variances, model.total_variance, (model.mean[BACK_END] - model.mean[0]).real]
    if arrays["format"] != _FORMAT or not 0 < count <= 2 * LANDMARKS or min(sizes) <= 0:
        raise ValueError("inconsistent")
    return model
