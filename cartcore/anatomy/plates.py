"""The cartilage plates and their subregions, after Wirth and Eckstein (2008).

Points are in millimetres along slices, rows and columns. A knee's two halves are found first as
low (-1) and high (+1) along the slices; its side then only says which of them is lateral.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cartcore.segmentation import Cartilage, Mask
from cartcore.series import Side

Floats = NDArray[np.float64]

WEIGHT_BEARING_SHARE = 0.6
CENTRAL_SHARE = 0.2
SHORTEST_CONDYLE_MM = 12.0
NOTCH_HALF_WIDTH_MM = 9.0
WIDEST_PLATEAU_MM = 45.0
HALVES = (-1, 1)

PLATES = {
    "MT": "Medial tibia",
    "LT": "Lateral tibia",
    "cMF": "Weight-bearing medial femur",
    "cLF": "Weight-bearing lateral femur",
    "TrF": "Trochlea",
    "pMF": "Posterior medial femur",
    "pLF": "Posterior lateral femur",
    "P": "Patella",
}
_PARTS = {"c": "central", "e": "external", "i": "internal", "a": "anterior", "p": "posterior"}
SUBREGIONS = {
    part + plate: f"{PLATES[plate]}, {_PARTS[part]}"
    for plate, parts in (("MT", "ceiap"), ("LT", "ceiap"), ("cMF", "cei"), ("cLF", "cei"))
    for part in parts
}
PLATE_NAMES = {c.value: f"{c.value.capitalize()} cartilage" for c in Cartilage}
PLATE_NAMES |= PLATES | SUBREGIONS


@dataclass(frozen=True, eq=False)
class Division:
    """Each point's half of the knee, and its finest region with `?` in place of M or L."""

    halves: NDArray[np.int_]
    parts: NDArray[np.str_]

    def plates(self, side: Side | None) -> dict[str, Mask]:
        """Every plate and subregion that can be named; with no side, TrF and P alone."""
        found = {}
        for part in np.unique(self.parts).tolist():
            if "?" not in part:
                found[part] = self.parts == part
            elif side is not None:
                lateral = 1 if side is Side.RIGHT else -1
                for letter, half in (("M", -lateral), ("L", lateral)):
                    name = part.replace("?", letter)
                    found[name] = (self.parts == part) & (self.halves == half)
                    if name in SUBREGIONS:
                        found[name[1:]] = found.get(name[1:], False) | found[name]
        return {name: found[name] for name in PLATE_NAMES if name in found and found[name].any()}


@dataclass(frozen=True, eq=False)
class Condyles:
    """The femur's own axes, which take out the leg's rotation in the scanner.

    The origin is the end of the trochlea at the notch. `axes` has a row for across (along the
    line behind both condyles), down and back. `poles_mm` are the condyles' posterior ends.
    """

    notch_mm: Floats
    axes: Floats
    poles_mm: Floats

    def local(self, points_mm: Floats) -> Floats:
        return (points_mm - self.notch_mm) @ self.axes.T


def quantile(values: Floats, areas_mm2: Floats, fraction: float | list[float]) -> Floats:
    return np.asarray(np.quantile(values, fraction, weights=areas_mm2, method="inverted_cdf"))


def find_condyles(points_mm: Floats, areas_mm2: Floats) -> Condyles | None:
    """From the femoral joint surface; None unless it shows a notch between two condyles."""
    if not len(points_mm):
        return None
    axes = np.eye(3)
    for _ in range(3):
        across, _, back = axes @ points_mm.T
        rear = back > quantile(back, areas_mm2, 0.6)
        if not rear.any():
            return None
        middle = quantile(across[rear], areas_mm2[rear], [0.05, 0.95]).mean()
        halves = across < middle, across >= middle
        if not all(half.any() for half in halves):
            return None
        poles = np.array([_tip(points_mm[half], back[half], areas_mm2[half]) for half in halves])
        turn = np.arctan2(*(poles[1] - poles[0])[[2, 0]])
        cos, sin = np.cos(turn), np.sin(turn)
        axes = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])

    across, down, back = axes @ points_mm.T
    (low, level, end), (high, _, _) = poles @ axes.T
    if high - low < 20:
        return None
    # The notch is where the cartilage between the condyles reaches least far back.
    tips = []
    stray = (down < level + 8) & (back > end - 25)  # joins the condyles above the notch
    for line in np.linspace(0.7 * low + 0.3 * high, 0.3 * low + 0.7 * high, 31):
        strip = (np.abs(across - line) < 1.5) & ~stray
        if strip.any():
            tips.append(_tip(points_mm[strip], back[strip], areas_mm2[strip], depth_mm=1.0))
    if not tips:
        return None
    candidates = np.array(tips)
    notch = _tip(candidates, -candidates @ axes[2], np.ones(len(tips)), depth_mm=1.5)
    if end - notch @ axes[2] < SHORTEST_CONDYLE_MM:
        return None
    return Condyles(notch, axes, poles)


