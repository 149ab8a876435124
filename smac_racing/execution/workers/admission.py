"""Follows the workers that come and go, checks each one, and says what we are waiting for."""

from __future__ import annotations

import logging
import math
import socket
import time
from collections import Counter
from collections.abc import Callable, Set
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from smac_racing.errors import JobError
from smac_racing.execution.workers import worker as on_worker
from smac_racing.execution.workers.dask_calls import DaskCalls
from smac_racing.execution.workers.health import Health
from smac_racing.execution.workers.slots import SlotTable
from smac_racing.store.documents import WORKERS

log = logging.getLogger(__name__)

LISTING_SECONDS = 0.5
FIRST_LISTING_SECONDS = 0.05  # while there is no slot
REMINDER_SECONDS = 3.0, 600.0  # the first and the longest wait between reminders
UNFIT_PATIENCE_SECONDS = 10.0  # for a first fit worker, after the last unfit one
CONNECTION_ATTEMPTS = 2
START_SECONDS = 60.0  # that a worker may spend before it can take a task

Tend = Callable[[Set[str], Set[str]], None]
"""Looks after workers that are ours, given the names of those present and of those out of time."""


class Admission:
    """Keeps the slot table true. `on_leaving(worker)` is called before one is taken off it."""

    def __init__(
        self,
        calls: DaskCalls,
        slot_table: SlotTable,
        folder: Path,
        checksum: str,
        *,
        on_leaving: Callable[[str], None],
        tend: Tend | None,
    ) -> None:
        self._calls, self._slot_table, self._on_leaving, self._tend = (
            calls,
            slot_table,
            on_leaving,
            tend,
        )
        self._job = version("smac-racing"), str(folder), checksum
        self.longest_life = 0.0  # that a new worker can be expected to offer
        self.last_news = time.monotonic()  # when a worker last came or was checked
        self.checking: set[str] = set()
        self._present: set[str] = set()
        self._unfit: dict[str, str] = {}
        self._refusals: set[str] = set()
        self._unreached: Counter[str] = Counter()
        self._ever_fit = False
        self._called_at = -math.inf  # infinite while the call is unanswered
        self._idle_since, self._reminders = time.monotonic(), 0
        self._published: dict[str, Any] = {}

    def attend(self) -> None:
        """Call this often."""
        pause = LISTING_SECONDS if self._slot_table.slots else FIRST_LISTING_SECONDS
        if time.monotonic() - self._called_at > pause:
            self._called_at = math.inf
            self._calls.list_workers(self._on_listing)

    def drop(self, worker: str) -> None:
        """Take a worker off the table. If it is still there, it is checked afresh."""
        if worker in self._slot_table.members:
            self._on_leaving(worker)
            del self._slot_table.members[worker]
            self._slot_table.allot()

    def _on_listing(self, present: Any) -> None:
        if isinstance(present, BaseException):
            raise JobError(f"lost the dask scheduler ({present}). Repeat the command to resume")
        members, self._present = self._slot_table.members, set(present)
        for worker in members.keys() - self._present:
            if not members[worker].retiring:
                log.warning(
                    f"lost a worker on {members[worker].health.host}; its runs are repeated"
                )
            self.drop(worker)
        self._unfit = {worker: why for worker, why in self._unfit.items() if worker in present}
        for worker in self._present - members.keys() - self._unfit.keys() - self.checking:
            self.checking.add(worker)
            self.last_news = time.monotonic()
            self._calls.run(worker, partial(self._checked, worker), on_worker.admit, *self._job)
        if self._tend:
            spent = {
                each.health.name for each in members.values() if each.retiring and not each.capacity
            }
            self._tend({each.health.name for each in members.values()}, spent)
        self._publish()
        self._explain_a_wait()
        self._called_at = time.monotonic()

    def _checked(self, worker: str, answer: Any) -> None:
        self.last_news, cores = time.monotonic(), self._slot_table.cores_a_solver
        if isinstance(answer, OSError):  # it has left again, unless this keeps happening
            self._unreached[worker] += 1
            self.checking.remove(worker)
            if self._unreached[worker] >= CONNECTION_ATTEMPTS and worker in self._present:
                self._refuse(worker, f"cannot check it: {answer}", worker)
        elif isinstance(answer, Health) and answer.cores >= cores:
            self.checking.remove(worker)
            self._ever_fit = True
            life = answer.seconds_left + max(0.0, answer.age_seconds - START_SECONDS)
            self.longest_life = max(self.longest_life, life)
            self._slot_table.add(worker, answer)
            self._slot_table.allot()
        else:
            if isinstance(answer, Health):
                answer = f"it has {answer.cores} usable core(s), and a solver needs {cores}"
            elif isinstance(answer, BaseException):
                answer = f"cannot load the job: {answer}. It needs smac-racing {self._job[0]}"
            self._calls.run(worker, partial(self._refuse, worker, answer), socket.gethostname)

    def _refuse(self, worker: str, why: str, host: Any) -> None:
        self.checking.discard(worker)
        self._unfit[worker] = refusal = f"{host if isinstance(host, str) else worker}: {why}"
        if refusal not in self._refusals:
            self._refusals.add(refusal)
            log.warning(f"not using a worker on {refusal}")

    def _publish(self) -> None:
        members = self._slot_table.members.values()
        facts = {
            "slots": len(self._slot_table.slots),
            "hosts": len({each.health.host for each in members if each.capacity}),
            "refused": sorted(set(self._unfit.values())),
        }
        if facts != self._published:
            self._published = facts
            self._slot_table.store.write(WORKERS, facts)

    def _explain_a_wait(self) -> None:
        now = time.monotonic()
        if self._slot_table.slots:
            if self._reminders:
                log.info("Workers have joined.")
            self._idle_since, self._reminders = now, 0
            return
        hopeless = self._refusals and not self._ever_fit and not self.checking
        if hopeless and now - self.last_news > UNFIT_PATIENCE_SECONDS:
            raise JobError("\n".join(["no worker can run this job:", *sorted(self._refusals)]))
        first, longest = REMINDER_SECONDS
        if now - self._idle_since > min(first * 4**self._reminders, longest):
            self._idle_since, self._reminders = now, min(self._reminders + 1, 10)
            unusable = len(self._present - self.checking)
            aside = f" ({unusable} are unfit or near their time limit)" if unusable else ""
            log.info(f"Waiting for workers{aside}.")
