"""A reference given as a table of cartilage areas by slice."""

import re
import unicodedata
from dataclasses import dataclass

from cartcore.errors import InputError
from cartcore.io.sources.files import Source
from cartcore.io.tables.reading import Cell, Sheet, is_missing, key_of, read_sheet
from cartcore.tables import DataFrame, as_frame

_SLICE = r"(slice|image)s?( (no|nr|num|number))?"
_UNITS = {"mm2": r"mm ?2|sq mm", "cm2": r"cm ?2|sq cm", "pixels": r"px|pixels?|voxels?"}
_PARTS = {
    "femoral": "fem(oral|ur)?",
    "tibial": "tib(ial?)?",
    "patellar": "pat(ellar?)?",
    "total": "total|all",
}
_REFERENCE = r"\b(manual|reference|tracing|truth)\b"
_SUMMARY_ROW = r"(grand )?(total|sum|mean|average|median|sd|std|min|max|volume|note|source)s?\b.*"
_LARGEST_AREA = {"mm2": 20_000, "cm2": 200, "pixels": 1_000_000}


@dataclass(frozen=True)
class _AreaColumn:
    place: int
    part: str | None
    unit: str | None


def read_area_table(source: Source) -> DataFrame:
    """Rows of `slice`, `cartilage` (or "total") and either `area_mm2` or `pixels`.

    The file has a row for each slice and cartilage, or a column for each cartilage. An empty cell
    gives no row: it was not measured.
    """

    sheet = read_sheet(source, [_SLICE], "a column 'slice', and 'area_mm2' or 'pixels'")
    slice_column = sheet.column("slice", _SLICE) or 0
    part_column = sheet.column("cartilage", "cartilages?( (name|type))?|region|structure|tissue")
    columns = _area_columns(sheet)
    rows = _rows_of_one_method(sheet, _without_summaries(sheet, slice_column))
    areas: dict[tuple[int, str], float] = {}
    for column in columns:
        measured = [(line, cells) for line, cells in rows if not is_missing(cells[column.place])]
        for (line, cells), area in zip(measured, _numbers(sheet, measured, column), strict=True):
            part = column.part or ("total" if part_column is None else _part(cells[part_column]))
            if part is None:
                raise sheet.refusal(
                    line,
                    f"names the cartilage '{cells[part_column or 0]}'. Use femoral, tibial, "
                    "patellar or total.",
                )
            number = _slice_number(sheet, line, cells[slice_column])
            if (number, part) in areas:
                raise sheet.refusal(line, f"repeats slice {number} ({part}). Keep one row for it.")
            areas[number, part] = area * (100 if column.unit == "cm2" else 1)
    if not areas:
        raise InputError(f"'{sheet.file.name}' holds no areas. Fill in the column of areas.")
    return as_frame(
        [(*key, area) for key, area in sorted(areas.items())],
        columns=["slice", "cartilage", "pixels" if columns[0].unit == "pixels" else "area_mm2"],
    )


def _named(patterns: dict[str, str], text: Cell) -> str | None:
    found = [name for name, words in patterns.items() if re.search(rf"\b({words})\b", key_of(text))]
    return found[0] if len(found) == 1 else None


def _part(text: Cell) -> str | None:
    # One plate is not the whole cartilage.
    return None if re.search(r"\b(med|lat)", key_of(text)) else _named(_PARTS, text)


def _area_columns(sheet: Sheet) -> list[_AreaColumn]:
    columns = [
        _AreaColumn(place, _part(key), _named(_UNITS, key))
        for place, key in enumerate(sheet.keys)
        if _named(_UNITS, key) and not re.search(r"\b(size|spacing)\b", key)
    ]
    if not columns:
        raise InputError(
            f"No column of '{sheet.file.name}' says that it holds areas, and in which unit. Name "
            "it area_mm2 or pixels, or for one cartilage femoral_mm2, tibial_mm2 or patellar_mm2."
        )
    columns = [c for c in columns if re.search(_REFERENCE, sheet.keys[c.place])] or columns
    columns = [column for column in columns if column.unit != "pixels"] or columns
    parts = [column.part for column in columns]
    if len(columns) > 1 and (None in parts or len(set(parts)) < len(parts)):
        names = ", ".join(f"'{sheet.headings[column.place]}'" for column in columns[:8])
        raise InputError(
            f"'{sheet.file.name}' has several columns of areas ({names}), and does not say which "
            "is the reference. Keep one, or put 'reference' in its name."
        )
    return columns


