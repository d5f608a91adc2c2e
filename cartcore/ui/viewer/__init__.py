"""The slice viewer: linked panels on a canvas in the browser."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from cartcore.methods.registry import METHODS, title_of
from cartcore.segmentation import Segmentation
from cartcore.series import Series
from cartcore.tissues import BONE_COLOUR, BONES, CARTILAGES, SOFT_TISSUES
from cartcore.ui.viewer.components import mount, reported
from cartcore.ui.viewer.encoding import layer_of
from cartcore.ui.viewer.images import opening_window, send_images
from cartcore.ui.visit import current_visit


@dataclass(frozen=True)
class Panel:
    """One view of the slice.

    It shows `segmentation` in colour and `against` dashed, or else where the segmentations in
    `disagreement` differ. The title is plain text, by default the segmentation's own.
    """

    segmentation: Segmentation | None = None
    against: Segmentation | None = None
    disagreement: Sequence[Segmentation] = ()
    title: str | None = None

    def describe(self) -> dict[str, Any]:
        method = METHODS.get(self.segmentation.method) if self.segmentation else None
        own_title = "Disagreement" if self.disagreement else title_of(self.segmentation or "")
        return {
            "title": own_title if self.title is None else self.title,
            "colour": method and method.colour,
            "layer": self.segmentation and layer_of(self.segmentation).id,
            "against": self.against and layer_of(self.against).id,
            "disagreement": [layer_of(compared).id for compared in self.disagreement],
        }


def show_viewer(
    series: Series,
    panels: Sequence[Panel] = (),
    *,
    flagged: Iterable[int] = (),
    height: int | None = None,
    editor: dict[str, Any] | None = None,
) -> None:
    """Show the series in linked panels. `flagged` holds slice indices.

    Scrolling updates `state.current_slice()`, but does not rerun the page.
    Without a `height` in pixels, the panels fit the window.
    """
    shown = [each for p in panels for each in (p.segmentation, p.against, *p.disagreement) if each]
    layers = [layer_of(segmentation) for segmentation in dict.fromkeys(shown)]
    visit = current_visit()
    position = visit.position(series)
    if layers and not position.chosen and (fullest := layers[0].fullest_slice()) is not None:
        position.go_to(fullest)
    slices, rows, columns = series.grid.shape
    _, row_mm, column_mm = series.spacing_mm
    geometry = {"slices": slices, "rows": rows, "columns": columns}
    in_use = [*(layer.tissues for layer in layers), editor["labels"] if editor else ()]
    data = {
        "series": series.voxel_hash,
        "geometry": geometry | {"rowMm": row_mm, "columnMm": column_mm},
        "window": opening_window(series),
        "request": position.request,
        "joint": next(filter(None, (layer.joint_field() for layer in layers)), None),
        "panels": [panel.describe() for panel in panels or [Panel()]],
        "againstName": next((title_of(p.against) for p in panels if p.against), ""),
        "tissues": [
            {"label": t, "name": t.word.capitalize(), "title": t.title, "colour": t.colour}
            for t in SOFT_TISSUES
            if t in CARTILAGES or any(t in each for each in in_use)
        ],
        "cartilages": CARTILAGES,
        "bones": BONES,
        "boneColour": BONE_COLOUR,
        "flagged": sorted({int(index) for index in flagged}),
        "height": height,
        "editor": editor,
    }

    def follow_browser() -> None:
        seen = reported("viewer", "position")
        if seen.get("token") == position.request["token"] and seen["slice"] in range(slices):
            position.index, position.chosen = seen["slice"], True

    def show_canvas() -> None:
        # Outlines are most of the data, so each travels once. The browser says if it lacks one.
        sent = visit.layers_sent
        described = [{"id": each.id} if each.id in sent else each.described for each in layers]
        mount(
            "viewer",
            key="viewer",
            data=data | {"layers": described},
            on_position_change=follow_browser,
            on_missing_change=sent.clear,
        )
        sent.update(each.id for each in layers)

    with st.container(gap=None):
        st.fragment(show_canvas)()
        send_images(series, "viewer_images")
