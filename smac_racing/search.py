"""What a configurator is given: one independent search of the space."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Protocol

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import InlinePool, RunContext
from smac_racing.objective import NEARLY, Cost, Objective
from smac_racing.runs import Config, Incumbent, Instance, Outcome
from smac_racing.settings import Budget
from smac_racing.space import Space

DETERMINISTIC_SEED = -1
SEED_LIMIT = 2**31 - 1


class SearchOver(BaseException):
    """Raised by `Search.evaluate`. No `except Exception` in a configurator can swallow it."""


class Configurator(Protocol):
    """A deterministic function of `search.seed` and the costs that `search.evaluate` returns.

    It calls `search.report` for each new incumbent, and returns only if nothing is left to try.
    """

    def __call__(self, search: Search, /) -> None: ...


@dataclass(kw_only=True)
class Search:
    """One configurator run: its problem, its budget and a blocking `evaluate`."""

    space: Space
    instances: Sequence[Instance]
    budget: Budget
    cutoff: float
    initial: Config  # where the search starts
    seed: int = 0
    objective: Objective = field(default_factory=Objective)
    deterministic: bool = False
    features: Floats | None = None  # a row per instance
    options: Mapping[str, str] = field(default_factory=dict)  # from `--option name=value`
    folder: Path | None = None  # for files of the configurator's own; may not exist yet
    share: float = 1.0  # stop at this slice of the budget; a replay goes on from there
    keeps_budget: bool = False  # whether its last run is stopped where the CPU budget ends
    evaluator: Evaluator | None = None  # a job's; outside a job, give a target's `run`
    run: Callable[[Config, str, int, float], Outcome] | None = None
    on_run: Callable[[], None] = lambda: None

    trajectory: list[Incumbent] = field(default_factory=list, init=False)
    cpu_seconds: float = field(default=0.0, init=False)
    cut_seconds: float = field(default=0.0, init=False)  # of that, a run that was stopped so
    runs: int = field(default=0, init=False)
    exhausted: bool = field(default=False, init=False)  # nothing was left to try
    started: float = field(default_factory=time.monotonic, init=False)

    def __post_init__(self) -> None:
        pool = InlinePool(RunContext(SimpleNamespace(run=self.run)))
        own = Evaluator(pool, "", objective=self.objective, cutoff=self.cutoff)
        self._evaluator = self.evaluator or own

    @property
    def wall_seconds(self) -> float:
        return time.monotonic() - self.started + self._evaluator.scheduler.replayed_wall_seconds

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        return max(
            self.cpu_seconds / self.budget.cpu_seconds,
            self.wall_seconds / self.budget.wall_seconds,
            self.runs / self.budget.runs,
        )

    def evaluate(self, config: Config, instance: str, seed: int, cap: float = math.inf) -> Cost:
        """Run the target for at most `cap` seconds and charge the budget.

        The cap is ignored where it exceeds the cutoff or the objective is not runtime.
        Raises `SearchOver`, which the configurator lets pass, once the budget is spent.
        """
        if self.progress >= self.share:
            raise SearchOver
        if not cap > 0:
            raise ValueError(f"a cap must be positive, not {cap}")
        objective, evaluator = self.objective, self._evaluator
        cap = min(float(cap), self.cutoff) if objective.cappable else self.cutoff
        left = self._seconds_left()
        cost = evaluator.search_cost(evaluator.request(config, instance, int(seed), min(cap, left)))
        self.cpu_seconds += cost.charge
        if left < cap and cost.runtime >= left * (1 if objective.cappable else NEARLY):
            self.cut_seconds = cost.charge
            raise SearchOver
        self.runs += 1
        self.on_run()
        return cost

    def _seconds_left(self) -> float:
        """The most that the next run may take."""
        if not self.keeps_budget:
            return math.inf
        left = self.budget.cpu_seconds * self.share - self.cpu_seconds - self.objective.startup
        whole = self.objective.depends_on_cutoff  # a run that is stopped early is of no use
        if left <= (self.cpu_seconds / max(1, self.runs) if whole else 0):
            raise SearchOver
        return math.inf if whole and not self.runs else left

    def report(self, config: Config, cost: float) -> None:
        """Name the best configuration so far, and its estimated mean cost."""
        step = Incumbent(dict(config), float(cost), self.cpu_seconds, self.wall_seconds, self.runs)
        if not self.trajectory or self.trajectory[-1].config != step.config:
            self.trajectory.append(step)

    def pairs(self) -> Iterator[tuple[str, int]]:
        return shuffled_pairs(self.instances, self.seed, deterministic=self.deterministic)

    def complete(self, configurator: Configurator) -> list[Incumbent]:
        """Run a configurator to the end of the budget, and return its trajectory."""
        self.started = time.monotonic()
        with suppress(SearchOver):
            configurator(self)
            self.exhausted = True
        return self.trajectory


def shuffled_pairs(
    instances: Sequence[Instance], seed: int, *, deterministic: bool
) -> Iterator[tuple[str, int]]:
    """(instance, seed) pairs in shuffled rounds; one round if the target is deterministic."""
    rng = np.random.default_rng([seed, 0])
    for lap in range(1) if deterministic else count():
        for index in rng.permutation(len(instances)):
            instance = instances[index]
            if lap < len(instance.seeds):
                yield instance.name, instance.seeds[lap]
            elif deterministic:
                yield instance.name, DETERMINISTIC_SEED
            else:
                yield instance.name, int(rng.integers(1, SEED_LIMIT))
