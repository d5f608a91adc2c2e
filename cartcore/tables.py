"""Tables as plain columns, which a run can write without waiting for pandas to be imported."""

from collections.abc import Sequence
from typing import Any, TypeAlias

Columns = dict[str, list[Any]]
DataFrame: TypeAlias = Any
"""pandas's, named here so that an annotation does not import it."""


def as_columns(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Columns:
    return {name: [row[place] for row in rows] for place, name in enumerate(names)}


def as_frame(table: Any, columns: Sequence[str] | None = None) -> DataFrame:
    import pandas

    return pandas.DataFrame(table, columns=columns)
