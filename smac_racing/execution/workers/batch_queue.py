"""Workers in batch jobs that dask-jobqueue writes and submits, replaced when they end."""

from __future__ import annotations

import asyncio
import logging
import math
import re
import shlex
import shutil
import sys
import time
from collections.abc import Set
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

import dask
from distributed import Security

from smac_racing.errors import InputError, JobError
from smac_racing.execution.supervision.allocation import END_VARIABLE, walltime_seconds
from smac_racing.execution.workers.batch_listing import LISTERS, listed_jobs
from smac_racing.execution.workers.worker_processes import WORKER_ENVIRONMENT
from smac_racing.files import writing
from smac_racing.store.documents import UNDER_WAY

log = logging.getLogger(__name__)

ABSENCE_SECONDS = 120.0  # time enough for a nanny to restart its worker
RETRY_SECONDS = 60.0
LISTING_SECONDS = 60.0  # between two looks at the queue, whose controller serves everyone
MISSED_LISTINGS = 2  # in a row, since a new job may be listed late
FAILED_STARTS = 3  # for each job that is wanted, since a worker last joined
PLACED = re.compile(r"(^| )--(host|interface|listen-address)\b")
OWN_ADDRESS = (
    "import sys; from smac_racing.execution.workers.schedulers import address_towards; "
    "print(address_towards(sys.argv[1]))"
)
# dask's nanny would have the C library return memory at once, which slows a Python target.
PLAIN_MALLOC = {"DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON": "{'MALLOC_TRIM_THRESHOLD_': None}"}


