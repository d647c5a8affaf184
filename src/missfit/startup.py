"""What shortens the seconds in which a command only loads its libraries."""

import contextlib
import gc
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import TypeVar

from missfit.errors import MissfitError

R = TypeVar("R")


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """A block that imports modules. What they build lasts, so the collector is spared it: now, later and at exit."""
    loaded = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()


def _report(work: Callable[[], object], sender: Connection) -> None:
    try:
        sender.send(work())
    except (MissfitError, OSError, KeyboardInterrupt) as error:  # those that the command has words for
        sender.send(error)


@contextlib.contextmanager
def in_background(work: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Begin `work` in a copy of this process, and yield what waits for its result, or raises its error.

    Imports hold Python's lock, so a thread would gain nothing. Where a fork is unsafe, `work` is done when asked for.
    """
    if sys.platform != "linux" or threading.active_count() > 1 or "numpy" in sys.modules:  # NumPy brings threads
        yield work
        return
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)
    process = forking.Process(target=_report, args=(work, sender))
    process.start()
    sender.close()

    def result() -> R:
        if isinstance(found := receiver.recv(), BaseException):
            raise found
        return found

    try:
        yield result
    finally:
        process.join()
