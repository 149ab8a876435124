"""Watch one run: enforce its limits, read its output and leave nothing of it behind."""

from __future__ import annotations

import fcntl
import os
import resource
import select
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from .messages import Limits, Report
from .output import Stream, printable
from .tree import Process, Tree, adopt_orphans, uses_more_memory, wants_a_core

SHORTEST_POLL_SECONDS = 0.001
LONGEST_POLL_SECONDS = 0.04  # bounds how far memory can grow unseen
SUSPENSION_SECONDS = 1.0  # a poll that is this late means that the job was not running

# What terminals and batch systems send to end a job, or to warn of its end.
SHUTDOWN_SIGNALS = frozenset(
    signal.Signals[f"SIG{name}"] for name in ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "XCPU")
)

Start = Callable[[int, int], int]
"""Given the stdout and stderr to use, start a process in a new group and return its pid."""


class Dismissed(Exception):
    """We are being shut down, so the run has no result."""


class Alarms:
    """Makes this process a supervisor, and waits for whatever needs its attention."""

    def __init__(self, connection: int) -> None:
        adopt_orphans()
        self.dismissed = False
        self._connection = connection
        self._signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (*SHUTDOWN_SIGNALS, signal.SIGCHLD):
            signal.signal(number, self._note)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self.poller = select.poll()
        self.poller.register(self._signals, select.POLLIN)
        self.poller.register(connection, 0)  # a hang-up is always reported

    def _note(self, number: int, _frame: object) -> None:
        self.dismissed |= number != signal.SIGCHLD

    def wait(self, seconds: float | None) -> list[int]:
        """Sleep until a signal, a hang-up or input. Returns the descriptors that have input."""
        ready = []
        for descriptor, event in self.poller.poll(None if seconds is None else seconds * 1000):
            if descriptor == self._signals:
                os.read(descriptor, 4096)
            elif descriptor == self._connection and event & select.POLLHUP:
                self.dismissed = True
                self.poller.unregister(descriptor)
            else:
                ready.append(descriptor)
        return ready


