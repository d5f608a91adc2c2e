"""Where each slice's outline starts: the user's clicks, clicks carried over, or a proposal."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cartcore.errors import InputError
from cartcore.methods.cheong.outline import (
    PIXEL_MM,
    SHORTEST_PLATE_MM,
    Curve,
    front_to_back,
    to_curve,
    to_points,
)
from cartcore.methods.cheong.parameters import CARRY_MM, TibialParameters
from cartcore.methods.cheong.plateau import Plateau, plateaus_of
from cartcore.methods.interface import Points, Scene


@dataclass(frozen=True, eq=False)
class Start:
    """The points for one plate in the scan's pixels, front to back, and where they came from."""

    points: Points
    source: Literal["clicked", "carried", "proposed"]


def starts_on(scene: Scene, slice_index: int, carry_mm: float = CARRY_MM) -> list[Start]:
    """The points in force on one slice, one `Start` for each plate."""
    spacing_mm = scene.series.spacing_mm
    clicked = _clicked(scene)
    if slice_index in clicked:
        return [Start(to_points(curve, spacing_mm), "clicked") for curve in clicked[slice_index]]
    if carried := _carried(scene, clicked, slice_index, carry_mm):
        return [Start(to_points(curve, spacing_mm), "carried") for curve in carried]
    plates = plateaus_of(scene).get(slice_index, Plateau()).plates
    return [
        Start(to_points(plate[[0, -1]], spacing_mm), "proposed")
        for plate in plates
        if _is_long_enough(plate)
    ]


def _is_long_enough(curve: Curve) -> bool:
    return bool((curve[-1] - curve[0]).real * PIXEL_MM >= SHORTEST_PLATE_MM)


def _clicked(scene: Scene) -> dict[int, list[Curve]]:
    """The finished sets of clicks. An empty list stands for a slice marked as holding none."""
    shape = np.array(scene.series.grid.shape[1:])
    clicked = {}
    for index, sets in scene.clicks.items():
        finished = [np.asarray(points, dtype=float) for points in sets if len(points) >= 2]
        if not all(((points >= -0.5) & (points <= shape - 0.5)).all() for points in finished):
            raise InputError(f"A click on slice {index + 1} is outside the image. Click again.")
        curves = [front_to_back(to_curve(points, scene.series.spacing_mm)) for points in finished]
        if not all(_is_long_enough(curve) for curve in curves):
            raise InputError(
                f"The ends clicked on slice {index + 1} are under {SHORTEST_PLATE_MM:g} mm apart. "
                "Click the front and the back end of the tibial cartilage."
            )
        if curves or not len(sets):
            clicked[index] = curves
    return clicked


def _carried(
    scene: Scene, clicked: dict[int, list[Curve]], index: int, carry_mm: float
) -> list[Curve]:
    """The ends from the nearest clicked slice on either side, blended by nearness."""
    reach = carry_mm / scene.series.spacing_mm[0] + 1e-6
    before = max((other for other in clicked if other < index), default=-np.inf)
    after = min((other for other in clicked if other > index), default=np.inf)
    sources = [
        other for other in (before, after) if abs(other - index) <= reach and clicked[int(other)]
    ]
    if not sources:
        return []
    plateaus = plateaus_of(scene)
    here = plateaus.get(index, Plateau())
    if not here.plates and len(sources) == 1 and sources[0] in plateaus:
        return []  # the plateau has ended, and no click beyond says otherwise

    moved = [
        [_moved(curve, plateaus.get(int(other), Plateau()), here) for curve in clicked[int(other)]]
        for other in sources
    ]
    weights = [1 / abs(other - index) for other in sources]
    if len(moved[0]) == len(moved[-1]):
        ends = list(np.average(np.sort(moved, axis=1), axis=0, weights=weights))
    else:  # plates that cannot be paired follow the nearer slice
        ends = moved[int(np.argmax(weights))]
    return [pair for pair in ends if _is_long_enough(pair)]


def _moved(clicks: Curve, source: Plateau, target: Plateau) -> Curve:
    """The two ends, keeping their place on the plate as the plate changes between slices."""
    ends = clicks[[0, -1]]
    if not (source.plates and target.plates):
        return ends
    old, new = (
        min(plateau.plates, key=lambda plate: abs(plate.mean() - ends.mean()))
        for plateau in (source, target)
    )
    if not _is_long_enough(old):
        return ends
    fractions = np.clip((ends.real - old[0].real) / (old[-1] - old[0]).real, 0, 1)

    def at_fractions(plate: Curve) -> Curve:
        return np.interp(plate[0].real + fractions * (plate[-1] - plate[0]).real, plate.real, plate)

    return ends + at_fractions(new) - at_fractions(old)


def proposed_clicks(scene: Scene, parameters: TibialParameters, index: int) -> list[Points]:
    return [start.points for start in starts_on(scene, index, parameters.carry_mm)]
