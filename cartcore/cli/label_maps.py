"""Commands that measure label maps, whoever made them."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import cartcore
from cartcore.cli import options as given
from cartcore.cli.terminal import figure, say, say_json, say_table
from cartcore.errors import InputError
from cartcore.io.sources.atomic import write_files
from cartcore.io.tables.writing import csv_bytes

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
    from cartcore.measure.morphometry import COLUMNS
    from cartcore.measure.morphometry.solids import mesh_files

    found = cartcore.load_labels(labels, None, mapping, spacing_mm=given.parse_spacing(spacing))
    measured = cartcore.measure_morphometry(found, side)
    files = mesh_files(measured, meshes) if meshes else {}
    write_files(out, files | {"morphometry.csv": csv_bytes(measured.columns)})
    say_table(
        {"Region": plate} | {heading: figure(row[key], ",.2f") for key, heading in COLUMNS.items()}
        for plate, row in measured.rows.items()
    )
    if measured.side and not side:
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
    labelled_slices: given.LabelledSlices = "detect",
) -> None:
    """Say how well a label map agrees with a reference."""
    from cartcore.report.agreement_rows import INTERVALS_NOTE, TABLES

    result = cartcore.load_labels(labels, None, mapping)
    other = cartcore.load_reference(
        reference, result.grid, reference_mapping, labelled_slices=labelled_slices
    )
    records = cartcore.compare(result, other).records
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
    visits = [cartcore.load_labels(path, None, mapping) for path in (baseline, follow_up)]
    changed = cartcore.measure_change(
        *(cartcore.measure_morphometry(visit, side) for visit in visits)
    )
    write_files(out, {"change.csv": csv_bytes(changed.columns)})
    say_table(
        {
            "Region": plate,
            "Volume change (mm³)": figure(row["change_volume_mm3"], "+z,.0f"),
            "Detectable (mm³)": figure(row["detectable_volume_mm3"], ",.0f"),
            "ThCtAB change (mm)": figure(row["change_thickness_total_mm"], "+z.3f"),
            "Detectable (mm)": figure(row["detectable_thickness_total_mm"], ".3f"),
        }
        for plate, row in changed.rows.items()
    )
    for text in changed.notes:
        say(text)
    say(f"Wrote {out / 'change.csv'}")
