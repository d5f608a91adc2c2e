"""Signs that a result is wrong or incomplete, each with the slices to look at."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from typing import Any

import numpy as np

from cartcore.anatomy.bones import Anatomy
from cartcore.measure.footprint import Footprint, as_footprint, count_by_slice, shared_by_slice
from cartcore.methods.registry import title_of
from cartcore.segmentation import Cartilage, Mask, Segmentation
from cartcore.series import Series, Side

PLAUSIBLE_VOLUME_MM3 = {
    Cartilage.FEMORAL: (4_000, 26_000),
    Cartilage.TIBIAL: (1_200, 9_500),
    Cartilage.PATELLAR: (500, 7_500),
}
"""From a small, worn knee to a large, healthy one. docs/quality.md gives the grounds."""
EMPTY_PLATE_MM3 = 100.0
CUT_FACE_MM2 = 20.0
"""Cartilage on a face of the volume, beyond which the joint is taken to go on outside it."""
DISAGREEING_DICE = 0.5
DISPUTED_AREA_MM2 = 50.0
VOLUME_GAP = 0.2
"""By how much of the larger two methods' volumes of one cartilage may differ."""


class FlagKind(StrEnum):
    CUT_OFF = "cut-off"
    EMPTY_PLATE = "empty-plate"
    IMPLAUSIBLE_VOLUME = "implausible-volume"
    VOLUME_GAP = "volume-gap"
    DISAGREEMENT = "disagreement"


@dataclass(frozen=True)
class Flag:
    """One finding, as in `run.json`: `slices` count from 1. No `methods` means all of them."""

    kind: FlagKind
    message: str
    slices: tuple[int, ...]
    cartilages: tuple[Cartilage, ...] = ()
    methods: tuple[str, ...] = ()

    @property
    def slice_indices(self) -> tuple[int, ...]:
        return tuple(number - 1 for number in self.slices)


def slice_runs(slices: Sequence[int]) -> list[list[int]]:
    """Rising slice numbers, split where they are not neighbours."""
    numbers = np.asarray(slices, dtype=int)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return [run.tolist() for run in runs if run.size]


def slice_ranges(slices: Sequence[int]) -> str:
    """Rising slice numbers in short: (1, 2, 3, 7) is "1–3, 7"."""
    runs = slice_runs(slices)
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)


def quality_flags(
    series: Series, anatomy: Anatomy, segmentations: Iterable[Segmentation | Footprint]
) -> list[Flag]:
    """Flags for the results of one scan, one for each method. The gravest kind comes first."""
    results = [as_footprint(each, series.grid) for each in segmentations]
    joint = _joint_slices(anatomy)
    cut_off = list(_cut_off(results))
    incomplete = {cartilage for flag in cut_off for cartilage in flag.cartilages}
    empty = list(_empty_plates(results, joint, series.side, incomplete))
    return [
        *cut_off,
        *empty,
        *_implausible_volumes(results, incomplete, empty),
        *_volume_gaps(results),
        *_disagreements(results),
    ]


def _joint_slices(anatomy: Anatomy) -> dict[Cartilage, Mask]:
    """For each cartilage, the slices in which its bone has a joint surface."""
    surface = np.flatnonzero(anatomy.articular)
    bones = anatomy.bones.ravel()[surface]
    return {
        cartilage: count_by_slice(surface[bones == cartilage.bone_label], anatomy.grid) > 0
        for cartilage in Cartilage
    }


def _cut_off(results: Sequence[Footprint]) -> Iterator[Flag]:
    """Cartilage on a face of the volume, by at least half of the methods that look for it."""
    cut = {}
    for cartilage in Cartilage:
        on_face = [_slices_on_face(each, cartilage) for each in results if cartilage in each.voxels]
        if on_face and (agreed := np.mean(on_face, axis=0) >= 0.5).any():
            cut[cartilage] = agreed
    if cut:
        yield Flag(
            FlagKind.CUT_OFF,
            f"The field of view cuts through the {listed(cut)} cartilage, so volumes cover only "
            "the part that was scanned.",
            _numbers(np.any(list(cut.values()), axis=0)),
            tuple(cut),
        )


