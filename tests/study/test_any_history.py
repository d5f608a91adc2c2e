"""Whatever two tabs do, in whatever order, the screen and the export are what a plain model says.

The model is one list of actions for each target, in which an undo strikes out one entry.
"""

import copy
import csv
import gzip
import io
import itertools
import json
import sys
from dataclasses import dataclass, replace

import nibabel
import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as some
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
    run_state_machine_as_test,
)

from cartcore.anatomy.bones import Anatomy
from cartcore.locate.locator import Located
from cartcore.methods.registry import METHODS
from cartcore.outputs import output_files
from cartcore.series import Grid, Series
from cartcore.study import TRACING, Study
from cartcore.study.archive import open_study, study_bytes
from cartcore.study.filling import interpolate_slices
from cartcore.ui.viewer.encoding import from_runs, layer_of
from tests.study.tabs import send, stroke

SHAPE = (3, 5, 4)
GRID = Grid.sagittal(SHAPE, (2, 1, 1))
NOTHING = np.zeros(SHAPE, np.uint8)
SERIES = Series(np.arange(60, dtype=np.float32).reshape(SHAPE), GRID)
LOCATED = Located(Anatomy(GRID, NOTHING, NOTHING > 0, NOTHING > 0), NOTHING)
LABELS = {"femoral": 2, "tibial": 4}
TABS, TARGETS = some.sampled_from([0, 1]), some.sampled_from(["bar", TRACING])
SLICES = some.integers(0, SHAPE[0] - 1)
PAINTS = some.sampled_from([0, *LABELS.values()])
DEFAULT = (2, "band")
_owners = map(str, itertools.count())


def bar(rows, region, clicked):
    """The method: every choice that it takes shows in its labels."""
    labels = NOTHING.copy()
    labels[:, :rows, : 3 if region == "box" else 2] = 2
    labels[list(clicked), -1, -1] = 4
    return labels


@dataclass
class Action:
    """`under` is the slice that was seen, if it was the first to be corrected there."""

    kind: str
    index: int
    pixels: np.ndarray | None = None
    label: int = 0
    under: np.ndarray | None = None
    is_undone: bool = False


@dataclass
class Slice:
    """`filled` and `once_filled` hold labels."""

    plane: np.ndarray
    filled: frozenset = frozenset()
    once_filled: frozenset = frozenset()

    def speaks_for(self, label):
        return label in self.plane or label in self.once_filled

    def is_drawn(self, label):
        return self.speaks_for(label) and label not in self.filled


class Model:
    """The work as it was opened, the actions since, and the parameters that each tab asks for."""

    def __init__(self):
        self.opened = {target: ({}, set()) for target in ("bar", TRACING)}
        self.actions = {target: [] for target in self.opened}
        self.requests, self.saved_request = [DEFAULT] * 2, None

    def play(self, target):
        """The edited slices by index, and the slices with clicks."""
        (slices, clicked), under = copy.deepcopy(self.opened[target]), {}
        for action in self.actions[target]:
            index, label = action.index, action.label
            if action.under is not None:
                under[index] = action.under
            if action.is_undone:
                continue
            if action.kind == "click":
                clicked.add(index)
                continue
            edited = slices.setdefault(index, Slice(under.get(index, NOTHING[0]).copy()))
            before = edited.plane.copy()
            if action.kind == "draw":
                edited.plane[action.pixels] = label
                changed = before[action.pixels] != label
                edited.filled -= {label} if label and changed.any() else set()
                edited.filled -= set(before[action.pixels]) if label == 0 else set()
            if action.kind == "fill" and not edited.is_drawn(label):
                edited.plane[before == label] = 0
                edited.plane[action.pixels & (edited.plane == 0)] = label
                edited.filled, edited.once_filled = (
                    each | {label} for each in (edited.filled, edited.once_filled)
                )
            is_blank = target == TRACING and not (edited.plane.any() or edited.once_filled)
            if action.kind == "revert" or is_blank:
                del slices[index]
        return slices, clicked

    def request(self, tab):
        """A method that holds work has the same parameters in every tab."""
        if any(self.play("bar")):
            self.requests[tab] = self.saved_request
        return self.requests[tab]

    def shown(self, tab):
        found = {"bar": bar(*self.request(tab), self.play("bar")[1])}
        for name, target, under in (
            ("bar-corrected", "bar", found["bar"]),
            (TRACING, TRACING, NOTHING),
        ):
            if slices := self.play(target)[0]:
                found[name] = under.copy()
                found[name][list(slices)] = [each.plane for each in slices.values()]
        return found

    def areas(self, tab):
        """(pixels, whether filled in) by method, slice and cartilage, for what was looked at."""
        traced = self.play(TRACING)[0]
        return {
            (name, index + 1, part): (
                np.sum(plane == label),
                name == TRACING and label in traced[index].filled,
            )
            for name, labels in self.shown(tab).items()
            for index, plane in enumerate(labels)
            for part, label in LABELS.items()
            if name != TRACING
            or (label in labels and index in traced and traced[index].speaks_for(label))
        }


