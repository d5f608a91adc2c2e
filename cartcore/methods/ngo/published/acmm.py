"""Chapter 5: closed snakes from BSSM's outlines, with the classifier's output as their energy."""

import numpy as np

from cartcore.anatomy.regions.search import COLUMN_STEP_MM, DEPTH_STEP_MM
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.acmm.parameters import AcmmParameters
from cartcore.methods.ngo.acmm.snake import Terrain
from cartcore.methods.ngo.acmm.starts import closed_snakes
from cartcore.methods.ngo.borders import paint, wanted_strips
from cartcore.methods.ngo.published.bssm import found_in
from cartcore.methods.ngo.published.greys import THESIS_PIXEL_MM
from cartcore.methods.ngo.published.nncm import outputs_of
from cartcore.methods.strips import region_of
from cartcore.parameters import Parameters
from cartcore.progress import Progress
from cartcore.segmentation import Labels

_WEIGHTS = AcmmParameters(balloon=0.1, classifier=1, step_mm=THESIS_PIXEL_MM, iterations=40)
"""The thesis states none. With a stronger balloon, which only inflates, a snake fills its box."""


def run(scene: Scene, parameters: Parameters, progress: Progress) -> Labels:
    region, start = region_of(scene), found_in(scene)[0]
    slopes = np.abs(np.gradient(region.sample(scene.series.voxels), axis=1))
    gradients = slopes / slopes.max(initial=1e-30)
    terrain = Terrain(outputs_of(scene), gradients, (COLUMN_STEP_MM, DEPTH_STEP_MM))
    pieces = [
        snake.outline()
        for strip in wanted_strips(scene, region)
        for snake in closed_snakes(region, strip, start, terrain, _WEIGHTS, as_published=True)
    ]
    return paint(region, pieces)
