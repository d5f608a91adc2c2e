"""How long work reports on itself without printing."""

from collections.abc import Callable, Iterator, Sequence

Progress = Callable[[float, str], None]
"""Takes the fraction done (0 to 1) and the step's name. It may raise `Cancelled`."""


def silent(fraction: float, step: str) -> None:
    """Ignore progress."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Map a sub-task's 0 to 1 onto `start` to `end` of the whole."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)


def shares(tasks: Sequence[str], progress: Progress) -> Iterator[tuple[str, Progress]]:
    """Each task with an equal portion."""
    for done, task in enumerate(tasks):
        yield task, portion(progress, done / len(tasks), (done + 1) / len(tasks))
