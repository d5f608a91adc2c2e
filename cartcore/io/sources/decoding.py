"""Reading many images on all cores, with native decoders kept in child processes."""

import contextlib
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from cartcore.io.sources.refusals import damaged
from cartcore.progress import Progress
from cartcore.threads import thread_count

DECODER_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("decoder_process.py"))]
SECONDS_FOR_ONE_IMAGE = 30.0
Item = TypeVar("Item")


class Decoder:
    """One child process, started when it is first needed. For use by one thread."""

    def __init__(self) -> None:
        self._child: Any = None

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def decode(self, file_name: str, kind: str, *arguments: Any) -> Any:
        if self._child is None:
            self._child = subprocess.Popen(
                DECODER_COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        watchdog = threading.Timer(SECONDS_FOR_ONE_IMAGE, self._child.kill)
        watchdog.start()
        try:
            pickle.dump((kind, arguments), self._child.stdin)
            self._child.stdin.flush()
            return pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise damaged(file_name, "holds an image that cannot be decoded") from None
        finally:
            watchdog.cancel()

    def close(self) -> None:
        if self._child is not None:
            with contextlib.suppress(OSError), self._child:
                self._child.kill()
            self._child.wait()
            self._child = None


def for_each(
    items: Sequence[Item], work: Callable[[Item, Decoder], None], progress: Progress, step: str
) -> None:
    """Do `work` on every item in threads. `progress` is called in the caller's thread alone."""
    with _thread_decoders() as thread_decoder:
        pool = ThreadPoolExecutor(1 if len(items) < 8 else min(thread_count(), 4))
        try:
            for done, _ in enumerate(pool.map(lambda item: work(item, thread_decoder()), items)):
                if done % 8 == 0:
                    progress(done / len(items), step)
        finally:
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _thread_decoders() -> Iterator[Callable[[], Decoder]]:
    decoders: dict[int, Decoder] = {}
    try:
        yield lambda: decoders.setdefault(threading.get_ident(), Decoder())
    finally:
        for started in decoders.values():
            started.close()
