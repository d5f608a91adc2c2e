"""Scalar fields on the model's grid, from which every simulated shape is built.

The model is a right knee. Coordinates are millimetres from the middle of the joint line:
`Z` lateral, `Y` inferior, `X` posterior. Shapes are signed distances, negative inside.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

Field = NDArray[Any]

STEP_MM = 1.25
SHAPE = (104, 128, 128)
ORIGIN_MM = np.array([-65.0, -85.0, -75.0], dtype=np.float32)
FAR_MM = 30.0
Z, Y, X = (
    (index * STEP_MM + start).astype(np.float32)
    for index, start in zip(np.indices(SHAPE, sparse=True), ORIGIN_MM, strict=True)
)
POINTS_MM = np.stack(np.broadcast_arrays(Z, Y, X))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _trilinear(table: Field, indices: Field, periodic: bool) -> Field:
    depth, height, width, channels = table.shape
    flat = table.reshape(-1)
    values = np.empty((channels, indices.shape[1]), dtype=np.float32)
    one = np.float32(1)
    for point in range(indices.shape[1]):
        z, y, x = indices[0, point], indices[1, point], indices[2, point]
        if not periodic:
            z = min(max(z, np.float32(0)), np.float32(depth - 1.001))
            y = min(max(y, np.float32(0)), np.float32(height - 1.001))
            x = min(max(x, np.float32(0)), np.float32(width - 1.001))
        k, j, i = int(np.floor(z)), int(np.floor(y)), int(np.floor(x))
        w, v, u = z - np.float32(k), y - np.float32(j), x - np.float32(i)
        if periodic:  # the table is a power of two wide, plus a copy of its first plane
            k, j, i = k & (depth - 2), j & (height - 2), i & (width - 2)
        across = np.uint64(channels)
        down = np.uint64(width * channels)
        deep = np.uint64(height * width * channels)
        corner = np.uint64(((k * height + j) * width + i) * channels)
        for channel in range(channels):
            a = corner + np.uint64(channel)
            b, c, d = a + down, a + deep, a + deep + down
            near = (one - v) * (flat[a] + u * (flat[a + across] - flat[a]))
            near += v * (flat[b] + u * (flat[b + across] - flat[b]))
            far = (one - v) * (flat[c] + u * (flat[c + across] - flat[c]))
            far += v * (flat[d] + u * (flat[d + across] - flat[d]))
            values[channel, point] = near + w * (far - near)
    return values


def look_up(table: Field, indices: Field, periodic: bool = False) -> Field:
    """Interpolate a (z, y, x, channel) table at (3, ...) indices, giving (channel, ...)."""
    flat = np.ascontiguousarray(indices, dtype=np.float32).reshape(3, -1)
    table = np.ascontiguousarray(table, dtype=np.float32)
    return _trilinear(table, flat, periodic).reshape(-1, *indices.shape[1:])


def along_first_axis(vector: ArrayLike, points: Field) -> Field:
    """Shape a 3-vector so that it broadcasts against (3, ...) points."""
    return np.asarray(vector, dtype=np.float32).reshape(3, *[1] * (points.ndim - 1))


def sample(fields: Field, points_mm: Field) -> Field:
    """Interpolate (z, y, x, channel) fields at (3, ...) points. The grid's faces extend outward."""
    return look_up(fields, (points_mm - along_first_axis(ORIGIN_MM, points_mm)) / STEP_MM)


def transform(matrix: Field, offset_mm: ArrayLike, points_mm: Field) -> Field:
    turned = np.tensordot(matrix.astype(np.float32), points_mm, axes=1)
    return turned + along_first_axis(offset_mm, points_mm)


def smooth_noise(rng: np.random.Generator, wavelength_mm: float) -> Field:
    """A random field of about unit variance, whose features are half a wavelength wide."""
    sizes = [int(size * STEP_MM * 2 / wavelength_mm) + 2 for size in SHAPE]
    field = rng.standard_normal(sizes, dtype=np.float32)
    for size, knots in zip(SHAPE, sizes, strict=True):
        gaps = np.linspace(0, knots - 1, size)[None] - np.arange(knots)[:, None]
        weights = np.exp(-(gaps**2) / 0.8)
        weights /= np.linalg.norm(weights, axis=0)
        field = np.tensordot(field, weights.astype(np.float32), axes=(0, 0))
    return field


