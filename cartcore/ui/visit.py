"""What one browser tab holds on the server. It outlives a change of page and a reload."""

import hashlib
import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import streamlit as st

from cartcore.memo import Memo
from cartcore.series import Series
from cartcore.study import Study
from cartcore.ui.visitors import LOCAL_OWNER, find_owner, is_key


@dataclass
class Position:
    """The slice on view. `request` is the server's last wish, which the browser follows once."""

    index: int
    chosen: bool = False
    request: dict[str, Any] = field(default_factory=dict)

    def go_to(self, index: int, *, chosen: bool = True) -> None:
        self.index, self.chosen = int(index), chosen
        self.request = {"slice": self.index, "token": secrets.token_hex(8)}


@dataclass
class Visit:
    """A plain object, because Streamlit may end a run at any touch of `st.session_state`.

    `serial` changes with each study opened, and `memo` holds what pages work out about the present
    one. `kept` is what has nothing to do with the open knee. `positions` are by voxel hash.
    """

    owner: str
    study: Study | None = None
    model: Path | None = None
    serial: str = ""
    wants_default_methods: bool = False
    memo: Memo = field(default_factory=Memo)
    kept: Memo = field(default_factory=Memo)
    positions: dict[str, Position] = field(default_factory=dict)
    # What follows is of one connection, and starts afresh after a reload.
    id: str = field(default_factory=secrets.token_hex, init=False)
    may_be_reload: bool = field(default=False, init=False)
    is_opening: bool = field(default=False, init=False)
    last_saved_edit: dict[str, int] = field(default_factory=dict, init=False)
    images_sent: set[str] = field(default_factory=set, init=False)
    layers_sent: set[str] = field(default_factory=set, init=False)

    @property
    def work(self) -> str:
        """Names where the open knee's edits are saved, so that waiting ones go nowhere else."""
        path = self.study and self.study.edits.store.path
        return hashlib.sha256(bytes(path)).hexdigest() if path else ""

    def greet(self, previous: object, key: object) -> None:
        """Take in what only the browser knows: its `key`, and the tab's `previous` visit."""
        if is_key(key) and self.owner != LOCAL_OWNER and self.study is None:
            self.owner = str(key)  # Another tab, opened at the same moment, was given it first.
        earlier = _visits.get(str(previous))
        if self.may_be_reload and earlier and earlier.owner == self.owner:
            # Copies, since a duplicated tab goes on beside the one that it came from.
            places = {name: replace(position) for name, position in earlier.positions.items()}
            for position in places.values():
                position.go_to(position.index, chosen=position.chosen)
            again = replace(
                earlier, memo=Memo(earlier.memo), kept=Memo(earlier.kept), positions=places
            )
            vars(self).update(vars(again), id=self.id)
        self.may_be_reload = False

    def position(self, series: Series) -> Position:
        if series.voxel_hash not in self.positions:
            position = self.positions[series.voxel_hash] = Position(0)
            # The middle of a knee is the notch. A third of the way across is a condyle.
            position.go_to(series.grid.shape[0] // 3, chosen=False)
        return self.positions[series.voxel_hash]


_visits: WeakValueDictionary[str, Visit] = WeakValueDictionary()
"""Streamlit holds a closed tab's for `server.disconnectedSessionTTL`."""


def current_visit() -> Visit:
    if "visit" not in st.session_state:
        new = Visit(find_owner())
        others = (reference() for reference in _visits.valuerefs())
        new.may_be_reload = any(other and other.owner == new.owner for other in others)
        st.session_state["visit"] = _visits[new.id] = new
    visit: Visit = st.session_state["visit"]
    return visit
