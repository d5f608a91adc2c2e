"""What the user has made of one slice, and how each kind of step changes it.

A step is plain JSON, so that it can be saved and played again. Its `do` names a method of `Marks`,
and its `given` holds that method's arguments.
"""

import base64
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cartcore.segmentation import Labels
from cartcore.tissues import SOFT_TISSUES, Label, is_among, only

Step = dict[str, Any]

UNTOUCHED = 255
"""In a stroke's pixels, those that it leaves as they are."""


@dataclass(frozen=True, eq=False)
class Marks:
    """`plane` is None unless the slice is edited.

    It speaks for the tissues that it holds, and for the `settled` ones even where it holds none
    of them. The `filled` ones were interpolated and not drawn.
    """

    shape: tuple[int, int]
    plane: Labels | None = None
    settled: frozenset[int] = frozenset()
    filled: frozenset[int] = frozenset()
    clicks: list[Any] | None = None
    contours: Sequence[Any] = ()

    @cached_property
    def held(self) -> frozenset[int]:
        return frozenset(each for each in SOFT_TISSUES if (self.over(None) == each.value).any())

    @property
    def tissues(self) -> frozenset[int]:
        """Those that the slice speaks for."""
        return self.settled | self.held

    @property
    def drawn(self) -> frozenset[int]:
        return self.tissues - self.filled

    def over(self, under: Labels | None) -> Labels:
        """The slice as it shows, with those tissues of `under` that it does not settle."""
        plane = np.zeros(self.shape, np.uint8) if self.plane is None else self.plane
        rest = tuple(tissue for tissue in SOFT_TISSUES if tissue not in self.settled)
        return plane if under is None else np.where(plane, plane, only(under, rest))

    def after(self, steps: Iterable[Step]) -> Self:
        """With the steps played in order, except those that are undone."""
        marks, under = self, None
        for step in steps:
            # An undone stroke still says what lay under the strokes that follow it.
            under = step["given"].get("under") or under
            if not step.get("undone"):
                given = step["given"] | ({"under": under} if step["do"] == "draw" else {})
                marks = getattr(marks, step["do"])(**given)
        return marks

    def draw(self, pixels: str, settles: bool, under: str | None = None) -> Self:
        """A stroke. One that corrects the slice `under` it settles that slice whole."""
        stroke = self._unpacked(pixels)
        before = self.over(self._unpacked(under) if under else None)
        plane = np.where(stroke == UNTOUCHED, before, stroke)
        if under:
            return replace(self, plane=plane, settled=frozenset(SOFT_TISSUES), filled=frozenset())
        settled = frozenset(SOFT_TISSUES) if settles else self.settled
        if not (settled or plane.any()):
            return self.revert()
        touched = np.union1d(plane[plane != before], before[stroke == 0]).tolist()
        return replace(self, plane=plane, settled=settled, filled=self.filled - set(touched))

    def fill(self, pixels: str, tissues: list[int]) -> Self:
        """Interpolated tissues, which never take the place of drawn ones."""
        free = tuple(map(Label, set(tissues) - self.drawn))
        if not free:
            return self
        kept = self.over(None) * ~is_among(self.over(None), free)
        plane = np.where(kept, kept, only(self._unpacked(pixels), free))
        return replace(
            self, plane=plane, settled=self.settled.union(free), filled=self.filled.union(free)
        )

    def settle(self) -> Self:
        """A traced slice lacks the tissues that it does not hold."""
        return self if self.plane is None else replace(self, settled=frozenset(SOFT_TISSUES))

    def revert(self) -> Self:
        return replace(self, plane=None, settled=frozenset(), filled=frozenset())

    def click(self, plates: list[Any] | None) -> Self:
        return replace(self, clicks=plates)

    def start(self, contours: list[Any], instead_of: list[str]) -> Self:
        """Start contours, in place of those of the cartilages named."""
        others = [each for each in self.contours if each[0] not in instead_of]
        return replace(self, contours=others + contours)

    def _unpacked(self, text: str) -> Labels:
        return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(self.shape)


def packed(plane: Labels) -> str:
    return base64.b64encode(zlib.compress(plane.astype(np.uint8).tobytes())).decode()
