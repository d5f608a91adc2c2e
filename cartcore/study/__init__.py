"""One knee: what was asked for, its results, edits and reference; and saving it."""

from cartcore.study.edits import TRACING
from cartcore.study.measures import REFERENCE
from cartcore.study.results import Result
from cartcore.study.study import Study

__all__ = ["REFERENCE", "TRACING", "Result", "Study"]
