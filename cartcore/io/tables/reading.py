"""The rows of a CSV or xlsx file, found under their header wherever it stands."""

import csv
import datetime
import io
import itertools
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from charset_normalizer import from_bytes

from cartcore.errors import InputError
from cartcore.io.sources import limits
from cartcore.io.sources.files import InputFile, Source, given_files
from cartcore.io.sources.quiet import quietly
from cartcore.io.sources.refusals import refusing_damage

Cell = str | float
"""Text, or a number from a spreadsheet, in which there is no doubt about the decimal mark."""
Row = tuple[int, list[Cell]]

_LINES_ABOVE_HEADER = 50
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "."}


@dataclass(frozen=True)
class Sheet:
    """`headings` are as written, `keys` are simplified, and each row has its line number."""

    file: InputFile
    headings: list[str]
    keys: list[str]
    rows: list[Row]
    delimiter: str | None

    def refusal(self, line: int, fault: str) -> InputError:
        return InputError(f"Line {line} of '{self.file.name}' {fault}")

    def column(self, name: str, pattern: str = "") -> int | None:
        """The one column called `name` or, failing that, whose key matches `pattern`."""
        found = [place for place, key in enumerate(self.keys) if key == name] or [
            place for place, key in enumerate(self.keys) if key and re.fullmatch(pattern, key)
        ]
        if len(found) > 1:
            first, second = (self.headings[place] for place in found[:2])
            raise InputError(
                f"The columns '{first}' and '{second}' of '{self.file.name}' mean the same. "
                "Remove or rename one."
            )
        return found[0] if found else None


def key_of(text: Cell) -> str:
    """Lower-case words with single spaces: "Area (mm²)" gives "area mm2"."""
    plain = unicodedata.normalize("NFKC", str(text)).replace("^", "")
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()))


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in _MISSING


@quietly()
def read_sheet(source: Source, required: Sequence[str], expected: str) -> Sheet:
    """The table whose header has a key for each of the `required` patterns."""
    files = list(itertools.islice(given_files(source), 2))
    if len(files) != 1:
        raise InputError("Give one table, as a CSV or xlsx file.")
    file = files[0]
    if file.has_suffix(".xls", ".ods", ".numbers"):
        raise InputError(f"Cannot read the format of '{file.name}'. Save it as xlsx or CSV.")

    def is_header(cells: list[Cell]) -> bool:
        keys = [key_of(cell) for cell in cells[:1000]]
        return sum(map(bool, keys)) > 1 and all(
            any(re.fullmatch(pattern, key) for key in keys) for pattern in required
        )

    with refusing_damage(file.name):
        _check_size(file, file.size)
        reader = _workbook_sheets if file.read(2) == b"PK" else _text_sheets
        sheets = list(reader(file, is_header))
    if not sheets:
        raise InputError(f"'{file.name}' has no header row with {expected}. Add one.")
    if len(sheets) > 1:
        raise InputError(f"'{file.name}' has {len(sheets)} sheets with such a table. Keep one.")
    if not sheets[0].rows:
        raise InputError(f"'{file.name}' has no rows under its header. Fill it in.")
    return sheets[0]


def _check_size(file: InputFile, size: int) -> None:
    if size > limits.MAX_TABLE_BYTES:
        raise InputError(
            f"The table '{file.name}' is larger than {limits.MAX_TABLE_BYTES // 2**20} MiB, which "
            "is the limit. Keep only the rows and columns that are needed."
        )


def _text_sheets(file: InputFile, is_header: Callable[[list[Cell]], bool]) -> Iterator[Sheet]:

    text = from_bytes(file.read(), threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    for delimiter in ",;\t|":
        lines = io.StringIO(str(text or ""), newline=None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=False)
        rows: Any = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        if sheet := _under_header(file, rows, is_header, delimiter):
            yield sheet
            return


def _workbook_sheets(file: InputFile, is_header: Callable[[list[Cell]], bool]) -> Iterator[Sheet]:
    from openpyxl import load_workbook

    content = io.BytesIO(file.read())
    _check_size(file, sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()))
    for page in load_workbook(content, read_only=True, data_only=True).worksheets:
        page.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
        rows = enumerate(([_cell(cell) for cell in row[:1000]] for row in page.rows), start=1)
        if page.sheet_state == "visible" and (sheet := _under_header(file, rows, is_header, None)):
            yield sheet


def _cell(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # As it is shown: 007.
    return float(value) if type(value) in (int, float) else str(value or "").strip()


def _under_header(
    file: InputFile,
    rows: Iterable[Row],
    is_header: Callable[[list[Cell]], bool],
    delimiter: str | None,
) -> Sheet | None:
    filled = (row for row in rows if any(cell != "" for cell in row[1]))
    above = itertools.islice(filled, _LINES_ABOVE_HEADER)
    header = next((cells for _, cells in above if is_header(cells)), None)
    if header is None:
        return None
    sheet = Sheet(file, list(map(str, header)), list(map(key_of, header)), [], delimiter)
    for line, cells in filled:
        if delimiter and any(cells[len(header) :]):
            raise sheet.refusal(
                line,
                "has more values than the header has columns. Put quotes round any value with a "
                "comma in it, or save the table as xlsx.",
            )
        if delimiter and any(
            "\n" in str(cell)
            and delimiter in str(cell)
            and str(cell).count(delimiter) >= len(header) - 1
            for cell in cells
        ):
            raise sheet.refusal(line, "ends a value whose opening quote is never closed. Close it.")
        if cells != header and not str(cells[0]).startswith("# "):
            sheet.rows.append((line, (cells + [""] * len(header))[: len(header)]))
    return sheet
