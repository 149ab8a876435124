"""All descendants of this process: measure them, reap them and end them."""

from __future__ import annotations

import ctypes
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

CLOSING_SECONDS = 1.0  # from SIGTERM to SIGKILL, for a solver that handles SIGTERM
FAREWELL_CPU_SECONDS = 0.1  # a solver that computes for longer is not leaving
UNKILLABLE_SECONDS = 30.0  # freeing a huge heap takes a while; a dead file server takes for ever

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None, use_errno=True)
_TICKS = os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_KERNEL_LISTS_CHILDREN = os.access(f"/proc/self/task/{os.getpid()}/children", os.R_OK)


class Process(NamedTuple):
    pid: int
    group: int
    state: bytes
    cpu_seconds: float
    reaped_cpu_seconds: float
    threads: int
    resident_bytes: int
    handles_sigterm: bool


def adopt_orphans() -> None:
    """Become the parent of every orphan below, so that no fork or new session leaves the tree."""
    if _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def end_with_parent() -> None:
    """Ask for SIGTERM when the thread that forked this process ends."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)


def own_resident_bytes() -> int:
    return int(_read("/proc/self/statm").split()[1]) * _PAGE_BYTES


class Tree:
    """The processes of one run, which began with `root`."""

    def __init__(self, root: int) -> None:
        self.root = root
        self.exit_code: int | None = None
        self.cpu_seconds = self.root_cpu_seconds = 0.0
        self._reaped_seconds = 0.0
        self._seen_seconds = 0.0
        self._last_seen: dict[int, float] = {}

    def reap(self) -> bool:
        """Collect the dead. Returns whether any process is left."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            self._reaped_seconds += usage.ru_utime + usage.ru_stime
            self.cpu_seconds = max(self.cpu_seconds, self._reaped_seconds)
            if pid == self.root and self.exit_code is None:
                self.exit_code = os.waitstatus_to_exitcode(status)
                self.root_cpu_seconds = usage.ru_utime + usage.ru_stime

    def survey(self) -> list[Process]:
        """The processes as they are now. Brings `cpu_seconds` up to date."""
        processes = list(_descendants())
        counted = self._reaped_seconds
        for process in processes:
            counted += process.cpu_seconds + process.reaped_cpu_seconds
            # The kernel forgets the CPU time of children whose parent ignores SIGCHLD.
            self._seen_seconds += max(0, process.cpu_seconds - self._last_seen.get(process.pid, 0))
            self._last_seen[process.pid] = process.cpu_seconds
        self.cpu_seconds = max(self.cpu_seconds, counted, self._seen_seconds)
        return processes

    def end(self, pause: Callable[[float], object] = time.sleep, *, patient: bool = True) -> bool:
        """SIGTERM, then SIGKILL. Returns whether every process has gone."""
        if not self.reap():
            return True
        processes = self.survey()
        _signal(processes, signal.SIGTERM)
        if patient and any(process.handles_sigterm for process in processes):
            _signal(processes, signal.SIGCONT)
            deadline = time.monotonic() + CLOSING_SECONDS
            allowed = self.cpu_seconds * 1.01 + FAREWELL_CPU_SECONDS
            while self.reap() and time.monotonic() < deadline and self.cpu_seconds < allowed:
                pause(0.005)
                self.survey()
        deadline = time.monotonic() + UNKILLABLE_SECONDS
        while self.reap():
            if time.monotonic() > deadline:
                return False
            _signal(self.survey(), signal.SIGKILL)
            pause(0.002)
        return True


def wants_a_core(processes: list[Process]) -> bool:
    """Whether any thread is running or ready to. A process's state is only its first thread's."""
    return any(process.state == b"R" for process in processes) or any(
        _stat(f"{process.pid}/task/{task}")[:1] == [b"R"]
        for process in processes
        for task in _tasks(process.pid, process.threads)[1:]
    )


def uses_more_memory(processes: list[Process], limit_bytes: float) -> bool:
    """Whether they are over the limit, counting a page that several of them share once."""
    sizes = [process.resident_bytes for process in processes]
    if sum(sizes) <= limit_bytes:
        return False
    if max(sizes) > limit_bytes:
        return True
    return sum(map(_proportional_bytes, processes)) > limit_bytes  # slow, so only to confirm


def _proportional_bytes(process: Process) -> int:
    _, found, rest = _read(f"/proc/{process.pid}/smaps_rollup").partition(b"\nPss:")
    if found:
        return int(rest.split(maxsplit=1)[0]) * 1024
    again = _process(process.pid)  # it has just ended, or it hides its maps
    return again.resident_bytes if again else 0


def _signal(processes: list[Process], number: int) -> None:
    # A signal to a group also reaches the children that were forked since the survey.
    ours = os.getpgrp()
    for target in {
        process.pid if process.group == ours else -process.group for process in processes
    }:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)


def _descendants() -> Iterator[Process]:
    """Parents come first, so a child that is reaped meanwhile is never counted twice."""
    children = _listed_children if _KERNEL_LISTS_CHILDREN else _scan_for_children()
    waiting, seen = children(os.getpid(), 1), set()
    while waiting:
        pid = waiting.pop()
        if pid not in seen and (process := _process(pid)):
            seen.add(pid)
            yield process
            waiting += children(pid, process.threads)


def _tasks(pid: int, threads: int) -> list[str]:
    if threads > 1:
        with suppress(OSError):
            return os.listdir(f"/proc/{pid}/task")  # noqa: PTH208
    return [str(pid)]


def _listed_children(pid: int, threads: int) -> list[int]:
    listed = (_read(f"/proc/{pid}/task/{task}/children") for task in _tasks(pid, threads))
    return [int(child) for children in listed for child in children.split()]


def _scan_for_children() -> Callable[[int, int], list[int]]:
    """For kernels built without CONFIG_PROC_CHILDREN."""
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
        if fields := _stat(pid):
            children.setdefault(int(fields[1]), []).append(pid)
    return lambda pid, _threads: children.pop(pid, [])


def _process(pid: int) -> Process | None:
    fields = _stat(pid)
    if not fields or fields[0] == b"X" or int(fields[2]) <= 0:  # being reaped: it has no group
        return None
    try:
        cpu_seconds = time.clock_gettime(~pid << 3 | 2)  # clock_getcpuclockid(3): finer than ticks
    except OSError:
        cpu_seconds = (int(fields[11]) + int(fields[12])) / _TICKS
    blocked_or_caught = int(fields[29]) | int(fields[31])
    pages = int(fields[21])
    if fields[0] == b"Z":  # the first thread has ended, and only the others know of the memory
        others = (_stat(f"{pid}/task/{task}") for task in _tasks(pid, int(fields[17])))
        pages = max((int(each[21]) for each in others if each), default=0)
    return Process(
        pid=pid,
        group=int(fields[2]),
        state=fields[0],
        cpu_seconds=cpu_seconds,
        reaped_cpu_seconds=(int(fields[13]) + int(fields[14])) / _TICKS,
        threads=int(fields[17]),
        resident_bytes=pages * _PAGE_BYTES,
        handles_sigterm=bool(blocked_or_caught >> (signal.SIGTERM - 1) & 1),
    )


def _stat(pid: int | str) -> list[bytes]:
    """The fields of proc_pid_stat(5) from the third on. The second, a name, can hold anything."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError:
        return b""
