"""Two passes of the network: a few whole slices to find the joint, then all of the joint."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cartcore.locate.channels import ARTICULAR_BIT, FIBULA, neighbour_indices
from cartcore.locate.model import Model
from cartcore.locate.window import Floats, Window
from cartcore.progress import Progress
from cartcore.series import Series
from cartcore.threads import thread_count

Codes = NDArray[np.uint8]
Item = TypeVar("Item")
Done = TypeVar("Done")

_SCOUT_STEP_MM = 13.0
_SCOUT_PIXEL_MM = 0.48
_SCOUT_LIMIT_MM = 400.0
_JOINT_SIZE_MM = (102.0, 150.0)
_JOINT_RADIUS_MM = 70.0
_LEAST_JOINT_MM2 = 20.0
_GREY_LEVELS = 400 * np.sqrt(2)  # irrational, so that whole numbers do not land on a tie


@dataclass(frozen=True)
class JointBox:
    """The part of a series that holds the knee."""

    window: Window
    slices: range


@dataclass(frozen=True)
class Prediction:
    """Classes, plus `ARTICULAR_BIT`, inside `box`; and the log odds of an upright sagittal knee."""

    box: tuple[slice, slice, slice]
    codes: Codes
    upright: float


def air_level(voxels: Floats) -> np.float32:
    """The zero of every contrast that the network has seen, whatever the file's offset."""
    return np.float32(np.percentile(voxels[:, ::8, ::8], 0.2))


def _inputs(series: Series, window: Window) -> Callable[[int], Floats]:
    """From a slice's index to the network's input: that slice and its neighbours, in the window."""
    voxels = series.voxels
    air = air_level(voxels)
    # In 8 bits a difference in the last digit can spread to a border. So that a rescaled or
    # reversed series gives the same input to the bit, greys are rounded and pairs are sorted.
    above_air = voxels[:, ::8, ::8] - air
    white = np.percentile(above_air, 99.9, method="higher") or above_air.max() or 1
    scale = np.float32(_GREY_LEVELS / max(float(white), 1e-30))

    @lru_cache(maxsize=48)
    def cut(index: int) -> Floats:
        return np.maximum(window.cut(np.rint((voxels[index] - air) * scale)), 0)

    def around(index: int) -> Floats:
        indices = neighbour_indices(index, len(voxels), series.spacing_mm[0])
        middle, *others = map(cut, indices.tolist())
        pairs = [
            pick(*pair) for pair in (others[:2], others[2:]) for pick in (np.minimum, np.maximum)
        ]
        return np.stack([middle, *pairs])

    return around


def _in_threads(work: Callable[[Item], Done], items: Iterable[Item]) -> Iterator[Done]:
    pool = ThreadPoolExecutor(thread_count())
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def spread_slices(slices: range, slice_spacing_mm: float) -> list[int]:
    """Slices about 13 mm apart, placed alike from either end so that order cannot matter."""
    count = max(round(len(slices) * slice_spacing_mm / _SCOUT_STEP_MM), 1)
    first_half = (np.arange((count + 1) // 2) + 0.5) * len(slices) / count
    return sorted({slices[index] for at in first_half.astype(int) for index in (at, -1 - at)})


def find_joint(series: Series, model: Model) -> JointBox | None:
    """Where the network sees joint surfaces, or None if it sees none."""
    grid = series.grid
    spacing_mm = np.array(grid.spacing_mm[1:])
    view_mm = np.array(grid.shape[1:]) * spacing_mm
    size_mm = (0.95 * view_mm).clip(_JOINT_SIZE_MM[0], _SCOUT_LIMIT_MM)
    whole = Window.around(grid, view_mm / 2, size_mm, _SCOUT_PIXEL_MM)
    scouts = spread_slices(range(grid.shape[0]), grid.spacing_mm[0])
    # Deciding stays in this thread: in a new process numba then loads while the network runs.
    scored = _in_threads(model, list(_in_threads(_inputs(series, whole), scouts)))
    codes = np.stack([whole.decide(scores, grid.shape[1:]) for scores, _ in scored])
    in_joint = codes > ARTICULAR_BIT
    holds_joint = in_joint.sum(axis=(1, 2)) * grid.pixel_area_mm2 > _LEAST_JOINT_MM2
    if not holds_joint.any():
        return None
    corner_px = [whole.span(axis, grid.shape[1 + axis]).start for axis in (0, 1)]
    points_mm = (np.argwhere(in_joint)[:, 1:] + corner_px + 0.5) * spacing_mm
    # What lies further from the rest than a knee is large is a false find.
    offsets_mm = np.linalg.norm(points_mm - np.median(points_mm, axis=0), axis=1)
    points_mm = points_mm[offsets_mm <= max(_JOINT_RADIUS_MM, offsets_mm.min())]
    low_mm, high_mm = np.percentile(points_mm, [0.5, 99.5], axis=0)
    low_mm, high_mm = low_mm - np.array([12, 20]), high_mm + np.array([22, 12])
    window = Window.around(grid, (low_mm + high_mm) / 2, (high_mm - low_mm).clip(*_JOINT_SIZE_MM))
    first, last = np.array(scouts)[holds_joint][[0, -1]].tolist()
    reach = int(np.ceil(1.25 * _SCOUT_STEP_MM / grid.spacing_mm[0]))
    return JointBox(window, range(max(first - reach, 0), min(last + reach + 1, grid.shape[0])))


def predict(
    series: Series, model: Model, window: Window, indices: Sequence[int], progress: Progress
) -> Prediction:
    """Label the given slices. Each slice's say in `upright` goes by how much bone it shows."""
    input_of = _inputs(series, window)

    def label(index: int) -> tuple[Codes, float]:
        scores, upright = model(input_of(index))
        return window.decide(scores, series.grid.shape[1:]), upright

    found, odds, weights = [], [], []
    for codes, upright in _in_threads(label, indices):
        found.append(codes)
        odds.append(upright)
        weights.append(np.count_nonzero((codes != 0) & (codes != FIBULA)) + 1)
        progress(len(found) / len(indices), "Finding the bones")
    rows, columns = (window.span(axis, series.grid.shape[1 + axis]) for axis in (0, 1))
    box = (slice(indices[0], indices[-1] + 1), rows, columns)
    return Prediction(box, np.stack(found), float(np.average(odds, weights=weights)))
