"""The one way to get costs."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Self

from smac_racing.evaluation.answers import AnswerChecker
from smac_racing.evaluation.cache import RunCache
from smac_racing.evaluation.pairing import unpaired
from smac_racing.evaluation.scheduler import Lookahead, Scheduler
from smac_racing.execution.workers.cluster import Workers, open_pool
from smac_racing.execution.workers.pool import InlinePool, Pool, RunContext
from smac_racing.objective import Cost, Objective
from smac_racing.race.board import Batch
from smac_racing.race.loop import Race
from smac_racing.runs import Config, Outcome, Pair, RunKey, RunRequest, Status, Target, config_id
from smac_racing.store.folder import Store

Adjustment = Callable[[RunRequest, Cost], Cost]
"""Changes what a run costs, say to the better of it and a portfolio's run. Its charge stays."""


class Evaluator:
    """Runs, stores, checks and scores the requests of one scope, which share a cutoff."""

    def __init__(
        self,
        pool: Pool,
        scope: str,
        *,
        objective: Objective,
        cutoff: float,
        answers: AnswerChecker | None = None,
        default: Config | None = None,
        adjust: Adjustment | None = None,
    ) -> None:
        """`default` is run where only it can settle a dispute."""
        self.pool, self.objective, self.cutoff = pool, objective, cutoff
        self.answers = answers or AnswerChecker()
        self.scheduler = Scheduler(pool, scope, objective)
        self.on_progress: Callable[[float], None] | None = None  # told the share of a batch done
        self.thread_seconds = 0.0  # the CPU time that its caller spent in `outcomes`
        self.starts: Sequence[float] = ()  # of the folder's commands, if costs may drift
        self.default, self._adjust = default, adjust
        self._spent_seconds = 0.0
        self._consulted: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.scheduler.close()

    @property
    def spent_seconds(self) -> float:
        """The charge for all that `costs` was asked, whether or not it was stored."""
        return self._spent_seconds

    @property
    def cache(self) -> RunCache:
        return self.scheduler.cache

    def request(
        self, config: Config, instance: str, seed: int, cap: float = math.inf
    ) -> RunRequest:
        return RunRequest(config_id(config), instance, seed, min(cap, self.cutoff), config)

    def costs(self, requests: Sequence[RunRequest], ahead: Lookahead | None = None) -> list[Cost]:
        """Charge and score each request. Slots that would idle run `ahead`."""
        return self._scored(requests, self.outcomes(requests, ahead))

    def search_cost(self, request: RunRequest) -> Cost:
        """As `costs`, but a configuration that has answered wrongly fails without a run."""
        if self.answers.wrong_answer(request.config_id) and request.config != self.default:
            return self._scored([request], [Outcome(Status.WRONG, 0.0)])[0]
        return self.costs([request])[0]

    def side_by_side(
        self, configs: Mapping[str, Config], pairs: Sequence[Pair]
    ) -> dict[str, list[Cost]]:
        """Each configuration's costs. They take turns, so that a changing load falls on all."""
        requests = [self.request(config, *pair) for pair in pairs for config in configs.values()]
        distinct = {request.key: request for request in requests}
        self._forget_unpaired(requests)
        costs = dict(zip(distinct, self.costs(list(distinct.values())), strict=True))
        in_order = [costs[request.key] for request in requests]
        return {name: in_order[index :: len(configs)] for index, name in enumerate(configs)}

    def missing(self, configs: Iterable[Config], pairs: Sequence[Pair]) -> set[RunKey]:
        """The runs of `side_by_side` that no stored one answers."""
        requests = [self.request(config, *pair) for config in configs for pair in pairs]
        self._forget_unpaired(requests)
        return {request.key for request in requests if not self.cache.answer(request)}

    def drive(
        self,
        race: Race,
        configs: Sequence[Config],
        pairs: Sequence[Pair],
        go_on: Callable[[], bool] = lambda: True,
        paid: dict[RunKey, float] | None = None,
    ) -> None:
        """Run a race to its end, or until `go_on`, asked after each batch, calls it off.

        `paid` has what earlier races were charged for each run, which is not charged again.
        """
        ids, paid = [config_id(config) for config in configs], {} if paid is None else paid
        credit = defaultdict(float, paid)

        def requests(batch: Batch) -> list[RunRequest]:
            return [RunRequest(ids[who], *pairs[at], cap, configs[who]) for who, at, cap in batch]

        while (batch := race.ask()) is not None:
            asked = requests(batch)
            costs = self.costs(asked, lambda limit: requests(race.upcoming(limit)))
            race.tell_costs(costs)
            for request, cost in zip(asked, costs, strict=True):
                credit[request.key] -= (refund := min(cost.charge, credit[request.key]))
                paid[request.key] = paid.get(request.key, 0.0) + cost.charge - refund
                self._spent_seconds -= refund
            if not go_on():
                return

    def outcomes(
        self, requests: Sequence[RunRequest], ahead: Lookahead | None = None
    ) -> list[Outcome]:
        """The outcome of each request; WRONG where its answer has been shown wrong."""
        began = time.thread_time()
        records = self.scheduler.records(requests, ahead, self.on_progress)
        for request, record in zip(requests, records, strict=True):
            self._check_answer(request, record.outcome)
        self.thread_seconds += time.thread_time() - began
        self._settle_disputes(requests)
        return [
            replace(record.outcome, status=Status.WRONG)
            if record.outcome.status is Status.SOLVED and self.answers.is_wrong(record.key)
            else record.outcome
            for record in records
        ]

    def _forget_unpaired(self, requests: Sequence[RunRequest]) -> None:
        if len(self.starts) > 1:
            self.scheduler.forget(unpaired(self.cache, requests, self.starts, self.objective))

    def _scored(self, requests: Sequence[RunRequest], outcomes: Sequence[Outcome]) -> list[Cost]:
        costs = []
        for request, outcome in zip(requests, outcomes, strict=True):
            cost = self.objective.cost(outcome, request.cap, self.cutoff)
            if self._adjust:
                cost = self._adjust(request, cost)._replace(
                    runtime=cost.runtime, startup=cost.startup
                )
            costs.append(cost)
        self._spent_seconds += sum(cost.charge for cost in costs)
        return costs

    def _check_answer(self, request: RunRequest, outcome: Outcome) -> None:
        # What a run said after the requested cap must not count, or running ahead would matter.
        if self.objective.depends_on_cutoff or not outcome.runtime >= request.cap:
            self.answers.add_outcome(request.key, outcome)

    def _settle_disputes(self, requests: Sequence[RunRequest]) -> None:
        if self.default is None or not self.answers.unsettled:
            return
        disputed = self.answers.unsettled - self._consulted
        seeds = {asked.instance: asked.seed for asked in requests if asked.instance in disputed}
        if seeds:
            self._consulted.update(seeds)
            self.outcomes([self.request(self.default, *pair) for pair in seeds.items()])


@contextmanager
def open_evaluator(
    target: Target, objective: Objective, cutoff: float, workers: Workers, folder: Path | None
) -> Iterator[Evaluator]:
    """For runs outside a job: on workers that share `folder`, or with none, in this thread."""
    context = RunContext(target, Store(folder) if folder else None)
    made = open_pool(workers, context, lambda _: []) if folder else nullcontext(InlinePool(context))
    with made as pool, Evaluator(pool, "select", objective=objective, cutoff=cutoff) as evaluator:
        yield evaluator