class TwoTabs(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model, self.owner, self.file, self.as_saved = Model(), next(_owners), None, None
        self.start()

    def start(self):
        self.tabs = [
            open_study(self.file, self.owner)
            if self.file
            else Study(SERIES, owner=self.owner, located=LOCATED)
            for _ in range(2)
        ]
        self.done, self.undone, self.screens = [[], []], [[], []], [None, None]
        for tab, study in enumerate(self.tabs):
            study.choose_methods(["bar"])
            self.look(tab)

    def reach_server(self, tab):
        with self.tabs[tab].up_to_date():
            self.model.request(tab)
        return self.tabs[tab]

    def record(self, tab, target, name, *actions):
        self.model.actions[target] += actions
        self.done[tab].append((target, name, actions))
        self.undone[tab].clear()
        self.edited(tab, target)

    def edited(self, tab, target):
        if target == "bar":
            self.model.saved_request = self.model.requests[tab]
        self.look(tab)

    @rule(tab=TABS)
    def look(self, tab):
        study = self.reach_server(tab)
        self.screens[tab] = {
            name: np.stack([from_runs(runs or "", SHAPE[1:])[0] for runs in described["slices"]])
            for name, each in study.segmentations().items()
            for described in [layer_of(each).described]
        }
        np.testing.assert_equal(self.screens[tab], self.model.shown(tab))

    @rule(tab=TABS, target_=TARGETS, index=SLICES, row=some.integers(0, 3), label=PAINTS)
    def draw(self, tab, target_, index, row, label):
        """On what the tab last saw, which may lack the other's edits."""
        screen = self.screens[tab]
        names = ("bar-corrected", "bar") if target_ == "bar" else (TRACING,)
        seen = next((screen[name] for name in names if name in screen), NOTHING)[index]
        pixels = np.isin(np.indices(SHAPE[1:])[0], (row, row + 1)) & (seen != label)
        if not pixels.any():
            return
        name = stroke(self.reach_server(tab), target_, index, pixels, label, seen)
        action, edited = Action("draw", index, pixels, label), self.model.play(target_)[0]
        if target_ == "bar":
            earlier = [each.under for each in self.model.actions["bar"] if each.index == index]
            if index not in edited or all(under is None for under in earlier):
                action.under = seen
            drawn = np.where(pixels, label, edited[index].plane if index in edited else seen)
            if np.array_equal(drawn, self.model.shown(tab)["bar"][index]):
                action = Action("revert", index)
        self.record(tab, target_, name, action)

    @rule(tab=TABS, target_=TARGETS, index=SLICES, label=PAINTS, has_looked=some.booleans())
    def cross_strokes_and_undo_the_first(self, tab, target_, index, label, has_looked):
        """Too rare by chance, and the case that matters most."""
        self.draw(tab, target_, index, 1, 4)
        if has_looked:
            self.look(1 - tab)
        self.draw(1 - tab, target_, index, 2, label)
        if any(self.done):
            self.undo(tab)

    @rule(tab=TABS, target_=TARGETS, index=SLICES)
    def revert(self, tab, target_, index):
        name = send(self.reach_server(tab), target_, "revert", slice=index)
        self.record(tab, target_, name, Action("revert", index))

    @rule(tab=TABS, index=SLICES)
    def click(self, tab, index):
        name = send(self.reach_server(tab), "bar", "clicks", slice=index, plates=[[[0, 0]]])
        self.record(tab, "bar", name, Action("click", index))

    @rule(tab=TABS)
    def trace_both_ends_and_fill(self, tab):
        for index in 0, 2:
            self.draw(tab, TRACING, index, index, 2)
        self.look(tab)
        slices, actions = self.model.play(TRACING)[0], []
        for label in LABELS.values():
            ends = [slices[i].plane * (slices[i].plane == label) for i in (0, 2) if i in slices]
            is_open = 1 not in slices or not slices[1].is_drawn(label)
            if is_open and len(ends) == 2 and all(end.any() for end in ends):
                actions.append(
                    Action("fill", 1, interpolate_slices(*ends, 1, (1, 1))[0] > 0, label)
                )
        if len(actions) == 2:
            actions[0].pixels &= ~actions[1].pixels
        if actions:
            self.record(tab, TRACING, send(self.tabs[tab], TRACING, "fill", slice=1), *actions)

    @precondition(lambda self: any(self.done))
    @rule(tab=TABS)
    def undo(self, tab):
        tab = tab if self.done[tab] else 1 - tab
        target, name, actions = step = self.done[tab].pop()
        send(self.reach_server(tab), target, "undo", name)
        for action in actions:
            action.is_undone = True
        self.undone[tab].append(step)
        self.edited(tab, target)

    @precondition(lambda self: any(self.undone))
    @rule(tab=TABS)
    def redo(self, tab):
        tab = tab if self.undone[tab] else 1 - tab
        target, name, actions = self.undone[tab].pop()
        send(self.reach_server(tab), target, "redo", name)
        again = [replace(action, is_undone=False) for action in actions]
        self.model.actions[target] += again
        self.done[tab].append((target, name, again))
        self.edited(tab, target)

    @rule(tab=TABS, rows=some.integers(1, 3), region=some.sampled_from(["band", "box"]))
    def choose(self, tab, rows, region):
        study = self.reach_server(tab)
        study.choose_parameters("bar", {"rows": rows})
        study.choose_region(region)
        self.model.requests[tab] = (rows, region)
        self.edited(tab, "bar")

    @rule()
    def restart(self):
        """Parameters come back with the work on them. A file brings back what was discarded."""
        model = self.model
        model.requests = [self.as_saved.requests[0] if self.file else DEFAULT] * 2
        for target in model.actions if self.file else ():
            if not any(model.play(target)):
                model.opened[target], model.actions[target] = self.as_saved.opened[target], []
                if target == "bar":
                    model.saved_request = model.requests[0]
        self.start()

    @rule(tab=TABS)
    def save_and_reopen(self, tab):
        self.file, self.owner = study_bytes(self.reach_server(tab)), next(_owners)
        earlier, model = self.model, Model()
        model.opened = {target: earlier.play(target) for target in earlier.actions}
        model.saved_request = earlier.request(tab)
        model.requests = [model.saved_request] * 2
        self.model, self.as_saved = model, copy.deepcopy(model)
        self.start()

    @rule(tab=TABS)
    def download(self, tab):
        """From a page that may have been open for long: the next look shows the same."""
        with self.tabs[tab].up_to_date():
            files = output_files(self.tabs[tab])
        self.look(tab)
        masks = {
            name.removesuffix(".nii.gz"): nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
            for name, content in files.items()
            if name.endswith(".nii.gz")
        }
        exported = {name: np.asarray(mask.dataobj).T for name, mask in masks.items()}
        np.testing.assert_equal(exported, self.screens[tab])
        areas = {
            (row["method"], int(row["slice"]), row["cartilage"]): (
                int(row["pixels"]),
                row.get("filled") == "True",
            )
            for row in csv.DictReader(io.StringIO(files["areas.csv"].decode("utf-8-sig")))
            if row["cartilage"] in LABELS
        }
        assert areas == self.model.areas(tab)
        made = json.loads(files["run.json"])["methods"]["bar"]
        assert (made["parameters"]["rows"], made["region"]) == self.model.request(tab)

    def teardown(self):
        if sys.exception() is None:
            self.download(0)
            self.download(1)


def test_the_export_is_the_screen_and_the_screen_is_the_model(scenes, monkeypatch):
    def run(scene, parameters, progress):
        return bar(parameters.rows, scene.region, scene.clicks)

    monkeypatch.setitem(METHODS, "bar", replace(METHODS["bar"], run=run, needs_dark_marrow=False))
    quick = settings(
        max_examples=25,
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(TwoTabs, settings=quick)
