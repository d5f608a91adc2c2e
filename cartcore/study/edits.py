"""What the user has drawn, clicked and chosen, as records in a store."""

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cartcore.methods.interface import Points
from cartcore.segmentation import Cartilage, Labels, Mask
from cartcore.study.store import Key, Store
from cartcore.tissues import CARTILAGES, SOFT_TISSUES, Label, only

TRACING = "tracing"
"""The target of edits that start from nothing. Any other target is a method's name."""

_WORK = ("slice", "clicks", "contours")

Contours = tuple[tuple[Cartilage, Points], ...]


class Edits:
    """Edited slices, clicks and start contours by target, and small named records."""

    def __init__(self, store: Store, slice_shape: tuple[int, int]) -> None:
        self.store = store
        self._slice_shape = slice_shape

    def targets(self, *kinds: str) -> list[str]:
        """The targets with edited slices, or with records of the kinds given."""
        return sorted(
            {key.target for key in self.store.records if key.kind in (kinds or ["slice"])}
        )

    def worked_on(self) -> list[str]:
        """The targets with edited slices, clicks or start contours."""
        return self.targets(*_WORK)

    def discard(self, target: str) -> None:
        """Drop the target's edited slices, clicks and start contours together."""
        with self.store.writing() as changes:
            changes |= {
                k: None for k in self.store.records if k.target == target and k.kind in _WORK
            }

    def slice_indices(self, target: str) -> list[int]:
        return list(self.store.by_slice("slice", target))

    def slices(self, target: str, automatic: Labels | None = None) -> dict[int, Labels]:
        return {
            index: self._plane(target, index, automatic) for index in self.slice_indices(target)
        }

    def write_slices(
        self,
        target: str,
        strokes: Mapping[int, tuple[Labels, Mask]],
        automatic: Labels | None = None,
        tissues: Sequence[Label] = SOFT_TISSUES,
    ) -> None:
        """Write each slice's labels where its mask is true, over what is saved at that moment.

        Writing only the changed pixels is what lets two tabs draw on one slice. A slice that
        comes to equal `automatic` is no longer an edit. `tissues` are those that it speaks for.
        """
        with self.store.writing() as changes:
            for index, (labels, changed) in strokes.items():
                key = Key("slice", target, int(index))
                unedited = None if automatic is None else only(automatic[index], SOFT_TISSUES)
                merged = np.where(changed, labels, self._plane(target, key.slice_index, automatic))
                undone = unedited is not None and np.array_equal(merged, unedited)
                changes[key] = None if undone else zlib.compress(merged.astype("u1").tobytes(), 1)
                changes[key._replace(kind="tissues")] = None if undone else _json(tissues)

    def drop_slices(self, target: str, indices: Sequence[int] | None = None) -> None:
        with self.store.writing() as changes:
            for index in self.slice_indices(target) if indices is None else indices:
                changes[Key("slice", target, int(index))] = None

    def clicks(self, method: str) -> dict[int, tuple[Points, ...]]:
        return {
            index: tuple(np.array(points, dtype=np.float64) for points in json.loads(value))
            for index, value in self.store.by_slice("clicks", method).items()
        }

    def set_clicks(self, method: str, index: int, plates: Sequence[Points] | None) -> None:
        """(row, column) points for each plate. No plates means no cartilage; None, no clicks."""
        listed = None if plates is None else [_listed(points) for points in plates]
        self.write(Key("clicks", method, int(index)), listed)

    def start_contours(self, method: str) -> dict[int, Contours]:
        return {
            index: tuple(
                (Cartilage(cartilage), np.array(points, dtype=np.float64))
                for cartilage, points in json.loads(value)
            )
            for index, value in self.store.by_slice("contours", method).items()
        }

    def set_start_contours(
        self, method: str, index: int, contours: Sequence[tuple[Cartilage, Points]]
    ) -> None:
        listed = [(Cartilage(cartilage), _listed(points)) for cartilage, points in contours]
        self.write(Key("contours", method, int(index)), listed or None)

    def read(self, key: Key) -> Any:
        return json.loads(self.store.records.get(key, b"null"))

    def write(self, key: Key, value: Any) -> None:
        with self.store.writing() as changes:
            changes[key] = None if value is None else _json(value)

    def _plane(self, target: str, index: int, automatic: Labels | None) -> Labels:
        """An edited slice, with those tissues of `automatic` that its editor could not draw.

        Edits that name no tissues are from when the editor knew only cartilage.
        """
        saved = self.store.records.get(Key("slice", target, index))
        covered: Sequence[int] = ()
        plane = np.zeros(self._slice_shape, np.uint8)
        if saved:
            plane = np.frombuffer(zlib.decompress(saved), np.uint8).reshape(self._slice_shape)
            covered = self.read(Key("tissues", target, index)) or CARTILAGES
        rest = tuple(tissue for tissue in SOFT_TISSUES if tissue not in covered)
        return plane if automatic is None else np.where(plane, plane, only(automatic[index], rest))


def _json(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False).encode()


def _listed(points: Points) -> list[list[float]]:
    return np.asarray(points, dtype=np.float64).reshape(-1, 2).tolist()
