"""Directional Canny: a centre spline on the brightest line, then one to each border."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from cartcore.methods.cheong import CITATION
from cartcore.methods.cheong.crop import BONE_DOUBT_MM, TIBIAL_SHARE, Crop, Image
from cartcore.methods.cheong.outline import PIXEL_MM, Curve, PlateOutline, along, rows_at
from cartcore.methods.cheong.parameters import TibialParameters
from cartcore.methods.cheong.plates import label_plates
from cartcore.methods.cheong.spline import CONTROL_POINTS, SAMPLES, Restraint, climb, spline_basis
from cartcore.methods.cheong.starts import proposed_clicks
from cartcore.methods.interface import Method, Scene
from cartcore.parameters import parameter
from cartcore.progress import Progress
from cartcore.segmentation import Labels
from cartcore.tissues import Label

_SPREAD = 0.8  # of the distance between control points, over which the starts lie
_EVEN = np.linspace(0, 1, CONTROL_POINTS)
_PROPOSED = 0.4 * _EVEN + 0.3 * (1 - np.cos(np.pi * _EVEN))  # closer at the ends, which taper
_START_HEIGHT_MM = 0.8
_HIGHEST_CENTRE_MM = 3.0
_FADE_MM = 0.6
_SLIDE_MM = 0.5
_STIFFNESS = 0.15
_RISING_EDGE_WEIGHT = 0.2
_TAUTNESS = 0.05
_SUBPIXEL_SCALE, _SUBPIXEL_STEP = 0.6, 0.25


@dataclass(frozen=True)
class CannyParameters(TibialParameters):
    coarse_mm: float = parameter(
        2 * PIXEL_MM,
        "Coarse scale",
        "The Gaussian's σ in the first pass. The fine pass uses half of it.",
        unit="mm",
        limits=(0.3, 1.5),
        step=0.025,
    )
    rounds: int = parameter(
        30, "Most rounds", "The limit on rounds of moves in each pass.", limits=(1, 200), step=1
    )
    steady: bool = parameter(
        True,
        "Steady splines",
        "Stop control points from bunching, and keep the thickness even where the edge is faint.",
    )
    starts: int = parameter(
        5,
        "Starts",
        "Search this many times, with the control points moved along the plate, and take the mean.",
        limits=(1, 9),
        step=2,
    )
    subpixel: bool = parameter(
        True, "Sub-pixel pass", "Add a third, finer pass with steps of a quarter of a pixel."
    )


class _Responses(NamedTuple):
    """What each spline climbs: for every pass, an image and a step in pixels."""

    centre: list[tuple[Image, float]]
    lower: list[tuple[Image, float]]
    upper: list[tuple[Image, float]]


def find_outline(crop: Crop, parameters: CannyParameters) -> PlateOutline:
    """A greedy climb ends wherever its start leads it, so the mean of several is steadier."""
    responses = _responses(crop, parameters)
    found = [
        _climbed(crop, responses, controls, parameters)
        for controls in _starting_controls(crop, parameters.starts)
    ]
    if len(found) == 1:
        return found[0]
    columns = np.linspace(found[0].lower[0].real, found[0].lower[-1].real, SAMPLES)
    upper, lower = (
        columns + 1j * np.mean([rows_at(curve, columns) for curve in curves], axis=0)
        for curves in ([each.upper for each in found], [each.lower for each in found])
    )
    return PlateOutline(upper, lower)


def _responses(crop: Crop, parameters: CannyParameters) -> _Responses:
    coarse = parameters.coarse_mm / PIXEL_MM
    heights_mm, space_mm = crop.heights_mm, crop.joint_space_mm
    highest_centre_mm, bone_doubt_mm = (
        (_HIGHEST_CENTRE_MM, BONE_DOUBT_MM) if crop.follows_bone else (np.inf, np.inf)
    )
    layer = crop.image * _below(heights_mm, np.minimum(space_mm / 2, highest_centre_mm))
    passes = [(coarse, 1.0), (coarse / 2, 1.0)]
    if parameters.subpixel:
        passes.append((_SUBPIXEL_SCALE * coarse / 2, _SUBPIXEL_STEP))
    # Equation 2 at 90°, times σ so that an edge answers alike at every scale.
    edges = [
        (sigma * ndimage.gaussian_filter(crop.image, sigma, order=(1, 0)), step)
        for sigma, step in passes
    ]
    near_bone = np.exp(-0.5 * (heights_mm / bone_doubt_mm) ** 2)
    own_share = _below(heights_mm, TIBIAL_SHARE * space_mm)

    def surface(gradient: Image) -> Image:
        response = gradient * own_share
        if not parameters.steady:
            return response
        # The bone's strong edge would push the spline off thin cartilage, and dividing a
        # negative sum by the length would reward a longer spline.
        return np.maximum(response, _RISING_EDGE_WEIGHT * response) + _TAUTNESS

    return _Responses(
        [(ndimage.gaussian_filter(layer, coarse * step / 2), step) for step in (2.0, 1.0)],
        [(-gradient * near_bone, step) for gradient, step in edges],
        [(surface(gradient), step) for gradient, step in edges],
    )


def _climbed(
    crop: Crop, responses: _Responses, centre: Curve, parameters: CannyParameters
) -> PlateOutline:
    slide = _SLIDE_MM / PIXEL_MM if parameters.steady else np.inf
    restraint = Restraint(parameters.rounds, slide, 0.0, crop.floor)
    for response, step in responses.centre:
        centre = climb(response, centre, step, restraint)
    lower = upper = centre
    for response, step in responses.lower:
        lower = climb(response, lower, step, restraint)
    lower = spline_basis() @ lower
    if parameters.steady:
        floor = rows_at(lower, np.arange(len(crop.floor)))
        restraint = replace(restraint, stiffness=_STIFFNESS, floor=floor)
    for response, step in responses.upper:
        upper = climb(response, upper, step, restraint)
    return PlateOutline(spline_basis() @ upper, lower)


def _starting_controls(crop: Crop, count: int) -> Iterator[Curve]:
    """The user's eight points, or as many along the bone or the clicks, at several offsets."""
    clicks = crop.clicks
    for shift in (np.arange(count) - (count - 1) / 2) / count:
        places = np.arange(CONTROL_POINTS, dtype=float)
        places[1:-1] += _SPREAD * shift
        if len(clicks) == CONTROL_POINTS:
            yield np.interp(places, np.arange(CONTROL_POINTS), clicks)
        elif len(clicks) > CONTROL_POINTS or not crop.follows_bone:
            yield along(clicks, places / (CONTROL_POINTS - 1))
        else:
            controls = along(crop.guide, np.interp(places, np.arange(CONTROL_POINTS), _PROPOSED))
            controls[1:-1] -= 1j * _START_HEIGHT_MM / PIXEL_MM
            yield controls


def _below(heights_mm: Image, limit_mm: Image | float) -> Image:
    """1 under the limit, fading to 0 over it."""
    return np.clip((limit_mm - heights_mm) / _FADE_MM + 0.5, 0, 1)


def run(scene: Scene, parameters: CannyParameters, progress: Progress) -> Labels:
    return label_plates(scene, parameters, lambda crop: find_outline(crop, parameters), progress)


METHOD = Method(
    name="canny",
    title="Directional Canny",
    summary="Splines climb to the centre and the two borders of the tibial cartilage.",
    parameters=CannyParameters,
    run=run,
    colour="#999933",
    phrase="directional Canny filters (tibia only)",
    citation=CITATION,
    tissues=(Label.TIBIAL_CARTILAGE,),
    propose_clicks=proposed_clicks,
    clicks=CONTROL_POINTS,
)
