"""Carrying out one of the editor's edits. `web/work.js` lists their forms."""

from typing import Any

import numpy as np

from cartcore.errors import InputError
from cartcore.segmentation import Cartilage
from cartcore.study import TRACING, Study
from cartcore.ui.viewer.encoding import from_runs

_CARTILAGES = {cartilage.label: cartilage for cartilage in Cartilage}


def apply_edit(study: Study, edit: dict[str, Any]) -> None:
    """Save the edit, unless it is saved already."""
    kind, target, name, edits = edit["kind"], edit["target"], edit["name"], study.edits
    if kind in ("undo", "redo"):
        edits.retrace(target, name, forwards=kind == "redo")
    elif edits.slices_of_edit(target, name):
        pass  # The server stopped before it could say so.
    elif kind == "pixels":
        shape = study.series.grid.shape[1:]
        stroke, (seen, _) = from_runs(edit["runs"], shape), from_runs(edit["seen"], shape)
        study.draw(target, edit["slice"], *stroke, seen, settles=edit["settles"], name=name)
    elif kind == "fill":
        _fill(study, target, edit["slice"], name)
    elif kind == "settle":
        edits.settle(target, edit["slices"], name)
    elif kind == "revert":
        edits.revert(target, [edit["slice"]], name)
    elif kind == "clicks":
        edits.set_clicks(target, edit["slice"], edit["plates"], name)
    elif kind == "contours":
        drawn = [(_CARTILAGES[each["label"]], np.array(each["points"])) for each in edit["drawn"]]
        instead_of = [_CARTILAGES[label] for label in edit["insteadOf"]]
        edits.set_start_contours(target, edit["slice"], drawn, instead_of, name)


def _fill(study: Study, target: str, index: int, name: str) -> None:
    if target != TRACING:
        # An edit that waited through a restart may arrive before its method has run again.
        study.update([target])
        if refusal := study.refusal(target):
            raise InputError(refusal)
    study.fill_between(target, *study.gaps(target).at(index), name=name)
