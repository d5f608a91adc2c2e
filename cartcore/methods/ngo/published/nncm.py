"""Chapter 4: a classifier of square patches, and the two-way scan over its output."""

from pathlib import Path

import numpy as np

from cartcore.methods.interface import Scene
from cartcore.methods.ngo.borders import outlines, paint, wanted_strips
from cartcore.methods.ngo.nncm.classifier import load_classifier
from cartcore.methods.ngo.nncm.inference import classify
from cartcore.methods.ngo.nncm.scan import scan_probabilities
from cartcore.methods.ngo.published.greys import SquarePatches
from cartcore.methods.strips import Profiles, region_of, strips_of
from cartcore.parameters import Parameters
from cartcore.progress import Progress
from cartcore.segmentation import Labels

PUBLISHED = Path(__file__).with_name("classifier.npz")


def outputs_of(scene: Scene) -> Profiles:
    def compute() -> Profiles:
        strips, weights = strips_of(scene), load_classifier(PUBLISHED).weights
        patches = SquarePatches(strips, scene.series.voxels)
        return classify(strips.region, patches, weights, np.arange(len(strips.region)))

    return scene.memo.value("published outputs", None, compute)


def run(scene: Scene, parameters: Parameters, progress: Progress) -> Labels:
    region = region_of(scene)
    borders = scan_probabilities(region, outputs_of(scene), 0.5)
    return paint(region, outlines(region, borders, wanted_strips(scene, region)))
