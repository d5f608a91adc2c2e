"""What a user can set in NNCM."""

from dataclasses import dataclass

from cartcore.parameters import Parameters, parameter


@dataclass(frozen=True)
class ClassifierParameters(Parameters):
    """How the classifier is trained. NNCM and ACMM share one network when these agree."""

    uses_reference: bool = parameter(
        False,
        "Train on the reference",
        "Learn from your label map or tracing instead of BSSM's result. Agreement with that "
        "reference is then no longer an independent test.",
    )
    training_patches: int = parameter(
        3000,
        "Training patches",
        "How many patches are drawn from the interior, the border and the background together.",
        limits=(100, 20000),
        step=100,
    )
    training_iterations: int = parameter(
        50,
        "Training iterations",
        "Steps of scaled conjugate gradient. Many more start to copy the teacher's mistakes.",
        limits=(5, 1000),
        step=5,
    )
    seed: int = parameter(
        0,
        "Seed",
        "Chooses the patches and the starting weights. The same seed gives the same result.",
        limits=(0, 9999),
        step=1,
    )


@dataclass(frozen=True)
class NncmParameters(ClassifierParameters):
    threshold: float = parameter(
        0.5,
        "Output threshold",
        "The classifier's output above which a point is cartilage. Raise it for thinner outlines.",
        unit="probability",
        limits=(0.05, 0.95),
        step=0.05,
    )
