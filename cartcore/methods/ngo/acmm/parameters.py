"""What a user can set in ACMM."""

from dataclasses import dataclass

from cartcore.methods.ngo.nncm.parameters import ClassifierParameters
from cartcore.parameters import parameter


@dataclass(frozen=True)
class AcmmParameters(ClassifierParameters):
    contour: str = parameter(
        "open",
        "Contour",
        "One closed contour round each piece of cartilage, or an open one along each of its two "
        "borders. A contour that you draw is always closed.",
        choices=("closed", "open"),
    )
    continuity: float = parameter(
        1.0,
        "Continuity",
        "The weight of the energy that keeps the contour smooth and its points evenly spaced.",
        unit="weight",
        limits=(0.0, 5.0),
        step=0.1,
    )
    balloon: float = parameter(
        1.3,
        "Balloon",
        "The weight of the force that inflates the contour within cartilage and deflates it "
        "outside. It fades where the image has an edge.",
        unit="weight",
        limits=(0.0, 5.0),
        step=0.1,
    )
    classifier: float = parameter(
        0.5,
        "Classifier",
        "The weight of the energy that holds the contour where the classifier sees a border.",
        unit="weight",
        limits=(0.0, 5.0),
        step=0.1,
    )
    step_mm: float = parameter(
        0.2,
        "Step",
        "How far a point moves in one iteration at first. The step is then halved twice.",
        unit="mm",
        limits=(0.02, 0.5),
        step=0.01,
    )
    iterations: int = parameter(
        1000,
        "Most iterations",
        "The contour stops sooner once no point moves.",
        limits=(1, 2000),
        step=1,
    )
