"""Means and intervals of scores. A cell is an arena in a setting."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks.arenas.contest import Score
from benchmarks.arenas.tuners import PEERS

Cell = tuple[str, str]


class Estimate(NamedTuple):
    """A geometric mean, with the factor that its 95% interval reaches either way."""

    mean: float
    factor: float

    def __str__(self) -> str:
        if math.isnan(self.factor):
            return _figure(self.mean)
        low, high = self.mean / self.factor, self.mean * self.factor
        return f"{_figure(self.mean)} ({_figure(low)} to {_figure(high)})"


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def estimate(groups: Sequence[Sequence[float]], powers: Sequence[float] | None = None) -> Estimate:
    """The product of independent groups' geometric means, each to its power, by Welch's interval.

    By default the groups weigh alike.
    """
    logs = [np.log(group) for group in groups]
    weights = np.full(len(logs), 1 / len(logs)) if powers is None else np.array(powers)
    mean, sizes = math.exp(weights @ [each.mean() for each in logs]), np.array([*map(len, logs)])
    if sizes.min() < 2:
        return Estimate(mean, math.nan)
    variances = weights**2 * [each.var(ddof=1) for each in logs] / sizes
    if not variances.any():
        return Estimate(mean, 1.0)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return Estimate(mean, math.exp(stats.t.ppf(0.975, freedom) * math.sqrt(variances.sum())))


class Board:
    def __init__(self, scores: Iterable[Score]) -> None:
        self.defaults: dict[Cell, float] = {}
        self._scores: dict[tuple[str, Cell, float], list[Score]] = defaultdict(list)
        for score in scores:
            self.defaults[score.arena, score.setting] = score.default_par10
            self._scores[score.tuner, (score.arena, score.setting), score.budget].append(score)
        self.cells = sorted(self.defaults)
        self.tuners = list(dict.fromkeys(tuner for tuner, _, _ in self._scores))
        self.budgets = sorted({budget for _, _, budget in self._scores})

    def scores(self, tuner: str, cell: Cell, budget: float) -> list[Score]:
        return self._scores.get((tuner, cell, budget), [])

    def costs(self, tuner: str, cell: Cell, budget: float) -> list[float]:
        return [score.par10 for score in self.scores(tuner, cell, budget)]

    def curve(self, tuner: str, cell: Cell) -> dict[float, Estimate]:
        costs = {budget: self.costs(tuner, cell, budget) for budget in self.budgets}
        return {budget: estimate([each]) for budget, each in costs.items() if each}

    def best_peer(self, cell: Cell) -> str | None:
        """At B."""
        present = [peer for peer in PEERS if self.costs(peer, cell, 1)]
        return min(present, key=lambda peer: self.curve(peer, cell)[1].mean, default=None)

    def ratio(self, tuner: str, budget: float, rivals: Mapping[Cell, str], at: float) -> Estimate:
        """The tuner's cost over that of each cell's rival, whose budget is `at`."""
        groups = [self.costs(tuner, cell, budget) for cell in rivals]
        groups += [self.costs(rival, cell, at) for cell, rival in rivals.items()]
        return estimate(groups, np.repeat([1, -1], len(rivals)) / len(rivals))

    def paired_ratio(
        self, tuner: str, rival: str, cells: Sequence[Cell], budget: float
    ) -> Estimate:
        """Seed by seed, which is sharper for variants that share many of their choices."""
        groups = []
        for cell in cells:
            theirs = {score.seed: score.par10 for score in self.scores(rival, cell, budget)}
            own = self.scores(tuner, cell, budget)
            groups.append([s.par10 / theirs[s.seed] for s in own if s.seed in theirs])
        return estimate(groups)


def budget_to_match(curve: Mapping[float, float], goal: float) -> str:
    """From where a cost stays within the goal, between measured budgets on logarithmic axes."""
    points = sorted(curve.items(), reverse=True)
    if points[0][1] > goal:
        return f"over {points[0][0]:g} B"
    for (large, below), (small, above) in pairwise(points):
        if above > goal:
            share = math.log(above / goal) / math.log(above / below)
            return f"{small * (large / small) ** share:.2g} B"
    return f"at most {points[-1][0]:g} B"
