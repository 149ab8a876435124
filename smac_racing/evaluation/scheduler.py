"""Answers requests: from the store if it can, else from the pool's solvers."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from smac_racing.evaluation.cache import RunCache
from smac_racing.execution.workers.pool import Pool, RunContext, Slot
from smac_racing.objective import Objective
from smac_racing.runs import Pair, RunKey, RunRequest
from smac_racing.store.journal import Record

TASK_SECONDS = 0.4  # short runs share a task, so that a round trip costs a few percent
TASK_RUNS = 256

Lookahead = Callable[[int], Sequence[RunRequest]]
"""Given a number, up to that many runs that will probably be asked for next."""


class _Task(NamedTuple):
    requests: list[RunRequest]
    speed_class: str


class Scheduler:
    """Shares the runs of one scope out among the slots, and counts what it ran in vain."""

    def __init__(self, pool: Pool, scope: str, objective: Objective) -> None:
        self.cache = RunCache(objective)
        self.replayed_wall_seconds = 0.0  # of the answers that were stored before we began
        self._pool, self._scope, self._objective = pool, scope, objective
        self._tasks: dict[int, _Task] = {}
        self._under_way: set[RunKey] = set()
        self._called_off: set[RunKey] = set()
        self._discarded_seconds: dict[tuple[RunKey, float], float] = {}
        self._used_seconds: dict[tuple[RunKey, float], float] = {}  # of early runs, by key and cap
        self._forgotten: set[tuple[RunKey, float]] = set()  # by key and end
        self._cancelled_seconds = 0.0
        self._seconds_a_run = TASK_SECONDS
        self._batch_size = 0
        self._class_of_pair: dict[Pair, str] = {}
        self.reuse(scope)
        self._stored = {id(record) for record in self.cache}
        # Another race may have asked for these, so they are no waste of ours.
        self._inherited = {(record.key, record.cap) for record in self.cache if record.early}

    def close(self) -> None:
        for number in list(self._tasks):
            self._cancel(number)

    def reuse(self, scope: str) -> None:
        """Let the stored runs of a scope answer requests."""
        if self._pool.store is not None:
            self._learn(list(self._pool.store.records(scope)))

    def forget(self, records: Sequence[Record]) -> None:
        """Have these runs serve no request."""
        if records:
            self._forgotten.update((record.key, record.ended) for record in records)
            self._relearn()

    def records(
        self,
        requests: Sequence[RunRequest],
        ahead: Lookahead | None,
        on_progress: Callable[[float], None] | None,
    ) -> list[Record]:
        """Wait for a run that answers each request. Slots that would idle run `ahead`."""
        while True:  # again, if runs were discarded because their kind of host has gone
            records = [self.cache.answer(request) for request in requests]
            missing = [each for each, record in zip(requests, records, strict=True) if not record]
            if not missing:
                return list(map(self._used, requests, filter(None, records)))
            if self._called_off and any(asked.key in self._called_off for asked in requests):
                self._called_off.clear()
                self.reuse(self._scope)  # what a replay would find must count now
                continue
            self._batch_size = len(requests)
            for left in self._obtain(missing, self._look_ahead(requests, ahead), ahead):
                if on_progress:
                    on_progress(1 - left / len(requests))

    def poll(self, requests: Sequence[RunRequest], *, wait: bool) -> list[RunRequest]:
        """Start those that have a slot, perhaps wait a moment, and return those that are done."""
        self._fill_slots(requests.__iter__, early=False)
        if wait:
            self._collect()
        return [request for request in requests if self.cache.answer(request)]

    @property
    def wasted_seconds(self) -> float:
        """Solver time spent running ahead on what nobody asked for in the end, or discarded."""
        early = {(r.key, r.cap): r for r in self.cache if r.early and r.scope == self._scope}
        lost_seconds = self._cancelled_seconds + sum(self._discarded_seconds.values())
        return lost_seconds + sum(
            max(0.0, self._charge(record, record.cap) - self._used_seconds.get(run, 0.0))
            for run, record in early.items()
            if run not in self._inherited
        )

    def _charge(self, record: Record, cap: float) -> float:
        return self._objective.cost(record.outcome, cap, cap).charge

    def _used(self, request: RunRequest, record: Record) -> Record:
        if record.early:
            run, seconds = (record.key, record.cap), self._charge(record, request.cap)
            self._used_seconds[run] = max(self._used_seconds.get(run, 0.0), seconds)
        if id(record) in self._stored:
            self._stored.remove(id(record))
            self.replayed_wall_seconds += record.outcome.wall_seconds or 0.0
        return record

    def _obtain(
        self, missing: Sequence[RunRequest], upcoming: Sequence[RunRequest], ahead: Lookahead | None
    ) -> Iterator[int]:
        """Yields now and then how many runs are still missing."""
        waiting: dict[RunKey, list[RunRequest]] = {}
        for request in missing:
            waiting.setdefault(request.key, []).append(request)
        horizon = self._horizon()
        while waiting:
            self._fill_slots(lambda: chain.from_iterable(waiting.values()), early=False)
            while ahead and self._fill_slots(upcoming.__iter__, early=True):
                if len(upcoming) < horizon or not self._horizon():
                    break
                horizon = max(2 * horizon, self._horizon())  # a slow run holds the race up
                upcoming = ahead(horizon)
            for key in self._collect() & waiting.keys():
                waiting[key] = [each for each in waiting[key] if not self.cache.answer(each)]
                if not waiting[key]:
                    del waiting[key]
            yield len(waiting)

    def _look_ahead(
        self, requests: Sequence[RunRequest], ahead: Lookahead | None
    ) -> Sequence[RunRequest]:
        """The runs likely to follow. Tasks for configurations that have no future are cancelled."""
        upcoming = ahead(self._horizon()) if ahead and len(self._pool.slots()) > 1 else ()
        if self._tasks:
            wanted = {request.config_id for request in (*requests, *upcoming)}
            for number, task in list(self._tasks.items()):
                if wanted.isdisjoint(request.config_id for request in task.requests):
                    self._cancel(number)
        return upcoming

    def _horizon(self) -> int:
        slots = len(self._pool.slots())
        return 2 * slots * self._runs_a_task() if slots > 1 else 0

    def _runs_a_task(self) -> int:
        """With more slots than the batch has runs, an early answer is worth more round trips."""
        seconds = TASK_SECONDS * min(1.0, self._batch_size / max(1, len(self._pool.slots())))
        return max(1, min(TASK_RUNS, int(seconds / max(self._seconds_a_run, 1e-6))))

    def _fill_slots(self, source: Callable[[], Iterable[RunRequest]], *, early: bool) -> bool:
        """Share out the first runs that can start, and return whether a slot is still idle."""
        idle: dict[str, list[Slot]] = {}
        for slot in self._pool.idle():
            idle.setdefault(slot.speed_class, []).append(slot)
        to_spare = False
        for speed_class, slots in idle.items():
            ready = list(
                islice(self._claim(source(), speed_class), len(slots) * self._runs_a_task())
            )
            to_spare |= len(ready) < len(slots)
            for position, slot in enumerate(slots[: len(ready)]):
                share = ready[position :: len(slots)]
                number = self._pool.start(slot, _perform, self._scope, share, early)
                self._tasks[number] = _Task(share, speed_class)
        return to_spare

    def _claim(self, requests: Iterable[RunRequest], speed_class: str) -> Iterator[RunRequest]:
        """Runs that are compared, those of one instance and seed, stay on equally fast hosts."""
        present: set[str] = set()
        for request in requests:
            if request.key in self._under_way or self.cache.answer(request):
                continue
            pair = request.key.pair
            if (home := self._class_of_pair.setdefault(pair, speed_class)) != speed_class:
                present = present or self._classes_present()
                if home in present:
                    continue
                self._move(pair, speed_class)
            self._under_way.add(request.key)
            yield request

    def _classes_present(self) -> set[str]:
        at_work = {task.speed_class for task in self._tasks.values()}  # perhaps on retiring hosts
        return at_work | {slot.speed_class for slot in self._pool.slots()}

    def _move(self, pair: Pair, speed_class: str) -> None:
        """A pair's kind of host has gone, so all its runs are made again on another."""
        self._class_of_pair[pair] = speed_class
        self._relearn()

    def _relearn(self) -> None:
        known, self.cache = list(self.cache), RunCache(self._objective)
        self._learn(known)

    def _collect(self) -> set[RunKey]:
        """Wait a moment for tasks, and return the runs that may have an answer now."""
        keys: set[RunKey] = set()
        ended = self._pool.wait()
        for number, value, lost in ended:
            keys.update(request.key for request in self._tasks.pop(number).requests)
            if not lost:
                records, seconds = value
                self._learn(records)
                self._seconds_a_run = (self._seconds_a_run + 3 * seconds / len(records)) / 4
        self._under_way -= keys
        if any(task.lost for task in ended):
            self.reuse(self._scope)  # they may have finished some of their runs
            return {record.key for record in self.cache}
        return keys

    def _learn(self, records: Sequence[Record]) -> None:
        """Keep the runs from each pair's kind of host, which is that of its latest run."""
        if self._forgotten:
            records = [each for each in records if (each.key, each.ended) not in self._forgotten]
        kept = []
        for record in sorted(records, key=lambda record: -record.ended):
            speed_class = self._pool.speed_class(record.host)
            if self._class_of_pair.setdefault(record.key.pair, speed_class) == speed_class:
                kept.append(record)
            else:
                self._discarded_seconds[record.key, record.ended] = self._charge(record, record.cap)
        self.cache.add(reversed(kept))

    def _cancel(self, number: int) -> None:
        keys = {request.key for request in self._tasks.pop(number).requests}
        self._under_way -= keys
        self._called_off |= keys
        self._cancelled_seconds += self._pool.cancel(number)


def _perform(
    context: RunContext, scope: str, requests: Sequence[RunRequest], early: bool
) -> tuple[list[Record], float]:
    """Do the first of the runs, and as many more as fit into a short task."""
    started = time.monotonic()
    records = []
    for request in requests:
        records.append(context.run(scope, request, early=early))
        if time.monotonic() - started > 2 * TASK_SECONDS:
            break
    return records, time.monotonic() - started
