"""Active shape models: move each landmark to its best match, then back to an allowed shape."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cartcore.methods.cheong import CITATION
from cartcore.methods.cheong.appearance import Matcher, normals_of, patch_matcher, profile_matcher
from cartcore.methods.cheong.crop import BONE_DOUBT_MM, TIBIAL_SHARE, Crop, Image, Values
from cartcore.methods.cheong.outline import PIXEL_MM, PlateOutline, along
from cartcore.methods.cheong.parameters import TibialParameters
from cartcore.methods.cheong.plates import label_plates
from cartcore.methods.cheong.shape_model import (
    BACK_END,
    LANDMARKS,
    Shape,
    ShapeModel,
    load_shape_model,
    outline_of,
)
from cartcore.methods.cheong.starts import proposed_clicks
from cartcore.methods.interface import Method, Scene
from cartcore.parameters import parameter
from cartcore.progress import Progress
from cartcore.segmentation import Labels
from cartcore.tissues import Label

_ENDS = [0, BACK_END]
_UPPER, _LOWER = slice(1, BACK_END), slice(BACK_END + 1, None)
_START_THICKNESS_MM = 1.6
_SETTLED_PIXELS = 0.1
# Weights are 1 / variance, in pixels.
_GUIDE_WEIGHTS = (4.0, 0.2)
_CLICK_WEIGHT = 1.0
_SIDEWAYS_WEIGHT = 0.01
_SUREST_MATCH_PIXELS = 0.25
# Costs are negative log-likelihoods.
_COST_OF_FEMURS_SHARE = 20.0
_COST_OFF_BONE = 2.0
_COST_OFF_MIDLINE = 37.0
_TOUCHING_SPACE_MM = 5.0


@dataclass(frozen=True)
class ShapeParameters(TibialParameters):
    explained_variance: float = parameter(
        0.995,
        "Variance explained",
        "Use as many modes as explain this share of the training shapes' variance.",
        limits=(0.9, 0.995),
        step=0.005,
    )
    mode_limit: float = parameter(
        3.0,
        "Mode limit",
        "How far each mode may go from the mean shape.",
        unit="standard deviations",
        limits=(2, 3),
        step=0.25,
    )
    iterations: int = parameter(
        12, "Most iterations", "The search ends sooner if it settles.", limits=(1, 100), step=1
    )
    weigh_matches: bool = parameter(
        True,
        "Weigh matches",
        "Trust a landmark as far as its match is sharp, and let the model place the others.",
    )


@dataclass(frozen=True)
class AsmParameters(ShapeParameters):
    patch_mm: float = parameter(
        0.9,
        "Patch size",
        "The side k of each landmark's patch. The search covers 3k × 3k.",
        unit="mm",
        limits=(0.9, 2.1),
        step=0.6,
    )
    any_contrast: bool = parameter(
        True, "Match any contrast", "Do not count it against an edge that it is unusually strong."
    )


@dataclass(frozen=True)
class CootesParameters(ShapeParameters):
    reach_mm: float = parameter(
        1.8,
        "Search reach",
        "How far each landmark looks along its normal, to either side.",
        unit="mm",
        limits=(0.3, 3),
        step=0.3,
    )


@dataclass(frozen=True, eq=False)
class AllowedShapes:
    """The model's mean under any pose, plus each mode up to `limit` standard deviations."""

    mean: Shape
    deviations: Shape
    limit: float
    prior: float
    """1 makes unusual shapes as unlikely as in training; near 0 leaves only the limit."""

    @classmethod
    def of(cls, model: ShapeModel, parameters: ShapeParameters) -> "AllowedShapes":
        count = model.modes_explaining(parameters.explained_variance)
        deviations = model.modes[:count] * np.sqrt(model.variances[:count, None])
        prior = 1.0 if parameters.weigh_matches else 1e-6
        return cls(model.mean, deviations, parameters.mode_limit, prior)

    def between(self, front: complex, back: complex) -> Shape:
        """The mean shape with its ends on two points."""
        mean = self.mean
        return front + (mean - mean[0]) * (back - front) / (mean[BACK_END] - mean[0])

    def nearest(
        self, shape: Shape, targets: Shape, normals: Shape, across: Values, sideways: Values
    ) -> Shape:
        """Pose and equation 7 in one weighted least squares, linearised at `shape`'s pose."""
        pose = shape @ self.mean.conj()
        ones = np.ones(LANDMARKS)
        basis = np.vstack([ones, 1j * ones, self.mean, 1j * self.mean, pose * self.deviations])
        # Turned so that each landmark's normal is its real axis.
        system = np.vstack([basis, targets]) * normals.conj()
        weighted = np.hstack([system.real * np.sqrt(across), system.imag * np.sqrt(sideways)])
        products = weighted[:-1] @ weighted.T
        priors = np.where(np.arange(len(basis)) < 4, 1e-9, self.prior)
        weights = np.linalg.solve(products[:, :-1] + np.diag(priors), products[:, -1])
        weights[4:] = weights[4:].clip(-self.limit, self.limit)
        return weights @ basis


