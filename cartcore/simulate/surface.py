"""The surface of a shape: points on it, the distance to it, and values carried out from it."""

import numpy as np
from scipy import ndimage

from cartcore.simulate import fields
from cartcore.simulate.fields import POINTS_MM, SHAPE, STEP_MM, Field

_REACH_CELLS = 10


class Surface:
    """The zero level of a field that is negative inside. `feet_mm` and `normals` are (3, n)."""

    def __init__(self, level: Field) -> None:
        (inside,) = ndimage.find_objects((level < 0).view(np.uint8))
        self._box = tuple(
            slice(max(span.start - _REACH_CELLS, 0), span.stop + _REACH_CELLS) for span in inside
        )
        local, points = level[self._box], POINTS_MM[(slice(None), *self._box)]
        is_inside = local < 0
        on_surface = is_inside & ~ndimage.binary_erosion(is_inside, border_value=1)
        slope = np.array([along[on_surface] for along in np.gradient(local, STEP_MM)])
        steepness = np.linalg.norm(slope, axis=0) + 1e-6
        self.normals = slope / steepness
        depth = np.maximum(local[on_surface] / steepness, -STEP_MM)
        self.feet_mm = points[:, on_surface] - depth * self.normals

        numbering = np.cumsum(on_surface, dtype=np.int32).reshape(local.shape) - 1
        indices = ndimage.distance_transform_edt(
            ~on_surface, return_distances=False, return_indices=True
        )
        self._nearest = numbering[tuple(indices)]
        offset = points - self.feet_mm.take(self._nearest, axis=1)
        # The tangent plane is exact close by, where the nearest foot is up to a voxel to one side.
        to_plane = np.abs((offset * self.normals.take(self._nearest, axis=1)).sum(axis=0))
        unsigned = np.maximum(to_plane, np.sqrt((offset * offset).sum(axis=0)) - STEP_MM)
        self.distance_mm = self._on_grid(np.where(is_inside, -unsigned, unsigned))

    def spread(self, values: Field) -> Field:
        """A field that holds, everywhere, the value of the nearest foot."""
        return self._on_grid(values.astype(np.float32)[self._nearest])

    def carry(self, field: Field) -> Field:
        """The field as it is on the surface, carried out along the normals."""
        return self.spread(fields.sample(field[..., None], self.feet_mm)[0])

    def _on_grid(self, local: Field) -> Field:
        spans = zip(self._box, SHAPE, strict=True)
        padding = [(span.start, max(size - span.stop, 0)) for span, size in spans]
        return np.pad(ndimage.gaussian_filter(local, 0.7, truncate=3), padding, mode="edge")
