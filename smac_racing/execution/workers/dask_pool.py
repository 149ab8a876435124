"""A pool on a dask cluster whose workers come and go."""

from __future__ import annotations

import pickle
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from distributed import Client, Future, KilledWorker

from smac_racing.errors import JobError
from smac_racing.execution.workers import worker as on_worker
from smac_racing.execution.workers.admission import FIRST_LISTING_SECONDS, Admission, Tend
from smac_racing.execution.workers.crash_blame import CrashBlame
from smac_racing.execution.workers.dask_calls import DaskCalls, pickled
from smac_racing.execution.workers.pool import Ended, Slot
from smac_racing.execution.workers.slots import SlotTable
from smac_racing.files import writing
from smac_racing.runs import digest
from smac_racing.store.documents import UNDER_WAY

WAIT_SECONDS = 0.25
ASSEMBLY_SECONDS = 2.0  # without a newcomer, before the workers count as assembled
CLOSING_SECONDS = 1.0, 10.0  # how long to wait for an idle worker, and for a busy one
TIME_LIMIT_SLACK_SECONDS = 60.0  # batch systems count in minutes, and some warn early
USABLE_LIFE = 0.95  # a worker's first task comes a while after its check


@dataclass
class _Task:
    worker: str
    future: Future[Any]
    work: tuple[Any, ...] | None  # None once cancelled: it then only holds its slot
    started: float


class DaskPool:
    """Gives each task a slot of a checked worker, and gives it back if that worker is lost."""

    def __init__(
        self,
        client: Client,
        payload: on_worker.WorkerPayload,
        slot_table: SlotTable,
        tend: Tend | None = None,
    ) -> None:
        self._slot_table, self._calls = slot_table, DaskCalls(client)
        self._folder = slot_table.store.folder / UNDER_WAY / uuid.uuid4().hex
        content = pickled(payload)
        with writing(self._folder):
            self._folder.mkdir(parents=True)
            (self._folder / on_worker.PAYLOAD).write_bytes(content)
        checksum = on_worker.checksum_of(content)
        self._admission = Admission(
            self._calls, slot_table, self._folder, checksum, on_leaving=self._orphan, tend=tend
        )
        self._blame = CrashBlame(self._folder, payload.context.default_id)
        self._tasks: dict[int, _Task] = {}
        self._busy: Counter[str] = Counter()
        self._ended: list[Ended] = []
        self._numbers = count()

    def slots(self) -> Sequence[Slot]:
        return self._slot_table.slots

    def idle(self) -> Sequence[Slot]:
        return [
            member.slot
            for worker, member in self._slot_table.members.items()
            if member.capacity > self._busy[worker] and not member.retiring
            for _ in range(member.capacity - self._busy[worker])
        ]

    def await_slots(self) -> int:
        """Wait for a slot, and then until workers stop arriving. Returns the number of slots."""
        admission = self._admission
        while not self.slots() or (
            len(self.slots()) < self._slot_table.most_slots
            and (admission.checking or time.monotonic() - admission.last_news < ASSEMBLY_SECONDS)
        ):
            self._listen()
        return len(self.slots())

    def start(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> int:
        number, capacity = next(self._numbers), self._slot_table.members[slot.worker].capacity
        work = function, arguments
        self._submit(number, slot.worker, work, on_worker.attempt, number, capacity, *work)
        return number

    def wait(self) -> list[Ended]:
        self._listen()
        ended, self._ended = self._ended, []
        return ended

    def cancel(self, task: int) -> float:
        if task not in self._tasks:  # it ended while an error was on its way to the caller
            return 0.0
        cancelled = self._release(task)
        self._calls.cancel(cancelled.future)
        with suppress(JobError):  # without a scheduler, workers end their tasks unasked
            key = cancelled.future.key
            self._submit(
                next(self._numbers), cancelled.worker, None, on_worker.await_cancelled, key
            )
        return time.monotonic() - cancelled.started

    def close(self) -> None:
        """Returns once the solvers have ended, or their workers have had time enough to answer."""
        calls, began = DaskCalls(self._calls.client), time.monotonic()  # deaf to older replies
        patience = {
            worker: CLOSING_SECONDS[self._busy[worker] > 0]
            for worker in self._slot_table.members.keys() | self._admission.checking
        }
        with suppress(JobError):
            for task in self._tasks.values():
                calls.cancel(task.future)
            for worker in patience:
                answered = partial(_stop_awaiting, patience, worker)
                calls.run(worker, answered, on_worker.dismiss, str(self._folder))
            while time.monotonic() - began < max(patience.values(), default=0.0):
                calls.deliver(WAIT_SECONDS)
        self._tasks.clear()

    def _listen(self) -> None:
        self._admission.attend()
        self._calls.deliver(WAIT_SECONDS if self.slots() else FIRST_LISTING_SECONDS)

    def _submit(
        self, number: int, worker: str, work: Any, function: Callable[..., Any], *arguments: Any
    ) -> None:
        reply = partial(self._finish, number)
        future = self._calls.submit(worker, reply, function, str(self._folder), *arguments)
        self._tasks[number] = _Task(worker, future, work, time.monotonic())
        self._busy[worker] += 1

    def _release(self, number: int) -> _Task:
        task = self._tasks.pop(number)
        self._busy[task.worker] -= 1
        member = self._slot_table.members[task.worker]
        if member.retiring:
            member.capacity = self._busy[task.worker]
            self._slot_table.allot()
        return task

    def _finish(self, number: int, answer: Any) -> None:
        if (task := self._tasks.get(number)) is None:
            return
        if isinstance(answer, on_worker.TimeIsUp):
            self._retire(task.worker, *answer.args)
            self._ended.append(Ended(number, None, lost=True))
        elif isinstance(answer, on_worker.Withdrawn | KilledWorker | CancelledError):
            self._admission.drop(task.worker)
            return
        elif isinstance(answer, BaseException):
            raise answer
        elif task.work is not None:
            self._ended.append(Ended(number, pickle.loads(answer)))
        self._release(number)

    def _retire(self, worker: str, needed_seconds: float) -> None:
        longest = self._admission.longest_life
        if needed_seconds > USABLE_LIFE * longest and not self._admission.checking:
            raise JobError(
                f"a run may need {needed_seconds:.0f} s, but no worker so far lives for more than "
                f"{max(0, longest):.0f} s. Give workers more time, and repeat the command"
            )
        self._slot_table.members[worker].retiring = True

    def _orphan(self, worker: str) -> None:
        member = self._slot_table.members[worker]
        slack = min(TIME_LIMIT_SLACK_SECONDS, member.health.seconds_left / 4)
        at_time_limit = time.monotonic() > member.end - slack
        for number in [number for number, task in self._tasks.items() if task.worker == worker]:
            task = self._release(number)
            self._calls.cancel(task.future)
            if task.work is not None:
                self._ended.append(Ended(number, None, lost=True))
                work = digest(pickled(task.work))
                self._blame.judge(number, work, at_time_limit=at_time_limit)
        del self._busy[worker]


def _stop_awaiting(awaited: dict[str, float], worker: str, answer: object) -> None:
    del awaited[worker]
