"""Which columns hold cartilage: the thesis's test of a column's bright group, made relative."""

import numpy as np

from cartcore.anatomy.regions.search import Depths
from cartcore.anatomy.regions.smoothing import local_mean, smooth_along
from cartcore.methods.ngo.bssm.candidates import Evidence
from cartcore.methods.strips import at_depth
from cartcore.segmentation import Mask

_GROUP_SHARES = (0.3, 0.5, 0.7)
"""Where in the layer's thickness its group is sampled."""
_DEEP_LAYER_MM = 0.6
_BARE_BONE = 0.2
"""Darker than this, a layer is no cartilage even if all around it is as dark."""
_EVENLY_BRIGHT = 0.85
_AROUND_MM = 7.0
_SMALLEST_HOLE_MM = 1.0


def holds_cartilage(evidence: Evidence, inner_mm: Depths, thickness_mm: Depths) -> Mask:
    """Neither much darker than the cartilage around it, nor bright right down to the bone.

    Loaded cartilage can be as dark as a hole, but it dims gradually. Its surface can be as bright
    as fluid, but its deep layer is not.
    """
    region, parameters, profiles = evidence.strips.region, evidence.parameters, evidence.profiles
    group = np.array([at_depth(profiles, inner_mm + at * thickness_mm) for at in _GROUP_SHARES])
    layer, deep = group.mean(axis=0), at_depth(profiles, inner_mm + _DEEP_LAYER_MM)
    fluid_excess = parameters.fluid_threshold - 1 + evidence.strips.scatter
    could_be_fluid = deep > _EVENLY_BRIGHT * np.maximum(group.max(axis=0), 1)
    present = possible = (layer > _BARE_BONE) & (deep < 1 + fluid_excess)
    for _ in range(2):  # the second round leaves the holes out of what lies around
        layer_around, deep_around = (
            local_mean(region, each, present, _AROUND_MM, _AROUND_MM)
            for each in (np.minimum(layer, 1), deep)
        )
        is_fluid = could_be_fluid & (deep > deep_around + fluid_excess)
        present = possible & (layer > parameters.column_threshold * layer_around) & ~is_fluid
    return smooth_along(region, present * 1.0, _SMALLEST_HOLE_MM) > 0.5
