"""A control that never reads the image: a layer of fixed thickness on the locator's bones."""

import numpy as np

from cartcore.methods.ngo.borders import Borders, outlines, paint
from cartcore.methods.strips import region_of

NAME = "control"
THICKNESS_MM = {2: 2.2, 4: 2.2, 6: 2.8}
RIM_MM, RIM_SLOPE = 0.7, 1.25


def fixed_layer(scene):
    region = region_of(scene)
    full_mm = np.array([THICKNESS_MM[label] for label in region.labels])
    outer_mm = region.surface_mm + np.minimum(full_mm, RIM_MM + RIM_SLOPE * region.rim_mm)
    borders = Borders(region.surface_mm, outer_mm, np.ones(len(region), dtype=bool))
    return paint(region, outlines(region, borders, region.strips))
