"""BSSM over a whole knee: test the columns, then scan for the inner and the outer border."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions import SearchRegion
from cartcore.anatomy.regions.search import Depths, Indices
from cartcore.anatomy.regions.smoothing import local_mean, smooth_across, smooth_along
from cartcore.methods.ngo.borders import Borders, starting_columns, taper_mm
from cartcore.methods.ngo.bssm.candidates import Evidence, unblurred
from cartcore.methods.ngo.bssm.edges import find_edges, otsu_thresholds
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.methods.ngo.bssm.scan import Source, follow_border
from cartcore.methods.strips import Profiles, Strips, at_depth
from cartcore.segmentation import Mask

_DARKEST_DEEP_LAYER = 0.3
_LEAST_INNER_SUPPORT = 0.1
_LAYER_BLUR_MM = 0.3
_CONTACT_GAP_MM = 5.0
"""Between bones closer than this the cartilages are taken to touch, until an edge says more."""
_USUAL_THICKNESS_MM = 2.0
_GUESS_WEIGHT = 0.02
_AGREEMENT_ALONG_MM, _AGREEMENT_ACROSS_MM = 3.0, 2.2
_TRUST_IN_NEIGHBOURS = 0.7


@dataclass(frozen=True, eq=False)
class Detection:
    """The borders, the `Source` of each outer one, and what the scan worked from."""

    borders: Borders
    sources: NDArray[np.uint8]
    profiles: Profiles
    thresholds: NDArray[np.float32]
    scans: Indices


def detect(strips: Strips, parameters: BssmParameters) -> Detection:
    region = strips.region
    profiles = smooth_along(region, strips.profiles, parameters.smoothing_mm)
    profiles = smooth_across(region, profiles, parameters.smoothing_mm)
    thresholds = otsu_thresholds(np.minimum(profiles, 1))  # or fluid would be the bright class
    if not len(region):
        nothing = Borders(np.empty(0), np.empty(0), np.empty(0, dtype=bool))
        return Detection(
            nothing, np.empty(0, np.uint8), profiles, thresholds, np.empty((0, 3), int)
        )
    edges = find_edges(region, profiles, parameters.edge_operator)
    evidence = Evidence(strips, profiles, edges, thresholds, parameters)

    inner_mm, present, scans = _inner_border(evidence)
    thickness_mm, sources = _thickness(evidence, inner_mm, present, scans)
    # Only now is it known which points of a column are the group to be tested.
    group = [at_depth(profiles, inner_mm + share * thickness_mm) for share in (0.35, 0.55, 0.75)]
    dimming = np.clip(thickness_mm / 1.5, 0.9, 1)
    is_bright = np.max(group, axis=0) >= parameters.column_threshold * dimming
    present &= _local_majority(region, is_bright & (np.mean(group, axis=0) <= evidence.brightest))

    thickness_mm = np.minimum(thickness_mm, region.thickest_mm)
    smoothing = parameters.smoothing_mm, parameters.smoothing_mm * parameters.slices_agree
    thickness_mm = unblurred(local_mean(region, thickness_mm, present, *smoothing), _LAYER_BLUR_MM)
    thickness_mm = np.minimum(thickness_mm, taper_mm(region, thickness_mm, present))
    outer_mm = np.minimum(inner_mm + thickness_mm, region.facing_bone_mm)
    borders = Borders(inner_mm, outer_mm, present & (outer_mm > inner_mm))
    return Detection(borders, sources, profiles, thresholds, scans)


def _local_majority(region: SearchRegion, flags: Mask) -> Mask:
    return smooth_along(region, flags.astype(float), 1.0) > 0.5


def _inner_border(evidence: Evidence) -> tuple[Depths, Mask, Indices]:
    """The border on the bone, the columns that may hold cartilage, and where scans start."""
    region, parameters = evidence.strips.region, evidence.parameters
    candidates = evidence.inner_borders()
    likeliest_mm, support = candidates.likeliest(len(region))
    deep = np.mean([at_depth(evidence.profiles, likeliest_mm + at) for at in (0.4, 0.7, 1)], axis=0)
    present = _local_majority(
        region,
        (support > _LEAST_INNER_SUPPORT)
        & (deep >= _DARKEST_DEEP_LAYER)
        & (deep <= evidence.brightest),
    )
    scans = starting_columns(region, np.where(present, smooth_along(region, deep, 2.0), -1))
    expected_mm = local_mean(region, likeliest_mm, support, 1.0, 0.0)
    inner_mm, _ = follow_border(
        scans, present, candidates, expected_mm, 0.5, parameters.tolerance_mm, parameters.history_mm
    )
    return local_mean(region, inner_mm, present, 0.7, 0.0), present, scans


def _thickness(
    evidence: Evidence, inner_mm: Depths, present: Mask, scans: Indices
) -> tuple[Depths, NDArray[np.uint8]]:
    region, parameters = evidence.strips.region, evidence.parameters
    candidates = evidence.thicknesses(inner_mm)
    thickness_mm, support = candidates.likeliest(len(region))
    support *= present
    # Alone, a scan has only its own earlier columns to go by, as in the thesis.
    passes = (
        [(_AGREEMENT_ACROSS_MM, _TRUST_IN_NEIGHBOURS)] * 2 if parameters.slices_agree else [(0, 0)]
    )
    for across_mm, trust in passes:
        expected_mm = _expected_thickness(region, thickness_mm, support, inner_mm, across_mm)
        limits = parameters.tolerance_mm, parameters.history_mm
        thickness_mm, sources = follow_border(
            scans, present, candidates, expected_mm, trust, *limits
        )
        support = (sources == Source.EDGE).astype(float)
    return thickness_mm, sources


def _expected_thickness(
    region: SearchRegion,
    found_mm: Depths,
    support: NDArray[np.float64],
    inner_mm: Depths,
    across_mm: float,
) -> Depths:
    """A robust mean of the thickness found nearby; with none, this knee's usual thickness."""
    shape = np.minimum(0.4 + region.rim_mm / 8, 1) * np.sqrt(region.stretch)
    usual_mm = np.empty(len(region))
    for own in region.plates:
        sure_mm = (found_mm / shape)[own][support[own] > 0.3]
        usual_mm[own] = np.median(sure_mm) if len(sure_mm) else _USUAL_THICKNESS_MM
    gap_mm = region.facing_bone_mm - inner_mm
    guess_mm = usual_mm * shape
    guess_mm = np.where(gap_mm < _CONTACT_GAP_MM, np.minimum(gap_mm / 2, 1.5 * guess_mm), guess_mm)
    guess_mm = np.maximum(guess_mm, 0.2)

    expected_mm = guess_mm
    for width_mm in (0.5 * usual_mm, 0.35 * usual_mm):
        weights = support * np.exp(
            -0.5 * ((found_mm - expected_mm) / np.maximum(width_mm, 0.6)) ** 2
        )
        ratios = (found_mm / guess_mm * weights + _GUESS_WEIGHT) / (weights + _GUESS_WEIGHT)
        expected_mm = guess_mm * local_mean(
            region, ratios, weights + _GUESS_WEIGHT, _AGREEMENT_ALONG_MM, across_mm
        )
    return expected_mm