@dataclass(frozen=True)
class JobShape:
    """One batch job, by dask's configuration for that system."""

    system: str
    job_class: Any
    cores: int
    solvers: int
    seconds: float

    @classmethod
    def configured(cls, system: str, cores_a_solver: int) -> JobShape:
        job_class = getattr(import_module(f"dask_jobqueue.{system}"), f"{system.upper()}Job")
        key = f"jobqueue.{system}"
        if shutil.which(command := job_class.submit_command) is None:
            remedy = "Run this on a host from which jobs can be submitted"
            raise InputError(f"--cluster {system} needs the command {command}", remedy=remedy)
        if dask.config.get(f"{key}.memory") is None:
            variable = f"DASK_JOBQUEUE__{system.upper()}__MEMORY"
            remedy = f"Set it in ~/.config/dask/jobqueue.yaml, or export {variable}=4GB"
            raise InputError(f"dask's {key}.memory, a job's memory, is not set", remedy=remedy)
        cores = dask.config.get(f"{key}.cores") or cores_a_solver
        if not isinstance(cores, int) or cores < cores_a_solver:
            raise InputError(
                f"dask's {key}.cores is {cores!r}, but a solver needs {cores_a_solver}"
            )
        walltime = dask.config.get(f"{key}.walltime")
        try:
            seconds = math.inf if walltime is None else walltime_seconds(system, str(walltime))
        except ValueError as error:
            raise InputError(
                f"dask's {key}.walltime: {error}", remedy="Write it as '12:00:00'"
            ) from None
        return cls(system, job_class, cores, cores // cores_a_solver, seconds)

    def corrections(self) -> dict[str, Any]:
        """Arguments for the job class, where its own header would not give a job of this shape."""
        if self.system == "lsf" and math.isfinite(self.seconds):  # bsub takes no seconds
            return {"walltime": "{:02}:{:02}".format(*divmod(math.ceil(self.seconds / 60), 60))}
        if self.system != "sge":
            return {}
        given = list(dask.config.get("jobqueue.sge.job-extra-directives") or ())
        words = " ".join(given).split()
        # A queue may ignore the script's first line, and run it under csh.
        needed = ["-S /bin/bash", *[f"-pe smp {self.cores}"] * (self.cores > 1)]
        missing = [each for each in needed if each.split()[0] not in words]
        return {"job_extra_directives": missing + given}


@dataclass
class _Job:
    job: Any
    submission: Future[None]
    last_seen: float = math.inf  # when it last had a worker
    missed_listings: int = 0


class BatchQueue:
    """Keeps enough jobs queued or running for so many `solvers`."""

    def __init__(
        self, shape: JobShape, solvers: int, address: str, security: Security, folder: Path
    ) -> None:
        self._shape, self._address = shape, address
        self._wanted = math.ceil(solvers / shape.solvers)
        self._notes = folder / UNDER_WAY / "batch"
        self._logs = self._setting("log-directory")
        if self._logs is None and shlex.quote(str(folder)) == str(folder):  # dask quotes nothing
            self._logs = str(folder / "worker-logs")
        with writing(self._notes):
            self._notes.mkdir(mode=0o700, parents=True)
            self._arguments = _worker_arguments(security, self._notes)
        self._arguments += self._setting("worker-extra-args") or ()
        if not self._setting("interface") and not PLACED.search(
            " ".join(map(str, self._arguments))
        ):
            python = self._setting("python") or sys.executable
            self._arguments += ["--host", f'"$({python} -c {shlex.quote(OWN_ADDRESS)} {address})"']
        self._clerk = ThreadPoolExecutor(1)  # a controller can take seconds over each command
        self._jobs: dict[str, _Job] = {}
        self._numbers = count(1)
        self._failed_starts = 0
        self._not_before = 0.0
        self._accepted = False
        self._listing: tuple[list[str], Future[dict[str, str] | None]] | None = None
        self._next_listing = 0.0
        self._ever_listed = False
        self._obstacle = ""  # the latest that the system has named
        log.info(f"Submitting {self._wanted} job(s) for {shape.solvers} solver(s) each.")

    def tend(self, present: Set[str], spent: Set[str]) -> None:
        now = time.monotonic()
        alive, working = set(map(_job_name, present)), set(map(_job_name, present - spent))
        ended = {path.name for path in self._notes.iterdir()}
        for name, entry in list(self._jobs.items()):
            if not entry.submission.done():
                continue
            if error := entry.submission.exception():
                self._refused(name, error)
                continue
            self._accepted = True
            if name in alive:
                if math.isinf(entry.last_seen):
                    self._failed_starts = 0
                entry.last_seen = now
            if name in ended or name in alive - working or now - entry.last_seen > ABSENCE_SECONDS:
                self._release(name)
        while len(self._jobs) < self._wanted and now > self._not_before:
            self._submit(f"job{next(self._numbers)}")
        self._watch_the_queue(now)

    def close(self) -> None:
        for entry in self._jobs.values():
            entry.submission.cancel()
        if self._listing:
            self._listing[1].cancel()
        self._clerk.shutdown()
        with ThreadPoolExecutor(8) as clerks:
            for entry in self._jobs.values():
                clerks.submit(_call, entry.job.close)

    def _watch_the_queue(self, now: float) -> None:
        """A job that is cancelled, held or fails before its script starts cannot leave a note."""
        waiting = [name for name, entry in self._jobs.items() if math.isinf(entry.last_seen)]
        if self._listing is None:
            if waiting and now >= self._next_listing:
                # The clerk works in order, so it has submitted these by the time it asks.
                self._listing = waiting, self._clerk.submit(listed_jobs, self._shape.system)
        elif self._listing[1].done():
            (asked, answer), self._listing = self._listing, None
            self._next_listing = now + LISTING_SECONDS
            self._release_lost([name for name in waiting if name in asked], answer.result())

    def _release_lost(self, names: list[str], listed: dict[str, str] | None) -> None:
        """Only a list that has shown a job of ours counts: a site may route them elsewhere."""
        if listed is None and self._ever_listed:
            return
        ours = {entry.job.job_id for entry in self._jobs.values()}.intersection(listed or ())
        self._ever_listed |= bool(ours)
        for name in names:
            entry = self._jobs[name]
            obstacle = (listed or {}).get(entry.job.job_id)
            entry.missed_listings = 0 if obstacle == "" else entry.missed_listings + 1
            if entry.missed_listings < MISSED_LISTINGS:
                continue
            if not self._ever_listed:
                command = LISTERS[self._shape.system].command[0]
                log.warning(
                    f"{command} lists none of our jobs, so one cancelled in the queue stays lost"
                )
                self._next_listing = math.inf
                return
            self._obstacle = obstacle or ""
            fate = f"cannot start: {obstacle}" if obstacle else "ended before its workers joined"
            log.warning(f"batch job {entry.job.job_id} {fate}")
            self._release(name)

    def _setting(self, name: str) -> Any:
        return dask.config.get(f"jobqueue.{self._shape.system}.{name}")

    def _submit(self, name: str) -> None:
        shape = self._shape
        prologue = [f"trap {shlex.quote(shlex.join(['touch', str(self._notes / name)]))} EXIT"]
        if math.isfinite(shape.seconds):
            prologue.append(f"export {END_VARIABLE}=$(($(date +%s) + {shape.seconds:.0f}))")
        variables = WORKER_ENVIRONMENT | PLAIN_MALLOC
        prologue += [f"export {key}={shlex.quote(text)}" for key, text in variables.items()]
        try:
            job = shape.job_class(
                self._address,
                name=name,
                cores=shape.cores,
                processes=shape.solvers,
                log_directory=self._logs,
                job_script_prologue=[*prologue, *(self._setting("job-script-prologue") or ())],
                worker_extra_args=self._arguments,
                **shape.corrections(),
            )
        except (ValueError, TypeError, OSError) as error:
            raise InputError(f"dask's jobqueue.{shape.system} settings: {error}") from None
        self._jobs[name] = _Job(job, self._clerk.submit(_call, job.start))

    def _refused(self, name: str, error: BaseException) -> None:
        del self._jobs[name]
        cause = f"{self._shape.job_class.submit_command} refused a job: {error}".strip()
        if not self._accepted:
            raise JobError(cause)
        if time.monotonic() > self._not_before:
            log.warning(f"{cause}\nTrying again in {RETRY_SECONDS:.0f} s.")
            self._not_before = time.monotonic() + RETRY_SECONDS

    def _release(self, name: str) -> None:
        entry = self._jobs.pop(name)
        self._clerk.submit(_call, entry.job.close)
        self._failed_starts += math.isinf(entry.last_seen)
        if self._failed_starts >= FAILED_STARTS * self._wanted:
            if self._obstacle:
                raise JobError(
                    f"{self._failed_starts} batch jobs in a row did not start: {self._obstacle}. "
                    f"Mend dask's jobqueue.{self._shape.system} settings and repeat the command"
                )
            raise JobError(
                f"{self._failed_starts} batch jobs in a row ended before their workers joined. "
                f"Their output{f' in {self._logs}' if self._logs else ''} should say why"
            )


def _call(method: Any) -> None:
    asyncio.run(method())


def _job_name(worker_name: str) -> str:
    return worker_name.partition("-")[0]  # dask numbers a job's workers: job3-0, job3-1


def _worker_arguments(security: Security, private: Path) -> list[str]:
    """Keys that exist only in memory are written to the `private` folder."""
    words = ["--nthreads", "1", "--protocol", "tls", "--no-dashboard"]
    words += ["--dashboard-address", "127.0.0.1:0"]
    for part, value in security.get_tls_config_for_role("worker").items():
        if part == "ciphers" or value is None:
            continue
        path = Path(value).absolute()
        if "\n" in value:
            path = private / f"{part}.pem"
            path.touch(mode=0o600)
            path.write_text(value)
        words += [f"--tls-{part.replace('_', '-')}", shlex.quote(str(path))]
    return words
