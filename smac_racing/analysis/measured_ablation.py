"""Ablation by real runs: each step is a race among the changes that are left."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from smac_racing.analysis.ablation import Ablation, Move, Route
from smac_racing.analysis.halving import HALVING
from smac_racing.errors import JobError
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.objective import Cost
from smac_racing.race.loop import BUDGET, Race
from smac_racing.race.protocols import Validation
from smac_racing.runs import Config, Pair, config_id

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Ablator:
    """A race's winner is then run on all `pairs`, so that no step's cost is a mere bound."""

    evaluator: Evaluator
    route: Route
    pairs: Sequence[Pair]
    validation: Validation = HALVING
    alpha: float | None = None
    seed: int = 0
    budget_seconds: float = math.inf  # of the races together

    def __post_init__(self) -> None:
        self._raced_seconds = 0.0
        self._latest: list[Cost] = []  # the runs of the configuration last reached

    def ablate(self, *, whole: bool = False) -> Ablation:
        """Unless `whole`, it ends once most of the gain is kept, or at once if there is none."""
        ends = {"start": self.route.source, "end": self.route.target}
        costs = self.evaluator.side_by_side(ends, self.pairs)
        for role, config in ends.items():
            if wrong_answer := self.evaluator.answers.wrong_answer(config_id(config)):
                cause = f"on {wrong_answer.instance} {wrong_answer.reason}"
                raise JobError(f"the {role} of the path is no sound configuration: {cause}")
        self._latest = costs["start"]
        source, target = (fmean(cost.value for cost in runs) for runs in costs.values())
        log.info(f"The mean cost is {source:.4g} at the start and {target:.4g} at the end.")
        if not (whole or target < source):
            return Ablation(source_cost=source, target_cost=target)
        ratios = self.evaluator.objective.has_ratios
        return self.route.ablate(self._best, source, target, log=ratios, whole=whole)

    def _best(self, moves: Sequence[Move]) -> tuple[Move, float] | None:
        """A change that brings a wrong answer is out, and the race is repeated without it."""
        wrong_answer = self.evaluator.answers.wrong_answer
        while moves := [m for m in moves if not wrong_answer(config_id(self.route.config(m)))]:
            configs = [self.route.config(move) for move in moves]
            if (winner := self._race(configs)) is None:
                log.warning("the budget is spent, so the path ends here")
                return None
            runs = self.evaluator.side_by_side({"best": configs[winner]}, self.pairs)["best"]
            if not any(wrong_answer(config_id(config)) for config in configs):
                self._latest, cost = runs, fmean(run.value for run in runs)
                log.info(f"The best of {len(moves)} change(s) brings it to {cost:.4g}.")
                return moves[winner], cost
        log.warning("every change that is left brings a wrong answer, so the path ends here")
        return None

    def _race(self, configs: Sequence[Config]) -> int | None:
        race = Race(
            self.validation,
            len(configs),
            [run.runtime for run in self._latest],
            cutoff=self.evaluator.cutoff,
            objective=self.evaluator.objective,
            seed=self.seed,
            alpha=self.alpha,
            budget_seconds=max(0.0, self.budget_seconds - self._raced_seconds),
        )
        self.evaluator.drive(race, configs, self.pairs)
        self._raced_seconds += race.spent_seconds
        return None if race.stopped == BUDGET else race.winner
