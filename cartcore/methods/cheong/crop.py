"""The part of a slice around one plate, in the paper's pixels and the cartilage's own contrast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cartcore.methods.cheong.outline import PIXEL_MM, Curve, rows_at
from cartcore.methods.cheong.parameters import TibialParameters
from cartcore.methods.cheong.plateau import Plateau
from cartcore.series import Spacing

Image = NDArray[np.float64]
Values = NDArray[np.float64]

TIBIAL_SHARE = 0.6
"""The most of the space between the bones that the tibia's cartilage is taken to fill."""

BONE_DOUBT_MM = 0.6
"""How far from the locator's bone an edge starts to count less as the lower border."""

_ABOVE_MM, _BELOW_MM, _BESIDE_MM = 11.0, 6.0, 5.0
_END_BLEND_MM = 1.0
_MOST_OFF_BONE_MM = 4.0
_NO_FEMUR_MM = 100.0
_LEAST_JOINT_SPACE_MM = 0.5
_DEEP_LAYER_MM = np.array([0.5, 0.75, 1.0])
_DEEP_LEVELS = (0.8, 1.4)
_LEVEL_PIXELS = 33
_STEP_PIXELS = 3
_FLUID_OVER_CARTILAGE = 1.15
_FLUID_FALL = 2.5  # any steeper, and noise in bright cartilage folds into false edges
_DARKENED_FLUID = 0.2


@dataclass(frozen=True, eq=False)
class Crop:
    """`image` is 0 in marrow and about 1 in cartilage, and its first pixel lies at `origin`.

    All else is counted from that pixel. `guide` joins the ends along the bone, or through the
    clicks where the bone is not known; a method starts from it if `follows_bone`. `floor` is the
    guide's row in each column, and `joint_space_mm` the distance from there up to the femur.
    """

    image: Image
    origin: complex
    clicks: Curve
    guide: Curve
    follows_bone: bool
    floor: Values
    joint_space_mm: Values

    @property
    def heights_mm(self) -> Image:
        """Each pixel's height above the guide."""
        return (self.floor - np.arange(len(self.image))[:, None]) * PIXEL_MM


def values_at(image: Image, points: Curve) -> Values:
    return ndimage.map_coordinates(image, [points.imag, points.real], order=1, mode="nearest")


def cut_crop(
    pixels: NDArray[np.float32],
    spacing_mm: Spacing,
    clicks: Curve,
    plateau: Plateau,
    parameters: TibialParameters,
) -> Crop:
    """Resample one slice around the plate whose ends are the first and last of `clicks`."""
    bone = _along_bone(clicks, plateau)
    guide = clicks if bone is None else bone
    corner = complex(guide[0].real, guide.imag.min()) - complex(_BESIDE_MM, _ABOVE_MM) / PIXEL_MM
    far = complex(guide[-1].real, guide.imag.max()) + complex(_BESIDE_MM, _BELOW_MM) / PIXEL_MM
    origin = complex(np.round(corner))
    guide, size = guide - origin, far - origin
    step = PIXEL_MM / np.array(spacing_mm[1:])
    image = ndimage.affine_transform(
        pixels,
        np.diag(step),
        step * (origin.imag, origin.real),
        (round(size.imag), round(size.real)),
        np.float64,
        order=1,
        mode="nearest",
    )
    marrow, cartilage = plateau.levels or np.percentile(image, (10, 90))
    image = (image - marrow) / (cartilage - marrow) if cartilage > marrow else image * 0
    if parameters.darken_fluid:
        image = _darken_fluid(image, guide)

    columns = np.arange(image.shape[1])
    floor = rows_at(guide, columns)
    joint_space_mm = np.full(len(columns), _NO_FEMUR_MM)
    if parameters.part_touching and bone is not None and plateau.condyle is not None:
        femur = rows_at(plateau.condyle - origin, columns, beyond=-np.inf)
        joint_space_mm = ((floor - femur) * PIXEL_MM).clip(_LEAST_JOINT_SPACE_MM, _NO_FEMUR_MM)
    follows_bone = bone is not None and parameters.follow_bone
    return Crop(image, origin, clicks - origin, guide, follows_bone, floor, joint_space_mm)


def _along_bone(clicks: Curve, plateau: Plateau) -> Curve | None:
    """The ends joined by the bone's surface, unless the clicks show that it is somewhere else."""
    if not plateau.plates:
        return None
    surface = np.concatenate(plateau.plates)
    front, back = clicks[[0, -1]].real + np.array([1, -1]) * _END_BLEND_MM / PIXEL_MM
    between = surface[(surface.real > front) & (surface.real < back)]
    off_bone_mm = np.abs(clicks[:, None] - surface).min() * PIXEL_MM
    if not len(between) or off_bone_mm > _MOST_OFF_BONE_MM:
        return None
    return np.r_[clicks[0], between, clicks[-1]]


def _darken_fluid(image: Image, guide: Curve) -> Image:
    """Fold the grey scale over just above cartilage, which the paper takes to be brightest.

    Cartilage itself brightens gradually, along the plate and away from the bone. Fluid is a step
    above what lies just under it.
    """
    eased = ndimage.gaussian_filter(image, (0.5, 2))
    columns = np.arange(image.shape[1])
    deep = columns + 1j * (rows_at(guide, columns) - _DEEP_LAYER_MM[:, None] / PIXEL_MM)
    along_plate = ndimage.median_filter(values_at(eased, deep).max(axis=0), _LEVEL_PIXELS)
    beneath = np.maximum.accumulate(eased[::-1])[::-1]
    beneath = np.pad(beneath[_STEP_PIXELS:], ((0, _STEP_PIXELS), (0, 0)), "edge")
    level = np.clip(np.maximum(along_plate, beneath), *_DEEP_LEVELS)
    excess = np.maximum(eased - _FLUID_OVER_CARTILAGE * level, 0)
    return np.maximum(image - _FLUID_FALL * excess, np.minimum(image, _DARKENED_FLUID))
