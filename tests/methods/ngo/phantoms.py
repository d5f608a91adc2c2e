"""A ball on a plate: a joint whose cartilages are known from geometry alone."""

import numpy as np
from scipy import ndimage

from cartcore.anatomy.bones import Anatomy
from cartcore.methods.interface import Scene
from cartcore.series import Grid, Series

RADIUS_MM = 20.0
CENTRE_MM = (30.1, 40.2)


def joint(
    *,
    femoral_mm=2.0,
    tibial_mm=2.0,
    bone_gap_mm=7.0,
    hole_degrees=0.0,
    surround=0.35,
    hole_level=None,
    noise=0.03,
    slices=3,
    spacing_mm=(1.5, 0.3125, 0.3125),
    region="band",
):
    """The scene and its true labels. Cartilage has brightness 1 and covers 220° of the ball.

    The bones do not depend on the cartilage, so neither does the search region.
    """
    shape = (slices, round(75 / spacing_mm[1]), round(80 / spacing_mm[2]))
    rows, columns = np.indices(shape[1:]) * np.array(spacing_mm[1:])[:, None, None]
    down, back = rows - CENTRE_MM[0], columns - CENTRE_MM[1]
    above_femur = np.hypot(down, back) - RADIUS_MM
    above_tibia = RADIUS_MM + bone_gap_mm - down
    degrees = np.degrees(np.arctan2(back, down))
    on_condyle, on_plateau = (degrees > -80) & (degrees < 140), np.abs(back) < 20
    in_hole = np.abs(degrees - 60) < hole_degrees / 2

    def below(distance_mm, limit_mm):
        return np.clip((limit_mm - distance_mm) / spacing_mm[1] + 0.5, 0, 1)

    layer = (below(above_femur, femoral_mm) - below(above_femur, 0)) * on_condyle
    femoral = layer * ~in_hole
    tibial = (below(above_tibia, tibial_mm) - below(above_tibia, 0)) * on_plateau
    bone = below(above_femur, 0) + below(above_tibia, 0)
    cartilage = np.minimum(femoral + tibial, 1)
    image = 0.08 * bone + cartilage + surround * np.clip(1 - bone - cartilage, 0, 1)
    if hole_level is not None:
        image += (hole_level - surround) * layer * in_hole
    image = ndimage.gaussian_filter(image, 0.2 / np.array(spacing_mm[1:]))
    voxels = np.abs(image + np.random.default_rng(0).normal(0, noise, shape)) * 400

    bones = (above_femur < 0) * 1 + (above_tibia < 0) * 3
    articular = (above_femur > -2) & (degrees > -83) & (degrees < 143) & (bones == 1)
    articular |= (above_tibia > -2) & (np.abs(back) < 21) & (bones == 3)
    truth = np.where(femoral > 0.5, 2, np.where(tibial > 0.5, 4, 0))

    def stacked(plane, dtype):
        return np.repeat(plane[None].astype(dtype), slices, axis=0)

    grid = Grid.sagittal(shape, spacing_mm)
    anatomy = Anatomy(
        grid, stacked(bones, np.uint8), stacked(articular, bool), np.zeros(shape, bool)
    )
    scene = Scene(Series(voxels.astype(np.float32), grid), anatomy, region)
    return scene, stacked(truth, np.uint8)