def _slices_on_face(result: Footprint, cartilage: Cartilage) -> Mask:
    grid, voxels = result.grid, result.voxels[cartilage]
    cut = np.zeros(grid.shape[0], dtype=bool)
    cut[[0, -1]] = result.areas_mm2[cartilage][[0, -1]] >= CUT_FACE_MM2
    _, *in_plane = np.unravel_index(voxels, grid.shape)
    for axis, places in enumerate(in_plane, start=1):
        # Methods stop a pixel or so short of the picture's edge.
        on_face = voxels[(places == 1) | (places == grid.shape[axis] - 2)]
        if on_face.size * grid.voxel_volume_mm3 / grid.spacing_mm[axis] >= CUT_FACE_MM2:
            cut |= count_by_slice(on_face, grid) > 0
    return cut


def _empty_plates(
    results: Sequence[Footprint],
    joint: dict[Cartilage, Mask],
    side: Side | None,
    incomplete: set[Cartilage],
) -> Iterator[Flag]:
    for cartilage in Cartilage:
        looked = [each for each in results if cartilage in each.areas_mm2]
        if unfound := [each for each in looked if each.volume_mm3(cartilage) == 0]:
            cause = (
                "It may be worn away, or missed."
                if joint[cartilage].any()
                else "Its bone's joint surface is not in the scan, or was not recognised."
            )
            message = f"{_named(unfound)} found no {cartilage} cartilage. {cause}"
            yield _empty_flag(message, joint[cartilage], cartilage, unfound)
        if cartilage in incomplete:
            continue
        for plate, slices in _plates(cartilage, joint, side).items():
            bare = [
                each
                for each in looked
                if each not in unfound
                and each.areas_mm2[cartilage][slices].sum() * each.grid.spacing_mm[0]
                < EMPTY_PLATE_MM3
            ]
            if bare:
                message = (
                    f"{_named(bare)} found almost no cartilage on {plate}. "
                    "It may be worn away, or missed."
                )
                yield _empty_flag(message, slices, cartilage, bare)


def _empty_flag(message: str, slices: Mask, cartilage: Cartilage, results: list[Footprint]) -> Flag:
    methods = tuple(each.name for each in results)
    return Flag(FlagKind.EMPTY_PLATE, message, _numbers(slices), (cartilage,), methods)


def _plates(
    cartilage: Cartilage, joint: dict[Cartilage, Mask], side: Side | None
) -> dict[str, Mask]:
    """The slices of each plate: the patella's, or either half of the femur's or tibia's."""
    held = np.flatnonzero(joint[cartilage])
    if not held.size:
        return {}
    if cartilage is Cartilage.PATELLAR:
        return {"the patella": joint[cartilage]}
    plate = "femoral condyle" if cartilage is Cartilage.FEMORAL else "tibial plateau"
    # Slices run towards the patient's right, so a right knee begins on its medial side.
    names = {Side.RIGHT: ("medial", "lateral"), Side.LEFT: ("lateral", "medial")}
    first, second = names[side] if side else ("left-hand", "right-hand")
    beyond_middle = np.arange(joint[cartilage].size) > (held[0] + held[-1]) / 2
    return {
        f"the {first} {plate}": joint[cartilage] & ~beyond_middle,
        f"the {second} {plate}": joint[cartilage] & beyond_middle,
    }


