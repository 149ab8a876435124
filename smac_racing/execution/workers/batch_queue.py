"""Workers in batch jobs that dask-jobqueue writes and submits, replaced when they end."""

from __future__ import annotations

import asyncio
import getpass
import logging
import math
import os
import re
import shlex
import shutil
import subprocess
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
LISTING_PATIENCE_SECONDS = 30.0
LIST_COMMANDS = {
    "slurm": ("squeue", "--all", "--noheader", "--format=%i", "-u"),
    "pbs": ("qstat", "-u"),
    "sge": ("qstat", "-u"),
    "lsf": ("bjobs", "-u"),
}

_JOB_ID = re.compile(r"^ *([0-9]+)", re.MULTILINE)
_NO_JOBS = re.compile(r"No (unfinished )?job found")  # which LSF may call an error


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
        self._listing: tuple[list[str], Future[set[str] | None]] | None = None
        self._next_listing = 0.0
        self._ever_listed = False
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
        """A job that is cancelled or fails before its script starts cannot leave a note."""
        waiting = [name for name, entry in self._jobs.items() if math.isinf(entry.last_seen)]
        if self._listing is None:
            if waiting and now >= self._next_listing:
                # The clerk works in order, so it has submitted these by the time it asks.
                self._listing = waiting, self._clerk.submit(listed_jobs, self._shape.system)
        elif self._listing[1].done():
            (asked, answer), self._listing = self._listing, None
            self._next_listing = now + LISTING_SECONDS
            self._release_unlisted([name for name in waiting if name in asked], answer.result())

    def _release_unlisted(self, names: list[str], listed: set[str] | None) -> None:
        """Only a list that has shown a job of ours counts: a site may route them elsewhere."""
        if listed is None and self._ever_listed:
            return
        ours = {entry.job.job_id for entry in self._jobs.values()}.intersection(listed or ())
        self._ever_listed |= bool(ours)
        for name in names:
            entry = self._jobs[name]
            entry.missed_listings = 0 if entry.job.job_id in ours else entry.missed_listings + 1
            if entry.missed_listings < MISSED_LISTINGS:
                continue
            if not self._ever_listed:
                command = LIST_COMMANDS[self._shape.system][0]
                log.warning(
                    f"{command} lists none of our jobs, so one cancelled in the queue stays lost"
                )
                self._next_listing = math.inf
                return
            log.warning(f"batch job {entry.job.job_id} ended before its workers joined")
            self._release(name)

    def _setting(self, name: str) -> Any:
        return dask.config.get(f"jobqueue.{self._shape.system}.{name}")

    def _submit(self, name: str) -> None:
        shape = self._shape
        prologue = [f"trap {shlex.quote(shlex.join(['touch', str(self._notes / name)]))} EXIT"]
        if math.isfinite(shape.seconds):
            prologue.append(f"export {END_VARIABLE}=$(($(date +%s) + {shape.seconds:.0f}))")
        prologue += [
            f"export {key}={shlex.quote(text)}" for key, text in WORKER_ENVIRONMENT.items()
        ]
        try:
            job = shape.job_class(
                self._address,
                name=name,
                cores=shape.cores,
                processes=shape.solvers,
                log_directory=self._logs,
                job_script_prologue=[*prologue, *(self._setting("job-script-prologue") or ())],
                worker_extra_args=self._arguments,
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


def listed_jobs(system: str) -> set[str] | None:
    """The ids of this user's queued and running jobs, or None if the system does not say."""
    # These variables filter the list, and a job that they hid would pass for gone.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        answer = subprocess.run(
            [*LIST_COMMANDS[system], getpass.getuser()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=variables,
            timeout=LISTING_PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, KeyError, subprocess.TimeoutExpired):  # KeyError: the user has no name
        return None
    if answer.returncode and not _NO_JOBS.search(answer.stdout + answer.stderr):
        return None
    return set(_JOB_ID.findall(answer.stdout))
