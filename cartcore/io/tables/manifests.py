"""A cohort's list of knees."""

from dataclasses import dataclass
from pathlib import Path

from cartcore.io.tables.reading import Cell, Sheet, is_missing, key_of, read_sheet
from cartcore.series import Side

_COLUMNS = {
    "subject": r"(subject|participant|patient)( ?id)?|id",
    "visit": r"visit( ?id)?|time ?point",
    "side": r"side|laterality|knee( side)?",
    "path": r"((image|scan|file|dicom) ?)?path|file|folder",
    "reference": r"reference( ?(path|file))?",
}
SIDES = {"l": Side.LEFT, "left": Side.LEFT, "r": Side.RIGHT, "right": Side.RIGHT}


@dataclass(frozen=True)
class ManifestRow:
    """`visit` is empty if it is not given. Whether the paths exist is not checked."""

    subject: str
    visit: str
    side: Side | None
    path: Path
    reference: Path | None


def read_manifest(path: Path) -> list[ManifestRow]:
    """The knees in a table, with paths taken from the folder in which it lies."""
    required = [_COLUMNS["subject"], _COLUMNS["path"]]
    sheet = read_sheet(path, required, "the columns subject, visit, side and path")
    places = {name: sheet.column(name, pattern) for name, pattern in _COLUMNS.items()}
    folder = Path(path).resolve().parent
    knees: dict[tuple[str, str, Side | None], tuple[int, ManifestRow]] = {}
    for line, cells in sheet.rows:
        row = {name: "" if place is None else _text(cells[place]) for name, place in places.items()}
        for name in ("subject", "path"):
            if not row[name]:
                raise sheet.refusal(line, f"has no {name}. Fill it in, or remove the line.")
        knee = ManifestRow(
            row["subject"],
            row["visit"],
            _side(sheet, line, row["side"]),
            _path(folder, row["path"]),
            None if is_missing(row["reference"]) else _path(folder, row["reference"]),
        )
        first_line, _ = knees.setdefault((knee.subject, knee.visit, knee.side), (line, knee))
        if first_line != line:
            raise sheet.refusal(
                line,
                f"has the same subject, visit and side as line {first_line}. Remove one, or give "
                "it another visit.",
            )
    return [knee for _, knee in knees.values()]


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def _side(sheet: Sheet, line: int, text: str) -> Side | None:
    key = key_of(text).removesuffix(" knee")
    if is_missing(text) or key in ("", "unknown"):
        return None
    if key not in SIDES:
        raise sheet.refusal(line, f"has the side '{text}'. Write left or right, or leave it empty.")
    return SIDES[key]


def _path(folder: Path, text: str) -> Path:
    # Windows writes backslashes, and its "Copy as path" adds quotes.
    path = Path(text.strip('"').replace("\\", "/").replace("\0", ""))
    return path.expanduser() if path.parts[:1] == ("~",) else folder / path
