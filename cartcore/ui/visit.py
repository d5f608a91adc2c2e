"""What one browser tab holds on the server. It outlives a change of page."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st

from cartcore.memo import Memo
from cartcore.series import Series
from cartcore.study import Study
from cartcore.ui.visitors import find_owner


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

    The dictionaries are by voxel hash. `serial` changes with each study opened, and `memo`
    holds what pages work out about the present one.
    """

    owner: str
    study: Study | None = None
    model: Path | None = None
    serial: str = ""
    is_opening: bool = False
    memo: Memo = field(default_factory=Memo)
    positions: dict[str, Position] = field(default_factory=dict)
    last_saved_edit: dict[str, int] = field(default_factory=dict)
    images_sent: set[str] = field(default_factory=set)
    layers_sent: set[str] = field(default_factory=set)

    def position(self, series: Series) -> Position:
        if series.voxel_hash not in self.positions:
            position = self.positions[series.voxel_hash] = Position(0)
            # The middle of a knee is the notch. A third of the way across is a condyle.
            position.go_to(series.grid.shape[0] // 3, chosen=False)
        return self.positions[series.voxel_hash]


def current_visit() -> Visit:
    if "visit" not in st.session_state:
        st.session_state["visit"] = Visit(find_owner())
    visit: Visit = st.session_state["visit"]
    return visit
