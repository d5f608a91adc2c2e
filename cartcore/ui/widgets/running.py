"""Running methods from a page: the slice on view first, then the whole knee."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import streamlit as st

from cartcore.errors import InputError
from cartcore.methods.registry import METHODS
from cartcore.parameters import Parameters
from cartcore.progress import portion
from cartcore.segmentation import Segmentation
from cartcore.study import Study
from cartcore.study.results import digest_inputs, over_bones
from cartcore.ui.shell import state
from cartcore.ui.visit import current_visit

if TYPE_CHECKING:
    from streamlit.delta_generator import DeltaGenerator


@dataclass(frozen=True)
class Job:
    """A method that a page wants run on the study, and how."""

    study: Study
    method: str
    parameters: Parameters
    region: str = "band"

    @classmethod
    def as_last_run(cls, study: Study, method: str) -> "Job":
        result = study.results.get(method)
        parameters = METHODS[method].parameters.from_values(result.parameters if result else {})
        return cls(study, method, parameters, result.region if result else "band")

    def _inputs(self) -> str:
        if self.study.located is None:
            return f"before the locator, with {self.study.model}"
        scene = self.study.scene(self.method, self.parameters, self.region)
        return digest_inputs(scene, self.parameters)

    @property
    def refusal(self) -> str | None:
        """Why this very job was refused, if it was."""
        inputs, reason = current_visit().memory.get(("refusal", self.method), (None, None))
        return reason if reason and inputs == self._inputs() else None

    def note_refusal(self, error: InputError) -> None:
        current_visit().memory["refusal", self.method] = self._inputs(), str(error)

    @property
    def is_waiting(self) -> bool:
        result = self.study.results.get(self.method)
        return (result is None or result.inputs != self._inputs()) and not self.refusal

    def picture(self) -> Segmentation | None:
        """What to show now: the last result, with the slice on view brought up to date."""
        study = self.study
        if self.method not in study.results:
            return None
        shown, index = study.current(self.method), state.current_slice()
        if not self.is_waiting or index in study.edits.slice_indices(self.method):
            return shown
        try:
            plane = study.preview(self.method, index, self.parameters, self.region)
        except InputError:
            return shown  # the full run that follows reports it
        labels = shown.labels.copy()
        labels[index] = over_bones(plane, study.anatomy.bones[index])
        return replace(shown, labels=labels)


def finish(jobs: Sequence[Job], place: "DeltaGenerator | None" = None) -> None:
    """Run the jobs that are waiting, then draw the page again.

    Without a `place`, the progress bar floats above the page, and so never moves the viewer.
    """
    place = place or st.container(key="floating_progress").empty()
    waiting = [job for job in jobs if job.is_waiting]
    if not waiting:
        return
    with state.progress_bar(place) as progress:
        for done, job in enumerate(waiting):
            share = portion(progress, done / len(waiting), (done + 1) / len(waiting))
            try:
                job.study.run(job.method, job.parameters, job.region, share)
            except InputError as error:
                if job.study.located:
                    job.note_refusal(error)
                    continue
                for stopped in waiting:
                    stopped.note_refusal(error)
                break
    st.rerun()
