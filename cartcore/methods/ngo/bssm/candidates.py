"""Which edges could be a column's borders, how likely each is, and where exactly it lies."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.regions.search import DEPTH_STEP_MM, Depths, Indices
from cartcore.methods.ngo.bssm.edges import Edges
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.methods.strips import Profiles, Strips, at_depth

_THINNEST_MM, _THICKEST_MM = 0.4, 8.0
_CLEAR_OF_FACING_BONE_MM = 0.5
_SIDE_MM = 0.6
"""How far from an edge its two sides are measured: just beyond its blur."""
_ABOVE_OTSU_SHARE = 0.7
"""What is left of a falling edge's strength if the column stays above its threshold."""
_FLUID_RISE_SHARE = 0.8
_FILM_BELOW_FLUID = 0.47
"""Blur dims a film, so it is suspected this far below the brightness of a pool of fluid."""
_FILM_GAIN = 1.3
_NOISE_MARGIN = 4.0
_LINE_BLUR_MM = 0.8
_SHARP_RISE_MM = 0.9
_DEEP_LAYER_SHARE = 0.25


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

    @property
    def brightest(self) -> float:
        """The level above which a layer is fluid: higher where the cartilage itself varies more."""
        return self.parameters.fluid_threshold + 3 * self.strips.scatter

    @cached_property
    def weakest_slope(self) -> float:
        """The edge threshold, raised by the slopes that noise alone makes in the marrow."""
        noise = np.median(np.abs(self.profiles[:, 3] - self.profiles[:, 1])) / (2 * DEPTH_STEP_MM)
        return float(np.hypot(self.parameters.edge_threshold, _NOISE_MARGIN * noise))

    def inner_borders(self) -> Candidates:
        """Edges that rise out of the bone and past the column's threshold."""
        edges, region = self.edges, self.strips.region
        kept = (edges.slopes > 0) & (edges.depths_mm >= region.bone_from_mm)
        kept &= edges.depths_mm <= region.last_inner_mm[edges.columns]
        columns, depths_mm, slopes = edges.columns[kept], edges.depths_mm[kept], edges.slopes[kept]
        beyond = at_depth(self.profiles, depths_mm + 0.75, columns)
        passes = np.clip(beyond / np.maximum(self.thresholds[columns], 0.1), 0, 1)
        strengths = slopes / self.weakest_slope * passes**2
        # A dark deep layer stretches the rise, and its steepest point then lies in the cartilage.
        rise = at_depth(self.profiles, depths_mm + 1.0, columns)
        rise -= at_depth(self.profiles, depths_mm - 1.0, columns)
        width_mm = np.clip(rise / slopes, 0, 2.0)
        deep_mm = _DEEP_LAYER_SHARE * unblurred(width_mm, _SHARP_RISE_MM * region.stretch[columns])
        return Candidates(columns, depths_mm - deep_mm, _first_met(columns, strengths))

    def thicknesses(self, inner_mm: Depths) -> Candidates:
        """Outer borders, measured from the inner: falls into the dark, and rises into fluid."""
        edges = self.edges
        room_mm = self.strips.region.facing_bone_mm - inner_mm - _CLEAR_OF_FACING_BONE_MM
        all_mm = edges.depths_mm - inner_mm[edges.columns]
        kept = np.flatnonzero(
            (all_mm > _THINNEST_MM) & (all_mm < np.minimum(room_mm, _THICKEST_MM)[edges.columns])
        )
        columns, depths_mm, slopes = edges.columns[kept], edges.depths_mm[kept], edges.slopes[kept]
        before = at_depth(self.profiles, depths_mm - _SIDE_MM, columns)
        beyond = at_depth(self.profiles, depths_mm + _SIDE_MM, columns)

        # Fluid is looked for only in a scan that shows some brighter than its cartilage.
        film_level = self.parameters.fluid_threshold - _FILM_BELOW_FLUID
        fluid_level = self._fluid_level(inner_mm)
        wetness = _ramp(fluid_level - self.parameters.fluid_threshold + 0.2, 0.15)
        into_fluid = _ramp(beyond - film_level - self.strips.scatter / 2, 0.15)
        into_fluid *= _FLUID_RISE_SHARE * wetness * _ramp(before - 0.5, 0.3)
        into_dark = np.where(beyond < self.thresholds[columns], 1, _ABOVE_OTSU_SHARE)
        strengths = np.where(slopes < 0, -into_dark, into_fluid) * slopes

        # A film too thin to have edges of its own still adds its brightness to the surface.
        under_mm = np.maximum(depths_mm - 1.5, inner_mm[columns] + 0.5)
        level = np.maximum(at_depth(self.profiles, under_mm, columns), film_level)
        excess_mm = 0.35 * sum(
            np.maximum(at_depth(self.profiles, depths_mm - back_mm, columns) - level, 0)
            for back_mm in (0.15, 0.5, 0.85)
        )
        film_mm = np.minimum(_FILM_GAIN * wetness * excess_mm / max(fluid_level - 0.9, 0.2), 1.0)
        return Candidates(
            columns,
            all_mm[kept] + _line_spread_mm(edges, kept) - film_mm * (slopes < 0),
            _first_met(columns, strengths / self.weakest_slope),
        )

    def _fluid_level(self, inner_mm: Depths) -> float:
        over_bone = [at_depth(self.profiles, inner_mm + past) for past in np.arange(1, 4.5, 0.5)]
        return float(np.quantile(np.max(over_bone, axis=0), 0.98))


def _ramp(values: NDArray[np.float64] | float, width: float) -> NDArray[np.float64]:
    return np.clip(values / width, 0, 1)


def _line_spread_mm(edges: Edges, kept: Indices) -> Depths:
    """How far blur has pushed each edge towards the bone, if it is the near side of a thin line."""
    following = np.minimum(kept + 1, len(edges.columns) - 1)
    returns = np.clip(-edges.slopes[following] / (edges.slopes[kept] + 1e-12), 0, 1)
    returns *= edges.columns[following] == edges.columns[kept]
    width_mm = edges.depths_mm[following] - edges.depths_mm[kept]
    return returns * (width_mm - unblurred(width_mm, _LINE_BLUR_MM)) / 2


def unblurred(width_mm: Depths, blur_mm: float | Depths) -> Depths:
    """The true width of a layer whose edges lie `width_mm` apart: widths add in quadrature."""
    return np.sqrt(np.maximum(width_mm**2 - blur_mm**2, 0))


def _first_met(columns: Indices, strengths: NDArray[np.float64]) -> NDArray[np.float64]:
    """The likelihood that each edge is a border and that none before it in its column is."""
    hazards = np.minimum(strengths**2, 6.0)
    passed = np.cumsum(hazards) - hazards
    passed -= np.maximum.accumulate(passed * (np.diff(columns, prepend=-1) > 0))
    return (1 - np.exp(-hazards)) * np.exp(-passed)
