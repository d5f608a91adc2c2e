"""Running a trained network along the columns of the search region."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from cartcore.anatomy.regions.search import Indices, SearchRegion
from cartcore.anatomy.regions.smoothing import smooth_across, smooth_along
from cartcore.errors import InputError
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.nncm.classifier import Classifier, load_classifier, train_on
from cartcore.methods.ngo.nncm.examples import draw_examples, labelled_shares
from cartcore.methods.ngo.nncm.parameters import ClassifierParameters
from cartcore.methods.ngo.nncm.patches import Patches, StripPatches
from cartcore.methods.ngo.nncm.perceptron import Floats, forward
from cartcore.methods.strips import Profiles, region_of, strips_of
from cartcore.progress import Progress, silent
from cartcore.threads import thread_count

_SMOOTHING_MM = 0.8
_BLOCK_COLUMNS = 2048
"""As many patches as stay in the processor's cache."""
_CLEARLY_OUTSIDE = 0.04


def classifier_of(
    scene: Scene, parameters: ClassifierParameters, progress: Progress = silent
) -> Classifier:
    """The shipped classifier, trained on from the user's reference if they ask for that."""
    if not parameters.uses_reference:
        return load_classifier()
    if (reference := scene.reference) is None:
        raise InputError(
            "There is no reference to train on. Load a label map or trace some slices, or turn "
            "off training on the reference."
        )
    draw = parameters.training_patches, parameters.seed
    iterations = parameters.training_iterations

    def train() -> Classifier:
        region, patches = region_of(scene), StripPatches(strips_of(scene))
        examples = draw_examples(region, patches, *labelled_shares(region, reference), *draw)
        return train_on(load_classifier().weights, examples, iterations, progress)

    return scene.memo.value(("classifier", scene.region, draw, iterations), reference, train)


def probabilities_of(
    scene: Scene, parameters: ClassifierParameters, progress: Progress = silent
) -> Profiles:
    """The probability of cartilage along every column, worked out once for NNCM and ACMM."""
    classifier = classifier_of(scene, parameters, progress)
    name = "probabilities", scene.region, parameters.uses_reference
    return scene.memo.value(name, classifier, lambda: _smooth_outputs(scene, classifier.weights))


def _smooth_outputs(scene: Scene, weights: Floats) -> Profiles:
    region = region_of(scene)
    if not len(region):
        return strips_of(scene).profiles
    # Neighbouring patches overlap so much that every second column is enough.
    is_even = region.place_in_strip % 2 == 0
    even, odd = np.flatnonzero(is_even), np.flatnonzero(~is_even)
    outputs = classify(region, StripPatches(strips_of(scene)), weights, even)
    after = region.along(1)[odd]
    outputs[odd] = (outputs[odd - 1] + outputs[after - (after == odd)]) / 2
    return smooth_across(region, smooth_along(region, outputs, _SMOOTHING_MM), _SMOOTHING_MM)


def classify(region: SearchRegion, patches: Patches, weights: Floats, columns: Indices) -> Profiles:
    """The network's output along these columns, and 0 along the others."""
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

    with threadpool_limits(1), ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(work_outwards, np.array_split(columns, len(columns) // _BLOCK_COLUMNS + 1)))
    return outputs
