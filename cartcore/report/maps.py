"""Flattened maps of thickness, and of its difference or change, with the regions drawn in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from cartcore.anatomy.plates import PLATES, SUBREGIONS
from cartcore.measure.change import SurfaceMap
from cartcore.measure.morphometry import Morphometry
from cartcore.measure.morphometry.flat import PIXEL_MM, FlatMap, borders_mm, outlines_mm
from cartcore.measure.morphometry.mesh import Floats
from cartcore.report import style
from cartcore.segmentation import Cartilage, Mask
from cartcore.series import Side
from cartcore.tissues import BONE_COLOUR, Label

GUTTER_MM = 10.0
SCALE_BAR_MM = 10


def thickness_axis(morphometry: Morphometry) -> dict[str, Any]:
    """A `coloraxis` from 0 to 4 mm, or further for a knee that needs it."""
    thick = [np.quantile(x.thickness_mm[x.covered], 0.98) for x in morphometry.layers.values()]
    top_mm = float(np.ceil(max([4, *thick])))
    return _colour_axis(style.THICKNESS_SCALE, 0, top_mm, "Thickness (mm)")


def _colour_axis(scale: str, low: float, high: float, title: str) -> dict[str, Any]:
    bar = {
        "title": {"text": title, "side": "right"},
        "thickness": 14,
        "len": 0.7,
        "outlinewidth": 0,
    }
    return {"colorscale": scale, "cmin": low, "cmax": high, "colorbar": bar}


def thickness_map(
    morphometry: Morphometry, subregions: bool = True, height: int = 620
) -> go.Figure:
    """Every cartilage laid flat at one scale. Bare bone has the colour of bone."""
    maps = {c: SurfaceMap(x.thickness_mm, x.joint) for c, x in morphometry.layers.items()}
    covers = {cartilage: layer.covered for cartilage, layer in morphometry.layers.items()}
    drawing = _Drawing(morphometry, subregions, "white", "%{z:.2f} mm")
    return drawing.figure(maps, covers, thickness_axis(morphometry), height)


def difference_map(
    morphometry: Morphometry,
    maps: Mapping[Cartilage, SurfaceMap],
    title: str = "Difference (mm)",
    limit_mm: float = 1.5,
    subregions: bool = False,
    height: int = 620,
) -> go.Figure:
    """Maps from `thickness_difference` or `Change.maps`, on the surfaces of their first member."""
    covers = {cartilage: surface_map.shown for cartilage, surface_map in maps.items()}
    drawing = _Drawing(morphometry, subregions, style.INK, "%{z:+.2f} mm")
    axis = _colour_axis(style.DIFFERENCE_SCALE, -limit_mm, limit_mm, title)
    return drawing.figure(maps, covers, axis, height)


class _Drawing:
    """Sheets placed on one pair of axes in millimetres, with y running down the page."""

    def __init__(self, morphometry: Morphometry, subregions: bool, ink: str, hover: str) -> None:
        self.morphometry, self.subregions = morphometry, subregions
        self.ink, self.hover = ink, hover
        self.traces: list[Any] = []
        self.labels: list[dict[str, Any]] = []

    def figure(
        self,
        maps: Mapping[Cartilage, SurfaceMap],
        covers: Mapping[Cartilage, Mask],
        colour_axis: dict[str, Any],
        height: int,
    ) -> go.Figure:
        layers, condyles = self.morphometry.layers, self.morphometry.condyles
        sheets = {c: FlatMap.of(layers[c], c, condyles, maps[c].shown) for c in maps}
        sizes_mm = {c: np.array(sheet.shape) * PIXEL_MM for c, sheet in sheets.items()}
        corners_mm = _arrange(sizes_mm)
        for cartilage, sheet in sheets.items():
            corner_mm = corners_mm[cartilage]
            inside = self._paint(sheet, corner_mm, maps[cartilage].values_mm, covers[cartilage])
            self._draw_plates(sheet, corner_mm, self.morphometry.plates(cartilage), inside)
            bone = Label(cartilage.bone_label).title
            self._write(
                corner_mm + np.array([-2, sizes_mm[cartilage][1] / 2]), f"<b>{bone}</b>", 17
            )
        bottom_mm, right_mm = np.max(
            [(0, 40), *(corners_mm[c] + sizes_mm[c] for c in maps)], axis=0
        )
        self._draw_key(bottom_mm + 3, right_mm)
        return style.figure(
            *self.traces,
            height=height,
            annotations=self.labels,
            coloraxis=colour_axis,
            showlegend=False,
            margin={"t": 10},
            xaxis={"visible": False, "range": [0, right_mm], "constrain": "domain"},
            yaxis={
                "visible": False,
                "range": [bottom_mm + 10, -7],
                "scaleanchor": "x",
                "constrain": "domain",
            },
        )

    def _paint(self, sheet: FlatMap, corner_mm: Floats, values_mm: Floats, cover: Mask) -> Mask:
        """Draw the values and the rim, and return the pixels inside the rim."""
        surface = sheet.spread(sheet.shown, 0.9)
        covered = sheet.mean(cover, sheet.shown)
        inside = surface > 0.45
        place = {"y0": corner_mm[0], "x0": corner_mm[1], "dx": PIXEL_MM, "dy": PIXEL_MM}
        place |= {"hoverongaps": False}
        if (bare := inside & (covered < 0.5)).any():
            self.traces.append(
                go.Heatmap(
                    z=np.where(bare, 0, np.nan).astype(np.float32),
                    colorscale=[BONE_COLOUR, BONE_COLOUR],
                    showscale=False,
                    hovertemplate="Bare bone<extra></extra>",
                    **place,
                )
            )
            self._trace_line(corner_mm + outlines_mm(covered, 0.5, inside), style.INK, 1)
        values = np.where(inside & ~bare, sheet.mean(values_mm, cover), np.nan).astype(np.float32)
        hover = self.hover + "<extra></extra>"
        self.traces.insert(
            0, go.Heatmap(z=values, coloraxis="coloraxis", hovertemplate=hover, **place)
        )
        self._trace_line(corner_mm + outlines_mm(surface, 0.45), style.INK, 1.6)
        return inside

    def _draw_plates(
        self, sheet: FlatMap, corner_mm: Floats, by_plate: Mapping[str, Mask], inside: Mask
    ) -> None:
        shares = {name: sheet.mean(plate, sheet.shown, 1.5) for name, plate in by_plate.items()}
        plates = {name: share for name, share in shares.items() if name in PLATES}
        finest = {n: s for n, s in shares.items() if not any(n == other[1:] for other in shares)}
        for level, width in [(plates, 1.8), (finest, 0.9)][: 1 + self.subregions]:
            self._trace_line(corner_mm + borders_mm(list(level.values()), inside), self.ink, width)
        for name, share in (finest if self.subregions else plates).items():
            if len(own := np.argwhere(inside & (share > 0.5))):
                size = 11 if name in SUBREGIONS else 14
                self._write(corner_mm + own.mean(axis=0) * PIXEL_MM, name, size, on_map=True)

    def _draw_key(self, down_mm: float, right_mm: float) -> None:
        bar_mm = np.array([[down_mm, right_mm - 3 - x] for x in (0, SCALE_BAR_MM)])
        self._trace_line(bar_mm, style.INK, 3)
        self._write(bar_mm.mean(axis=0) + np.array([3, 0]), f"{SCALE_BAR_MM} mm", 13)
        left, right = {
            Side.RIGHT: ("medial", "lateral"),
            Side.LEFT: ("lateral", "medial"),
            None: ("patient’s left", "patient’s right"),
        }[self.morphometry.side]
        self._write(np.array([down_mm + 2, right_mm / 2 - 8]), f"← {left}  ·  {right} →", 14)

    def _trace_line(self, points_mm: Floats, colour: str, width: float) -> None:
        down, right = points_mm.astype(np.float32).T
        line = {"color": colour, "width": width}
        self.traces.append(go.Scatter(x=right, y=down, mode="lines", line=line, hoverinfo="skip"))

    def _write(self, point_mm: Floats, text: str, size: int, on_map: bool = False) -> None:
        font = {"size": size, "color": self.ink if on_map else style.INK}
        if on_map:
            halo = style.INK if self.ink == "white" else "white"
            font |= {"shadow": f"0 0 3px {halo}, 0 0 2px {halo}", "weight": 600}
        self.labels.append(
            {"y": point_mm[0], "x": point_mm[1], "text": text, "font": font, "showarrow": False}
        )


def _arrange(sizes_mm: Mapping[Cartilage, Floats]) -> dict[Cartilage, Floats]:
    """Top left corners: the femur on the left, and on the right the patella above the tibia."""
    corners_mm, left_mm, top_mm = {}, 0.0, 0.0
    if Cartilage.FEMORAL in sizes_mm:
        corners_mm[Cartilage.FEMORAL] = np.zeros(2)
        left_mm = sizes_mm[Cartilage.FEMORAL][1] + GUTTER_MM / 2
    column = [c for c in (Cartilage.PATELLAR, Cartilage.TIBIAL) if c in sizes_mm]
    for cartilage in column:
        indent_mm = (max(sizes_mm[c][1] for c in column) - sizes_mm[cartilage][1]) / 2
        corners_mm[cartilage] = np.array([top_mm, left_mm + indent_mm])
        top_mm += sizes_mm[cartilage][0] + GUTTER_MM
    return corners_mm
