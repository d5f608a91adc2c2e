"""BSSM over a whole knee: scan for the inner and the outer border, then test the columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions import SearchRegion
from cartcore.anatomy.regions.search import Depths, Indices
from cartcore.anatomy.regions.smoothing import local_mean, smooth_across, smooth_along
from cartcore.methods.ngo.borders import Borders, starting_columns
from cartcore.methods.ngo.bssm.candidates import THINNEST_MM, Evidence
from cartcore.methods.ngo.bssm.edges import find_edges, otsu_thresholds
from cartcore.methods.ngo.bssm.holes import holds_cartilage
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.methods.ngo.bssm.scan import Source, follow_border
from cartcore.methods.strips import Profiles, Strips, at_depth

_NEARBY_MM = 3.0
"""Thickness changes little over this distance, along a strip or across slices."""
_TRUST_IN_NEIGHBOURS = 0.7
_GUESS_WEIGHT = 0.02
"""What a border without an edge counts for, beside one with an edge."""
_USUAL_THICKNESS_MM = 2.0
_RIM_SHARE, _RIM_WIDTH_MM = 0.4, 5.0
"""A plate is expected to thin to this share over its outer millimetres."""
_OUTLIER_SHARES = (0.5, 0.35)
"""In two rounds, edges that stray by more than this share of the thickness count less."""


@dataclass(frozen=True, eq=False)
class Detection:
    """The borders, the `Source` of each outer one, and what the scan worked from."""

    borders: Borders
    sources: NDArray[np.uint8]
    profiles: Profiles
    thresholds: NDArray[np.float32]
    scans: Indices


def detect(strips: Strips, parameters: BssmParameters) -> Detection:
    region, blur_mm = strips.region, parameters.smoothing_mm
    profiles = smooth_across(region, smooth_along(region, strips.profiles, blur_mm), blur_mm)
    thresholds = otsu_thresholds(np.minimum(profiles, 1))  # or fluid would be the bright class
    layer = at_depth(profiles, region.surface_mm + _USUAL_THICKNESS_MM / 2)
    layer = smooth_along(region, np.where(layer < parameters.fluid_threshold, layer, 0), _NEARBY_MM)
    scans = starting_columns(region, layer)
    if not len(region):
        nothing = Borders(np.empty(0), np.empty(0), np.empty(0, dtype=bool))
        return Detection(nothing, np.empty(0, np.uint8), profiles, thresholds, scans)
    edges = find_edges(region, profiles, parameters.edge_operator)
    evidence = Evidence(strips, profiles, edges, thresholds, parameters)

    inner_mm = _inner_border(evidence, scans)
    thickness_mm, sources = _thickness(evidence, inner_mm, scans)
    present = holds_cartilage(evidence, inner_mm, thickness_mm)
    across_mm = blur_mm * parameters.slices_agree
    thickness_mm = local_mean(region, thickness_mm, present, blur_mm, across_mm)
    outer_mm = np.minimum(inner_mm + thickness_mm, region.facing_bone_mm)
    borders = Borders(inner_mm, outer_mm, present & (outer_mm > inner_mm))
    return Detection(borders, sources, profiles, thresholds, scans)


def _inner_border(evidence: Evidence, scans: Indices) -> Depths:
    """The border on the bone. Where no edge is near, the locator's outline is expected."""
    region, parameters = evidence.strips.region, evidence.parameters
    candidates = evidence.inner_borders()
    found_mm, support = candidates.likeliest(len(region))
    past_bone_mm = (found_mm - region.surface_mm) * support / (support + _GUESS_WEIGHT)
    past_bone_mm = local_mean(region, past_bone_mm, support + _GUESS_WEIGHT, _NEARBY_MM, 0.0)
    limits = _TRUST_IN_NEIGHBOURS, parameters.tolerance_mm, parameters.history_mm
    inner_mm, _ = follow_border(scans, candidates, region.surface_mm + past_bone_mm, *limits)
    return smooth_along(region, inner_mm, parameters.smoothing_mm)


def _thickness(
    evidence: Evidence, inner_mm: Depths, scans: Indices
) -> tuple[Depths, NDArray[np.uint8]]:
    region, parameters = evidence.strips.region, evidence.parameters
    candidates = evidence.thicknesses(inner_mm)
    thickness_mm, support = candidates.likeliest(len(region))
    # Alone, a scan has only its own earlier columns to go by, as in the thesis.
    passes = [(_NEARBY_MM, _TRUST_IN_NEIGHBOURS)] * 2 if parameters.slices_agree else [(0, 0)]
    for across_mm, trust in passes:
        expected_mm = _expected_thickness(region, thickness_mm, support, across_mm)
        limits = trust, parameters.tolerance_mm, parameters.history_mm
        thickness_mm, sources = follow_border(scans, candidates, expected_mm, *limits)
        support = (sources == Source.EDGE).astype(float)
    return thickness_mm, sources


def _expected_thickness(
    region: SearchRegion, found_mm: Depths, support: NDArray[np.float64], across_mm: float
) -> Depths:
    """A robust mean of the thickness found nearby; with none, this knee's usual thickness."""
    shape = np.interp(region.rim_mm, (0, _RIM_WIDTH_MM), (_RIM_SHARE, 1)) * np.sqrt(region.stretch)
    usual_mm = np.empty(len(region))
    for own in region.plates:
        sure_mm = (found_mm / shape)[own][support[own] > 0.5]
        usual_mm[own] = np.median(sure_mm) if len(sure_mm) else _USUAL_THICKNESS_MM
    expected_mm = guess_mm = usual_mm * shape
    for share in _OUTLIER_SHARES:
        strays = (found_mm - expected_mm) / np.maximum(share * usual_mm, THINNEST_MM)
        weights = support * np.exp(-0.5 * strays**2)
        ratios = (found_mm / guess_mm * weights + _GUESS_WEIGHT) / (weights + _GUESS_WEIGHT)
        nearby = local_mean(region, ratios, weights + _GUESS_WEIGHT, _NEARBY_MM, across_mm)
        expected_mm = guess_mm * nearby
    return expected_mm
