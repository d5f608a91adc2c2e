"""A tab of the editor without a browser: it sends what `web/work.js` sends."""

import base64
import itertools

import numpy as np

from cartcore.ui.viewer.edits import apply_edit
from cartcore.ui.viewer.encoding import to_runs

_names = map(str, itertools.count())


def send(study, target, kind, name=None, **edit):
    """As a page does it, which first takes in other tabs' edits. Returns the edit's name."""
    name = name or next(_names)
    study.refresh()
    apply_edit(study, {"kind": kind, "target": target, "name": name} | edit)
    return name


def stroke(study, target, index, where, label=2, seen=None, name=None):
    """Paint on the slice as the tab has `seen` it, by default without a look at the others."""
    seen = study.current(target).labels[index] if seen is None else seen
    after = seen.copy()
    after[where] = label
    runs = np.array([(at, 8 + label) for at in np.flatnonzero(after != seen)], "<u4")
    runs, seen = (base64.b64encode(each.tobytes()).decode() for each in (runs, to_runs(seen)))
    return send(study, target, "pixels", name, slice=index, runs=runs, seen=seen, settles=False)
