"""Rounds of runs around the best configuration so far: on easy instances, then intermediate."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smac_racing.objective import UNTIMED_RUN_SECONDS, Cost
from smac_racing.refine.effect import Levels
from smac_racing.refine.references import Reference, References, Source
from smac_racing.refine.regression import Block, Regression
from smac_racing.runs import Config
from smac_racing.space import Space

VARIANTS = 7  # in a block, beside the reference run that sets their cap
EASY_SHARE = 0.35  # of the budget
ROUND_GROWTH = 0.08  # a round's blocks, as a share of its set's so far; they run in parallel
CAP_DEVIATIONS, CAP_FACTORS = 3.0, (1.6, 8.0)  # over the reference run
DIAGNOSTIC_CAP_FACTOR = 3.0  # at least, since there a capped run counts as a failure
FIRST_CHANGES, WANTED_CAPPED = 3.0, 0.25  # variants grow bolder until this share is capped
LONGEST_REFERENCE = 0.01  # of the budget: a harder instance would leave too few blocks
FAILED_REFERENCES_SHARE = 0.1  # of the budget; past it the intermediate set is out of reach
LEAST_CAP_SHARE = 0.001  # of the cutoff or the budget, for a reference run
BEYOND = 1.5  # how far past the intermediate instances the last proposal looks, in log runtime


class Run(NamedTuple):
    config: Config
    instance: str
    seed: int
    cap: float


_Solved = tuple[Reference, Cost]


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
        self._sets = (
            References(self.easy, intermediate=False),
            References(self.intermediate, intermediate=True),
        )
        self._shortest_seconds = UNTIMED_RUN_SECONDS
        self.spent_seconds, self.runs = 0.0, 0

    def complete(self) -> dict[str, Config]:
        """Spend up to the budget, and return what seems best for easy, intermediate and hard."""
        model, in_reach = self._model, True
        solved: list[_Solved] = []
        found: dict[str, Levels] = {}
        while any(len(effect.values) > 1 for effect in model.effects):
            in_reach = in_reach and self._in_reach(self._sets[1])
            climbing = in_reach and self.spent_seconds >= EASY_SHARE * self.budget_seconds
            centre = model.best()
            if climbing:
                found.setdefault("easy", centre)
            used, left = self._affordable(solved)
            upcoming = self._references(centre, climbing, left)
            if not (used or upcoming):
                if not climbing:
                    break
                in_reach = False  # what is left may still pay for easy blocks
            solved = self._round(centre, used, upcoming)
        found = {name: levels for name, levels in found.items() if model.sound(levels)}
        found |= {"intermediate": model.best(), "hard": model.best(BEYOND)}
        return {name: self._config(levels) for name, levels in found.items()}

    @property
    def start_is_sound(self) -> bool:
        return self._model.sound(0 * self._model.default)

    def _in_reach(self, references: References) -> bool:
        cheap = references.failed_seconds < FAILED_REFERENCES_SHARE * self.budget_seconds
        return cheap or references.solved > references.failed

    def _config(self, levels: Levels) -> Config:
        return self.space.decode(self._model.vectors(levels)) if levels.any() else self.start

    def _references(self, centre: Levels, climbing: bool, left: float) -> list[Reference]:
        """As many as can expect a whole block, and none that is too slow for one."""
        references = self._sets[climbing]
        affordable = left / (1 + VARIANTS * self._cap_factor(climbing))
        longest = max(LONGEST_REFERENCE * self.budget_seconds, self.easy.cutoff)
        cap = min(references.cutoff, _rounded(min(longest, affordable)))
        if cap <= LEAST_CAP_SHARE * min(self.budget_seconds, references.cutoff):
            return []
        most = 1 + ROUND_GROWTH * references.solved
        return references.take(centre, int(min(most, left / cap)), cap, affordable)

    def _cap_factor(self, intermediate: bool) -> float:
        factor = math.exp(CAP_DEVIATIONS * self._model.noise[int(intermediate)])
        return min(max(factor, CAP_FACTORS[0]), CAP_FACTORS[1])

    def _cap(self, reference: Reference, cost: Cost) -> float:
        factor = self._cap_factor(reference.intermediate)
        factor = factor if reference.failing is None else max(factor, DIAGNOSTIC_CAP_FACTOR)
        seconds = _rounded(factor * (cost.value or UNTIMED_RUN_SECONDS))
        return min(self._sets[reference.intermediate].cutoff, seconds)

    def _affordable(self, solved: Sequence[_Solved]) -> tuple[list[_Solved], float]:
        """Those whose blocks fit even if every run takes its whole cap, and what is then left."""
        used, left = [], self.budget_seconds - self.spent_seconds
        for reference, cost in solved:
            startup = cost.charge - cost.value
            if (most := VARIANTS * (self._cap(reference, cost) + startup)) <= left:
                used.append((reference, cost))
                left -= most
        return used, left

    def _round(
        self, centre: Levels, used: Sequence[_Solved], upcoming: Sequence[Reference]
    ) -> list[_Solved]:
        """Fill blocks. The next round's first runs share the batch, so that no worker waits."""
        model = self._model
        variants = model.variants(centre, VARIANTS * len(used), self._changes)
        rows = variants.reshape(len(used), VARIANTS, len(centre))
        runs = [Run(self._config(each.levels), *each.pair, each.cap) for each in upcoming]
        for own, (reference, cost) in zip(rows, used, strict=True):
            if reference.failing is not None:
                own[:] = model.crossovers(reference.failing, reference.levels, VARIANTS)
            cap = self._cap(reference, cost)
            runs += [Run(self._config(row), *reference.pair, cap) for row in own]
        costs = self.evaluate(runs)
        self.spent_seconds += sum(cost.charge for cost in costs)
        self.runs += len(costs)
        timed = [cost.value for cost in costs if cost.solved and cost.value > 0]
        self._shortest_seconds = min([self._shortest_seconds, *timed])
        if used:
            self._learn(used, rows, costs[len(upcoming) :])
        for reference, cost in zip(upcoming, costs, strict=False):
            self._sets[reference.intermediate].settle(reference, cost, 0 * centre, model.default)
        return [each for each in zip(upcoming, costs, strict=False) if each[1].solved]

    def _learn(self, used: Sequence[_Solved], rows: Levels, costs: Sequence[Cost]) -> None:
        blocks = []
        for number, (reference, first) in enumerate(used):
            ends = [first, *costs[number * VARIANTS : (number + 1) * VARIANTS]]
            cap = self._cap(reference, first)
            at_cutoff = cap >= self._sets[reference.intermediate].cutoff
            excused = reference.failing is None and not at_cutoff
            # A clock may report zero, which has no logarithm.
            seconds = [
                end.value or self._shortest_seconds / 2 if end.solved else cap for end in ends
            ]
            blocks.append(
                Block(
                    reference.intermediate,
                    reference.failing is not None,
                    np.vstack([reference.levels, rows[number]]),
                    np.log(seconds).tolist(),
                    [not end.solved for end in ends],
                    [not (end.solved or (end.capped and excused)) for end in ends],
                )
            )
        self._model.fit(blocks)
        unsolved = sum(not cost.solved for cost in costs) / len(costs)
        step = min(len(used), 4) / 2 * (WANTED_CAPPED - unsolved)
        self._changes = min(max(1.0, self._changes * math.exp(step)), len(self.space.names))


def _rounded(seconds: float) -> float:
    """Few digits, so that a replay on other hardware asks for the same caps."""
    return float(f"{seconds:.2g}")
