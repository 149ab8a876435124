"""Answers batches of requests: from the store if it can, else from the pool's solvers."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple, Self

from smac_racing.evaluation.answers import AnswerChecker, ReportedAnswer
from smac_racing.evaluation.cache import RunCache
from smac_racing.execution.workers.pool import Pool, RunContext, RunRequest, Slot
from smac_racing.objective import Cost, Objective
from smac_racing.runs import Config, Outcome, Status
from smac_racing.store.journal import Record, config_id

TASK_SECONDS = 0.4  # short runs share a task, so that a round trip costs a few percent
TASK_RUNS = 256

Lookahead = Callable[[int], Sequence[RunRequest]]
"""Given a number, up to that many runs that will probably be asked for next."""

Key = tuple[str, str, int]
"""A configuration's id, an instance and a seed."""


class _Task(NamedTuple):
    requests: list[RunRequest]
    speed_class: str


class Evaluator:
    """Runs, stores and referees the requests of one scope, which share a cutoff."""

    def __init__(
        self,
        pool: Pool,
        scope: str,
        *,
        objective: Objective,
        cutoff: float,
        answers: AnswerChecker | None = None,
        default: Config | None = None,
    ) -> None:
        """`default` is run where only it can settle a dispute."""
        self.scope, self.objective, self.cutoff = scope, objective, cutoff
        self.answers = answers or AnswerChecker()
        self.cache = RunCache(objective)
        self.spent_seconds = 0.0  # charged for what `costs` was asked
        self.replayed_wall_seconds = 0.0  # of the answers that were stored before we began
        self.on_progress: Callable[[float], None] | None = None  # told the share of a batch done
        self._pool, self._default = pool, default
        self._tasks: dict[int, _Task] = {}
        self._under_way: set[Key] = set()
        self._called_off: set[Key] = set()
        self._discarded_seconds: dict[tuple[Key, float], float] = {}
        self._used_seconds: dict[tuple[object, ...], float] = {}  # of early runs
        self._cancelled_seconds = 0.0
        self._seconds_a_run = TASK_SECONDS
        self._batch_size = 0
        self._class_of_pair: dict[tuple[str, int], str] = {}
        self._consulted: set[str] = set()
        self.reuse(scope)
        self._stored = {id(record) for record in self.cache}
        # Another race may have asked for these, so they are no waste of ours.
        self._inherited = {record[1:5] for record in self.cache if record.early}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for number in list(self._tasks):
            self._cancel(number)

    def reuse(self, scope: str) -> None:
        """Let the stored runs of a scope answer requests."""
        if self._pool.store is not None:
            self._learn(list(self._pool.store.records(scope)))

    def request(
        self, config: Config, instance: str, seed: int, cap: float = math.inf
    ) -> RunRequest:
        return RunRequest(config_id(config), instance, seed, min(cap, self.cutoff), config)

    def costs(self, requests: Sequence[RunRequest], ahead: Lookahead | None = None) -> list[Cost]:
        """Charge and score each request. Slots that would idle run `ahead`."""
        outcomes = zip(requests, self.outcomes(requests, ahead), strict=True)
        costs = [
            self.objective.cost(outcome, asked.cap, self.cutoff) for asked, outcome in outcomes
        ]
        self.spent_seconds += sum(cost.seconds for cost in costs)
        return costs

    def outcomes(
        self, requests: Sequence[RunRequest], ahead: Lookahead | None = None
    ) -> list[Outcome]:
        """The outcome of each request; WRONG where the referee has ruled so on its instance."""
        outcomes = []
        for request, record in zip(requests, self._records(requests, ahead), strict=True):
            outcomes.append(record.outcome)
            self._account(request, record)
        self._settle_disputes(requests)
        for index, request in enumerate(requests):
            if outcomes[index].status is Status.SOLVED and self.answers.is_wrong(*request[:2]):
                outcomes[index] = replace(outcomes[index], status=Status.WRONG)
        return outcomes

    @property
    def wasted_seconds(self) -> float:
        """Solver time spent running ahead on what nobody asked for in the end, or discarded."""
        lost_seconds = self._cancelled_seconds + sum(self._discarded_seconds.values())
        return lost_seconds + sum(
            max(0.0, self._seconds(record, record.cap) - self._used_seconds.get(record[1:5], 0.0))
            for record in self.cache
            if record.early and record.scope == self.scope and record[1:5] not in self._inherited
        )

    def _seconds(self, record: Record, cap: float) -> float:
        return self.objective.cost(record.outcome, cap, self.cutoff).seconds

    def _account(self, request: RunRequest, record: Record) -> None:
        outcome = record.outcome
        if record.early:
            used = self._used_seconds.get(record[1:5], 0.0)
            self._used_seconds[record[1:5]] = max(used, self._seconds(record, request.cap))
        if id(record) in self._stored:
            self._stored.remove(id(record))
            self.replayed_wall_seconds += outcome.wall_seconds or 0.0
        # What a run said after the requested cap must not count, or running ahead would matter.
        if self.objective.name == "quality" or not outcome.runtime >= request.cap:
            if outcome.status is Status.WRONG:
                self.answers.add(ReportedAnswer(*request[:3], None))
            elif outcome.status is Status.SOLVED and outcome.answer is not None:
                self.answers.add(ReportedAnswer(*request[:3], outcome.answer, outcome.checked))

    def _settle_disputes(self, requests: Sequence[RunRequest]) -> None:
        if self._default is None or not self.answers.unsettled:
            return
        disputed = self.answers.unsettled - self._consulted
        seeds = {asked.instance: asked.seed for asked in requests if asked.instance in disputed}
        if seeds:
            self._consulted.update(seeds)
            self.outcomes([self.request(self._default, *pair) for pair in seeds.items()])

    def _records(self, requests: Sequence[RunRequest], ahead: Lookahead | None) -> list[Record]:
        while True:  # again, if runs were discarded because their kind of host has gone
            records = [self.cache.answer(request) for request in requests]
            if all(records):
                return [record for record in records if record]
            if self._called_off and any(asked[:3] in self._called_off for asked in requests):
                self._called_off.clear()
                self.reuse(self.scope)  # what a replay would find must count now
            else:
                self._obtain(requests, records, ahead)

    def _obtain(
        self,
        requests: Sequence[RunRequest],
        records: Sequence[Record | None],
        ahead: Lookahead | None,
    ) -> None:
        self._batch_size = len(requests)
        waiting: dict[Key, list[RunRequest]] = {}
        for request, record in zip(requests, records, strict=True):
            if record is None:
                waiting.setdefault(request[:3], []).append(request)
        upcoming, horizon = self._look_ahead(requests, ahead), self._horizon()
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
            if self.on_progress:
                self.on_progress(1 - len(waiting) / len(requests))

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
                number = self._pool.start(slot, _perform, self.scope, share, early)
                self._tasks[number] = _Task(share, speed_class)
        return to_spare

    def _claim(self, requests: Iterable[RunRequest], speed_class: str) -> Iterator[RunRequest]:
        """Runs that are compared, those of one instance and seed, stay on equally fast hosts."""
        present: set[str] = set()
        for request in requests:
            if request[:3] in self._under_way or self.cache.answer(request):
                continue
            pair = request.instance, request.seed
            if (home := self._class_of_pair.setdefault(pair, speed_class)) != speed_class:
                present = present or self._classes_present()
                if home in present:
                    continue
                self._move(pair, speed_class)
            self._under_way.add(request[:3])
            yield request

    def _classes_present(self) -> set[str]:
        at_work = {task.speed_class for task in self._tasks.values()}  # perhaps on retiring hosts
        return at_work | {slot.speed_class for slot in self._pool.slots()}

    def _move(self, pair: tuple[str, int], speed_class: str) -> None:
        """A pair's kind of host has gone, so all its runs are made again on another."""
        self._class_of_pair[pair] = speed_class
        known, self.cache = list(self.cache), RunCache(self.objective)
        self._learn(known)

    def _collect(self) -> set[Key]:
        """Wait a moment for tasks, and return the runs that may have an answer now."""
        keys: set[Key] = set()
        ended = self._pool.wait()
        for number, value, lost in ended:
            keys.update(request[:3] for request in self._tasks.pop(number).requests)
            if not lost:
                records, seconds = value
                self._learn(records)
                self._seconds_a_run = (self._seconds_a_run + 3 * seconds / len(records)) / 4
        self._under_way -= keys
        if any(task.lost for task in ended):
            self.reuse(self.scope)  # they may have finished some of their runs
            return {record[1:4] for record in self.cache}
        return keys

    def _learn(self, records: Sequence[Record]) -> None:
        """Keep the runs from each pair's kind of host, which is that of its latest run."""
        kept = []
        for record in sorted(records, key=lambda record: -record.ended):
            speed_class = self._pool.speed_class(record.host)
            if self._class_of_pair.setdefault(record[2:4], speed_class) == speed_class:
                kept.append(record)
            else:
                self._discarded_seconds[record[1:4], record.ended] = self._seconds(
                    record, record.cap
                )
        self.cache.add(reversed(kept))

    def _cancel(self, number: int) -> None:
        keys = {request[:3] for request in self._tasks.pop(number).requests}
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
