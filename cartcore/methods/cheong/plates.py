"""From a way of outlining one plate to the labels of a whole knee."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from cartcore.methods.cheong.crop import Crop, cut_crop, values_at
from cartcore.methods.cheong.outline import (
    PIXEL_MM,
    Curve,
    PlateOutline,
    rows_at,
    to_curve,
    to_points,
)
from cartcore.methods.cheong.parameters import TibialParameters
from cartcore.methods.cheong.plateau import Plateau, plateaus_of
from cartcore.methods.cheong.starts import starts_on
from cartcore.methods.interface import Scene
from cartcore.methods.polygons import pixels_inside
from cartcore.progress import Progress
from cartcore.segmentation import Cartilage, Labels

_DEPTH_SHARES = np.linspace(0.15, 0.85, 6)
_BARE_SMOOTHING_PIXELS = 3.0
_BARE_FADE = 0.3  # of the threshold, so that a little noise cannot open a hole
# Cartilage is darkest where it is thickest and bears weight.
_SURELY_CARTILAGE_MM, _THICK_LENIENCE = (1.5, 2.5), 0.65


def label_plates(
    scene: Scene,
    parameters: TibialParameters,
    find_outline: Callable[[Crop], PlateOutline],
    progress: Progress,
) -> Labels:
    """Outline every plate of the slices asked for. A slice's result does not depend on which."""
    series = scene.series
    labels = np.zeros(series.grid.shape, dtype=np.uint8)
    indices = range(len(labels)) if scene.slices is None else scene.slices
    for done, index in enumerate(indices):
        progress(done / len(indices), "Outlining the tibial cartilage")
        plateau = plateaus_of(scene).get(index, Plateau())
        for start in starts_on(scene, index, parameters.carry_mm):
            clicks = to_curve(start.points, series.spacing_mm)
            crop = cut_crop(series.voxels[index], series.spacing_mm, clicks, plateau, parameters)
            polygon = _covered(crop, find_outline(crop), parameters.bare_below) + crop.origin
            inside = pixels_inside(to_points(polygon, series.spacing_mm), labels.shape[1:])
            labels[index][inside] = Cartilage.TIBIAL.label
    return labels


def _covered(crop: Crop, outline: PlateOutline, bare_below: float) -> Curve:
    """The outline as a polygon, pinched shut where the borders cross or enclose nothing bright."""
    front, back = np.sort(outline.lower[[0, -1]].real)
    columns = np.linspace(front, back, int(back - front) + 2)
    lower = rows_at(outline.lower, columns)
    thickness = np.maximum(lower - rows_at(outline.upper, columns), 0)
    if bare_below > 0:
        inside = values_at(crop.image, columns + 1j * (lower - thickness * _DEPTH_SHARES[:, None]))
        brightest = ndimage.gaussian_filter1d(inside, _BARE_SMOOTHING_PIXELS).max(axis=0)
        lenience = np.interp(thickness * PIXEL_MM, _SURELY_CARTILAGE_MM, (1, _THICK_LENIENCE))
        thickness *= np.clip((brightest / (bare_below * lenience) - 1) / _BARE_FADE + 0.5, 0, 1)
    return np.r_[columns + 1j * (lower - thickness), (columns + 1j * lower)[::-1]]