def _implausible_volumes(
    results: Sequence[Footprint], incomplete: set[Cartilage], empty: Sequence[Flag]
) -> Iterator[Flag]:
    """A low volume that another flag already explains is not flagged again."""
    for cartilage, (low, high) in PLAUSIBLE_VOLUME_MM3.items():
        explained = {
            name for flag in empty if cartilage in flag.cartilages for name in flag.methods
        }
        odd = [
            each
            for each in results
            if cartilage in each.areas_mm2
            and (
                (volume := each.volume_mm3(cartilage)) > high
                or (volume < low and cartilage not in incomplete and each.name not in explained)
            )
        ]
        if odd:
            volumes = listed(
                f"{each.volume_mm3(cartilage):,.0f} mm³ by {_named([each])}" for each in odd
            )
            yield Flag(
                FlagKind.IMPLAUSIBLE_VOLUME,
                f"The {cartilage} cartilage measures {volumes}, where adult knees hold {low:,} to "
                f"{high:,} mm³. Check the outlines and the voxel spacing.",
                _numbers(np.any([each.areas_mm2[cartilage] > 0 for each in odd], axis=0)),
                (cartilage,),
                tuple(each.name for each in odd),
            )


def _volume_gaps(results: Sequence[Footprint]) -> Iterator[Flag]:
    """The two methods furthest apart, and the slices that hold most of the difference."""
    for cartilage in Cartilage:
        volumes = {e: e.volume_mm3(cartilage) for e in results if cartilage in e.areas_mm2}
        ends = sorted(volumes, key=volumes.__getitem__)
        if ends and volumes[low := ends[0]] < (1 - VOLUME_GAP) * volumes[high := ends[-1]]:
            gaps_mm2 = high.areas_mm2[cartilage] - low.areas_mm2[cartilage]
            yield Flag(
                FlagKind.VOLUME_GAP,
                f"{_named([low])} finds {100 * (1 - volumes[low] / volumes[high]):.0f} % less "
                f"{cartilage} cartilage than {_named([high])}: {volumes[low]:,.0f} against "
                f"{volumes[high]:,.0f} mm³. Compare their outlines before you use either.",
                _numbers(gaps_mm2 > gaps_mm2.max() / 2),
                (cartilage,),
                (low.name, high.name),
            )


def _disagreements(results: Sequence[Footprint]) -> Iterator[Flag]:
    """Slices where two methods share under half of a cartilage, and the rest is not a sliver."""
    for cartilage in Cartilage:
        disputes = {}
        for first, second in combinations(
            [each for each in results if cartilage in each.voxels], 2
        ):
            shared = shared_by_slice(first.voxels[cartilage], second.voxels[cartilage], first.grid)
            shared_mm2 = shared * first.grid.pixel_area_mm2
            both_mm2 = first.areas_mm2[cartilage] + second.areas_mm2[cartilage]
            disputed = (2 * shared_mm2 < DISAGREEING_DICE * both_mm2) & (
                both_mm2 - 2 * shared_mm2 >= DISPUTED_AREA_MM2
            )
            if disputed.any():
                disputes[first.name, second.name] = disputed
        if disputes:
            involved = [each for each in results if any(each.name in pair for pair in disputes)]
            yield Flag(
                FlagKind.DISAGREEMENT,
                _dispute_message(cartilage, involved, disputes),
                _numbers(np.any(list(disputes.values()), axis=0)),
                (cartilage,),
                tuple(each.name for each in involved),
            )


def _dispute_message(
    cartilage: Cartilage, involved: Sequence[Footprint], disputes: dict[tuple[str, str], Mask]
) -> str:
    if len(involved) == 2:
        return f"{_named(involved)} disagree about the {cartilage} cartilage."
    oddest = max(
        involved,
        key=lambda each: sum(at.sum() for pair, at in disputes.items() if each.name in pair),
    )
    return f"The methods disagree about the {cartilage} cartilage; {_named([oddest])} differs most."


def _numbers(slices: Any) -> tuple[int, ...]:
    return tuple((np.flatnonzero(slices) + 1).tolist())


def _named(results: Iterable[Footprint]) -> str:
    return listed(title_of(each.method) for each in results)


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else str(last)
