"""Rounds of runs around the best configuration so far: on easy instances, then intermediate."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from smac_racing.objective import UNTIMED_RUN_SECONDS
from smac_racing.refine.regression import Block, Regression

if TYPE_CHECKING:
    from smac_racing.objective import Cost
    from smac_racing.refine.effect import Levels
    from smac_racing.runs import Config
    from smac_racing.space import Space

VARIANTS = 7  # in a block, beside the reference run that sets their cap
EASY_SHARE = 0.35  # of the budget
ROUND_GROWTH = 0.08  # a round's blocks, as a share of all before: its runs can be made in parallel
CAP_DEVIATIONS, CAP_FACTORS = 3.0, (1.6, 8.0)  # over the reference run
FIRST_CHANGES, WANTED_CAPPED = 3.0, 0.25  # variants grow bolder until this share is capped
LONGEST_REFERENCE = 0.01  # of the budget: a harder instance would leave too few blocks
FAILED_REFERENCES_SHARE = 0.1  # of the budget; past it the intermediate set is out of reach
RECENT = 25  # reference runs, which say what the next one will take
BEYOND = 1.5  # how far past the intermediate instances the last proposal looks, in log runtime


class Run(NamedTuple):
    config: Config
    instance: str
    seed: int
    cap: float


class Source(NamedTuple):
    """An endless supply of instances with seeds, and their cutoff."""

    pairs: Iterator[tuple[str, int]]
    cutoff: float


class _Reference(NamedTuple):
    intermediate: bool
    levels: Levels
    run: Run
    cost: Cost


@dataclass(kw_only=True)
class Experiment:
    """A deterministic function of `seed` and the costs. `evaluate` may use any number of CPUs."""

    space: Space
    start: Config
    easy: Source
    intermediate: Source
    evaluate: Callable[[Sequence[Run]], Sequence[Cost]]
    budget_seconds: float
    seed: int

    def __post_init__(self) -> None:
        rng = np.random.default_rng(self.seed)
        self._model = Regression(self.space, self.space.encode(self.start), rng)
        self._changes = FIRST_CHANGES
        self._failed_seconds = 0.0
        self._reference_seconds: dict[bool, list[float]] = {False: [], True: []}  # by set
        self.spent_seconds, self.runs = 0.0, 0

    def complete(self) -> dict[str, Config]:
        """Spend up to the budget, and return what seems best for easy, intermediate and hard."""
        model, blocks = self._model, 0
        references: list[_Reference] = []
        found: dict[str, Config] = {}
        upcoming: list[Run] = []
        while any(len(effect.values) > 1 for effect in model.effects):
            centre, climbing = model.best(), self._climbing()
            if climbing:
                found.setdefault("easy", self._config(centre))
            used, left = self._affordable(references)
            blocks += len(used)
            # A centre that solves nothing would never get the blocks that show why.
            anchor = np.zeros_like(centre) if upcoming and not references else centre
            # The next round's reference runs share this batch, so that no worker waits for them.
            upcoming = self._reference_runs(anchor, climbing, 1 + int(ROUND_GROWTH * blocks), left)
            if not (used or upcoming):
                if not climbing:
                    break
                self._failed_seconds = math.inf  # what is left may still pay for easy blocks
            references = []
            for run, cost in zip(upcoming, self._round(centre, used, upcoming), strict=True):
                self._reference_seconds[climbing].append(cost.seconds)
                if cost.solved:
                    references.append(_Reference(climbing, anchor, run, cost))
                elif climbing:
                    self._failed_seconds += cost.seconds
        last = {"intermediate": model.best(), "hard": model.best(BEYOND)}
        return found | {name: self._config(levels) for name, levels in last.items()}

    def _climbing(self) -> bool:
        in_reach = self._failed_seconds < FAILED_REFERENCES_SHARE * self.budget_seconds
        return in_reach and self.spent_seconds >= EASY_SHARE * self.budget_seconds

    def _config(self, levels: Levels) -> Config:
        return self.space.decode(self._model.vectors(levels)) if levels.any() else self.start

    def _source(self, intermediate: bool) -> Source:
        return self.intermediate if intermediate else self.easy

    def _reference_runs(self, levels: Levels, climbing: bool, most: int, left: float) -> list[Run]:
        """As many as can expect a whole block, and none that is too slow for one."""
        source, known = self._source(climbing), self._reference_seconds[climbing]
        affordable = left / (1 + VARIANTS * self._cap_factor(climbing))
        longest = max(LONGEST_REFERENCE * self.budget_seconds, self.easy.cutoff)
        cap = min(source.cutoff, _rounded(min(longest, affordable)))
        if not cap > 0:
            return []
        typical = statistics.median(known[-RECENT:]) if known else affordable
        count, config = int(min(most, affordable / typical, left / cap)), self._config(levels)
        return [Run(config, *pair, cap) for pair in islice(source.pairs, count)]

    def _cap_factor(self, intermediate: bool) -> float:
        factor = math.exp(CAP_DEVIATIONS * self._model.noise[int(intermediate)])
        return min(max(factor, CAP_FACTORS[0]), CAP_FACTORS[1])

    def _cap(self, reference: _Reference) -> float:
        seconds = self._cap_factor(reference.intermediate) * _resolved(reference.cost.value)
        return min(self._source(reference.intermediate).cutoff, _rounded(seconds))

    def _affordable(self, references: Sequence[_Reference]) -> tuple[list[_Reference], float]:
        """Those whose blocks fit even if every run takes its whole cap, and what is then left."""
        used, left = [], self.budget_seconds - self.spent_seconds
        for each in references:
            startup = each.cost.seconds - each.cost.value
            if (most := VARIANTS * (self._cap(each) + startup)) <= left:
                used.append(each)
                left -= most
        return used, left

    def _round(
        self, centre: Levels, references: Sequence[_Reference], others: Sequence[Run]
    ) -> Sequence[Cost]:
        """Fill the references' blocks with variants, and return the costs of the other runs."""
        rows = self._model.variants(centre, VARIANTS * len(references), self._changes)
        owners = (each for each in references for _ in range(VARIANTS))
        runs = [
            each.run._replace(config=self._config(row), cap=self._cap(each))
            for each, row in zip(owners, rows, strict=True)
        ]
        costs = self.evaluate([*others, *runs])
        self.spent_seconds += sum(cost.seconds for cost in costs)
        self.runs += len(costs)
        if references:
            self._learn(references, rows, runs, costs[len(others) :])
        return costs[: len(others)]

    def _learn(
        self,
        references: Sequence[_Reference],
        rows: Levels,
        runs: Sequence[Run],
        costs: Sequence[Cost],
    ) -> None:
        blocks = []
        for number, first in enumerate(references):
            own = slice(number * VARIANTS, (number + 1) * VARIANTS)
            ends, cap = [first.cost, *costs[own]], runs[own][0].cap
            blocks.append(
                Block(
                    first.intermediate,
                    np.vstack([first.levels, rows[own]]),
                    [math.log(_resolved(cost.value if cost.solved else cap)) for cost in ends],
                    [not cost.solved for cost in ends],
                    [not (cost.solved or cost.capped) for cost in ends],
                )
            )
        self._model.fit(blocks)
        unsolved = sum(not cost.solved for cost in costs) / len(costs)
        step = min(len(references), 4) / 2 * (WANTED_CAPPED - unsolved)
        self._changes = min(max(1.0, self._changes * math.exp(step)), len(self.space.names))


def _resolved(seconds: float) -> float:
    """A clock may report zero, which has no logarithm and makes no cap."""
    return seconds if seconds > 0 else UNTIMED_RUN_SECONDS


def _rounded(seconds: float) -> float:
    """Few digits, so that a replay on other hardware asks for the same caps."""
    return float(f"{seconds:.2g}")
