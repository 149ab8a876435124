"""What every run of a job is protected from: outages, and other runs' files."""

from __future__ import annotations

import threading
import uuid
from itertools import chain
from pathlib import Path

from smac_racing.execution.outage import Control, Execute, OutageGuard
from smac_racing.execution.supervision.supervisor import exclusively
from smac_racing.execution.targets.shared_files import PrivateFolder
from smac_racing.runs import Config, Outcome, RunRequest, Status, config_id
from smac_racing.store.documents import SOLVER, UNDER_WAY, SolverFile, or_infinite
from smac_racing.store.folder import Store


class Safeguards(OutageGuard):
    """One for each process. It takes effect once the job has examined its solver.

    `execdir` is that of a command which may run beside others.
    """

    def __init__(self, store: Store, default: Config, execdir: Path | None) -> None:
        super().__init__()
        self._store, self._default, self._execdir = store, default, execdir
        self._solver: SolverFile | None = None
        self._folders: dict[int, PrivateFolder] = {}  # by thread
        self._recalled = False

    def run(self, execute: Execute, request: RunRequest) -> Outcome:
        solver = self._solver or self._read()
        if not (solver and solver["shared_files"] and self._execdir):
            return super().run(execute, request)
        under_way, thread = self._store.folder / UNDER_WAY, threading.get_ident()
        if not solver["private_folders"]:
            with exclusively(under_way / "solver"):
                return super().run(execute, request)
        if thread not in self._folders:
            root, shared = under_way / uuid.uuid4().hex, solver["shared_files"]
            self._folders[thread] = PrivateFolder(self._execdir, shared, root)
        with self._folders[thread].in_use():
            return super().run(execute, request)

    def is_first_failure(self, config_id: str) -> bool:
        """Of that configuration under this command, on any worker."""
        mark = self._store.folder / UNDER_WAY / "failed" / config_id
        try:
            mark.mkdir(parents=True)
        except OSError:
            return False
        return True

    def recall(self) -> None:
        """The default's successes on other workers, and under earlier commands."""
        if not self._recalled:
            self._recalled, default = True, config_id(self._default)
            for run in chain(*map(self._store.records, ("calibrate", "test"))):
                if run.config_id == default and run.outcome.status is Status.SOLVED:
                    request = RunRequest(*run.key, run.cap, self._default)
                    self.learn(Control(request, run.outcome.runtime))

    def _read(self) -> SolverFile | None:
        if solver := self._store.read(SOLVER):
            self._solver, self.real_clock = solver, solver["real_clock"]
            request = control_run(solver, self._default)
            self.learn(Control(request, solver["runtime"], solver["solved"]))
        return solver


def control_run(solver: SolverFile, default: Config) -> RunRequest:
    cap = or_infinite(solver["cap"])
    return RunRequest(config_id(default), solver["instance"], solver["seed"], cap, default)