def _tip(points_mm: Floats, reach_mm: Floats, areas_mm2: Floats, depth_mm: float = 2.0) -> Floats:
    """The middle of the points that reach furthest, which is steadier than the furthest one."""
    weights = areas_mm2 * np.maximum(reach_mm - reach_mm.max() + depth_mm, 0) + 1e-12
    return np.average(points_mm, axis=0, weights=weights)


def divide_femur(points_mm: Floats, areas_mm2: Floats, condyles: Condyles) -> Division:
    """Trochlea, weight-bearing and posterior condyles. Areas are 0 off the joint surface."""
    across, down, back = condyles.local(points_mm).T
    poles = condyles.local(condyles.poles_mm)
    gap_across, _, end = poles.mean(axis=0)
    halves = np.where(across < gap_across * np.clip(back / end, 0, 1), -1, 1)
    parts = np.where(back < 0, "TrF", "p?F").astype("U4")
    for half, pole in zip(HALVES, poles, strict=True):
        # The top of a condyle curls forwards again, and is still posterior.
        bearing = (back >= 0) & (back < WEIGHT_BEARING_SHARE * end) & (down > pole[1])
        bearing &= halves == half
        if areas_mm2[bearing].sum() > 0:
            weights = areas_mm2[bearing]
            outward = half * across[bearing]
            # The strips follow the condyle, which runs at a slant.
            outward = outward - _slope(back[bearing], outward, weights) * back[bearing]
            strips = np.digitize(outward, quantile(outward, weights, [1 / 3, 2 / 3]))
            parts[bearing] = np.array(["ic?F", "cc?F", "ec?F"])[strips]
    return Division(halves, parts)


def _slope(x: Floats, y: Floats, weights: Floats) -> float:
    covariance = np.cov(x, y, aweights=weights, bias=True)
    return float(covariance[0, 1] / (covariance[0, 0] + 1e-9))


def divide_tibia(points_mm: Floats, areas_mm2: Floats, middle_mm: float | None) -> Division | None:
    """The two plateaus, each with a central ellipse and four sectors around it.

    `middle_mm`, the knee's middle along the slices, places a plateau that has lost its fellow.
    """
    flat = points_mm[:, [0, 2]]
    first, last = quantile(flat[:, 0], areas_mm2, [0.01, 0.99])
    across = np.array([1.0, 0])
    if last - first > WIDEST_PLATEAU_MM:
        halves = np.where(flat[:, 0] < (first + last) / 2, -1, 1)
        for _ in range(2):
            low, high = (np.average(flat, 0, areas_mm2 * (halves == half)) for half in HALVES)
            across = (high - low) / np.linalg.norm(high - low)
            position = flat @ across
            valley = _valley(position, areas_mm2, low @ across, high @ across)
            halves = np.where(position < valley, -1, 1)
    elif middle_mm is not None and abs((first + last) / 2 - middle_mm) > 8:
        halves = np.where(flat[:, 0] < middle_mm, -1, 1)
        halves[areas_mm2 > 0] = np.sign((first + last) / 2 - middle_mm)
    else:
        return None

    parts = np.full(len(flat), "", dtype="U4")
    for half in HALVES:
        own = halves == half
        weights = areas_mm2[own]
        if weights.sum() > 0:
            offsets = flat[own] - np.average(flat[own], 0, weights)
            outward, back = half * offsets @ across, offsets @ [-across[1], across[0]]
            squares = np.column_stack([outward, back]) ** 2
            radius = (squares / (np.average(squares, 0, weights) + 1e-9)).sum(axis=1)
            sectors = np.where(
                np.abs(outward) > np.abs(back),
                np.where(outward > 0, "e?T", "i?T"),
                np.where(back < 0, "a?T", "p?T"),
            )
            parts[own] = np.where(radius < quantile(radius, weights, CENTRAL_SHARE), "c?T", sectors)
    return Division(halves, parts)


def _valley(position_mm: Floats, areas_mm2: Floats, low_mm: float, high_mm: float) -> float:
    """Where the joint surface is narrowest between two centres."""
    lines = low_mm + (high_mm - low_mm) * np.linspace(0.2, 0.8, 61)
    on_joint = areas_mm2 > 0
    closeness = np.exp(-0.5 * ((lines[:, None] - position_mm[on_joint]) / 2) ** 2)
    return float(lines[np.argmin(closeness @ areas_mm2[on_joint])])


def undivided(count: int, name: str) -> Division:
    return Division(np.zeros(count, dtype=np.int_), np.full(count, name))
