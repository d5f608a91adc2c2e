"""Small records that are saved as they are written, and that several processes may share."""

import hashlib
import math
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from cartcore.errors import InputError
from cartcore.series import Series

_SCHEMA = """CREATE TABLE IF NOT EXISTS records (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT, target TEXT, slice_index INTEGER, value BLOB,
    UNIQUE (kind, target, slice_index))"""
_REPLACE = "REPLACE INTO records (kind, target, slice_index, value) VALUES (?, ?, ?, ?)"


class Key(NamedTuple):
    kind: str
    target: str = ""
    slice_index: int = -1


class StorageError(InputError):
    """Saved work cannot be reached. The same call may succeed later."""


def data_folder() -> Path:
    """Where saved work lives: `CARTCORE_DATA`, or the user's data folder."""
    return Path(os.environ.get("CARTCORE_DATA") or user_data_path("cartcore", appauthor=False))


def store_path(series: Series, owner: str, folder: Path | None = None) -> Path:
    """The file for one owner's work on one series. Its name reveals neither."""
    # Spacing and not position: formats round positions differently, and edits are in pixels.
    # Steps of 0.2 %, since decimal rounding would split 0.3125 from 0.31250003.
    spacing = [round(500 * math.log(step_mm)) for step_mm in series.spacing_mm]
    name = hashlib.sha256(repr((owner, series.voxel_hash, spacing)).encode()).hexdigest()
    return (folder or data_folder() / "edits") / f"{name}.sqlite"


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            yield database
    except (OSError, sqlite3.Error) as error:
        raise StorageError(
            f"Edits cannot be saved or read: {error}. Check that '{path.parent}' may be written "
            f"to and has room. If '{path.name}' in it is damaged, move that file away."
        ) from error


class Store:
    """Bytes by key, mirrored in memory. Without a path nothing is saved.

    A deleted record stays as a row without a value, so that other processes learn of it.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.records: dict[Key, bytes] = {}
        self.revision = 0
        self._last_row = 0
        self._lock = threading.RLock()
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have written."""
        if self.path and self.path.exists():
            with self._lock, _connected(self.path) as database:
                if database.execute("SELECT * FROM sqlite_master").fetchall():
                    self._pull(database)

    @contextmanager
    def writing(self) -> Iterator[dict[Key, bytes | None]]:
        """Lock out other writers, refresh, then save the yielded changes, all or none."""
        changes: dict[Key, bytes | None] = {}
        with self._lock:
            if self.path is None:
                yield changes
                self._mirror(changes)
                return
            with _connected(self.path) as database:
                database.execute("BEGIN IMMEDIATE")
                database.execute(_SCHEMA)
                if not database.execute("SELECT * FROM records LIMIT 1").fetchall():
                    # The file was taken away from under work that is still open.
                    self._last_row = 0
                    database.executemany(_REPLACE, [(*key, v) for key, v in self.records.items()])
                self._pull(database)
                yield changes
                database.executemany(
                    _REPLACE,
                    [(*key, new) for key, new in changes.items() if new != self.records.get(key)],
                )
                database.commit()
                self._pull(database)

    def by_slice(self, kind: str, target: str) -> dict[int, bytes]:
        found = ((key, value) for key, value in self.records.items() if key[:2] == (kind, target))
        return {key.slice_index: value for key, value in sorted(found)}

    def _pull(self, database: sqlite3.Connection) -> None:
        rows = database.execute("SELECT * FROM records WHERE revision > ?", [self._last_row])
        changes = {}
        for revision, *key, value in rows:
            changes[Key(*key)] = value
            self._last_row = max(self._last_row, revision)
        self._mirror(changes)

    def _mirror(self, changes: dict[Key, bytes | None]) -> None:
        # A new dictionary, so that a reader on another thread never sees half a change.
        records = {key: value for key, value in (self.records | changes).items() if value}
        if records != self.records:
            self.records = records
            self.revision += 1
