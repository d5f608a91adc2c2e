"""Where the classifier's training labels come from: BSSM's result, or the user's reference."""

import numpy as np

from cartcore.anatomy.regions.smoothing import smooth_along
from cartcore.errors import InputError
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.borders import Borders
from cartcore.methods.ngo.bssm import detection_of
from cartcore.methods.ngo.bssm.scan import Source
from cartcore.methods.ngo.nncm.scan import scan_probabilities
from cartcore.methods.strips import region_of
from cartcore.segmentation import Mask

Lesson = tuple[Borders, Mask]
"""Borders to learn from, and the columns in which they can be trusted."""

_LEAST_SEEN_SHARE = 0.6


def taught_by_bssm(scene: Scene) -> Lesson:
    """Only where BSSM saw the border or saw bare bone: a fall-back is a guess, not an example."""
    region, detection = region_of(scene), detection_of(scene)
    present = detection.borders.present
    seen = (
        smooth_along(region, (detection.sources == Source.EDGE) * present * 1.0, 1.0)
        > _LEAST_SEEN_SHARE
    )
    bare = smooth_along(region, present * 1.0, 1.0) < 0.05
    return detection.borders, seen | bare


def taught_by_reference(scene: Scene) -> Lesson:
    """Only in the slices, and for the cartilages, that the reference labels."""
    reference, region = scene.reference, region_of(scene)
    if reference is None:
        raise InputError(
            "There is no reference to train on. Load a label map or trace some slices, or turn "
            "off training on the reference."
        )
    shares = np.zeros((len(region), len(region.depths_mm)), dtype=np.float32)
    trusted = np.zeros(len(region), dtype=bool)
    for cartilage in reference.cartilages:
        mask = reference.mask(cartilage)
        # A slice in which only the femur was traced says nothing of the tibia.
        traced = reference.slice_is_labelled & mask.any(axis=(1, 2))
        own = (region.labels == cartilage.label) & traced[region.slice_indices]
        shares[own] = region.sample(mask)[own]
        trusted |= own
    borders = scan_probabilities(region, shares, 0.5)
    if not borders.present.any():
        raise InputError(
            "The reference has no cartilage on the joint surfaces of this scan. Check that it "
            "belongs to this series, or turn off training on the reference."
        )
    return borders, trusted