def search(
    crop: Crop, allowed: AllowedShapes, match: Matcher, parameters: ShapeParameters
) -> Shape:
    """Iterate from the mean shape between the two ends until the landmarks settle."""
    ends = crop.clicks[[0, -1]]
    shape = allowed.between(*ends)
    if crop.follows_bone:
        shape = _laid_on_bone(shape, crop, allowed)
    for _ in range(parameters.iterations):
        places, costs = match(shape)
        columns = places.real.astype(np.intp).clip(0, len(crop.floor) - 1)
        heights_mm = (crop.floor[columns] - places.imag) * PIXEL_MM
        costs[_UPPER] += _cost_of_touching(heights_mm[_UPPER], crop.joint_space_mm[columns[_UPPER]])
        if crop.follows_bone:
            costs[_LOWER] += _COST_OFF_BONE * (heights_mm[_LOWER] / BONE_DOUBT_MM) ** 2
        normals = normals_of(shape)
        if parameters.weigh_matches:
            moves = ((places - shape[:, None]) * normals.conj()[:, None]).real
            mean_moves, across = _expected(moves, costs)
            targets, sideways = shape + mean_moves * normals, np.full(LANDMARKS, _SIDEWAYS_WEIGHT)
            targets[_ENDS], across[_ENDS], sideways[_ENDS] = ends, _CLICK_WEIGHT, _CLICK_WEIGHT
        else:
            targets = places[np.arange(LANDMARKS), costs.argmin(axis=1)]
            across = sideways = np.ones(LANDMARKS)
        previous, shape = shape, allowed.nearest(shape, targets, normals, across, sideways)
        if np.abs(shape - previous).max() < _SETTLED_PIXELS:
            break
    return shape


def _laid_on_bone(shape: Shape, crop: Crop, allowed: AllowedShapes) -> Shape:
    """The allowed shape nearest to a thin layer along the guide."""
    fractions = np.linspace(0, 1, BACK_END + 1)
    lower = along(crop.guide, fractions)
    space_mm = np.interp(lower.real, np.arange(len(crop.floor)), crop.joint_space_mm)
    lens_mm = _START_THICKNESS_MM * np.sqrt(np.sin(np.pi * fractions))
    upper = lower - 1j * np.minimum(lens_mm, space_mm / 2) / PIXEL_MM
    targets, vertical = np.r_[upper[:-1], lower[:0:-1]], np.full(LANDMARKS, 1j)
    across, sideways = (np.full(LANDMARKS, weight) for weight in _GUIDE_WEIGHTS)
    return allowed.nearest(shape, targets, vertical, across, sideways)


def _cost_of_touching(heights_mm: Values, space_mm: Values) -> Values:
    """Against the femur's share of the joint space; and, where that is narrow, for its middle."""
    shares = heights_mm / space_mm
    off_midline = (space_mm < _TOUCHING_SPACE_MM) * (shares - 0.5) ** 2
    trespass = np.maximum(shares - TIBIAL_SHARE, 0)
    return _COST_OF_FEMURS_SHARE * trespass + _COST_OFF_MIDLINE * off_midline


def _expected(moves: Values, costs: Values) -> tuple[Values, Values]:
    """Each landmark's mean move under the likelihood of its matches, and its weight."""
    likelihoods = np.exp(costs.min(axis=1, keepdims=True) - costs)
    likelihoods /= likelihoods.sum(axis=1, keepdims=True)
    means = np.sum(likelihoods * moves, axis=1)
    variances = np.sum(likelihoods * (moves - means[:, None]) ** 2, axis=1)
    return means, 1 / (variances + _SUREST_MATCH_PIXELS**2)


def _run(
    scene: Scene,
    parameters: ShapeParameters,
    matcher: Callable[[ShapeModel, Image], Matcher],
    progress: Progress,
) -> Labels:
    model = load_shape_model(scene.shape_model)
    allowed = AllowedShapes.of(model, parameters)

    def find_outline(crop: Crop) -> PlateOutline:
        return outline_of(search(crop, allowed, matcher(model, crop.image), parameters))

    return label_plates(scene, parameters, find_outline, progress)


def run_patches(scene: Scene, parameters: AsmParameters, progress: Progress) -> Labels:
    side = 2 * round((parameters.patch_mm / PIXEL_MM - 1) / 2) + 1
    matcher = partial(patch_matcher, side=side, any_contrast=parameters.any_contrast)
    return _run(scene, parameters, matcher, progress)


def run_profiles(scene: Scene, parameters: CootesParameters, progress: Progress) -> Labels:
    matcher = partial(profile_matcher, reach=round(parameters.reach_mm / PIXEL_MM))
    return _run(scene, parameters, matcher, progress)


METHOD = Method(
    name="asm",
    title="Shape model",
    summary="A model of the tibial outline is fitted to patches of the vertical gradient.",
    parameters=AsmParameters,
    run=run_patches,
    colour="#882255",
    phrase="an active shape model with gradient patches (tibia only)",
    citation=CITATION,
    tissues=(Label.TIBIAL_CARTILAGE,),
    takes_shape_model=True,
    propose_clicks=proposed_clicks,
    clicks=2,
)
COOTES_METHOD = replace(
    METHOD,
    name="asm-cootes",
    title="Shape model (Cootes)",
    summary="The same model, fitted to profiles along its normals: the paper's baseline.",
    parameters=CootesParameters,
    run=run_profiles,
    colour="#44AA99",
    phrase="an active shape model with Cootes's profiles (tibia only)",
)
