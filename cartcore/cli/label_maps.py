"""Commands that measure label maps, whoever made them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from cartcore.cli import options as given
from cartcore.cli.terminal import figure, say, say_json, say_table
from cartcore.errors import InputError

if TYPE_CHECKING:
    from cartcore.segmentation import Segmentation

Labels = Annotated[Path, Argument(metavar="LABELS", help="A label map.")]


def measure(
    labels: Labels,
    out: given.OutFolder,
    mapping: given.MappingText = None,
    side: given.SideText = None,
    spacing: given.SpacingText = None,
    meshes: Annotated[
        Literal["stl", "ply"] | None, Option(help="Also write the surfaces in this format.")
    ] = None,
) -> None:
    """Write the volume, thickness and surface areas of each region."""
    from cartcore.io.sources.atomic import write_files
    from cartcore.io.tables.writing import csv_bytes
    from cartcore.measure.morphometry import COLUMNS, measure_morphometry
    from cartcore.measure.morphometry.solids import mesh_files

    stated_side = given.parse_side(side)
    measured = measure_morphometry(_load(labels, mapping, spacing), stated_side)
    files = mesh_files(measured, meshes) if meshes else {}
    write_files(out, files | {"morphometry.csv": csv_bytes(measured.columns)})
    say_table(
        {"Region": region} | {heading: figure(row[key], ",.2f") for key, heading in COLUMNS.items()}
        for region, row in measured.rows.items()
    )
    if measured.side and not stated_side:
        say(f"By its anatomy this is a {measured.side} knee. --side overrules that.")
    for text in measured.notes:
        say(text)
    if measured.needs_side:
        say("Add --side left or --side right.")
    say(f"Wrote {', '.join(['morphometry.csv', *files])} in {out}")


def compare(
    labels: Labels,
    reference: Annotated[
        Path, Argument(metavar="REFERENCE", help="A label map, or a table of areas.")
    ],
    as_json: given.AsJson = False,
    mapping: given.MappingText = None,
    reference_mapping: Annotated[
        str | None, Option(metavar="1=femoral,...", help="The same, for REFERENCE.")
    ] = None,
    traced_slices: given.TracedSlices = "detect",
) -> None:
    """Say how well a label map agrees with a reference."""
    from cartcore.io.labels import parse_mapping
    from cartcore.io.labels.references import load_reference
    from cartcore.measure import agreement
    from cartcore.report.agreement_rows import INTERVALS_NOTE, TABLES

    result = _load(labels, mapping)
    renumbering = parse_mapping(reference_mapping) if reference_mapping else None
    other = load_reference(reference, result.grid, renumbering, labelled_slices=traced_slices)
    records = agreement.compare(result, other).records
    if not records:
        raise InputError("The two hold no cartilage in common. Check the files and the mappings.")
    if as_json:
        say_json(records)
        return
    for title, columns in TABLES.items():
        say_table(
            {title: column.heading} | {row["cartilage"]: column.text(row) for row in records}
            for column in columns
        )
        say()
    say(INTERVALS_NOTE)


def change(
    baseline: Annotated[Path, Argument(metavar="BASELINE", help="The first visit's label map.")],
    follow_up: Annotated[Path, Argument(metavar="FOLLOW_UP", help="The second visit's.")],
    out: given.OutFolder,
    mapping: given.MappingText = None,
    side: given.SideText = None,
) -> None:
    """Write the change by region between two visits of one knee."""
    from cartcore.io.sources.atomic import write_file
    from cartcore.io.tables.writing import csv_bytes
    from cartcore.measure.change import measure_change
    from cartcore.measure.morphometry import measure_morphometry

    stated_side = given.parse_side(side)
    visits = [_load(path, mapping) for path in (baseline, follow_up)]
    changed = measure_change(*(measure_morphometry(visit, stated_side) for visit in visits))
    write_file(out / "change.csv", csv_bytes(changed.columns))
    say_table(
        {
            "Region": region,
            "Volume change (mm³)": figure(row["change_volume_mm3"], "+z,.0f"),
            "Detectable (mm³)": figure(row["detectable_volume_mm3"], ",.0f"),
            "ThCtAB change (mm)": figure(row["change_thickness_total_mm"], "+z.3f"),
            "Detectable (mm)": figure(row["detectable_thickness_total_mm"], ".3f"),
        }
        for region, row in changed.rows.items()
    )
    for text in changed.notes:
        say(text)
    say(f"Wrote {out / 'change.csv'}")


def _load(path: Path, mapping: str | None, spacing: str | None = None) -> "Segmentation":
    from cartcore.io.labels import load_labels, parse_mapping

    renumbering = parse_mapping(mapping) if mapping else None
    return load_labels(path, None, renumbering, spacing_mm=given.parse_spacing(spacing))
