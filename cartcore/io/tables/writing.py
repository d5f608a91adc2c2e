"""Tables as CSV and xlsx in which text stays text, whatever it begins with."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

Table = Any
"""A DataFrame, or a mapping from column names to columns, which needs no pandas."""

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def csv_bytes(table: Table) -> bytes:
    """UTF-8 with commas. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    rows = ([_as_text(cell) for cell in row] for row in _rows(table))
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="replace")


def xlsx_bytes(sheets: Mapping[str, Table]) -> bytes:
    """A workbook with one sheet for each table."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    workbook = Workbook()
    workbook.remove(workbook.active)
    for title, table in sheets.items():
        sheet = workbook.create_sheet(re.sub(r"[\\/*?:\[\]]", " ", title)[:31])
        for row_number, row in enumerate(_rows(table), start=1):
            for column_number, value in enumerate(row, start=1):
                if isinstance(value, str):
                    text = ILLEGAL_CHARACTERS_RE.sub("", value)
                    sheet.cell(row_number, column_number, text).data_type = "s"
                else:
                    sheet.cell(row_number, column_number, value)
        for heading in sheet[1]:
            heading.font = Font(bold=True)
            sheet.column_dimensions[heading.column_letter].width = (
                max(len(str(heading.value)), 10) + 3
            )
        sheet.freeze_panes = "A2"
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def _rows(table: Table) -> Iterator[Sequence[Any]]:
    yield [str(name) for name in table]
    yield from zip(*(_cells(table[name]) for name in table), strict=True)


def _cells(column: Iterable[Any]) -> Iterator[Any]:
    for value in column:
        value = value.item() if hasattr(value, "item") else value
        if isinstance(value, float):
            # Twelve digits keep every measured one, and drop the likes of 0.30000000000000004.
            yield float(f"{value:.12g}") if math.isfinite(value) else None
        elif value is None or isinstance(value, int):
            yield value
        else:
            yield None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + cell if _FORMULA_START.match(cell) and not _NUMBER.fullmatch(cell) else cell
