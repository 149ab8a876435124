"""Our side of a dask worker: checks, cancellation, time limits and marks of runs under way."""

from __future__ import annotations

import json
import math
import os
import platform
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from dask.system import CPU_COUNT
from distributed import Worker, WorkerPlugin, get_worker
from distributed.core import Status as WorkerStatus

from smac_racing.errors import JobError
from smac_racing.execution.journal import Journal, writing
from smac_racing.execution.pool import HOST, Request, Station
from smac_racing.execution.supervisor import Cancelled, cancellable, raise_if_cancelled
from smac_racing.runs import Outcome, Status

PLUGIN = "smac-racing"
SHUTDOWN_SECONDS = 5.0  # left between a run's longest wall time and its worker's end
WALL_PER_CPU = 1.25
LETHAL = "this configuration was running each time a worker died, so it is no longer run"


class Health(NamedTuple):
    """What a worker says of itself before it gets any task."""

    problems: list[str]
    host: str
    cpus: frozenset[int]  # those it may run on
    cores: int  # how many it may keep busy, given its container's limit
    threads: int
    processor: str
    probe_seconds: float  # a fixed piece of work


class Withdrawn(Exception):
    """This worker will not finish the task, through no fault of the configuration."""


@dataclass
class _Job:
    station: Station
    marks: Path
    seats: threading.Semaphore
    journals: dict[int, dict[str, Journal]] = field(default_factory=dict)  # by thread


class _Jobs(WorkerPlugin):
    """dask leaves a cancelled task running, so we tell it to stop."""

    def __init__(self) -> None:
        self.jobs: dict[Path, _Job] = {}
        self.cancellations: dict[Any, threading.Event] = {}

    def transition(self, key: Any, start: str, finish: str, **kwargs: Any) -> None:
        if finish == "cancelled" and key in self.cancellations:
            self.cancellations[key].set()

    def teardown(self, worker: Worker) -> None:
        for cancellation in list(self.cancellations.values()):
            cancellation.set()


def examine(
    station: Station, marks: Path, lacks: Callable[[Any], list[str]], ours: str, dask_worker: Worker
) -> Health:
    problems = lacks(station.target)
    if (theirs := version("smac-racing")) != ours:
        problems.append(f"smac-racing is at version {theirs}, not {ours}")
    if not os.access(marks, os.W_OK):
        problems.append(f"cannot write to {marks.parent.parent}; the output folder must be shared")
    cpus = frozenset(os.sched_getaffinity(0))
    threads = dask_worker.state.nthreads
    return Health(problems, HOST, cpus, CPU_COUNT, threads, _processor(), _probe_seconds())


async def install(station: Station, marks: Path, slots: int, dask_worker: Worker) -> None:
    if PLUGIN not in dask_worker.plugins:
        await dask_worker.plugin_add(plugin=_Jobs(), name=PLUGIN, catch_errors=False)
    jobs = _jobs(dask_worker).jobs
    for killed in [other for other in jobs if other.parent == marks.parent]:
        del jobs[killed]
    jobs[marks] = _Job(station, marks, threading.Semaphore(slots))


def uninstall(marks: Path, dask_worker: Worker) -> None:
    if PLUGIN in dask_worker.plugins:
        _jobs(dask_worker).jobs.pop(marks, None)


def attempt(marks: Path, task: int, function: Callable[..., Any], arguments: Any) -> Any:
    """The dask task around every function of a job."""
    worker = get_worker()
    if PLUGIN not in worker.plugins or (job := _jobs(worker).jobs.get(marks)) is None:
        raise Withdrawn  # it restarted at the same address
    cancellations, key = _jobs(worker).cancellations, worker.get_current_task()
    cancellations[key] = cancellation = threading.Event()
    if worker.state.tasks[key].state == "cancelled":
        cancellation.set()
    journals = job.journals.setdefault(threading.get_ident(), {})
    shared = job.station
    station = _WorkerStation(
        shared.target, shared.store, shared.shared, journals, marks / str(task)
    )
    try:
        with job.seats, cancellable(cancellation):
            return function(station, *arguments)
    except Cancelled:
        raise Withdrawn from None
    except JobError:
        if worker.status is not WorkerStatus.running:
            raise Withdrawn from None
        raise
    finally:
        del cancellations[key]
        with suppress(OSError):
            station.mark.unlink()


@dataclass
class _WorkerStation(Station):
    mark: Path = Path()  # names the run under way, and is left behind if the worker dies

    def execute(self, request: Request) -> Outcome:
        raise_if_cancelled()
        if (self.mark.parent / request.config_id).exists():
            return Outcome(Status.CRASHED, 0.0, output=LETHAL)
        _make_sure_of_time(request.cap)
        with writing(self.mark):
            self.mark.write_text(json.dumps(request[:3]))
        return super().execute(request)


def _make_sure_of_time(cap: float) -> None:
    """Retire rather than start a run that could outlast this worker."""
    worker = get_worker()
    end = float(os.environ.get("SLURM_JOB_END_TIME", math.inf))
    if worker.lifetime:
        end = min(end, worker.start_time + worker.lifetime)
    needed = WALL_PER_CPU * cap + SHUTDOWN_SECONDS
    if math.isinf(cap) or time.time() + needed < end:
        return
    if needed > end - worker.start_time:
        raise JobError(
            f"a run may need {needed:.0f} s, but the worker on {HOST} lives for only "
            f"{end - worker.start_time:.0f} s. Give workers more time, and repeat the command"
        )
    raise TimeIsUp


class TimeIsUp(Withdrawn):
    """The worker is too near its time limit, and should get no more tasks."""


def _jobs(worker: Worker) -> _Jobs:
    plugin = worker.plugins[PLUGIN]
    assert isinstance(plugin, _Jobs)
    return plugin


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _probe_seconds() -> float:
    def once() -> float:
        started = time.thread_time()
        sorted(n * 7919 % 10007 for n in range(20_000))
        return time.thread_time() - started

    return min(once() for _ in range(5))
