"""What a worker says of itself before it gets any task."""

from __future__ import annotations

import math
import os
import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from smac_racing.execution.supervision import allocation
from smac_racing.execution.supervision.control_groups import own_groups
from smac_racing.execution.workers.pool import HOST

if TYPE_CHECKING:
    from distributed import Worker


class Health(NamedTuple):
    name: str
    host: str
    cpus: frozenset[int]  # those it may run on
    cores: int  # how many its `group` may keep busy
    group: str  # equal for a host's workers that share a container's or a batch job's limit
    threads: int
    seconds_left: float
    age_seconds: float
    processor: str
    probe_seconds: float  # a fixed piece of work


def health_of(worker: Worker) -> Health:
    import psutil

    # dask does not keep when a lifetime began, which was no sooner than the worker's process.
    age = time.time() - psutil.Process().create_time()
    return Health(
        name=str(worker.name),
        host=HOST,
        cpus=frozenset(os.sched_getaffinity(0)),
        cores=allocation.usable_cores(),
        group=allocation.batch_job() or own_groups(),
        threads=worker.state.nthreads,
        processor=_processor(),
        probe_seconds=_probe_seconds(),
        seconds_left=min(allocation.seconds_left(), (worker.lifetime or math.inf) - age),
        age_seconds=age,
    )


def _processor() -> str:
    lines: list[str] = []
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def _probe_seconds() -> float:
    def once() -> float:
        started = time.thread_time()
        sorted(n * 7919 % 10007 for n in range(20_000))
        return time.thread_time() - started

    return max(min(once() for _ in range(8)), 1e-6)
