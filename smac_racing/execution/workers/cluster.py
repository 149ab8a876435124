"""Where a job's workers come from."""

from __future__ import annotations

import logging
import math
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smac_racing.errors import InputError, JobError
from smac_racing.execution.supervision.allocation import slurm_nodes, usable_cores, whole_cores
from smac_racing.execution.supervision.limits import thread_variables
from smac_racing.execution.supervision.supervisor import close_supervisors
from smac_racing.execution.workers.pool import InlinePool, Pool, RunContext, Slot
from smac_racing.execution.workers.slots import SlotTable
from smac_racing.execution.workers.worker_processes import WorkerProcesses, worker_command
from smac_racing.store.documents import UNDER_WAY

if TYPE_CHECKING:
    from distributed import Client

    from smac_racing.execution.workers.admission import Tend
    from smac_racing.execution.workers.dask_pool import DaskPool

log = logging.getLogger(__name__)

SET_BY_DASK = "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"  # on its workers, but not for our solvers


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Which workers to use. By default, a process for each usable core of this machine."""

    count: int | None = None
    client: Client | None = None
    scheduler: str | None = None  # an address or a scheduler file
    batch_system: str | None = None  # as dask-jobqueue names it
    cores_a_solver: int = 1  # 0 for solvers that sleep or run elsewhere
    most_solvers: int | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError(f"the number of workers must be at least 1, not {self.count}")
        if self.client is not None and self.client.asynchronous:
            raise InputError("the dask client must not be an asynchronous one")
        if self.batch_system and not self.count and not self.in_allocation:
            remedy = "Add --workers N"
            raise InputError("--cluster must know how many solvers to run at once", remedy=remedy)

    @property
    def local(self) -> bool:
        return self.client is None and self.scheduler is None and self.batch_system is None

    @property
    def parallel(self) -> bool:
        return not self.local or self.local_slots() > 1

    @property
    def in_allocation(self) -> bool:
        return self.batch_system == "slurm" and bool(slurm_nodes())

    @property
    def most_slots(self) -> float:
        return min(self.count or math.inf, self.most_solvers or math.inf)

    @property
    def threads(self) -> int:
        return max(1, self.cores_a_solver)

    def planned_slots(self) -> int | None:
        """How many solvers will run at once; None if only the workers can tell."""
        if self.local:
            return self.local_slots()
        if self.in_allocation:
            return sum(self.slots_by_node())
        return int(self.most_slots) if self.count else None

    def expected_slots(self) -> int:
        """For estimates, before any worker has been seen."""
        return self.planned_slots() or 1

    def local_slots(self) -> int:
        """How many solvers may run at once on this machine."""
        cores = usable_cores() if self.count else whole_cores()
        room = cores // self.cores_a_solver if self.cores_a_solver else self.count or cores
        return max(1, int(min(room, self.most_slots)))

    def slots_by_node(self) -> list[int]:
        """How many solvers each node of our Slurm allocation gets."""
        slots: list[int] = []
        for cores in slurm_nodes():
            slots.append(int(min(cores // self.threads, self.most_slots - sum(slots))))
        if not any(slots):
            cause = f"no node of this allocation has the {self.threads} cores that a solver needs"
            raise InputError(cause)
        return slots


@contextmanager
def open_pool(
    workers: Workers, context: RunContext, lacks: Callable[[Any], list[str]]
) -> Iterator[Pool]:
    """`lacks(target)` says what a host is missing. Workers start when a run first needs one."""
    with ExitStack() as stack:
        if context.store is not None:
            clear = partial(shutil.rmtree, context.store.folder / UNDER_WAY, ignore_errors=True)
            clear()
            stack.callback(clear)
        planned = workers.planned_slots()
        if planned and planned < (workers.count or 0):
            log.warning(f"using {planned} of {workers.count} workers: no more solvers fit at once")
        if workers.local and planned == 1:
            from threadpoolctl import threadpool_limits

            stack.callback(close_supervisors)
            stack.enter_context(threadpool_limits(1))
            yield InlinePool(context)
        else:
            yield _PoolOnDemand(workers, context, lacks, stack)


class _PoolOnDemand:
    """A DaskPool that is opened on first use, and closed with `stack`."""

    def __init__(
        self,
        workers: Workers,
        context: RunContext,
        lacks: Callable[[Any], list[str]],
        stack: ExitStack,
    ) -> None:
        assert context.store is not None, "workers need a folder to share"
        self.store = context.store
        self._workers, self._context, self._lacks, self._stack = workers, context, lacks, stack
        cores = 0 if workers.local else workers.cores_a_solver  # `local_slots` has counted them
        self._slot_table = SlotTable(context.store, cores, workers.most_slots)

    def size(self) -> int:
        if planned := self._workers.planned_slots():
            return planned
        slots = self._pool.await_slots()
        log.info(
            f"The cluster has {slots} slot(s) now. If more are to come, say so with --workers."
        )
        return slots

    def slots(self) -> Sequence[Slot]:
        return self._slot_table.slots

    def speed_class(self, host: str) -> str:
        return self._slot_table.speed_class(host)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    @cached_property
    def _pool(self) -> DaskPool:
        workers = self._workers
        client, tend = self._stack.enter_context(_cluster(workers, self._slot_table.store.folder))

        from smac_racing.execution.workers.dask_pool import DaskPool
        from smac_racing.execution.workers.worker import WorkerPayload

        variables = {name: os.environ.get(name) for name in SET_BY_DASK} | {
            os.fsdecode(name): os.fsdecode(value)
            for name, value in thread_variables(workers.threads).items()
        }
        payload = WorkerPayload(
            self._context, self._lacks, variables, workers.threads, workers.local
        )
        return self._stack.enter_context(closing(DaskPool(client, payload, self._slot_table, tend)))


@contextmanager
def _cluster(workers: Workers, folder: Path) -> Iterator[tuple[Client, Tend | None]]:
    if workers.client is not None:
        yield workers.client, None
    elif workers.scheduler is not None:
        from smac_racing.execution.workers.schedulers import connect

        with connect(workers.scheduler) as client:
            yield client, None
    elif workers.local or workers.in_allocation:
        own = _local_cluster(workers.local_slots()) if workers.local else _allocation(workers)
        with own as (client, keep_alive):
            yield client, partial(_tend_processes, keep_alive)
    else:
        with _batch_jobs(workers, folder) as (client, tend):
            yield client, tend


def _tend_processes(keep_alive: Callable[[], None], present: Set[str], spent: Set[str]) -> None:
    if spent and spent == present:
        raise JobError(
            "too little of this allocation's time is left for the next run. Repeat the command in "
            "a new one to resume"
        )
    keep_alive()


@contextmanager
def _local_cluster(count: int) -> Iterator[tuple[Client, Callable[[], None]]]:
    """On loopback, with a throwaway TLS key, so that the machine's other users cannot join.

    Yields the client, and a function that replaces the workers that have died.
    """
    with closing(WorkerProcesses([worker_command()] * count)) as processes:  # they import with us
        from distributed import Security

        from smac_racing.execution.workers.schedulers import LOOPBACK

        # A dead worker's socket tells on it, and a silent one may only be busy in a C library.
        options = {"host": LOOPBACK, "worker_ttl": "365 days"}
        with _serving(processes, Security.temporary(), options) as client:
            yield client, processes.keep_alive


@contextmanager
def _allocation(workers: Workers) -> Iterator[tuple[Client, Callable[[], None]]]:
    from smac_racing.execution.workers.schedulers import configured_security, network_options

    step = "srun", "--overlap", "--export=ALL", "--nodes=1", "--ntasks=1", "--ntasks-per-node=1"
    commands = [
        [*step, f"--relative={node}", f"--cpus-per-task={cores}", *worker_command(slots)]
        for node, (cores, slots) in enumerate(
            zip(slurm_nodes(), workers.slots_by_node(), strict=True)
        )
        if slots
    ]
    log.info(f"Starting workers on {len(commands)} node(s) of this Slurm allocation.")
    with (
        closing(WorkerProcesses(commands)) as processes,
        _serving(processes, configured_security(), network_options("slurm")) as client,
    ):
        yield client, processes.keep_alive


@contextmanager
def _serving(
    processes: WorkerProcesses, security: Any, options: Mapping[str, Any]
) -> Iterator[Client]:
    from smac_racing.execution.workers.schedulers import own_scheduler

    with own_scheduler(security, options) as (client, address), closing(processes):
        processes.connect(address, security)
        yield client


@contextmanager
def _batch_jobs(workers: Workers, folder: Path) -> Iterator[tuple[Client, Tend]]:
    from smac_racing.execution.workers.batch_queue import BatchQueue, JobShape
    from smac_racing.execution.workers.schedulers import (
        configured_security,
        network_options,
        own_scheduler,
    )

    shape = JobShape.configured(str(workers.batch_system), workers.threads)
    security = configured_security()
    solvers = int(workers.most_slots)
    with (
        own_scheduler(security, network_options(shape.system)) as (client, address),
        closing(BatchQueue(shape, solvers, address, security, folder)) as queue,
    ):
        yield client, queue.tend
