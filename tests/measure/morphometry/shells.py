"""Shells of cartilage whose thickness, area and volume are known from geometry."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from cartcore.segmentation import Segmentation
from cartcore.series import Grid

THESIS_SPACING_MM = (1.5, 0.3125, 0.3125)
SHAPES = ("plane", "cylinder", "sphere", "bowl")
RADIUS_MM = 22.0
CAP_ANGLE = np.radians(50)
ARC_ANGLE = np.radians(70)
HALF_WIDTH_MM = 15.0
DISC_RADIUS_MM = 17.0


@dataclass
class Shell:
    segmentation: Segmentation
    area_mm2: float
    volume_mm3: float
    hole_mm2: float


def shell(
    shape,
    thickness_mm,
    tilt_degrees=(12, 8, 20),
    spacing_mm=THESIS_SPACING_MM,
    bone=True,
    gap_mm=0.0,
    hole_mm=0.0,
):
    """Femoral cartilage on a "plane", "cylinder", "sphere" or in a "bowl", cut along the normals.

    The tilts are about the slice, row and column axes. `hole_mm` is a central hole's radius.
    """
    size = tuple(int(extent / step) for extent, step in zip((63, 52, 60), spacing_mm, strict=True))
    axes = [
        ((np.arange(count) - count / 2 + 0.37) * step).astype(np.float32)
        for count, step in zip(size, spacing_mm, strict=True)
    ]
    open_grid = np.meshgrid(*axes, indexing="ij", sparse=True)
    rotation = Rotation.from_euler("xyz", tilt_degrees, degrees=True).as_matrix()
    across, down, back = (
        sum(float(weight) * axis for weight, axis in zip(column, open_grid, strict=True))
        for column in rotation.T
    )
    t = thickness_mm
    if shape == "plane":
        height, from_middle = down, np.hypot(across, back)
        on_plate = from_middle < DISC_RADIUS_MM
        area, hole = np.pi * DISC_RADIUS_MM**2, np.pi * hole_mm**2
        volume = (area - hole) * t
    elif shape == "cylinder":
        down = down + RADIUS_MM - 7
        height, angle = np.hypot(down, back) - RADIUS_MM, np.arctan2(back, down)
        from_middle = np.hypot(across, angle * RADIUS_MM)
        on_plate = (np.abs(angle) < ARC_ANGLE) & (np.abs(across) < HALF_WIDTH_MM)
        area, hole = 4 * ARC_ANGLE * RADIUS_MM * HALF_WIDTH_MM, np.pi * hole_mm**2
        volume = (area - hole) * t * (1 + t / (2 * RADIUS_MM))
    else:
        bulge = 1 if shape == "sphere" else -1
        down = bulge * down + RADIUS_MM - 4
        sideways = np.hypot(across, back)
        height = bulge * (np.hypot(down, sideways) - RADIUS_MM)
        from_middle = np.arctan2(sideways, down) * RADIUS_MM
        on_plate = from_middle < CAP_ANGLE * RADIUS_MM
        area, hole = (
            2 * np.pi * RADIUS_MM**2 * (1 - np.cos(angle))
            for angle in (CAP_ANGLE, hole_mm / RADIUS_MM)
        )
        volume = (area - hole) * abs((RADIUS_MM + bulge * t) ** 3 - RADIUS_MM**3) / 3 / RADIUS_MM**2

    labels = np.zeros(size, dtype=np.uint8)
    labels[bone & (height < -gap_mm)] = 1
    labels[(height >= 0) & (height < t) & on_plate & (from_middle >= hole_mm)] = 2
    return Shell(Segmentation(labels, Grid.sagittal(size, spacing_mm), shape), area, volume, hole)
