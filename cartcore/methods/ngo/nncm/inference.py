"""Running a trained network along the columns of the search region."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cartcore.anatomy.regions.search import INSIDE_BONE_MM, Depths, Indices, SearchRegion
from cartcore.anatomy.regions.smoothing import smooth_across, smooth_along
from cartcore.methods.ngo.borders import Borders, taper_mm
from cartcore.methods.ngo.nncm.patches import Patches
from cartcore.methods.ngo.nncm.perceptron import Floats, forward
from cartcore.methods.ngo.nncm.scan import scan_probabilities
from cartcore.methods.strips import Profiles
from cartcore.segmentation import Mask
from cartcore.threads import thread_count

_SMOOTHING_MM = 1.0
_BLOCK_COLUMNS = 2048
"""As many patches as stay in the processor's cache."""
_CLEARLY_OUTSIDE = 0.04
_TRIED_MIDPOINTS = (0.7, 0.55, 0.4, 0.25)


def classify(region: SearchRegion, patches: Patches, weights: Floats) -> Profiles:
    """The network's output along every column, smoothed along the strips and between slices."""
    # Neighbouring patches overlap so much that every second column is enough.
    is_even = region.place_in_strip % 2 == 0
    even, odd = np.flatnonzero(is_even), np.flatnonzero(~is_even)
    outputs = _outputs(region, patches, weights, even)
    outputs[even] *= _depth_mask(region, INSIDE_BONE_MM + region.thickest_mm[even])
    after = region.along(1)[odd]
    outputs[odd] = (outputs[odd - 1] + outputs[after - (after == odd)]) / 2
    outputs = smooth_across(region, smooth_along(region, outputs, _SMOOTHING_MM), _SMOOTHING_MM)
    found = scan_probabilities(region, outputs, 0.5)
    last_mm = found.inner_mm + taper_mm(region, found.thickness_mm, found.present)
    return np.minimum(outputs, _depth_mask(region, np.where(found.present, last_mm, np.inf)))


def calibrated(region: SearchRegion, outputs: Profiles, taught: Borders, trusted: Mask) -> Profiles:
    """Shift each cartilage's odds so that one half gives the taught thickness, on average.

    Without this, volumes move by several per cent with the draw of patches.
    """
    found = [scan_probabilities(region, outputs, midpoint) for midpoint in _TRIED_MIDPOINTS]
    midpoints = np.full((len(region), 1), 0.5, dtype=np.float32)
    for own in region.plates:
        examples = own[trusted[own] & taught.present[own]]
        if len(examples):
            wanted_mm, *totals_mm = (each.thickness_mm[examples].sum() for each in (taught, *found))
            midpoints[own] = np.interp(wanted_mm, totals_mm, _TRIED_MIDPOINTS)
    in_favour = outputs * (1 - midpoints)
    return in_favour / (in_favour + (1 - outputs) * midpoints)


def _depth_mask(region: SearchRegion, last_mm: Depths) -> Profiles:
    """1 up to the given depth of each column, and 0 past it."""
    past_mm = np.subtract(region.depths_mm, last_mm[:, None], dtype=np.float32)
    return np.clip(0.5 - 2 * past_mm, 0, 1)


def _outputs(region: SearchRegion, patches: Patches, weights: Floats, columns: Indices) -> Profiles:
    outputs = np.zeros((len(region), len(region.depths_mm)), dtype=np.float32)
    weights = weights.astype(np.float32)

    def work_outwards(active: Indices) -> None:
        """Leave each column once its cartilage has clearly ended."""
        for depth in np.flatnonzero(region.depths_mm >= region.bone_from_mm):
            active = active[region.facing_bone_mm[active] > region.depths_mm[depth]]
            found = forward(weights, patches.at(active, np.full(len(active), depth)))[1]
            outputs[active, depth] = found
            if region.depths_mm[depth] > region.bone_to_mm:
                active = active[found > _CLEARLY_OUTSIDE]

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(work_outwards, np.array_split(columns, len(columns) // _BLOCK_COLUMNS + 1)))
    return outputs
