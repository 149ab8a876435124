"""SMAC's intensification with adaptive capping (Hutter, Hoos and Leyton-Brown, LION 2011)."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from smac_racing.configurators.intensification.intensifier import (
    Intensifier,
    Proposer,
    Task,
)
from smac_racing.model.history import History, Run
from smac_racing.runs import Config
from smac_racing.search import Search

SLACK = 1.5
# Keeps a cap positive, and above a clock's resolution, when the incumbent takes no time.
CAP_MARGIN_SECONDS = 0.002
TIES_TO_REJECT = 4


@dataclass(eq=False)
class DoublingIntensifier(Intensifier):
    """A challenger runs on 1, 2, 4, ... random pairs, and is rejected as soon as it is behind.

    A run is capped where the challenger's total would pass `slack` times the incumbent's.
    """

    slack: float = SLACK

    def __post_init__(self) -> None:
        super().__post_init__()
        self._rng = np.random.default_rng([self.search.seed, 1])
        self._slack = self.slack if self.search.objective.cappable else math.inf
        self._sums_only_grow = self.search.objective.has_ratios
        self._lost_at: dict[int, int] = {}

    def may_win(self, challenger: int) -> bool:
        pairs = range(self.width)
        behind = self.total(challenger, pairs) >= self.total(self.incumbent, pairs)
        return not (behind and self._sums_only_grow) and super().may_win(challenger)

    def challenge(self, challenger: int, *, to_the_end: bool) -> Task:
        tried = self.history.exact[challenger].keys() | self.history.bounds[challenger].keys()
        order: list[int] = self._rng.permutation(self.width).tolist()
        order.sort(key=tried.__contains__, reverse=True)
        size = self.width if to_the_end else 2 * self._lost_at.get(challenger, 0) or 1
        while challenger != self.incumbent:
            order.extend(range(len(order), self.width))
            pairs = order[:size]
            ours, theirs = self.missing(challenger, pairs), self.missing(self.incumbent, pairs)
            if theirs:
                yield theirs + ours
                continue
            spent, bar = self.total(challenger, pairs), self.total(self.incumbent, pairs)
            if ours and not (self._sums_only_grow and spent > bar):
                yield self._capped(ours, spent, bar)
            elif spent > bar or (spent == bar and size >= min(TIES_TO_REJECT, self.width)):
                self._lost_at[challenger] = len(pairs)
                return
            elif size < self.width:
                size *= 2
            else:
                self.incumbent = challenger

    def _capped(self, runs: list[Run], spent: float, bar: float) -> list[Run]:
        if self._slack == math.inf:
            return runs
        bounds = self.history.bounds[runs[0].config]
        left = self._slack * bar - spent + CAP_MARGIN_SECONDS
        return [
            Run(config, pair, min(bounds.get(pair, 0) + left, cutoff))
            for config, pair, cutoff in runs
        ]


def intensify(
    search: Search,
    propose: Proposer,
    *,
    slack: float = SLACK,
    seeded: Iterable[Config] = (),
    history: History | None = None,
) -> None:
    """Spend a search's budget on `search.initial`, then `seeded`, then proposed challengers."""
    space, history = search.space, history or History()
    names = [instance.name for instance in search.instances]
    intensifier = DoublingIntensifier(search, history, propose, slack=slack)
    spelt = {history.number(space.encode(config)): config for config in seeded}
    intensifier.queue.extend(spelt)
    spelt[intensifier.incumbent] = search.initial

    @lru_cache(maxsize=8)
    def config(number: int) -> Config:
        return spelt[number] if number in spelt else space.decode(history.vectors[number])

    reported = None
    while True:
        run = intensifier.ask()
        if reported != intensifier.incumbent and history.exact[intensifier.incumbent]:
            reported = intensifier.incumbent
            search.report(config(reported), history.mean(reported))
        if run is None:
            return
        instance, seed = history.pairs[run.pair]
        cost = search.evaluate(config(run.config), names[instance], seed, run.cap)
        intensifier.tell(run.config, run.pair, cost.value, cost.capped)
