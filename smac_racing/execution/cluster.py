"""Where a job's workers come from."""

from __future__ import annotations

import logging
import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smac_racing.errors import InputError, JobError
from smac_racing.execution.pool import InlinePool, Pool, Station
from smac_racing.execution.supervisor import close_supervisors

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
FAILED_STARTS = 3
# dask's profilers and frequent self-checks would take CPU from the solvers.
QUIET_DASK = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
}


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Which workers to use. By default, a process for each usable core of this machine."""

    count: int | None = None
    client: Client | None = None
    scheduler: str | None = None  # an address or a scheduler file
    cores_a_solver: int = 1  # 0 for solvers that sleep or run elsewhere
    most_solvers: int | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError(f"the number of workers must be at least 1, not {self.count}")

    @property
    def local(self) -> bool:
        return self.client is None and self.scheduler is None

    def expected_slots(self) -> int:
        """For estimates, before any worker has been seen."""
        return self.local_slots() if self.local else self.count or 1

    def local_slots(self) -> int:
        """How many solvers may run at once on this machine."""
        cores = usable_cores()
        room = cores // self.cores_a_solver if self.cores_a_solver else self.count or cores
        return max(1, min(room, self.count or room, self.most_solvers or room))


def usable_cores() -> int:
    """Counts affinity and container limits."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


@contextmanager
def open_pool(
    workers: Workers, station: Station, lacks: Callable[[Any], list[str]]
) -> Iterator[Pool]:
    """Yield a pool that has at least one slot. `lacks(target)` says what a host is missing."""
    with ExitStack() as stack:
        if workers.local and (slots := workers.local_slots()) < (workers.count or 0):
            log.warning(f"using {slots} of {workers.count} workers: no more solvers fit at once")
        if workers.local and slots == 1:
            from threadpoolctl import threadpool_limits

            stack.callback(close_supervisors)
            stack.enter_context(threadpool_limits(1))
            yield InlinePool(station)
            return

        from smac_racing.execution.dask_pool import DaskPool
        from smac_racing.execution.roster import Roster

        assert station.store is not None, "workers need a folder to share"
        keep_alive = None
        if workers.local:
            client, keep_alive = stack.enter_context(_local_cluster(slots))
            roster = Roster(station.store, cores_a_solver=0)  # `slots` has counted the cores
        else:
            client = workers.client or stack.enter_context(_connect(str(workers.scheduler)))
            most = min(workers.count or math.inf, workers.most_solvers or math.inf)
            roster = Roster(station.store, workers.cores_a_solver, most)
        pool = DaskPool(client, station, roster, lacks=lacks, keep_alive=keep_alive)
        stack.callback(pool.close)
        while not pool.slots():
            pool.wait()
        yield pool


def _connect(scheduler: str) -> Client:
    from distributed import Client

    is_file = "://" not in scheduler and (":" not in scheduler or Path(scheduler).exists())
    if is_file and not Path(scheduler).exists():
        log.info(f"waiting for the scheduler to write {scheduler}")
    try:
        where = {"scheduler_file" if is_file else "address": scheduler}
        return Client(**where, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        remedy = "Check its address and dask's TLS settings"
        raise InputError(
            f"cannot reach the scheduler {scheduler}: {error}", remedy=remedy
        ) from None


@contextmanager
def _local_cluster(count: int) -> Iterator[tuple[Client, Callable[[], None]]]:
    """On loopback, with a throwaway TLS key, so that the machine's other users cannot join."""
    processes = WorkerProcesses([[sys.executable]] * count)  # they import while we do
    try:
        import dask
        from distributed import Client, LocalCluster, Security

        with dask.config.set(QUIET_DASK):
            security = Security.temporary()
            with (
                LocalCluster(
                    n_workers=0,
                    host="127.0.0.1",
                    protocol="tls",
                    security=security,
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                    silence_logs=logging.CRITICAL,
                ) as cluster,
                Client(cluster, security=security, set_as_default=False) as client,
            ):
                processes.connect(cluster.scheduler_address, security)
                try:
                    yield client, processes.keep_alive
                finally:
                    processes.close()
    finally:
        processes.close()


class WorkerProcesses:
    """Workers that end with us, however we die, and need no `__main__` guard in a script."""

    def __init__(self, launchers: Sequence[Sequence[str]]) -> None:
        self._launchers = launchers
        self._greeting = b""
        self._processes = [self._launch(launcher) for launcher in launchers]
        self._failed_starts = 0

    def connect(self, address: str, security: Any) -> None:
        self._greeting = pickle.dumps((sys.path, address, security))
        for process in self._processes:
            self._greet(process)

    def keep_alive(self) -> None:
        """Replace workers that died."""
        for index, process in enumerate(self._processes):
            if (code := process.poll()) is not None:
                self._failed_starts += code > 0
                if self._failed_starts > FAILED_STARTS * len(self._processes):
                    raise JobError(f"workers keep ending with exit code {code}")
                self._hang_up(process)
                self._processes[index] = self._launch(self._launchers[index])
                self._greet(self._processes[index])

    def close(self) -> None:
        for process in self._processes:
            self._hang_up(process)
        deadline = time.monotonic() + 2
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0.0, deadline - time.monotonic()))
            process.kill()
            process.wait()

    @staticmethod
    def _launch(launcher: Sequence[str]) -> subprocess.Popen[bytes]:
        settings = {
            "DASK_" + key.replace(".", "__").replace("-", "_").upper(): str(value)
            for key, value in QUIET_DASK.items()
        }
        return subprocess.Popen(
            [*launcher, "-P", "-m", "smac_racing.execution.local_worker"],
            stdin=subprocess.PIPE,
            stdout=2,  # standard output is for results
            env=ONE_THREAD | settings | os.environ,
            start_new_session=True,  # Ctrl-C is for the client, which then ends them in order
        )

    def _greet(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(self._greeting)
            process.stdin.flush()

    @staticmethod
    def _hang_up(process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.close()
