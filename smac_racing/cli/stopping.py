"""Ctrl-C, SIGTERM and SIGHUP stop a command in the same, orderly way."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

REPEAT_SECONDS = 1.0


class Stopped(KeyboardInterrupt):
    """Its argument is the signal's number."""


@contextmanager
def stoppable() -> Iterator[None]:
    """A finaliser or an import can swallow the exception, so it is raised until it gets through."""
    with ExitStack() as restore:

        def stop(number: int, frame: FrameType | None) -> None:
            def insist(alarm: int, frame: FrameType | None) -> None:
                if not _cleaning_up():
                    raise Stopped(number)

            restore.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, insist))
            restore.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, REPEAT_SECONDS, REPEAT_SECONDS)
            raise Stopped(number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # nohup has its say
                restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


def _cleaning_up() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, Stopped):
        error = error.__context__
    return error is not None
