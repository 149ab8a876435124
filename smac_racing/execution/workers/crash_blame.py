"""Finds the configurations that kill workers, by files that outlive a worker.

A task keeps a marker that names its run under way. A run during which two workers have died is a
suspect, and a host runs one suspect at a time. So a run that merely shared a host with the cause
sees no third death.
"""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from smac_racing.errors import JobError
from smac_racing.execution.supervision.supervisor import exclusively
from smac_racing.execution.workers.pool import HOST
from smac_racing.files import writing
from smac_racing.runs import Outcome, RunKey, RunRequest, Status, digest

log = logging.getLogger(__name__)

DEATHS = 3
FRUITLESS_ATTEMPTS = 5  # of one task in a row, that lose their worker outside any run
STARTING = "starting"
LETHAL = f"not run: {DEATHS} workers died while running this configuration"


class RunMarker:
    """A task's file in `folder`, on the worker's side."""

    def __init__(self, folder: Path, task: int) -> None:
        self._folder, self._path = folder, folder / str(task)
        with writing(self._path):
            self._path.write_text(f"{STARTING}\n")

    def guard(self, request: RunRequest, run: Callable[[RunRequest], Outcome]) -> Outcome:
        """Carry out a run under this mark, unless its configuration has been failed."""
        notes = self._folder / f"config-{request.config_id}"
        noted = _names(notes)
        if "failed" in noted or _failed_on(request.instance) in noted:
            return Outcome(Status.CRASHED, 0.0, output=LETHAL)
        if not any(name.startswith("suspect") for name in noted):
            self._write(request, isolated=False)
            return run(request)
        self.clear()
        with exclusively(self._folder / f"host-{digest(HOST.encode())}"):
            self._write(request, isolated=True)
            outcome = run(request)
            self.clear()
            with writing(notes):
                (notes / _suspect(request.key)).unlink(missing_ok=True)
        return outcome

    def clear(self) -> None:
        """Say that no run is to blame if the worker ends now."""
        with suppress(OSError):
            self._overwrite("")

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _write(self, request: RunRequest, *, isolated: bool) -> None:
        with writing(self._path):
            self._overwrite(json.dumps([*request.key, isolated]))

    def _overwrite(self, line: str) -> None:
        """Only the first line counts. To truncate would make ext4 wait for the disk on each run."""
        with self._path.open("r+b") as file:
            file.write(f"{line}\n".encode())


class CrashBlame:
    """The client's side. The `default` configuration is failed only where it killed workers.

    To fail it everywhere would flatter the winner.
    """

    def __init__(self, folder: Path, default: str | None) -> None:
        self._folder, self._default = folder, default
        self._deaths: Counter[RunKey] = Counter()
        self._outlasted: Counter[RunKey] = Counter()
        self._fruitless: Counter[str] = Counter()

    def judge(self, task: int, work: str, *, at_time_limit: bool) -> None:
        """Read the mark of a task that lost its worker. `work` is equal for its repeats."""
        try:
            text = (self._folder / str(task)).read_text().partition("\n")[0]
        except FileNotFoundError:
            return
        if text == STARTING:
            self._fruitless[work] += 1
            if self._fruitless[work] >= FRUITLESS_ATTEMPTS:
                raise JobError(
                    f"{FRUITLESS_ATTEMPTS} workers in a row ended before a task reached its first "
                    "run. Give workers more memory or time, and repeat the command"
                )
            return
        del self._fruitless[work]
        try:
            config_id, instance, seed, isolated = json.loads(text)
        except ValueError:  # excused, or cut short before the run began
            return
        if at_time_limit:
            self._outlast(RunKey(config_id, instance, seed))
        else:
            self._count_death(RunKey(config_id, instance, seed), isolated)

    def _outlast(self, run: RunKey) -> None:
        self._outlasted[run] += 1
        if self._outlasted[run] >= DEATHS:
            raise JobError(
                f"a run on {run.instance} has outlasted {DEATHS} workers. Give workers more time, "
                "or runs a shorter cutoff, and repeat the command"
            )

    def _count_death(self, run: RunKey, isolated: bool) -> None:
        config_id, instance, _ = run
        self._deaths[run] += 1
        notes = self._folder / f"config-{config_id}"
        with writing(notes):
            if self._deaths[run] >= DEATHS - 1:
                notes.mkdir(exist_ok=True)
                (notes / _suspect(run)).touch()
            if self._deaths[run] >= DEATHS and isolated:
                spared = config_id == self._default
                (notes / (_failed_on(instance) if spared else "failed")).touch()
                (notes / _suspect(run)).unlink(missing_ok=True)
                log.warning(
                    f"{self._deaths[run]} workers died while running configuration {config_id} on "
                    f"{instance}, so its further runs{' there' * spared} count as crashed"
                )


def _suspect(run: RunKey) -> str:
    return f"suspect-{digest(json.dumps(run).encode())}"


def _failed_on(instance: str) -> str:
    return f"failed-{digest(json.dumps(instance).encode())}"


def _names(folder: Path) -> set[str]:
    try:
        return {path.name for path in folder.iterdir()}
    except FileNotFoundError:
        return set()
