"""The parameters that the three tibial methods share. Each switch is a departure from the paper."""

from dataclasses import dataclass

from cartcore.parameters import Parameters, parameter

CARRY_MM = 6.0


@dataclass(frozen=True)
class TibialParameters(Parameters):
    carry_mm: float = parameter(
        CARRY_MM,
        "Carry clicks",
        "How far clicks carry on to neighbouring slices. Beyond, the locator proposes the ends.",
        unit="mm",
        limits=(0, 30),
        step=1.5,
    )
    follow_bone: bool = parameter(
        True,
        "Start along the bone",
        "Start from the curve of the plateau, which is steep in the middle of the knee, "
        "and prefer a lower border near it.",
    )
    part_touching: bool = parameter(
        True,
        "Part touching cartilages",
        "Keep the upper border out of the femur's share of the joint space.",
    )
    darken_fluid: bool = parameter(
        True,
        "Darken bright fluid",
        "Show what is brighter than cartilage as dark, so that the border with fluid is found.",
    )
    bare_below: float = parameter(
        0.55,
        "Bare below",
        "Stretches of the outline darker than this are left out as bare bone. 0 keeps them all.",
        unit="of cartilage contrast",
        limits=(0, 0.9),
        step=0.05,
    )
