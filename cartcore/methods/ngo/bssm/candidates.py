"""Which edges could be a column's borders, how likely each is, and where exactly it lies.

Brightness is in local contrast: marrow is 0, and the cartilage nearby is 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import DEPTH_STEP_MM, Depths, Indices
from cartcore.methods.ngo.bssm.edges import Edges
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.methods.strips import Profiles, Strips, at_depth

THINNEST_MM = 0.5
_EDGE_WIDTH_MM = 0.75
"""What the scanner's blur and the edge operator make of a perfect step."""
_HALFWAY_AT_MM = 0.12
"""A rise that is longer than a perfect step's by this much is drawn halfway back to the bone."""
_NOISE_MARGIN = 4.0
_FLUID_SHOWS_FROM = 0.8
"""A film of fluid is dimmed by blur, so it counts from this share of a pool's brightness."""
_RAMP = 0.15
"""Tests of brightness turn from no to yes over this range, so that noise cannot flip a border."""
_SUREST_HAZARD = 6.0
"""Even the strongest edge leaves those behind it a chance of e to the minus this."""


class Candidates(NamedTuple):
    """Possible borders, in the order of columns."""

    columns: Indices
    positions_mm: Depths
    likelihoods: NDArray[np.float64]

    def likeliest(self, column_count: int) -> tuple[Depths, NDArray[np.float64]]:
        """Each column's likeliest position and its likelihood, which is 0 if there is none."""
        best, positions_mm = np.zeros(column_count), np.zeros(column_count)
        np.maximum.at(best, self.columns, self.likelihoods)
        wins = self.likelihoods == best[self.columns]
        positions_mm[self.columns[wins]] = self.positions_mm[wins]
        return positions_mm, best


@dataclass(frozen=True, eq=False)
class Evidence:
    """The smoothed columns, with their edges and Otsu thresholds."""

    strips: Strips
    profiles: Profiles
    edges: Edges
    thresholds: NDArray[np.float32]
    parameters: BssmParameters

    def inner_borders(self) -> Candidates:
        """Edges that rise out of the bone and past the column's threshold."""
        edges, region = self.edges, self.strips.region
        kept = (edges.slopes > 0) & (edges.depths_mm >= region.bone_from_mm)
        kept &= edges.depths_mm <= region.last_inner_mm[edges.columns]
        columns, depths_mm, slopes = edges.columns[kept], edges.depths_mm[kept], edges.slopes[kept]
        before, beyond = self._sides(depths_mm, columns)
        passes = np.clip(beyond / np.maximum(self.thresholds[columns], _RAMP), 0, 1)
        # A dark deep layer stretches the rise, whose steepest point then lies in the cartilage.
        # The longer the rise, the more the border is drawn back to the bone's outline.
        rise = at_depth(self.profiles, depths_mm + 2 * _EDGE_WIDTH_MM, columns)
        width_mm = (np.maximum(rise, beyond) - before) / slopes
        spread = np.maximum(width_mm - _EDGE_WIDTH_MM * region.stretch[columns], 0) ** 2
        past_bone_mm = np.maximum(depths_mm - region.surface_mm[columns], 0)
        positions_mm = depths_mm - past_bone_mm * spread / (spread + _HALFWAY_AT_MM**2)
        return Candidates(columns, positions_mm, self._first_met(columns, slopes * passes**2))

    def thicknesses(self, inner_mm: Depths) -> Candidates:
        """Outer borders, measured from the inner: falls into the dark, and rises into fluid."""
        edges, strips = self.edges, self.strips
        room_mm = strips.region.facing_bone_mm - inner_mm - THINNEST_MM
        all_mm = edges.depths_mm - inner_mm[edges.columns]
        kept = np.flatnonzero((all_mm > THINNEST_MM) & (all_mm < room_mm[edges.columns]))
        columns, slopes = edges.columns[kept], edges.slopes[kept]
        before, beyond = self._sides(edges.depths_mm[kept], columns)
        # Fluid is looked for only in a scan that shows some brighter than its cartilage.
        fluid = self.parameters.fluid_threshold
        into_fluid = _above(strips.fluid + _RAMP, fluid) * _above(beyond, _FLUID_SHOWS_FROM * fluid)
        into_fluid *= _above(before, self.thresholds[columns])
        strengths = np.where(slopes < 0, -1, into_fluid) * slopes
        thickness_mm = all_mm[kept] + _line_spread_mm(edges, kept)
        return Candidates(columns, thickness_mm, self._first_met(columns, strengths))

    def _sides(self, depths_mm: Depths, columns: Indices) -> tuple[Depths, Depths]:
        """The brightness just before and just beyond the blur of edges."""
        before = at_depth(self.profiles, depths_mm - _EDGE_WIDTH_MM, columns)
        return before, at_depth(self.profiles, depths_mm + _EDGE_WIDTH_MM, columns)

    def _first_met(self, columns: Indices, slopes: NDArray[np.float64]) -> NDArray[np.float64]:
        """The likelihood that each edge is a border and that none before it in its column is."""
        in_marrow = np.abs(self.profiles[:, 3] - self.profiles[:, 1]) / (2 * DEPTH_STEP_MM)
        weakest = np.hypot(self.parameters.edge_threshold, _NOISE_MARGIN * np.median(in_marrow))
        hazards = np.minimum((slopes / weakest) ** 2, _SUREST_HAZARD)
        passed = np.cumsum(hazards) - hazards
        passed -= np.maximum.accumulate(passed * (np.diff(columns, prepend=-1) > 0))
        return (1 - np.exp(-hazards)) * np.exp(-passed)


def _above(values: Depths | float, level: NDArray[np.floating] | float) -> NDArray[np.float64]:
    return np.clip(0.5 + (values - level) / _RAMP, 0, 1)


def _line_spread_mm(edges: Edges, kept: Indices) -> Depths:
    """How far blur has pushed each edge towards the bone, if it is the near side of a thin line."""
    following = np.minimum(kept + 1, len(edges.columns) - 1)
    returns = np.clip(-edges.slopes[following] / (edges.slopes[kept] + 1e-12), 0, 1)
    returns *= edges.columns[following] == edges.columns[kept]
    width_mm = edges.depths_mm[following] - edges.depths_mm[kept]
    true_mm = np.sqrt(np.maximum(width_mm**2 - _EDGE_WIDTH_MM**2, 0))  # widths add in quadrature
    return returns * (width_mm - true_mm) / 2