class Lifeline:
    """A pipe by which the kernel kills a process group once this process has died, however.

    The group inherits the reading end, which asks for SIGKILL in place of SIGIO.
    """

    def __init__(self) -> None:
        self._theirs, self.ours = os.pipe()
        os.set_inheritable(self._theirs, True)

    def tie(self, group: int) -> None:
        with suppress(OSError):  # it is a last resort, and some sandboxes lack it
            fcntl.fcntl(self._theirs, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(self._theirs, fcntl.F_SETOWN, -group)
            fcntl.fcntl(self._theirs, fcntl.F_SETFL, os.O_ASYNC)


class _Clock:
    """A run's wall and idle time, less any time for which the job was suspended."""

    def __init__(self) -> None:
        self.wall_seconds = self.idle_seconds = 0.0
        self.suspended = False
        self._last = time.clock_gettime(time.CLOCK_BOOTTIME)

    def advance(self) -> float:
        now = time.clock_gettime(time.CLOCK_BOOTTIME)
        step, self._last = now - self._last, now
        if step > SUSPENSION_SECONDS:
            self.suspended, step = True, LONGEST_POLL_SECONDS
        self.wall_seconds += step
        return step


class _Pipes:
    """A run's stdout and stderr."""

    def __init__(self, alarms: Alarms, streams: tuple[Stream, Stream], stack: ExitStack) -> None:
        self._alarms = alarms
        self._streams: dict[int, Stream] = {}
        self.inlets = []
        for stream in streams:
            outlet, inlet = os.pipe()
            # Holding the inlet open as well spares a wake-up for each end of file.
            stack.callback(os.close, inlet)
            stack.callback(os.close, outlet)
            alarms.poller.register(outlet, select.POLLIN)
            stack.callback(alarms.poller.unregister, outlet)
            self._streams[outlet] = stream
            self.inlets.append(inlet)

    def read(self, seconds: float) -> bool:
        """Wait for at most this long. Returns whether there was output."""
        ready = self._alarms.wait(seconds)
        for outlet in ready:
            self._streams[outlet].feed(os.read(outlet, 1 << 16))
        return bool(ready)


def watch(
    start: Start,
    limits: Limits,
    alarms: Alarms,
    lifeline: Lifeline,
    patterns: tuple[str, ...] = (),
    stdout_file: str | None = None,
) -> Report:
    """Carry out one run. Raises Dismissed, once its processes have gone, if told to stop."""
    with ExitStack() as stack:
        file = None
        if stdout_file is not None:
            file = os.open(stdout_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            stack.callback(os.close, file)
        tail = bytearray()
        stdout, stderr = Stream(patterns, tail, file), Stream(patterns, tail)
        pipes = _Pipes(alarms, (stdout, stderr), stack)
        clock = _Clock()
        tree = Tree(start(*pipes.inlets))
        stack.callback(tree.end)  # in case of an error, such as a full disk
        lifeline.tie(tree.root)
        _add_backstops(tree.root, limits)
        exceeded = _follow(tree, limits, clock, pipes, alarms)
        if not tree.end(pipes.read):
            raise OSError("a process of the run does not end on SIGKILL")
        while pipes.read(0) and not alarms.dismissed:
            pass
    if alarms.dismissed:
        raise Dismissed
    return Report(
        exit_code=tree.exit_code or 0,
        exceeded=exceeded,
        cpu_seconds=tree.cpu_seconds,
        orphan_cpu_seconds=max(0.0, tree.cpu_seconds - tree.root_cpu_seconds),
        wall_seconds=clock.wall_seconds,
        suspended=clock.suspended,
        tail=printable(tail),
        stdout_lines=stdout.finish(),
        stderr_lines=stderr.finish(),
        stdout_saved=stdout.saved,
    )


def _add_backstops(pid: int, limits: Limits) -> None:
    """What the kernel should do if the supervisor is too late, or dead."""
    with suppress(OSError), open(f"/proc/{pid}/oom_score_adj", "wb", 0) as file:  # noqa: PTH123
        file.write(b"1000")
    soft, hard = resource.getrlimit(resource.RLIMIT_CPU)
    if soft == resource.RLIM_INFINITY and limits.cpu_seconds < 1e9:
        with suppress(OSError):  # only the soft limit, since a wrapper may set its own
            resource.prlimit(pid, resource.RLIMIT_CPU, (int(limits.cpu_seconds * 1.1) + 10, hard))


def _follow(tree: Tree, limits: Limits, clock: _Clock, pipes: _Pipes, alarms: Alarms) -> str | None:
    """Wait until the first process ends or a limit is passed, and name that limit."""
    surveyed_at = 0.0
    due = _interval(limits, tree, clock, [])
    while not alarms.dismissed:
        pipes.read(max(0.0, due - clock.wall_seconds))
        clock.advance()
        tree.reap()
        if tree.exit_code is not None:
            break
        if clock.wall_seconds < due:
            continue
        cpu_before = tree.cpu_seconds
        processes = tree.survey()
        off_core = clock.wall_seconds - surveyed_at - (tree.cpu_seconds - cpu_before)
        if off_core > 0 and not wants_a_core(processes):
            clock.idle_seconds += off_core
        clock.suspended |= any(process.state == b"T" for process in processes)
        if exceeded := _exceeded(limits, tree, clock, processes):
            return exceeded
        surveyed_at = clock.wall_seconds
        due = surveyed_at + _interval(limits, tree, clock, processes)
    return None


def _exceeded(limits: Limits, tree: Tree, clock: _Clock, processes: list[Process]) -> str | None:
    if tree.cpu_seconds >= limits.cpu_seconds:
        return "cpu"
    if clock.wall_seconds >= limits.wall_seconds:
        return "wall"
    if clock.idle_seconds >= limits.idle_seconds:
        return "idle"
    allowed_bytes = limits.memory_bytes + limits.inherited_bytes
    return "memory" if uses_more_memory(processes, allowed_bytes) else None


def _interval(limits: Limits, tree: Tree, clock: _Clock, processes: list[Process]) -> float:
    """How long the run needs, at least, to reach a time limit."""
    threads = max(2, sum(process.threads for process in processes))
    cpu_left = (limits.cpu_seconds - tree.cpu_seconds) / threads
    soonest = min(cpu_left, limits.wall_seconds - clock.wall_seconds, LONGEST_POLL_SECONDS)
    # Surveying many threads is slow, so hurry only when the limit is near in any case.
    unhurried = min(LONGEST_POLL_SECONDS, 0.002 * tree.cpu_seconds)
    return max(soonest, unhurried, SHORTEST_POLL_SECONDS)
