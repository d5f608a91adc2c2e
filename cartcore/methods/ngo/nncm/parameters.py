"""What a user can set in NNCM."""

from dataclasses import dataclass

from cartcore.parameters import Parameters, parameter


@dataclass(frozen=True)
class ClassifierParameters(Parameters):
    """How the shipped classifier learns from a reference. NNCM and ACMM share it if they agree."""

    uses_reference: bool = parameter(
        False,
        "Train on the reference",
        "Train the shipped classifier on from your label map or tracing. Agreement with that "
        "reference is then no longer an independent test.",
    )
    training_patches: int = parameter(
        3000,
        "Training patches",
        "How many patches are drawn from the reference, if it is trained on.",
        limits=(100, 20000),
        step=100,
    )
    training_iterations: int = parameter(
        50,
        "Training iterations",
        "Steps of scaled conjugate gradient on the reference. Many more copy its mistakes.",
        limits=(5, 1000),
        step=5,
    )
    seed: int = parameter(
        0,
        "Seed",
        "Chooses the reference's patches. The same seed gives the same result.",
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
