"""One configurator run, as a task beside its solvers."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from smac_racing import registry
from smac_racing.execution.journal import digest
from smac_racing.execution.pool import HOST, InlinePool, Station
from smac_racing.execution.referee import Claim
from smac_racing.execution.runner import Runner
from smac_racing.problem import Problem
from smac_racing.protocol.context import new_referee, rulings
from smac_racing.protocol.subject import all_instances
from smac_racing.runs import Config, Outcome, Status
from smac_racing.search import Budget, Search

SAVE_SECONDS = 2.0, 60.0  # the shortest and longest wait between two progress files


@dataclass(frozen=True, kw_only=True)
class Order:
    """All that decides a configurator run, besides the problem."""

    name: str  # such as "smac-2"
    configurator: str
    trains_on: str
    instances: Sequence[str]
    cutoff: float
    seed: int
    budget: Budget
    share: float = 1.0
    options: Mapping[str, str]
    claims: Sequence[Claim]  # the default's answers

    @property
    def scope(self) -> str:
        return f"configure/{self.trains_on}-{self.name}"

    @property
    def file(self) -> str:
        terms = *map(float, astuple(self.budget)), self.share, self.cutoff
        variant = digest(repr((terms, sorted(self.options.items()))).encode())
        return f"trajectories/{self.trains_on}-{self.name}-{variant}.json"


def carry_out(station: Station, order: Order) -> dict[str, Any]:
    """Replay what the store has of this run, go on to its end, and return what its file holds."""
    try:
        return _Searcher(station, order).complete()
    finally:
        station.journals.pop(order.scope, None)


class _Searcher:
    def __init__(self, station: Station, order: Order) -> None:
        problem: Problem = station.shared
        assert station.store is not None
        self._store, self._order = station.store, order
        self._referee = new_referee(problem, order.claims)
        self._runner = Runner(
            InlinePool(station),
            order.scope,
            objective=problem.objective,
            cutoff=order.cutoff,
            referee=self._referee,
            default=problem.space.default,
        )
        by_name = {instance.name: instance for instance in all_instances(problem)}
        self._search = Search(
            space=problem.space,
            instances=[by_name[name] for name in order.instances],
            run=self._run,
            budget=order.budget,
            cutoff=order.cutoff,
            initial=problem.initial or problem.space.default,
            seed=order.seed,
            objective=problem.objective,
            deterministic=problem.deterministic,
            features=problem.features.of(order.instances) if problem.features else None,
            options=order.options,
            folder=self._store.folder / "configurators" / f"{order.trains_on}-{order.name}",
            share=order.share,
        )
        self._began = self._saved = time.monotonic()
        self._thread_began = time.thread_time()
        self._target_thread_seconds = 0.0

    def complete(self) -> dict[str, Any]:
        self._search.complete(registry.configurator(self._order.configurator))
        return self._save(finished=True)

    def _run(self, config: Config, instance: str, seed: int, cap: float) -> Outcome:
        request = self._runner.request(config, instance, seed, cap)
        if self._referee.offence(request.config_id) and config != self._search.space.default:
            return Outcome(Status.WRONG, 0.0)
        replayed, began = self._runner.replayed_wall_seconds, time.thread_time()
        (outcome,) = self._runner.outcomes([request])
        self._target_thread_seconds += time.thread_time() - began
        self._search.started -= self._runner.replayed_wall_seconds - replayed
        now = time.monotonic()
        if now - self._saved > min(max(SAVE_SECONDS[0], (now - self._began) / 50), SAVE_SECONDS[1]):
            self._save(finished=False)
        return outcome

    def _save(self, *, finished: bool) -> dict[str, Any]:
        order, search = self._order, self._search
        content: dict[str, Any] = {
            "name": order.name,
            "configurator": order.configurator,
            "scope": order.scope,
            "seed": order.seed,
            "host": HOST,
            "finished": finished,
            "done": 1.0 if finished else min(1.0, search.progress / order.share),
            "updated": time.time(),
            "runs": search.runs,
            "cpu_seconds": search.cpu_seconds,
            "own_cpu_seconds": time.thread_time()
            - self._thread_began
            - self._target_thread_seconds,
            "trajectory": [
                step._asdict() | {"cost": step.cost if math.isfinite(step.cost) else None}
                for step in search.trajectory
            ],
        }
        if finished:
            incumbents = [step.config for step in search.trajectory]
            content |= rulings(self._referee, [search.space.default, *incumbents])
        self._store.write(order.file, content)
        self._saved = time.monotonic()
        return content
