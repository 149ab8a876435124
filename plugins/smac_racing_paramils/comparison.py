"""Which of two configurations is better, at the least CPU: ParamILS's `better`.

Hutter, Hoos, Leyton-Brown and Stützle, "ParamILS: An Automatic Algorithm Configuration
Framework", JAIR 36, 2009, sections 3 and 4.

All configurations share one list of (instance, seed) pairs, and a configuration's level is how
many of them it is judged on. Raising a level costs nothing: a run is made only when a comparison
needs it, and every verdict is a function of the uncapped costs alone.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from smac_racing.search import Search
from smac_racing_paramils.grid import Grid, Point
from smac_racing_paramils.settings import Settings

# A cap lies just past its bound, so that a tie is seen as one whatever the rounding.
CAP_MARGIN_SECONDS = 0.001
CAP_MARGIN_SHARE = 1e-9


@dataclass(eq=False, slots=True)
class Record:
    """What is known of one configuration."""

    point: Point
    level: int = 0
    totals: list[float] = field(default_factory=lambda: [0.0])  # of its first 0, 1, ... runs
    floor: float = 0.0  # what its next run costs at least, if that was capped


class Judge:
    """Compares configurations and keeps the incumbent, which is always at the highest level."""

    def __init__(self, search: Search, grid: Grid, settings: Settings) -> None:
        self.search = search
        self.config = lru_cache(maxsize=8)(grid.config)  # a point is a tenth of the size
        self.pairs = list(islice(search.pairs(), settings.max_runs))
        self.step = 1 if settings.approach == "focused" else len(self.pairs)
        self.capping = settings.capping != "none" and search.objective.cappable
        self.aggressive = self.capping and settings.capping == "aggressive"
        self.bound_multiplier = settings.bound_multiplier
        self.incumbent = Record(grid.start)
        self.promotions = 0
        self.bonus = 0

    def promote(self, record: Record) -> None:
        """Raise a configuration's level by one step, and let it take over if it is the best."""
        if record.level == len(self.pairs):
            return
        self.promotions += 1
        record.level += self.step
        best = self.incumbent
        if record is best or record.level > best.level:
            best.level = record.level
            self._within(best, best.level, math.inf)
            self._crown(best)
        if record is not best and record.level == best.level:
            bound = best.totals[best.level]
            if self._within(record, record.level, bound) and record.totals[record.level] < bound:
                self._crown(record)

    def better(self, new: Record, old: Record) -> bool:
        """Whether `new` is at least as good, after one more step for whichever has had fewer."""
        behind = min(new.level, old.level)
        for record in (old, new):
            if record.level == behind:
                self.promote(record)
                self.bonus += 1
        return self.dominates(new, old)

    def dominates(self, new: Record, old: Record) -> bool:
        """Raise the one that is behind for as long as it looks better. Ties go to `new`."""
        while True:
            if self._no_worse(new, old, min(new.level, old.level)):
                if new.level >= old.level:
                    return True
                self.promote(new)
            elif old.level >= new.level:
                return False
            else:
                self.promote(old)

    def reward(self, record: Record) -> None:
        """Give a winner as many steps as the comparisons since the last reward opened with."""
        for _ in range(self.bonus):
            self.promote(record)
        self.bonus = 0

    def _crown(self, record: Record) -> None:
        self.incumbent = record
        self.search.report(self.config(record.point), record.totals[record.level] / record.level)

    def _no_worse(self, new: Record, old: Record, level: int) -> bool:
        limit = math.inf
        if self.aggressive:
            limit = self.bound_multiplier * self.incumbent.totals[level]
        if self._within(old, level, limit):
            return self._within(new, level, old.totals[level])
        if self._within(new, level, limit):
            return True
        # Both are past the limit, so the one that got further before that wins.
        return bisect_right(new.totals, limit) >= bisect_right(old.totals, limit)

    def _within(self, record: Record, level: int, bound: float) -> bool:
        """Whether the first `level` runs cost at most `bound` in all."""
        totals = record.totals
        while len(totals) <= level:
            cap = math.inf
            if self.capping:
                if totals[-1] + record.floor > bound:
                    return False
                cap = bound - totals[-1] + CAP_MARGIN_SECONDS + CAP_MARGIN_SHARE * bound
            instance, seed = self.pairs[len(totals) - 1]
            cost = self.search.evaluate(self.config(record.point), instance, seed, cap)
            if cost.capped:
                record.floor = cost.value
                return False
            totals.append(totals[-1] + cost.value)
            record.floor = 0.0
        return totals[level] <= bound
