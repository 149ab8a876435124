"""A pool on a dask cluster whose workers come and go."""

from __future__ import annotations

import json
import logging
import queue
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from typing import Any, NamedTuple

from distributed import Client, KilledWorker

from smac_racing.errors import JobError
from smac_racing.execution import worker as on_worker
from smac_racing.execution.journal import writing
from smac_racing.execution.pool import Ended, Slot, Station
from smac_racing.execution.roster import Roster

log = logging.getLogger(__name__)

ROLL_CALL_SECONDS = 0.25
REMINDER_SECONDS = 30.0
STRIKES = 3  # workers that die under one and the same run before its configuration is failed


class _Task(NamedTuple):
    slot: Slot
    future: Future[Any]
    started: float


class DaskPool:
    """Checks each worker that joins, and gives a task back when its worker is lost."""

    def __init__(
        self,
        client: Client,
        station: Station,
        roster: Roster,
        *,
        lacks: Callable[[Any], list[str]],
        keep_alive: Callable[[], None] | None = None,
    ) -> None:
        """`lacks(target)` runs on each worker; `keep_alive` tends workers that are ours."""
        self.store = station.store
        self._client, self._station, self._roster = client, station, roster
        self._lacks, self._keep_alive = lacks, keep_alive
        self._marks = roster.store.folder / "under-way" / uuid.uuid4().hex
        shutil.rmtree(self._marks.parent, ignore_errors=True)
        with writing(self._marks):
            self._marks.mkdir(parents=True)
        self._tasks: dict[int, _Task] = {}
        self._numbers = count()
        self._done: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._unfit: dict[str, str] = {}
        self._retiring: set[str] = set()
        self._strikes: Counter[str] = Counter()
        self._called_at = 0.0
        self._reminded_at = time.monotonic() - REMINDER_SECONDS + 3

    def slots(self) -> Sequence[Slot]:
        return [slot for slots in self._roster.slots.values() for slot in slots]

    def idle(self) -> Sequence[Slot]:
        busy = Counter(task.slot for task in self._tasks.values())
        free = Counter(self.slots()) - busy
        return [slot for slot in free.elements() if slot.worker not in self._retiring]

    def speed_class(self, host: str) -> str | None:
        return self._roster.speed_class(host)

    def start(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> int:
        number = next(self._numbers)
        executor = self._client.get_executor(workers=[slot.worker], pure=False)
        future = executor.submit(
            on_worker.attempt, self._marks, number, function, _Sealed(arguments)
        )
        self._tasks[number] = _Task(slot, future, time.monotonic())
        future.add_done_callback(lambda _: self._done.put(number))
        return number

    def wait(self) -> list[Ended]:
        numbers = []
        with suppress(queue.Empty):
            numbers.append(self._done.get(timeout=ROLL_CALL_SECONDS if self.slots() else 0.05))
            while True:
                numbers.append(self._done.get_nowait())
        ended = [self._finish(number) for number in numbers if number in self._tasks]
        if not self.slots() or time.monotonic() - self._called_at > ROLL_CALL_SECONDS:
            ended += self._call_the_roll()
        return ended

    def cancel(self, task: int) -> float:
        _, future, started = self._tasks.pop(task)
        future.cancel()
        return time.monotonic() - started

    def close(self) -> None:
        with suppress(OSError):
            for task in list(self._tasks):
                self.cancel(task)
            if self._client.status == "running":
                self._run(on_worker.uninstall, self._marks, workers=list(self._roster.slots))
        shutil.rmtree(self._marks.parent, ignore_errors=True)

    def _finish(self, number: int) -> Ended:
        slot, future, _ = self._tasks.pop(number)
        error = on_worker.Withdrawn() if future.cancelled() else future.exception()
        if isinstance(error, on_worker.TimeIsUp):
            self._retiring.add(slot.worker)
        elif isinstance(error, on_worker.Withdrawn | KilledWorker):
            self._called_at = 0.0
            if all(task.slot.worker != slot.worker for task in self._tasks.values()):
                self._roster.remove(slot.worker)  # to be checked afresh, if it is still there
        else:
            return Ended(number, future.result())
        return self._lost(number)

    def _lost(self, number: int) -> Ended:
        with suppress(FileNotFoundError, ValueError):
            run = (self._marks / str(number)).read_text()
            config_id, instance, _ = json.loads(run)
            self._strikes[run] += 1
            if self._strikes[run] >= STRIKES:
                log.warning(f"configuration {config_id} killed {STRIKES} workers on {instance}")
                with writing(self._marks):
                    (self._marks / config_id).touch()
        return Ended(number, None, lost=True)

    def _call_the_roll(self) -> list[Ended]:
        if self._keep_alive:
            self._keep_alive()
        present = self._present()
        for worker in self._roster.healthy.keys() - present:
            log.warning(
                f"lost a worker on {self._roster.healthy[worker].host}; its runs are repeated"
            )
            self._roster.remove(worker)
        orphans = [
            number for number, task in self._tasks.items() if task.slot.worker not in present
        ]
        for number in orphans:
            self.cancel(number)
        self._retire()
        self._check(present - self._roster.healthy.keys() - self._unfit.keys() - self._retiring)
        self._seat()
        if not self.slots():
            self._explain_the_wait(present)
        self._called_at = time.monotonic()
        return [self._lost(number) for number in orphans]

    def _present(self) -> set[str]:
        with suppress(OSError):
            if self._client.status == "running":
                return set(self._client.nthreads())
        raise JobError("lost the dask scheduler. Repeat the command to resume")

    def _retire(self) -> None:
        """Close workers that are out of time once they are idle, so that new ones are started."""
        busy = {task.slot.worker for task in self._tasks.values()}
        if spent := (self._retiring & self._roster.healthy.keys()) - busy:
            for worker in spent:
                self._roster.remove(worker)
            self._client.retire_workers(list(spent), close_workers=True)

    def _check(self, workers: set[str]) -> None:
        arguments = self._station, self._marks, self._lacks, version("smac-racing")
        for worker, health in self._run(on_worker.examine, *arguments, workers=workers).items():
            if isinstance(health, OSError):
                continue  # it left again
            if isinstance(health, BaseException):
                self._unfit[worker] = f"{worker}: cannot load the job ({health!r})"
            elif health.problems:
                self._unfit[worker] = f"{health.host}: {'; '.join(health.problems)}"
            else:
                self._roster.healthy[worker] = health
                continue
            log.warning(f"not using the worker at {self._unfit[worker]}")

    def _seat(self) -> None:
        seated: dict[int, list[str]] = {}
        for worker in sorted(self._roster.healthy.keys() - self._roster.slots.keys()):
            if room := self._roster.room_on(worker):
                self._roster.seat(worker, room)
                seated.setdefault(room, []).append(worker)
        for room, workers in seated.items():
            self._run(on_worker.install, self._station, self._marks, room, workers=workers)

    def _explain_the_wait(self, present: set[str]) -> None:
        if present and present <= self._unfit.keys():
            reasons = "\n".join(dict.fromkeys(self._unfit[worker] for worker in present))
            raise JobError(f"no worker can run this job:\n{reasons}")
        if time.monotonic() - self._reminded_at > REMINDER_SECONDS:
            self._reminded_at = time.monotonic()
            small = f" ({len(self._roster.healthy)} have too few cores)" * bool(
                self._roster.healthy
            )
            log.info(f"waiting for workers{small}")

    def _run(self, function: Callable[..., Any], *arguments: Any, workers: Any) -> dict[str, Any]:
        if not workers:
            return {}
        return dict(
            self._client.run(function, *arguments, workers=list(workers), on_error="return")
        )


class _Sealed:
    """Keeps dask from searching a task's arguments for keys, and from rebuilding their tuples."""

    def __init__(self, items: tuple[Any, ...]) -> None:
        self._items = items

    def __iter__(self) -> Any:
        return iter(self._items)
