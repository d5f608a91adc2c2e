"""One knee's report, as a single HTML file that works offline."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from cartcore import __version__
from cartcore.errors import InputError
from cartcore.io.exports.overlays import data_url, overlay_image
from cartcore.measure.footprint import PARTS, Footprint, widest_part
from cartcore.methods.registry import METHODS, title_of
from cartcore.parameters import ParameterSpec
from cartcore.quality.flags import slice_ranges
from cartcore.report import style
from cartcore.report.agreement_rows import UNDEFINED
from cartcore.report.charts import area_chart, volume_chart
from cartcore.report.html_sections import Rows, agreement_section, morphometry_section
from cartcore.report.methods_text import dependence_note, methods_text
from cartcore.study import Study
from cartcore.tissues import SOFT_TISSUES

OVERLAID_SLICES = 5
JOINT_MARGIN_MM = 10.0


def render_report(study: Study) -> str:
    """The report on every result of the study. It holds no text from the scan's headers.

    Returns
    -------
    str
        One HTML page, which works offline.

    Examples
    --------
    >>> "segmented by the same U-Net" in cartcore.render_report(study)
    True
    """
    found = study.segmentations()
    if not found:
        raise InputError("There is nothing to report yet. Run a method, or trace some slices.")
    results, reference = study.against_reference()
    agreement = agreement_section(results, reference, dependence_note(study))
    morphometry = morphometry_section(study, [study.footprint(name) for name in found])

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["slice_ranges"] = slice_ranges
    everything = [*results, reference] if reference else results
    drawn = filter(None, (*found.values(), study.reference))
    shown = {tissue for each in drawn for tissue in each.tissues}
    return environment.get_template("report.html.jinja").render(
        version=__version__,
        style=style,
        tissues=[tissue for tissue in SOFT_TISSUES if tissue in shown],
        simulated=study.series.simulated,
        voxel_hash=study.series.voxel_hash,
        scan=_scan(study),
        flags=study.flags(),
        volumes=[_volume_row(each) for each in everything],
        area_charts=[
            area_chart(results, widest_part(results or everything), reference),
            volume_chart(results, reference),
        ],
        overlays=_overlays(study, [each for each in everything if each.voxels]),
        agreement=agreement,
        morphometry=morphometry,
        methods=methods_text(study, agreement=bool(agreement), morphometry=bool(morphometry)),
        parameters=_parameters(study),
        plotly_js=get_plotlyjs(),
    )


def _scan(study: Study) -> dict[str, str]:
    series = study.series
    facts = {
        "Series": series.number,
        "Echo": series.echo,
        "Side": study.side and study.side.capitalize(),
        "Slices × rows × columns": " × ".join(map(str, series.grid.shape)),
        "Spacing (mm)": " × ".join(f"{step_mm:.4g}" for step_mm in series.spacing_mm),
    }
    return {name: str(value) for name, value in facts.items() if value is not None}


def _volume_row(result: Footprint) -> dict[str, str]:
    row = {"Result": title_of(result), "Origin": str(result.provenance)}
    for part in PARTS:
        volume_mm3 = result.volume_mm3(part) if part in result.areas_mm2 else np.nan
        row[f"{part.capitalize()} (mm³)"] = (
            f"{volume_mm3:,.0f}" if np.isfinite(volume_mm3) else UNDEFINED
        )
    return row


def _overlays(study: Study, results: Sequence[Footprint]) -> dict[str, dict[str, str]]:
    """Pictures of the joint, by result and caption, on slices spread evenly through it."""
    grid = study.series.grid
    held = np.concatenate(
        [np.empty(0, int), *(at for each in results for at in each.voxels.values())]
    )
    places = np.unravel_index(held if held.size else [0, study.series.voxels.size - 1], grid.shape)
    rows, columns = (
        slice(
            max(0, int(along.min() - JOINT_MARGIN_MM / mm)), int(along.max() + JOINT_MARGIN_MM / mm)
        )
        for along, mm in zip(places[1:], grid.spacing_mm[1:], strict=True)
    )
    pictures: dict[str, dict[str, str]] = {}
    for result in results:
        segmentation = study.segmentation(result.name)
        indices = np.flatnonzero(segmentation.slice_is_labelled)
        within = indices[(indices >= places[0].min()) & (indices <= places[0].max())]
        runs = np.array_split(within, OVERLAID_SLICES)
        row = pictures[title_of(result)] = {}
        for index in (int(run[run.size // 2]) for run in runs if run.size):
            picture = overlay_image(
                study.series, segmentation, index, filled=True, size_px=400, window=(rows, columns)
            )
            row[f"Slice {index + 1}"] = data_url(picture, "jpeg")
    return pictures


def _parameters(study: Study) -> Rows:
    rows = []
    for method, result in study.results.items():
        specs = METHODS[method].parameters.specs()
        values = {} if METHODS[method].is_network else {"Search region": str(result.region)}
        for name, value in result.parameters.items():
            text = ("yes" if value else "no") if isinstance(value, bool) else str(value)
            spec = specs.get(name, ParameterSpec(name, ""))  # Another version may have had others.
            values[spec.label] = f"{text} {spec.unit}".strip()
        listed = "; ".join(f"{label}: {text}" for label, text in values.items())
        rows.append({"Method": title_of(method), "Parameters": listed or "None"})
    return rows
