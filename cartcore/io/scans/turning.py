"""Turning a series whose files do not say which way is up."""

from dataclasses import dataclass, replace

import numpy as np

from cartcore.geometry import Reorder, RestatedGrid, moved
from cartcore.series import Grid, Series


@dataclass(frozen=True)
class Turn:
    """Rows and columns are swapped first, if at all; then the named axes are reversed."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False
    reverse_slices: bool = False

    @property
    def reorder(self) -> Reorder:
        order = (0, 2, 1) if self.transpose else (0, 1, 2)
        return Reorder(order, (self.reverse_slices, self.flip_rows, self.flip_columns))


IN_PLANE_TURNS = tuple(Turn(bool(n & 4), bool(n & 2), bool(n & 1)) for n in range(8))
"""The eight ways in which a picture can lie; the first leaves it as it is."""
CLOCKWISE = Turn(transpose=True, flip_columns=True)


def turned(series: Series, turn: Turn) -> Series:
    """The series after `turn`, taken to be the standard orientation.

    The source grid moves with it, so exports and references still line up with the files.
    """
    if turn == Turn():
        return series
    grid, motion = turn.reorder.declared_standard(series.grid)
    source = series.source_grid or series.grid
    if type(source) is Grid:
        source = RestatedGrid(source.shape, source.affine_lps, source.affine_lps)
    voxels = np.ascontiguousarray(turn.reorder.array(series.voxels))
    return replace(series, voxels=voxels, grid=grid, source_grid=moved(source, motion))
