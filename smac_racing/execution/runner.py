"""Answers batches of requests: from the store if it can, else from the pool's solvers."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Self

from smac_racing.execution.journal import Record, config_id
from smac_racing.execution.memo import Memo
from smac_racing.execution.pool import Pool, Request, Slot, Station
from smac_racing.execution.referee import Claim, Referee
from smac_racing.objective import Cost, Objective
from smac_racing.runs import Config, Outcome, Status

TASK_SECONDS = 0.4  # short runs share a task, so that a round trip costs a few percent
TASK_RUNS = 256

Lookahead = Callable[[int], Sequence[Request]]
"""Given a number, up to that many runs that will probably be asked for next."""


class Runner:
    """Runs, stores and referees the requests of one scope, which share a cutoff."""

    def __init__(
        self,
        pool: Pool,
        scope: str,
        *,
        objective: Objective,
        cutoff: float,
        referee: Referee | None = None,
        default: Config | None = None,
    ) -> None:
        """`default` is run where only it can settle a dispute."""
        self.scope, self.objective, self.cutoff = scope, objective, cutoff
        self.referee = referee or Referee()
        self.memo = Memo(objective)
        self.spent_seconds = 0.0  # charged for what `costs` was asked
        self.replayed_wall_seconds = 0.0  # of the answers that were stored before we began
        self.on_progress: Callable[[float], None] | None = None  # told the share of a batch done
        self._pool, self._default = pool, default
        self._tasks: dict[int, list[Request]] = {}
        self._used_seconds: dict[tuple[object, ...], float] = {}  # of early runs
        self._cancelled_seconds = 0.0
        self._seconds_a_run = TASK_SECONDS
        self._class_of_pair: dict[tuple[str, int], str | None] = {}
        self._consulted: set[str] = set()
        self.reuse(scope)
        self._stored = {id(record) for record in self.memo}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cancel(list(self._tasks))

    def reuse(self, scope: str) -> None:
        """Let the stored runs of a scope answer requests."""
        if self._pool.store is not None:
            self._learn(list(self._pool.store.records(scope)))

    def request(self, config: Config, instance: str, seed: int, cap: float = math.inf) -> Request:
        return Request(config_id(config), instance, seed, min(cap, self.cutoff), config)

    def costs(self, requests: Sequence[Request], ahead: Lookahead | None = None) -> list[Cost]:
        """Charge and score each request. Slots that would idle run `ahead`."""
        outcomes = zip(requests, self.outcomes(requests, ahead), strict=True)
        costs = [
            self.objective.cost(outcome, asked.cap, self.cutoff) for asked, outcome in outcomes
        ]
        self.spent_seconds += sum(cost.seconds for cost in costs)
        return costs

    def outcomes(
        self, requests: Sequence[Request], ahead: Lookahead | None = None
    ) -> list[Outcome]:
        """The outcome of each request; WRONG where the referee has ruled so on its instance."""
        outcomes = []
        for request, record in zip(requests, self._records(requests, ahead), strict=True):
            outcomes.append(record.outcome)
            self._account(request, record)
        self._settle_disputes(requests)
        for index, request in enumerate(requests):
            if outcomes[index].status is Status.SOLVED and self.referee.rules_out(*request[:2]):
                outcomes[index] = replace(outcomes[index], status=Status.WRONG)
        return outcomes

    @property
    def wasted_seconds(self) -> float:
        """Solver time spent running ahead on what nobody asked for in the end."""
        return self._cancelled_seconds + sum(
            max(0.0, self._seconds(record, record.cap) - self._used_seconds.get(record[1:5], 0.0))
            for record in self.memo
            if record.early
        )

    def _seconds(self, record: Record, cap: float) -> float:
        return self.objective.cost(record.outcome, cap, self.cutoff).seconds

    def _account(self, request: Request, record: Record) -> None:
        outcome = record.outcome
        if record.early:
            self._used_seconds[record[1:5]] = self._seconds(record, request.cap)
        if id(record) in self._stored:
            self._stored.remove(id(record))
            self.replayed_wall_seconds += outcome.wall_seconds or 0.0
        # What a run said after the requested cap must not count, or running ahead would matter.
        if self.objective.name == "quality" or not outcome.runtime >= request.cap:
            if outcome.status is Status.WRONG:
                self.referee.hear(Claim(*request[:3], None))
            elif outcome.status is Status.SOLVED and outcome.answer is not None:
                self.referee.hear(Claim(*request[:3], outcome.answer, outcome.checked))

    def _settle_disputes(self, requests: Sequence[Request]) -> None:
        if self._default is None or not self.referee.unsettled:
            return
        disputed = self.referee.unsettled - self._consulted
        seeds = {asked.instance: asked.seed for asked in requests if asked.instance in disputed}
        if seeds:
            self._consulted.update(seeds)
            self.outcomes([self.request(self._default, *pair) for pair in seeds.items()])

    def _records(self, requests: Sequence[Request], ahead: Lookahead | None) -> list[Record]:
        missing = [request for request in requests if self.memo.answer(request) is None]
        upcoming: Sequence[Request] = ()
        if missing and ahead and len(self._pool.slots()) > 1:
            upcoming = ahead(2 * len(self._pool.slots()) * self._runs_a_task())
            wanted = {request.config_id for request in (*requests, *upcoming)}
            self._cancel(
                [
                    t
                    for t, runs in self._tasks.items()
                    if all(r.config_id not in wanted for r in runs)
                ]
            )
        waiting = deque(missing)
        while waiting:
            self._fill_slots(waiting, upcoming)
            self._collect()
            # Runs start in order, so only the head of a long batch needs a look.
            while waiting and self.memo.answer(waiting[0]) is not None:
                waiting.popleft()
            if self.on_progress:
                self.on_progress(1 - len(waiting) / len(requests))
        return [record for request in requests if (record := self.memo.answer(request))]

    def _runs_a_task(self) -> int:
        return max(1, min(TASK_RUNS, int(TASK_SECONDS / max(self._seconds_a_run, 1e-6))))

    def _fill_slots(self, needed: Iterable[Request], upcoming: Sequence[Request]) -> None:
        idle = self._pool.idle()
        if not idle:
            return
        taken = {request[:3] for requests in self._tasks.values() for request in requests}
        classes = {slot.speed_class for slot in self._pool.slots()}
        for early, source in ((False, needed), (True, upcoming)):
            limit = len(self._pool.slots()) * self._runs_a_task() * len(classes)
            ready = self._unstarted(source, taken, limit if len(classes) == 1 else math.inf)
            idle = self._pool.idle()
            for position, slot in enumerate(idle):
                size = min(self._runs_a_task(), math.ceil(len(ready) / (len(idle) - position)))
                if share := self._take(ready, size, slot, classes):
                    self._tasks[self._pool.start(slot, _perform, self.scope, share, early)] = share

    def _unstarted(
        self, requests: Iterable[Request], taken: set[tuple[str, str, int]], limit: float
    ) -> list[Request]:
        ready: list[Request] = []
        for request in requests:
            if len(ready) >= limit:
                break
            if request[:3] not in taken and self.memo.answer(request) is None:
                taken.add(request[:3])
                ready.append(request)
        return ready

    def _take(
        self, ready: list[Request], size: int, slot: Slot, classes: set[str]
    ) -> list[Request]:
        """Runs that are compared, those of one instance and seed, stay on equally fast hosts."""
        share: list[Request] = []
        others: list[Request] = []
        for request in ready:
            pair = request.instance, request.seed
            if len(share) < size and self._class_of_pair.get(pair) not in classes:
                self._class_of_pair[pair] = slot.speed_class
            fits = len(share) < size and self._class_of_pair[pair] == slot.speed_class
            (share if fits else others).append(request)
        ready[:] = others
        return share

    def _collect(self) -> None:
        for task, value, lost in self._pool.wait():
            del self._tasks[task]
            if lost:
                self.reuse(self.scope)  # it may have finished some of its runs
            else:
                records, seconds = value
                self._learn(records)
                self._seconds_a_run = (self._seconds_a_run + 3 * seconds / len(records)) / 4

    def _learn(self, records: Sequence[Record]) -> None:
        self.memo.add(records)
        for record in records:
            if (pair := (record.instance, record.seed)) not in self._class_of_pair:
                self._class_of_pair[pair] = self._pool.speed_class(record.host)

    def _cancel(self, tasks: Sequence[int]) -> None:
        for task in tasks:
            del self._tasks[task]
            self._cancelled_seconds += self._pool.cancel(task)


def _perform(
    station: Station, scope: str, requests: Sequence[Request], early: bool
) -> tuple[list[Record], float]:
    """Do the first of the runs, and as many more as fit into a short task."""
    started = time.monotonic()
    records = []
    for request in requests:
        records.append(station.run(scope, request, early=early))
        if time.monotonic() - started > 2 * TASK_SECONDS:
            break
    return records, time.monotonic() - started
