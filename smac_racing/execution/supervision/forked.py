"""Call a Python function under limits, in a fork that a second fork supervises.

Forking needs no pickling and no `__main__` guard, and unlike multiprocessing it is allowed in a
dask worker.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import IO, NoReturn, TypeVar

from threadpoolctl import ThreadpoolController

from smac_racing.errors import JobError
from smac_racing.execution.supervision.limits import solver_environment
from smac_racing.execution.supervision.monitor.messages import Limits, Report, send
from smac_racing.execution.supervision.monitor.tree import end_with_parent, own_resident_bytes
from smac_racing.execution.supervision.monitor.watch import (
    SHUTDOWN_SIGNALS,
    Alarms,
    Dismissed,
    Lifeline,
    watch,
)
from smac_racing.execution.supervision.supervisor import Link, connected_pair, raise_if_cancelled

T = TypeVar("T")


def call_forked(function: Callable[[], T], limits: Limits) -> tuple[T | None, Report]:
    """What the function returned, if it did, and how its processes ended."""
    raise_if_cancelled()
    ours, theirs = connected_pair()
    pools, owner = _openmp_pools(len(sys.modules)), os.getpid()
    with os.fdopen(os.memfd_create("result"), "w+b") as result:
        with theirs:
            try:
                supervisor = os.fork()
            except OSError as error:
                ours.close()
                raise JobError(f"cannot start a process for the target: {error}") from error
            if not supervisor:
                job = partial(_call, function, pools, result)
                _exit_after(partial(_supervise, job, limits, theirs.fileno(), owner))
        link = Link(ours, partial(_wait_for, supervisor))
        try:
            report = Report(*link.ask())
        finally:
            link.close()
        result.seek(0)
        try:
            return pickle.load(result), report
        except (EOFError, pickle.UnpicklingError):
            return None, report


@lru_cache(maxsize=1)
def _openmp_pools(_modules_loaded: int) -> ThreadpoolController:
    """Finding them is slow, and only an import adds one."""
    return ThreadpoolController().select(user_api="openmp")


def _wait_for(pid: int) -> None:
    with suppress(ChildProcessError):  # the application may ignore SIGCHLD
        os.waitpid(pid, 0)


def _exit_after(action: Callable[[], None]) -> NoReturn:
    """A fork must never return into its parent's code, nor run its exit handlers."""
    code = 1
    try:
        action()
        code = 0
    except BaseException:
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(code)


def _supervise(job: Callable[[], None], limits: Limits, connection: int, owner: int) -> None:
    os.setsid()
    gc.freeze()  # a collection would copy the whole inherited heap, at the function's expense
    alarms, lifeline = Alarms(connection), Lifeline()
    end_with_parent()  # forks hold copies of the connection, so it may never close
    if os.getppid() != owner:
        return

    def enter(stdout: int, stderr: int) -> None:
        os.setpgid(0, 0)
        lifeline.tie(os.getpid())
        os.close(lifeline.ours)
        os.close(connection)
        for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (stdout, 1), (stderr, 2)):
            os.dup2(source, target)
        job()

    def start(stdout: int, stderr: int) -> int:
        pid = os.fork()
        if not pid:
            _exit_after(partial(enter, stdout, stderr))
        with suppress(OSError):  # whichever of the two comes first
            os.setpgid(pid, pid)
        return pid

    with suppress(Dismissed, ConnectionError):
        try:
            report = watch(
                start, limits._replace(inherited_bytes=own_resident_bytes()), alarms, lifeline
            )
        except OSError as error:
            report = Report(error=str(error))
        send(connection, tuple(report))


def _call(function: Callable[[], object], pools: ThreadpoolController, result: IO[bytes]) -> None:
    signal.set_wakeup_fd(-1)
    for number in (*SHUTDOWN_SIGNALS, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    # The inherited objects may hold the parent's unwritten text, or a lock of another thread.
    sys.stdout, sys.stderr = (
        open(stream, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
        for stream in (1, 2)
    )
    multiprocessing.current_process().daemon = False  # so the function may have children
    os.environb.update(solver_environment(1))
    pools.limit(limits=1)  # OpenMP's threads are not forked, and it would wait for them for ever
    value = function()
    sys.stdout.flush()
    pickle.dump(value, result)
    result.flush()
