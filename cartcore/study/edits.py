"""What the user has drawn, clicked and chosen, as records in a store.

An edit may be given a name. Each slice then keeps the steps that made it, and an undo plays them
again without that edit's, so it takes back nothing that another tab has done.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cartcore.methods.interface import Points
from cartcore.segmentation import Cartilage, Labels, Mask
from cartcore.study.marks import UNTOUCHED, Marks, Step, packed
from cartcore.study.store import Key, Store
from cartcore.tissues import CARTILAGES, SOFT_TISSUES, only

TRACING = "tracing"
"""The target of edits that start from nothing. Any other target is a method's name."""

SLICE_RECORDS = ("slice", "tissues", "filled")
"""The kinds of record that an edited slice is made of."""

_WORK = ("slice", "clicks", "contours")
_MARKS = (*SLICE_RECORDS, "clicks", "contours")

Contours = tuple[tuple[Cartilage, Points], ...]
Changes = dict[Key, bytes | None]


class Edits:
    """Edited slices, clicks and start contours by target, and small named records.

    `made_with` gives the records that are saved with each edit of a method, so that the result
    under its edits can be made again.
    """

    def __init__(
        self,
        store: Store,
        slice_shape: tuple[int, int],
        made_with: Callable[[str], Mapping[Key, Any]] = lambda method: {},
    ) -> None:
        self.store = store
        self._slice_shape = slice_shape
        self._made_with = made_with

    def targets(self, *kinds: str) -> list[str]:
        """The targets with edited slices, or with records of the kinds given."""
        return sorted(
            {key.target for key in self.store.records if key.kind in (kinds or ["slice"])}
        )

    def worked_on(self) -> list[str]:
        """The targets with edited slices, clicks or start contours."""
        return self.targets(*_WORK)

    def methods(self) -> list[str]:
        """The same, without the tracing."""
        return [target for target in self.worked_on() if target != TRACING]

    def discard(self, target: str) -> None:
        """Drop all that is saved of the target, with the steps that could bring it back."""
        with self.store.writing() as changes:
            changes |= {key: None for key in self.store.records if key.target == target}

    def slice_indices(self, target: str) -> list[int]:
        return list(self.store.by_slice("slice", target))

    def slices(self, target: str) -> dict[int, Marks]:
        """The edited slices by index."""
        records = self.store.records
        return {
            key.slice_index: self._marks(records, key)
            for key in sorted(key for key in records if key[:2] == ("slice", target))
        }

    def draw(
        self,
        target: str,
        index: int,
        labels: Labels,
        changed: Mask,
        *,
        under: Labels | None = None,
        automatic: Labels | None = None,
        settles: bool = False,
        name: str | None = None,
    ) -> None:
        """Write `labels` where `changed` is true, over what is saved at that moment.

        Writing only the changed pixels is what lets two tabs draw on one slice. A correction
        gives the slice `under` it, as its author saw it, and is no edit once it equals the
        method's `automatic` slice. A traced slice that `settles` speaks for every tissue.
        """
        key = Key("steps", target, int(index))
        with self.store.writing() as changes:
            marks = self._marks(self.store.records, key)
            drawn = np.where(changed, labels, marks.over(under))
            if automatic is not None and np.array_equal(drawn, only(automatic, SOFT_TISSUES)):
                self._take(changes, key, {"do": "revert", "given": {}}, name)
                return
            given = {"pixels": packed(np.where(changed, labels, UNTOUCHED)), "settles": settles}
            # What the author saw of a settled slice holds earlier strokes, which may be undone.
            is_known = marks.settled == set(SOFT_TISSUES) and any(
                "under" in step["given"] for step in self._log(key)["steps"]
            )
            if under is not None and not is_known:
                given["under"] = packed(only(under, SOFT_TISSUES))
            self._take(changes, key, {"do": "draw", "given": given}, name)

    def fill(
        self,
        target: str,
        filled: Mapping[int, tuple[Labels, Collection[int]]],
        name: str | None = None,
    ) -> None:
        """Save interpolated slices, each with the tissues that it speaks for."""
        given = {
            index: {"pixels": packed(plane), "tissues": list(tissues)}
            for index, (plane, tissues) in filled.items()
        }
        self._do(target, "fill", given, name)

    def settle(self, target: str, indices: Sequence[int], name: str | None = None) -> None:
        """Have traced slices speak for every tissue, and not only for those that they hold."""
        self._do(target, "settle", {index: {} for index in indices}, name)

    def revert(self, target: str, indices: Sequence[int], name: str | None = None) -> None:
        self._do(target, "revert", {index: {} for index in indices}, name)

    def clicks(self, method: str) -> dict[int, tuple[Points, ...]]:
        return {
            index: tuple(np.array(points, dtype=np.float64) for points in json.loads(value))
            for index, value in self.store.by_slice("clicks", method).items()
        }

    def set_clicks(
        self, method: str, index: int, plates: Sequence[Points] | None, name: str | None = None
    ) -> None:
        """(row, column) points for each plate. No plates means no cartilage; None, no clicks."""
        listed = None if plates is None else [_listed(points) for points in plates]
        self._do(method, "click", {index: {"plates": listed}}, name)

    def start_contours(self, method: str) -> dict[int, Contours]:
        return {
            index: tuple(
                (Cartilage(cartilage), np.array(points, dtype=np.float64))
                for cartilage, points in json.loads(value)
            )
            for index, value in self.store.by_slice("contours", method).items()
        }

    def set_start_contours(
        self,
        method: str,
        index: int,
        contours: Sequence[tuple[Cartilage, Points]],
        instead_of: Collection[Cartilage] = tuple(Cartilage),
        name: str | None = None,
    ) -> None:
        """The slice's contours of cartilages that are not in `instead_of` stay."""
        listed = [(Cartilage(cartilage), _listed(points)) for cartilage, points in contours]
        given = {"contours": listed, "instead_of": list(instead_of)}
        self._do(method, "start", {index: given}, name)

    def slices_of_edit(self, target: str, name: str) -> list[int]:
        """The slices that the edit of this name was saved in, undone or not."""
        logs = self.store.by_slice("steps", target)
        return [index for index, log in logs.items() if _json({"name": name})[1:-1] in log]

    def retrace(self, target: str, name: str, *, forwards: bool) -> None:
        """Undo the edit of this name, or do it again on top of what has been done since."""
        with self.store.writing() as changes:
            for index in self.slices_of_edit(target, name):
                log = self._log(key := Key("steps", target, index))
                *_, latest = (step for step in log["steps"] if step["name"] == name)
                if not forwards:
                    latest["undone"] = True
                elif latest.get("undone"):
                    log["steps"].append(latest | {"undone": False})
                first = {key._replace(kind=kind): b64decode(v) for kind, v in log["first"].items()}
                self._save(changes, key, self._marks(first, key).after(log["steps"]))
                changes[key] = _json(log)

    def replace_slices(self, target: str, slices: Mapping[int, Marks]) -> None:
        """Put in slices that were saved elsewhere, into a target that has no work yet."""
        with self.store.writing() as changes:
            for index, marks in slices.items():
                self._save(changes, Key("steps", target, index), marks)

    def read(self, key: Key) -> Any:
        return json.loads(self.store.records.get(key, b"null"))

    def write(self, key: Key, value: Any) -> None:
        with self.store.writing() as changes:
            changes[key] = None if value is None else _json(value)

    def _do(self, target: str, do: str, given: Mapping[int, Any], name: str | None) -> None:
        """One step on each of some slices, which are saved together or not at all."""
        with self.store.writing() as changes:
            for index, arguments in given.items():
                self._take(
                    changes, Key("steps", target, int(index)), {"do": do, "given": arguments}, name
                )

    def _take(self, changes: Changes, key: Key, step: Step, name: str | None) -> None:
        self._save(changes, key, self._marks(self.store.records, key).after([step]))
        if name or key in self.store.records:
            log = self._log(key)
            log["steps"].append(step | {"name": name})
            changes[key] = _json(log)

    def _log(self, key: Key) -> dict[str, Any]:
        """A slice's `steps`, and its records as they were before the `first` of them."""
        now = {kind: self.store.records.get(key._replace(kind=kind)) for kind in _MARKS}
        first = {kind: b64encode(value).decode() for kind, value in now.items() if value}
        return self.read(key) or {"first": first, "steps": []}

    def _save(self, changes: Changes, key: Key, marks: Marks) -> None:
        records: dict[str, bytes | None] = dict.fromkeys(_MARKS)
        if marks.plane is not None:
            records["slice"] = zlib.compress(marks.plane.astype(np.uint8).tobytes(), 1)
            records["tissues"] = _json(sorted(marks.settled))
        records["filled"] = _json(sorted(marks.filled)) if marks.filled else None
        records["clicks"] = None if marks.clicks is None else _json(marks.clicks)
        records["contours"] = _json(marks.contours) if marks.contours else None
        changes |= {key._replace(kind=kind): value for kind, value in records.items()}
        if key.target != TRACING:
            changes |= {at: _json(value) for at, value in self._made_with(key.target).items()}

    def _marks(self, records: Mapping[Key, bytes], key: Key) -> Marks:
        saved, tissues, filled, clicks, contours = (
            records.get(key._replace(kind=kind)) for kind in _MARKS
        )
        plane, settled = None, frozenset[int]()
        if saved:
            plane = np.frombuffer(zlib.decompress(saved), np.uint8).reshape(self._slice_shape)
            # Edits that name no tissues are from when the editor knew only cartilage.
            settled = frozenset(json.loads(tissues) if tissues else CARTILAGES)
        return Marks(
            self._slice_shape,
            plane,
            settled,
            frozenset(json.loads(filled or b"[]")),
            json.loads(clicks or b"null"),
            json.loads(contours or b"[]"),
        )


def _json(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False).encode()


def _listed(points: Points) -> list[list[float]]:
    return np.asarray(points, dtype=np.float64).reshape(-1, 2).tolist()
