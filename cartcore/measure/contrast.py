"""How bright a scan's marrow is against its cartilage."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from cartcore.anatomy.bones import Anatomy
from cartcore.geometry import bounding_box
from cartcore.series import Series

SAMPLED_SLICES = 7
SAMPLE_STEP_MM = 0.6
MARROW_DEPTH_MM = 3.0
LAYER_MM = 2.0


def marrow_ratio(series: Series, anatomy: Anatomy) -> float:
    """The marrow's median over the upper quartile of the layer just outside the joint surface.

    The quartile stays on cartilage where much of it is worn. NaN without a joint surface.
    """

    jointed = np.flatnonzero(anatomy.articular.any(axis=(1, 2)))
    steps = [max(1, round(SAMPLE_STEP_MM / mm)) for mm in series.spacing_mm[1:]]
    sampling_mm = np.multiply(steps, series.spacing_mm[1:])
    marrow, layer = [np.empty(0)], [np.empty(0)]
    for run in np.array_split(jointed, min(SAMPLED_SLICES, jointed.size)) if jointed.size else []:
        index = run[run.size // 2]
        _, rows, columns = bounding_box(anatomy.articular[index, None])
        window = (
            index,
            *(
                slice(max(0, span.start - 8 * step), span.stop + 8 * step, step)
                for span, step in zip((rows, columns), steps, strict=True)
            ),
        )
        bone, articular = anatomy.bones[window] > 0, anatomy.articular[window]
        if articular.any():
            depth_mm = distance_transform_edt(bone, sampling_mm)
            from_joint_mm = distance_transform_edt(~articular, sampling_mm)
            marrow.append(series.voxels[window][depth_mm > MARROW_DEPTH_MM])
            layer.append(series.voxels[window][~bone & (from_joint_mm <= LAYER_MM)])
    inside, outside = np.concatenate(marrow), np.concatenate(layer)
    if not (inside.size and outside.size):
        return np.nan
    # Grey levels may be offset, as in a z-scored volume, so both count from the darkest.
    black = np.quantile(series.voxels[jointed[jointed.size // 2], ::4, ::4], 0.02)
    return float((np.median(inside) - black) / max(np.quantile(outside, 0.75) - black, 1e-30))