def smooth_max(first: Field, second: Field, radius_mm: Field | float) -> Field:
    """The intersection of two shapes, with its edge rounded."""
    overlap = np.maximum(radius_mm - np.abs(first - second), 0)
    return np.maximum(first, second) + overlap * overlap / (4 * radius_mm)


def ramp(values: Field, zero_at: float, one_at: float) -> Field:
    return np.clip((values - zero_at) * (1 / (one_at - zero_at)), 0, 1)


def profile(at: Field, knots: ArrayLike, values: ArrayLike) -> Field:
    """A softened piecewise-linear curve along one of the axes `Z`, `Y` and `X`."""
    curve = np.interp(at.ravel(), np.asarray(knots), np.asarray(values))
    curve = ndimage.gaussian_filter1d(curve, 2, mode="nearest")
    return curve.reshape(at.shape).astype(np.float32)


def distance_from(centre_mm: ArrayLike) -> Field:
    z, y, x = np.asarray(centre_mm, dtype=np.float32)
    return np.sqrt((Z - z) ** 2 + (Y - y) ** 2 + (X - x) ** 2)


def bump(centre_mm: ArrayLike, radii_mm: ArrayLike) -> Field:
    """1 at the centre, falling to 1/e at the radii."""
    spans = zip((Z, Y, X), np.asarray(centre_mm), np.broadcast_to(radii_mm, 3), strict=True)
    z, y, x = (np.exp(-(((axis - float(at)) / float(radius)) ** 2)) for axis, at, radius in spans)
    return z * y * x


def strand(path: ArrayLike, width_ratio: float = 1.0) -> Field:
    """A tube through rows of (z, y, x, radius), `width_ratio` times as wide from side to side."""
    knots = np.asarray(path, dtype=np.float32)
    for _ in range(2):  # Chaikin's corner cutting
        cuts = np.stack(
            [0.75 * knots[:-1] + 0.25 * knots[1:], 0.25 * knots[:-1] + 0.75 * knots[1:]]
        )
        knots = np.vstack([knots[:1], cuts.transpose(1, 0, 2).reshape(-1, 4)[1:-1], knots[-1:]])
    distance = np.full(SHAPE, FAR_MM, dtype=np.float32)
    _draw_strand(distance, knots, width_ratio, ORIGIN_MM)
    return distance


@numba.njit(cache=True, nogil=True, fastmath=True)
def _draw_strand(distance: Field, knots: Field, width_ratio: float, origin_mm: Field) -> None:
    for start, end in zip(knots[:-1], knots[1:]):  # noqa: B905, RUF007
        reach = max(start[3], end[3]) + 4
        low, high = np.zeros(3, np.int64), np.zeros(3, np.int64)
        for axis in range(3):
            margin = reach * width_ratio if axis == 0 else reach
            first = (min(start[axis], end[axis]) - margin - origin_mm[axis]) / STEP_MM
            last = (max(start[axis], end[axis]) + margin - origin_mm[axis]) / STEP_MM
            low[axis], high[axis] = max(int(first), 0), min(int(last) + 2, distance.shape[axis])
        dz, dy, dx = (end[0] - start[0]) / width_ratio, end[1] - start[1], end[2] - start[2]
        inverse_length = 1 / (dz * dz + dy * dy + dx * dx + 1e-6)
        for k in range(low[0], high[0]):
            z = (origin_mm[0] + k * STEP_MM - start[0]) / width_ratio
            for j in range(low[1], high[1]):
                y = origin_mm[1] + j * STEP_MM - start[1]
                for i in range(low[2], high[2]):
                    x = origin_mm[2] + i * STEP_MM - start[2]
                    t = min(max((z * dz + y * dy + x * dx) * inverse_length, 0.0), 1.0)
                    gap = np.sqrt((z - t * dz) ** 2 + (y - t * dy) ** 2 + (x - t * dx) ** 2)
                    gap -= start[3] + t * (end[3] - start[3])
                    distance[k, j, i] = min(distance[k, j, i], gap)
