"""Left or right, from the shape of the knee.

Each sign below is a known asymmetry of the knee. It votes between -1 and 1 times its weight,
positive if the lateral side is at high slice numbers, which makes a right knee.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cartcore.anatomy.plates import HALVES, Condyles, Division, Floats, quantile
from cartcore.segmentation import Cartilage
from cartcore.series import Side

SURE_VOTES = 1.5
SURE_MAJORITY = 0.5
"""The net vote must be this share of all the votes cast: three to one."""


@dataclass(frozen=True, eq=False)
class SurfacePoints:
    """Points on a joint surface, in millimetres along slices, rows and columns."""

    points_mm: Floats
    normals: Floats
    areas_mm2: Floats

    @property
    def centre_mm(self) -> Floats:
        return np.average(self.points_mm, axis=0, weights=self.areas_mm2)


def side_votes(
    surfaces: Mapping[Cartilage, SurfacePoints],
    condyles: Condyles | None,
    plateaus: Division | None,
    fibula_mm: Floats | None,
) -> dict[str, float]:
    """Every sign that this knee shows. `plateaus` divides the tibial surface's points."""
    votes: dict[str, float] = {}
    tibia = surfaces.get(Cartilage.TIBIAL)
    if tibia and plateaus and set(plateaus.halves.tolist()) == set(HALVES):
        votes |= _plateau_votes(tibia, plateaus)
        if fibula_mm is not None:
            votes["fibula"] = 3 * _vote(fibula_mm[0] - tibia.centre_mm[0], 20)
    if condyles:
        votes |= _trochlea_votes(surfaces[Cartilage.FEMORAL], condyles)
    return votes


def side_from(votes: Mapping[str, float]) -> Side | None:
    """The side, or None if the signs are weak or at odds."""
    net = sum(votes.values())
    if abs(net) < max(SURE_VOTES, SURE_MAJORITY * sum(map(abs, votes.values()))):
        return None
    return Side.RIGHT if net > 0 else Side.LEFT


def _vote(measured: float | Floats, typical: float) -> float:
    return float(np.clip(measured / typical, -1, 1))


def _trochlea_votes(femur: SurfacePoints, condyles: Condyles) -> dict[str, float]:
    across, down, back = condyles.local(femur.points_mm).T
    trochlea = back < 0
    if femur.areas_mm2[trochlea].sum() < 300:
        return {}
    across, down, back, areas = (v[trochlea] for v in (across, down, back, femur.areas_mm2))
    front = back < quantile(back, areas, 0.5)
    if not front.any():
        return {}
    middle = condyles.local(condyles.poles_mm)[:, 0].mean()
    centre = np.average(across[front], weights=areas[front])
    low, high = across < centre, across >= centre

    def lead(values: Floats) -> Floats:
        return quantile(values[low], areas[low], 0.03) - quantile(values[high], areas[high], 0.03)

    return {
        "the trochlea lies lateral to the condyles": _vote(centre - middle, 4),
        "its lateral facet stands further forward": _vote(lead(back), 3),
        "its lateral facet reaches higher": 0.5 * _vote(lead(down), 4),
    }


def _plateau_votes(tibia: SurfacePoints, plateaus: Division) -> dict[str, float]:
    lengths_mm, curvatures = [], []
    for half in HALVES:
        own = plateaus.halves == half
        back, areas = tibia.points_mm[own, 2], tibia.areas_mm2[own]
        covariance = np.cov(back, tibia.normals[own, 2], aweights=areas, bias=True)
        lengths_mm.append(4 * np.sqrt(covariance[0, 0]))
        curvatures.append(covariance[0, 1] / (covariance[0, 0] + 1e-9))
    return {
        "the medial plateau is longer": 0.75 * _vote(lengths_mm[0] - lengths_mm[1], 5),
        "the lateral plateau is more convex": _vote(curvatures[1] - curvatures[0], 0.015),
    }
