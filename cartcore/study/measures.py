"""The tables, comparisons and flags of a study, each worked out once."""

from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING

from cartcore.locate.locator import Located
from cartcore.measure.agreement import Comparison, compare
from cartcore.measure.areas import area_columns, volume_columns
from cartcore.measure.footprint import Footprint, as_footprint
from cartcore.memo import Memo
from cartcore.quality.flags import Flag, quality_flags
from cartcore.segmentation import Segmentation
from cartcore.series import Series, Side
from cartcore.study.edits import TRACING
from cartcore.tables import DataFrame, as_frame

if TYPE_CHECKING:
    from cartcore.measure.morphometry import Morphometry

REFERENCE = "reference"


class Measures(ABC):
    """The part of `Study` that only reads."""

    series: Series
    reference_areas: DataFrame | None
    _located: Located | None
    _memo: Memo

    @property
    @abstractmethod
    def side(self) -> Side | None: ...

    @property
    @abstractmethod
    def reference(self) -> Segmentation | None: ...

    @abstractmethod
    def segmentations(self) -> dict[str, Segmentation]: ...

    @abstractmethod
    def segmentation(self, name: str) -> Segmentation: ...

    def areas(self) -> DataFrame:
        """`areas.csv`: method, slice, position_mm, cartilage, pixels, area_mm2."""
        return as_frame(area_columns(self.segmentations().values()))

    def volumes(self) -> DataFrame:
        """`volumes.csv`: method, cartilage, volume_mm3."""
        return as_frame(volume_columns(self.segmentations().values()))

    def morphometry(self, name: str) -> "Morphometry":
        """Thickness and areas by region, of the segmentation with this name."""
        from cartcore.measure.morphometry import measure_morphometry

        segmentation, side = self.segmentation(name), self.side
        fibula = self._located.anatomy.fibula if self._located else None
        measured = self._memo.value(
            ("morphometry", name),
            (segmentation, fibula is None),
            lambda: measure_morphometry(segmentation, fibula=fibula),
        )
        return self._memo.value(("sided", name), (measured, side), lambda: measured.with_side(side))

    def footprint(self, name: str) -> Footprint:
        """Of the segmentation with this name, or of the reference even if that is a table."""
        table = self.reference_areas if name == REFERENCE else None
        source = self.segmentation(name) if table is None else table
        # The source is kept so that its id stays its own: tables cannot be compared with `!=`.
        return self._memo.value(
            ("footprint", name),
            id(source),
            lambda: (as_footprint(source, self.series.grid), source),
        )[0]

    def against_reference(self) -> tuple[list[Footprint], Footprint | None]:
        """Every segmentation but the reference, and the reference if there is one."""
        labels = self.reference if self.reference_areas is None else None
        found = [
            self.footprint(n) for n, each in self.segmentations().items() if each is not labels
        ]
        has_reference = labels or self.reference_areas is not None
        return found, self.footprint(REFERENCE) if has_reference else None

    def comparisons(self) -> list[Comparison]:
        """Each result, automatic and corrected, against the reference if there is one."""
        results, reference = self.against_reference()
        return [compare(each, reference) for each in results if reference]

    def flags(self, method: str | None = None) -> list[Flag]:
        """Reasons to look again at the current results, or at one method's, corrected or not."""
        latest = {each.method: name for name, each in self.segmentations().items()}
        current = [self.footprint(name) for target, name in latest.items() if target != TRACING]
        if not (current and self._located):
            return []
        find = partial(quality_flags, self.series, self._located.anatomy, current)
        return [
            flag
            for flag in self._memo.value("flags", current, find)
            if method is None or not flag.methods or latest.get(method) in flag.methods
        ]
