"""What a user can set in BSSM."""

from dataclasses import dataclass

from cartcore.methods.ngo.bssm.edges import OPERATORS
from cartcore.parameters import Parameters, parameter


@dataclass(frozen=True)
class BssmParameters(Parameters):
    edge_operator: str = parameter(
        "sobel", "Edge operator", "How edges are found in each column.", choices=OPERATORS
    )
    column_threshold: float = parameter(
        0.5,
        "Darkest cartilage",
        "A column holds cartilage if its bright group reaches this level, where marrow is 0 and "
        "the cartilage around it is 1. Raise it if bare bone is outlined.",
        unit="of contrast",
        limits=(0.1, 0.9),
        step=0.05,
    )
    fluid_threshold: float = parameter(
        1.3,
        "Brightest cartilage",
        "A layer this bright on the bone, or a rise to it, is taken for fluid. Lower it "
        "if outlines take in fluid; raise it if they cut into bright cartilage.",
        unit="of contrast",
        limits=(1.1, 3.0),
        step=0.05,
    )
    edge_threshold: float = parameter(
        0.25,
        "Weakest edge",
        "The slope from which an edge is likely to be a border. The scan's noise adds to it.",
        unit="contrast/mm",
        limits=(0.05, 1.5),
        step=0.05,
    )
    tolerance_mm: float = parameter(
        0.6,
        "Border tolerance",
        "How far a border may stray from where the earlier columns put it before the fall-back "
        "takes over.",
        unit="mm",
        limits=(0.1, 5.0),
        step=0.1,
    )
    history_mm: float = parameter(
        12.0,
        "Fall-back history",
        "The length of earlier border that the cubic fit and the mean thickness use.",
        unit="mm",
        limits=(3.0, 30.0),
        step=0.5,
    )
    smoothing_mm: float = parameter(
        0.8,
        "Smoothing",
        "The width (sigma) of the blur along the cartilage and between slices, against noise.",
        unit="mm",
        limits=(0.0, 3.0),
        step=0.1,
    )
    slices_agree: bool = parameter(
        True,
        "Agree with neighbouring slices",
        "Scan again, expecting the thickness that was found in the slices on either side.",
    )
