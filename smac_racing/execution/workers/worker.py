"""Our side of a dask worker: admission, cancellation, time limits and marks of runs under way."""

from __future__ import annotations

import asyncio
import hashlib
import math
import os
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from distributed import Worker, WorkerPlugin, get_worker
from distributed.core import Status as WorkerStatus
from threadpoolctl import threadpool_limits

from smac_racing.errors import JobError
from smac_racing.execution.supervision import limits
from smac_racing.execution.supervision.supervisor import Cancelled, cancellable, raise_if_cancelled
from smac_racing.execution.workers.crash_blame import RunMarker
from smac_racing.execution.workers.health import Health, health_of
from smac_racing.execution.workers.pool import RunContext
from smac_racing.runs import Outcome, RunRequest
from smac_racing.store.journal import Journal

PLUGIN = "smac-racing"
PAYLOAD = "job.pickle"
SHUTDOWN_SECONDS = 5.0  # left between a run's longest wall time and its worker's end
WALL_PER_CPU = 1.25


class WorkerPayload(NamedTuple):
    """What every worker needs. It goes through the shared folder, which spares the scheduler."""

    context: RunContext
    lacks: Callable[[Any], list[str]]
    variables: dict[str, str | None]  # the client's, so that solvers get the same on every host
    cores_a_solver: int
    local: bool  # the target knows already how many solvers share the memory


class Withdrawn(Exception):
    """This worker will not finish the task."""


class TimeIsUp(Withdrawn):
    """The worker is too near its time limit. The argument is the seconds that the task needs."""


class _Attempt(NamedTuple):
    mark: RunMarker
    cancellation: threading.Event
    over: threading.Event


@dataclass
class _Job:
    payload: WorkerPayload
    health: Health
    end: float  # by time.monotonic
    journals: dict[int, dict[str, Journal]] = field(default_factory=dict)  # by thread
    attempts: dict[Any, _Attempt] = field(default_factory=dict)  # by dask's key

    def cancel_all(self) -> None:
        for each in list(self.attempts.values()):
            each.cancellation.set()
            each.mark.clear()


class _Jobs(WorkerPlugin):
    """dask leaves a cancelled task running, so we tell it to stop."""

    def __init__(self) -> None:
        self.jobs: dict[str, _Job] = {}  # by folder
        self.restore = ExitStack()  # leaves the process as we found it

    def transition(self, key: Any, start: str, finish: str, **kwargs: Any) -> None:
        if (start, finish) == ("executing", "released"):  # plugins are never told "cancelled"
            for job in self.jobs.values():
                if each := job.attempts.get(key):
                    each.cancellation.set()

    def teardown(self, worker: Worker) -> None:
        for job in self.jobs.values():
            job.cancel_all()


async def admit(ours: str, folder: str, checksum: str, dask_worker: Worker) -> Health | str:
    """Install the job in `folder`, or say why this worker cannot run it."""
    # Every version must keep this signature and this answer.
    if (theirs := version("smac-racing")) != ours:
        return f"smac-racing is at version {theirs}, not {ours}"
    job = await asyncio.to_thread(_load, Path(folder), checksum, dask_worker)
    if isinstance(job, str):
        return job
    if PLUGIN not in dask_worker.plugins:
        await dask_worker.plugin_add(plugin=_Jobs(), name=PLUGIN, catch_errors=False)
    plugin = _plugin(dask_worker)
    for killed in [other for other in plugin.jobs if Path(other).parent == Path(folder).parent]:
        plugin.jobs.pop(killed).cancel_all()
    plugin.jobs[folder] = job
    plugin.restore.close()
    plugin.restore.enter_context(threadpool_limits(1))
    for name, value in job.payload.variables.items():
        plugin.restore.callback(_set_variable, name, os.environ.get(name))
        _set_variable(name, value)
    return job.health


async def dismiss(folder: str, dask_worker: Worker) -> None:
    """Forget the job, and return once its solvers have ended."""
    if job := _job(dask_worker, folder):
        del _plugin(dask_worker).jobs[folder]
        job.cancel_all()
        if not _plugin(dask_worker).jobs:
            _plugin(dask_worker).restore.close()
        while job.attempts:
            await asyncio.sleep(0.01)


