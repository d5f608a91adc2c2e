"""Chapter 3: from a column's brightest pixel to the edges on either side, or else a prediction."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import COLUMN_STEP_MM, Depths, Indices, SearchRegion
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.borders import Borders, outlines, paint, starting_columns
from cartcore.methods.ngo.bssm.edges import find_edges, otsu_thresholds
from cartcore.methods.ngo.bssm.scan import cubic_weights
from cartcore.methods.ngo.published.greys import THESIS_PIXEL_MM, thesis_greys
from cartcore.methods.strips import Profiles, at_depth, strips_of
from cartcore.parameters import Parameters
from cartcore.progress import Progress
from cartcore.segmentation import Cartilage, Labels, Mask

_DARKEST_GROUP = 80
_TOLERANCE_MM = 5 * THESIS_PIXEL_MM
_HISTORY_MM = 40 * THESIS_PIXEL_MM


def run(scene: Scene, parameters: Parameters, progress: Progress) -> Labels:
    return found_in(scene)[1]


def found_in(scene: Scene) -> tuple[Borders, Labels]:
    return scene.memo.value("published bssm", None, lambda: _one_after_another(scene))


def _one_after_another(scene: Scene) -> tuple[Borders, Labels]:
    """The femur's cartilage first. Each is taken out of the image before the next is sought."""
    strips = strips_of(scene)
    region = strips.region
    greys = thesis_greys(strips, region.sample(scene.series.voxels))
    found = Borders(np.zeros(len(region)), np.zeros(len(region)), np.zeros(len(region), dtype=bool))
    labels = np.zeros(region.grid.shape, dtype=np.uint8)
    for cartilage in Cartilage:
        if own := [strip for strip in region.strips if strip.cartilage is cartilage]:
            borders = _detect(region, greys * (region.look_up(labels, region.depths_mm) == 0))
            for kept, new in zip(vars(found).values(), vars(borders).values(), strict=True):
                np.copyto(kept, new, where=region.labels == cartilage.label)
            np.copyto(labels, paint(region, outlines(region, borders, own)), where=labels == 0)
    return found, labels


def _detect(region: SearchRegion, greys: Profiles) -> Borders:
    thresholds = otsu_thresholds(greys)
    is_bright = greys >= thresholds[:, None]
    group = (greys * is_bright).sum(axis=1) / np.maximum(is_bright.sum(axis=1), 1)
    edges = find_edges(region, greys, "sobel")
    before, beyond = (
        at_depth(greys, edges.depths_mm + step_mm, edges.columns) >= thresholds[edges.columns]
        for step_mm in (-2 * THESIS_PIXEL_MM, 2 * THESIS_PIXEL_MM)
    )
    is_past_peak = edges.depths_mm > region.depths_mm[greys.argmax(axis=1)][edges.columns]
    rises, falls = beyond & ~before & ~is_past_peak, before & ~beyond & is_past_peak
    inner_mm, outer_mm = np.full((2, len(region)), np.nan)
    np.fmax.at(inner_mm, edges.columns[rises], edges.depths_mm[rises])
    np.fmin.at(outer_mm, edges.columns[falls], edges.depths_mm[falls])
    present = group >= _DARKEST_GROUP
    fits = cubic_weights(round(_HISTORY_MM / COLUMN_STEP_MM))
    _scan(starting_columns(region, group), present, fits, inner_mm, outer_mm)
    inner_mm, outer_mm = np.clip(np.nan_to_num([inner_mm, outer_mm]), 0, region.depths_mm[-1])
    return Borders(inner_mm, outer_mm, present & (outer_mm > inner_mm))


@njit(cache=True, nogil=True)
def _scan(
    scans: Indices, present: Mask, fits: NDArray[np.float64], inner: Depths, outer: Depths
) -> None:
    """In place: a border that is missing or too far from its prediction gives way to that."""
    for scan in range(2 * scans.shape[0]):
        step = 1 - 2 * (scan % 2)
        history = 0
        for column in range(scans[scan // 2, 1], scans[scan // 2, 1 + step] + step, step):
            if history and present[column]:
                cubic = thickness = 0.0
                for back in range(history):
                    earlier = column - (back + 1) * step
                    cubic += fits[history, back] * inner[earlier]
                    thickness += (outer[earlier] - inner[earlier]) / history
                if not abs(inner[column] - cubic) < _TOLERANCE_MM:
                    inner[column] = cubic
                if not abs(outer[column] - inner[column] - thickness) < _TOLERANCE_MM:
                    outer[column] = inner[column] + thickness
            is_found = present[column] and outer[column] > inner[column]
            history = min(history + 1, fits.shape[1]) if is_found else 0
