"""A clean stop on Ctrl-C."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any


class Work:
    """Jobs that one call waits for. Ctrl-C reaches only the main thread, so the others ask here."""

    is_abandoned = False


CURRENT: ContextVar[Work | None] = ContextVar("work", default=None)


def end_if_abandoned() -> None:
    """End this thread's job if nothing waits for it any more."""
    if (work := CURRENT.get()) and work.is_abandoned:
        raise RuntimeError("The call that started this job has ended")


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the end of a short block. A second press goes straight through.

    numba runs some Python as it takes in a Generator or hands back a tuple of arrays. If that is
    interrupted, the first crashes the process, and the second raises SystemError.
    """
    end_if_abandoned()
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    presses = []

    def hold(number: int, frame: Any) -> None:
        presses.append((number, frame))
        signal.signal(signal.SIGINT, handler)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        for press in presses:
            handler(*press)
