"""Drawing on a study's results or on its tracing, filling in, and taking that back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cartcore.segmentation import Labels, Mask, Segmentation
from cartcore.series import Series
from cartcore.study.corrections import check_slice, check_stroke
from cartcore.study.edits import TRACING, Edits
from cartcore.study.filling import Gaps
from cartcore.tissues import SOFT_TISSUES, only


class Editing(ABC):
    """The part of `Study` that changes slices."""

    series: Series
    edits: Edits

    @abstractmethod
    def automatic(self, method: str) -> Segmentation: ...

    @abstractmethod
    def current(self, target: str) -> Segmentation: ...

    @abstractmethod
    def _is_current(self, method: str) -> bool: ...

    def edit_slice(self, target: str, index: int, labels: Labels) -> None:
        """Save one slice of a method's correction, or of the tracing. Bones are ignored.

        The slice speaks for every tissue. Only the pixels that differ from `current` are written.
        """
        check_slice(self.series.grid, index, labels)
        before, drawn = (
            only(plane.astype("u1"), SOFT_TISSUES)
            for plane in (self.current(target).labels[index], labels)
        )
        self.draw(target, index, drawn, drawn != before, before, settles=True)

    def draw(
        self,
        target: str,
        index: int,
        labels: Labels,
        changed: Mask,
        seen: Labels,
        *,
        settles: bool = False,
        name: str | None = None,
    ) -> None:
        """Save the `changed` pixels of a stroke, which was drawn on the slice `seen`.

        It needs no result, so nothing that a method does can delay or refuse it. In the tracing,
        the slice speaks only for the tissues that it holds, until a stroke `settles` it.
        """
        check_stroke(self.series.grid, target, index, labels, changed)
        self.edits.draw(
            target,
            index,
            labels,
            changed,
            under=None if target == TRACING else seen,
            automatic=self.automatic(target).labels[index] if self._is_current(target) else None,
            settles=settles,
            name=name,
        )

    def revert(self, target: str, indices: Sequence[int] | None = None) -> None:
        """Drop the edits of these slices, or of all. Traced slices become unlabelled again."""
        self.edits.store.refresh()
        self.edits.revert(target, self.edits.slice_indices(target) if indices is None else indices)

    def fill_between(
        self,
        target: str,
        first: int | None = None,
        last: int | None = None,
        *,
        name: str | None = None,
    ) -> list[int]:
        """Interpolate each tissue between the slices on which it is drawn; return those filled.

        `first` and `last` limit the range, and count as drawn. A tissue that one end lacks stays
        untraced in a tracing. In a correction it keeps the method's outline, and so does one that
        was changed at neither end.
        """
        filled = self.gaps(target).filled(first, last)
        self.edits.fill(target, filled, name)
        return list(filled)

    def gaps(self, target: str) -> Gaps:
        automatic = None if target == TRACING else self.automatic(target).labels
        return Gaps(self.current(target), self.edits.slices(target), automatic)
