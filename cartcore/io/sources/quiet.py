"""Keeping the file libraries quiet while CartCore uses them, and at no other time."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock, _undo, _users = threading.Lock(), ExitStack(), 0


@contextmanager
def quietly() -> Iterator[None]:
    """Their warnings and logs quote the values that they dislike, patients' names among them.

    Both are settings of the whole process: the first thread in sets them, the last out undoes it.
    """
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _undo.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module=r"(pydicom|highdicom|PIL|openpyxl)\.")
            warnings.filterwarnings("ignore", message=r"The string .* person name")
            logger = logging.getLogger("pydicom")
            _undo.callback(setattr, logger, "disabled", logger.disabled)
            logger.disabled = True
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()
