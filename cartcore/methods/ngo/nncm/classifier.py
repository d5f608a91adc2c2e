"""Training the classifier on the series at hand, once for NNCM and ACMM."""

from dataclasses import dataclass, fields
from itertools import islice

from cartcore.methods.interface import Scene
from cartcore.methods.ngo.nncm.inference import calibrated, classify
from cartcore.methods.ngo.nncm.parameters import ClassifierParameters
from cartcore.methods.ngo.nncm.patches import Patches, TrainingSet, training_set
from cartcore.methods.ngo.nncm.perceptron import Floats, initial_weights, loss_and_gradient
from cartcore.methods.ngo.nncm.scg import scaled_conjugate_gradient
from cartcore.methods.ngo.nncm.teachers import taught_by_bssm, taught_by_reference
from cartcore.methods.strips import Profiles, strips_of
from cartcore.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Classifier:
    """A trained network, its mean squared error after each iteration, and what it finds."""

    training: TrainingSet
    weights: Floats
    losses: tuple[float, ...]
    probabilities: Profiles


def classifier_of(
    scene: Scene, parameters: ClassifierParameters, progress: Progress = silent
) -> Classifier:
    chosen = tuple(getattr(parameters, each.name) for each in fields(ClassifierParameters))
    key = ("classifier", scene.region, chosen, parameters.uses_reference and scene.reference)
    return scene.memo.value(key, None, lambda: _train(scene, parameters, progress))


def probabilities_of(
    scene: Scene, parameters: ClassifierParameters, progress: Progress = silent
) -> Profiles:
    """The probability of cartilage along every column of the search region."""
    return classifier_of(scene, parameters, progress).probabilities


def _train(scene: Scene, parameters: ClassifierParameters, progress: Progress) -> Classifier:
    progress(0.0, "Choosing training patches")
    taught, trusted = (taught_by_reference if parameters.uses_reference else taught_by_bssm)(scene)
    strips = strips_of(scene)
    region, patches = strips.region, Patches(strips)
    training = training_set(
        region, patches, taught, trusted, parameters.training_patches, parameters.seed
    )
    weights, losses = initial_weights(parameters.seed), []
    if not training.targets.any():
        return Classifier(training, weights, (), 0 * strips.profiles)
    steps = scaled_conjugate_gradient(
        lambda trial: loss_and_gradient(trial, training.patches, training.targets), weights
    )
    for step in islice(steps, parameters.training_iterations):
        weights = step[0]
        losses.append(step[1])
        done = len(losses) / parameters.training_iterations
        progress(0.4 + 0.3 * done, "Training the classifier")
    progress(0.7, "Classifying the search region")
    probabilities = calibrated(region, classify(region, patches, weights), taught, trusted)
    return Classifier(training, weights, tuple(losses), probabilities)
