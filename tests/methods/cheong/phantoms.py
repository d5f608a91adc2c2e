"""A joint drawn from formulas, so that its tibial cartilage is known exactly."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cartcore.anatomy.bones import Anatomy
from cartcore.methods.interface import Scene
from cartcore.methods.registry import METHODS
from cartcore.progress import silent
from cartcore.series import Grid, Series

NAMES = ("canny", "asm", "asm-cootes")
FRONT_MM, BACK_MM, PLATEAU_MM = 12.0, 48.0, 30.0
BLUR_MM = 0.2
MIDDLE_MM = (FRONT_MM + BACK_MM) / 2


@dataclass(frozen=True)
class Joint:
    series: Series
    anatomy: Anatomy
    truth: np.ndarray

    def scene(self, **given):
        return Scene(self.series, self.anatomy, **given)

    def pixels(self, *points_mm):
        return np.array(points_mm) / self.series.spacing_mm[1:]

    def ends(self, front_mm=FRONT_MM, back_mm=BACK_MM):
        """Clicks on a flat plateau."""
        return (self.pixels((PLATEAU_MM, front_mm), (PLATEAU_MM, back_mm)),)


def joint(
    thickness_mm=2.0,
    space_mm=8.0,
    femoral_mm=2.0,
    arch_mm=0.0,
    hole_mm=0.0,
    between=0.25,
    spacing_mm=(2.0, 0.3, 0.3),
    slices=1,
    noise=0.03,
):
    """A plateau that arches by `arch_mm`, under a femur `space_mm` above it at the middle.

    Cartilage has a brightness of 1, and whatever lies between the two layers has `between`.
    """
    shape = (slices, round(42 / spacing_mm[1]), round(60 / spacing_mm[2]))
    y, x = np.indices(shape[1:]) * np.array(spacing_mm[1:])[:, None, None]
    across = (x - MIDDLE_MM) / (BACK_MM - MIDDLE_MM)
    above_tibia = PLATEAU_MM - arch_mm * (1 - across**2) - y
    below_femur = space_mm + 5 * across**2 - above_tibia
    layer = (
        thickness_mm * np.sqrt(np.maximum(1 - across**4, 0)) * (abs(x - MIDDLE_MM) >= hole_mm / 2)
    )

    def under(height, limit):
        return np.clip(0.5 + (limit - height) / spacing_mm[1], 0, 1)

    cartilage = np.maximum(under(above_tibia, layer) * (layer > 0), under(below_femur, femoral_mm))
    soft = (1 - under(above_tibia, 0)) * (1 - under(below_femur, 0))
    image = 0.1 + soft * (between + cartilage * (1 - between) - 0.1)
    image = ndimage.gaussian_filter(image, BLUR_MM / np.array(spacing_mm[1:]))
    voxels = 100 * (image + np.random.default_rng(0).normal(0, noise, shape))
    bones = np.select([above_tibia < 0, below_femur < 0], [3, 1]).astype(np.uint8)
    near = (bones > 0) & (np.minimum(above_tibia, below_femur) > -2)
    articular = near & (abs(x - MIDDLE_MM) < BACK_MM - MIDDLE_MM + 1)
    truth = (above_tibia >= 0) & (above_tibia < layer)
    bones, articular, truth = (
        np.repeat(each[None], slices, 0) for each in (bones, articular, truth)
    )
    grid = Grid.sagittal(shape, spacing_mm)
    anatomy = Anatomy(grid, bones, articular, np.zeros(shape, bool))
    return Joint(Series(voxels.astype(np.float32), grid), anatomy, truth)


def found(name, scene, **values):
    method = METHODS[name]
    return method.run(scene, method.parameters(**values), silent) == 4
