"""Run commands under limits, through one small supervisor process for each calling thread."""

from __future__ import annotations

import os
import select
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from smac_racing.errors import JobError
from smac_racing.execution.supervision.monitor.messages import (
    Command,
    Limits,
    Report,
    receive,
    send,
)

CANCEL_POLL_SECONDS = 0.02

_BOOT = "import sys; sys.path.append(sys.argv.pop(1)); from monitor.main import main; main()"


class Cancelled(Exception):
    """The run was called off, and has no outcome."""


class Interrupted(Exception):
    """Something outside ended the supervisor, so its run says nothing about the solver."""


class _ThreadState(threading.local):
    link: Link | None = None
    events: tuple[threading.Event, ...] = ()


_thread = _ThreadState()
_links: weakref.WeakSet[Link] = weakref.WeakSet()
_links_lock = threading.Lock()


@contextmanager
def cancellable(event: threading.Event) -> Iterator[None]:
    """Inside, setting `event` ends this thread's solver, and its `run` raises Cancelled."""
    outer = _thread.events
    _thread.events = (*outer, event)
    try:
        yield
    finally:
        _thread.events = outer


def raise_if_cancelled() -> None:
    if any(event.is_set() for event in _thread.events):
        raise Cancelled


def pause(seconds: float) -> None:
    """Sleep, unless or until this thread's run is cancelled."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        raise_if_cancelled()
        time.sleep(min(left, CANCEL_POLL_SECONDS))


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Hold a lock that other processes and hosts respect. The wait can be cancelled."""
    from filelock import FileLock

    lock = FileLock(path, blocking=False)
    while not lock.is_locked:
        try:
            lock.acquire()
        except TimeoutError:
            pause(0.02)
    try:
        yield
    finally:
        lock.release()


class Link:
    """Our end of the connection to a supervisor, which ends all its processes when this closes."""

    def __init__(self, connection: socket.socket, wait: Callable[[], object]) -> None:
        self._connection = connection
        self._close = weakref.finalize(self, _hang_up, connection, wait, os.getpid())
        with _links_lock:
            _links.add(self)

    @property
    def open(self) -> bool:
        return self._close.alive

    def close(self) -> None:
        """Returns once the processes have gone."""
        self._close()

    def speaks_within(self, seconds: float) -> bool:
        """Whether it answers or hangs up in this time."""
        if not self.open:
            return True
        poller = select.poll()
        poller.register(self._connection, select.POLLIN)
        return bool(poller.poll(seconds * 1000))

    def ask(self, question: tuple[Any, ...] | None = None) -> Any:
        """Wait for the supervisor's answer. Whatever stops the wait also ends the run."""
        try:
            if question is not None:
                send(self._connection.fileno(), question)
            while not self.speaks_within(CANCEL_POLL_SECONDS if _thread.events else 60):
                raise_if_cancelled()
            return receive(self._connection.fileno())
        except (EOFError, ConnectionError):
            reason = Interrupted if self.open else Cancelled
            self.close()
            raise reason from None
        except BaseException:
            self.close()
            raise

    def __del__(self) -> None:
        self._close()
        self._connection.close()  # not sooner: another thread may be waiting on the descriptor


def _hang_up(connection: socket.socket, wait: Callable[[], object], owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        wait()


def connected_pair() -> tuple[socket.socket, socket.socket]:
    """The two ends of a link."""
    if sys.platform != "linux":
        raise JobError("limits on runs can be enforced on Linux only")
    ends = socket.socketpair()
    for end in ends:
        end.setblocking(True)  # whatever socket.setdefaulttimeout says
    return ends


def start_monitor(
    words: Sequence[str] = (), **options: Any
) -> tuple[Link, subprocess.Popen[bytes]]:
    """Start a supervisor in a session of its own, out of reach of signals to our process group."""
    ours, theirs = connected_pair()
    with theirs:
        arguments = [str(Path(__file__).parent), str(theirs.fileno()), str(os.getpid()), *words]
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _BOOT, *arguments],
            pass_fds=[theirs.fileno(), *options.pop("pass_fds", ())],
            start_new_session=True,
            **options,
        )
    return Link(ours, process.wait), process


def supervise(request: Command, limits: Limits) -> Report:
    """Run a command to its end. Raises Cancelled or Interrupted if it has no result."""
    raise_if_cancelled()
    if _thread.link is None or _thread.link.speaks_within(0):
        _thread.link, _ = start_monitor(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    report = Report(*_thread.link.ask((tuple(request), tuple(limits))))
    if report.error is not None:
        _thread.link = None  # after an error a supervisor exits
    return report


def confirm_undisturbed(seconds: float) -> None:
    """Raise Interrupted if a signal that may have hit the last solver reaches its supervisor."""
    link = _thread.link
    if link is None or not link.open:  # a function's supervisor is gone, so wait for our own end
        pause(seconds)
    elif link.speaks_within(seconds):
        link.close()
        raise Interrupted
    raise_if_cancelled()


def close_supervisors() -> None:
    """End every supervisor of this process. Runs under way raise Cancelled."""
    with _links_lock:
        links = list(_links)
    for link in links:
        link.close()


def _forget_supervisors() -> None:
    """A fork must not talk to its parent's supervisors."""
    global _links_lock
    _links_lock = threading.Lock()
    _thread.link = None


os.register_at_fork(after_in_child=_forget_supervisors)