def attempt(
    folder: str, task: int, slots: int, function: Callable[..., Any], arguments: tuple[Any, ...]
) -> bytes | Withdrawn:
    """The dask task around every function of a job, on a worker that has `slots`.

    Withdrawn is returned, since dask would log it as an error if it were raised.
    """
    worker = get_worker()
    if (job := _job(worker, folder)) is None:  # it restarted at the same address
        return Withdrawn()
    key = worker.get_current_task()
    try:
        mark, cancellation = RunMarker(Path(folder), task), threading.Event()
    except JobError:
        if _job(worker, folder) is None:  # the job has ended meanwhile, and its folder is gone
            return Withdrawn()
        raise
    job.attempts[key] = _Attempt(mark, cancellation, threading.Event())
    context = _WorkerContext(job, mark)
    try:
        if worker.state.tasks[key].state == "cancelled" or _job(worker, folder) is not job:
            return Withdrawn()
        with cancellable(cancellation), limits.memory_of_slot(_memory(worker, job, slots)):
            return bytes(cloudpickle.dumps(function(context, *arguments)))
    except Cancelled:
        return Withdrawn()
    except (SystemExit, KeyboardInterrupt) as stop:  # or dask would end worker after worker
        raise JobError(f"the target or the configurator raised {stop!r}") from stop
    except TimeIsUp as too_late:
        return too_late
    except JobError:
        if cancellation.is_set() or worker.status is not WorkerStatus.running:
            return Withdrawn()
        raise
    finally:
        mark.remove()
        job.attempts.pop(key).over.set()


def await_cancelled(folder: str, key: str) -> None:
    """A task that ends when the cancelled task `key` has let go of its core."""
    if (job := _job(get_worker(), folder)) and (each := job.attempts.get(key)):
        each.cancellation.set()
        each.over.wait()


class _WorkerContext(RunContext):
    def __init__(self, job: _Job, mark: RunMarker) -> None:
        shared = job.payload.context
        journals = job.journals.setdefault(threading.get_ident(), {})
        super().__init__(shared.target, shared.store, shared.shared, journals)
        self.safeguards = shared.safeguards
        self._mark, self._end = mark, job.end
        self._began: float | None = time.monotonic()  # until the first run

    def execute(self, request: RunRequest) -> Outcome:
        return self._mark.guard(request, self._execute_in_time)

    def _execute_in_time(self, request: RunRequest) -> Outcome:
        raise_if_cancelled()
        cap = request.cap if math.isfinite(request.cap) else 0.0  # nothing is known of such a run
        now, needed = time.monotonic(), WALL_PER_CPU * cap + SHUTDOWN_SECONDS
        if now + needed > self._end:
            replay = 0.0 if self._began is None else now - self._began
            raise TimeIsUp(replay + needed)
        self._began = None
        return super().execute(request)


def checksum_of(content: bytes) -> str:
    """Sent through dask, so that whoever can write to the folder cannot have code run."""
    return hashlib.sha256(content).hexdigest()


def _load(folder: Path, checksum: str, worker: Worker) -> _Job | str:
    try:
        content = (folder / PAYLOAD).read_bytes()
    except OSError:
        content = b""
    if checksum_of(content) != checksum or not os.access(folder, os.W_OK):
        return f"cannot read and write {folder.parent.parent}. The output folder must be shared"
    payload: WorkerPayload = pickle.loads(content)
    if problems := payload.lacks(payload.context.target):
        return "; ".join(problems)
    health = health_of(worker)
    return _Job(payload, health, time.monotonic() + health.seconds_left)


def _memory(worker: Worker, job: _Job, slots: int) -> float | None:
    """The memory that goes with a slot: the worker's own limit, or else a share by cores."""
    if job.payload.local:
        return None
    if limit := worker.memory_manager.memory_limit:
        return float(limit) / slots
    solvers = max(slots, job.health.cores // job.payload.cores_a_solver)
    return limits.machine_bytes() / solvers


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _plugin(worker: Worker) -> _Jobs:
    plugin = worker.plugins[PLUGIN]
    assert isinstance(plugin, _Jobs)
    return plugin


def _job(worker: Worker, folder: str) -> _Job | None:
    return _plugin(worker).jobs.get(folder) if PLUGIN in worker.plugins else None