def _without_summaries(sheet: Sheet, slice_column: int) -> list[tuple[int, list[Cell]]]:
    def is_summary(cells: list[Cell]) -> bool:
        filled = [cell for cell in cells if cell != ""]
        if re.match(r"\d", str(cells[slice_column])):
            return False
        is_footnote = len(filled) == 1 and bool(re.search("[a-z]{3}", str(filled[0])))
        return is_footnote or bool(re.fullmatch(_SUMMARY_ROW, key_of(filled[0] if filled else "")))

    return [(line, cells) for line, cells in sheet.rows if not is_summary(cells)]


def _rows_of_one_method(
    sheet: Sheet, rows: list[tuple[int, list[Cell]]]
) -> list[tuple[int, list[Cell]]]:
    place = sheet.column("method")
    methods = set() if place is None else {key_of(cells[place]) for _, cells in rows}
    if place is None or len(methods) < 2:
        return rows
    references = [method for method in methods if re.search(_REFERENCE, method)]
    if len(references) != 1:
        raise InputError(
            f"'{sheet.file.name}' holds several methods ({', '.join(sorted(methods)[:8])}). Keep "
            "the rows of one, or name one 'reference'."
        )
    return [(line, cells) for line, cells in rows if key_of(cells[place]) == references[0]]


def _slice_number(sheet: Sheet, line: int, cell: Cell) -> int:
    if match := re.fullmatch(r"(?:slice )?(\d{1,6})(?:[.,]0+)?", str(cell), re.IGNORECASE):
        return int(match[1])
    raise sheet.refusal(line, f"has '{cell}' as its slice. Give a whole number, counting from 1.")


def _numbers(sheet: Sheet, rows: list[tuple[int, list[Cell]]], column: _AreaColumn) -> list[float]:
    """The column's values, by the one decimal mark under which all of them are possible areas."""
    unit = column.unit or ""
    readings = []
    for mark in ".,":
        values = [_number(cells[column.place], mark, unit) for _, cells in rows]
        readings.append(
            [v if v is not None and 0 <= v <= _LARGEST_AREA[unit] else None for v in values]
        )
    complete = [values for values in readings if None not in values]
    if not complete:
        line, cells = rows[min(readings, key=lambda values: values.count(None)).index(None)]
        raise sheet.refusal(
            line,
            f"has '{cells[column.place]}' as an area. Give a number from 0 to "
            f"{_LARGEST_AREA[unit]}, with the same decimal mark as in the other lines.",
        )
    if unit == "pixels":
        complete = [
            values for values in complete if not any((v or 0) % 1 for v in values)
        ] or complete
    differing = [
        row
        for row, *values in zip(rows, complete[0], complete[-1], strict=True)
        if len(set(values)) > 1
    ]
    # Where commas part the columns, a point is the decimal mark.
    if differing and not (sheet.delimiter == "," and "." in str(differing[0][1][column.place])):
        line, cells = differing[0]
        raise sheet.refusal(
            line,
            f"has '{cells[column.place]}', which could have a decimal mark or a thousands mark. "
            "Write it without the thousands mark, or with another number of decimals.",
        )
    return [value or 0.0 for value in complete[0]]


def _number(cell: Cell, decimal_mark: str, unit: str) -> float | None:
    if not isinstance(cell, str):
        return cell
    text = re.sub(rf"\s*({_UNITS[unit]})$", "", unicodedata.normalize("NFKC", cell).lower())
    grouping = rf"[{',' if decimal_mark == '.' else '.'}\s'’]"
    whole = rf"[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d*"
    match = re.fullmatch(rf"\+?({whole})(?:[{decimal_mark}](\d*))?(e[+-]?\d{{1,3}})?", text)
    if not match or not (match[1] or match[2]):
        return None
    return float(f"0{re.sub(grouping, '', match[1])}.{match[2] or 0}{match[3] or ''}")
