"""What BSSM saw and decided in one slice, for showing the method at work."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import Depths
from cartcore.methods.interface import Points, Scene
from cartcore.methods.ngo.bssm import detection_of
from cartcore.methods.ngo.bssm.edges import OPERATORS, Edges, find_edges
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.methods.strips import Profiles, region_of
from cartcore.segmentation import Cartilage


@dataclass(frozen=True, eq=False)
class ScannedStrip:
    """One strip. Columns count from 0 within it, and depths from each column's start in the bone.

    `profiles` (columns, depths) and Otsu's `thresholds` are in local contrast: marrow is 0 and
    cartilage about 1. Borders are NaN without cartilage. `sources` holds the `Source` of each
    outer border. The four sets of points are in the slice's pixels.
    """

    cartilage: Cartilage
    depths_mm: Depths
    profiles: Profiles
    thresholds: NDArray[np.float32]
    edges: dict[str, Edges]
    start_column: int
    inner_mm: Depths
    outer_mm: Depths
    sources: NDArray[np.uint8]
    column_starts: Points
    column_ends: Points
    inner_points: Points
    outer_points: Points


def scanned_strips(
    scene: Scene, parameters: BssmParameters, slice_index: int
) -> list[ScannedStrip]:
    region, detection = region_of(scene), detection_of(scene, parameters)
    edges = {name: find_edges(region, detection.profiles, name) for name in OPERATORS}
    borders = detection.borders
    inner_mm = np.where(borders.present, borders.inner_mm, np.nan)
    outer_mm = np.where(borders.present, borders.outer_mm, np.nan)
    starts, ends, inner, outer = (
        region.to_pixels(region.points_mm(slice(None), depths_mm))
        for depths_mm in (region.depths_mm[:1], region.depths_mm[-1:], inner_mm, outer_mm)
    )
    return [
        ScannedStrip(
            cartilage=strip.cartilage,
            depths_mm=region.depths_mm,
            profiles=detection.profiles[strip.columns],
            thresholds=detection.thresholds[strip.columns],
            edges={name: _within(found, strip.columns) for name, found in edges.items()},
            start_column=int(scan[1]) - strip.first,
            inner_mm=inner_mm[strip.columns],
            outer_mm=outer_mm[strip.columns],
            sources=(detection.sources * borders.present)[strip.columns],
            column_starts=starts[strip.columns],
            column_ends=ends[strip.columns],
            inner_points=inner[strip.columns],
            outer_points=outer[strip.columns],
        )
        for strip, scan in zip(region.strips, detection.scans, strict=True)
        if strip.slice_index == slice_index
    ]


def _within(edges: Edges, columns: slice) -> Edges:
    own = slice(*np.searchsorted(edges.columns, (columns.start, columns.stop)))
    return Edges(
        edges.response[columns].copy(),
        edges.columns[own] - columns.start,
        edges.depths_mm[own],
        edges.slopes[own],
    )
