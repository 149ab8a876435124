"""An ordered race between each challenger and the incumbent."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from smac_racing.configurators.intensification import Intensifier, Task
from smac_racing.model.history import Run
from smac_racing.race.loop import Race
from smac_racing.race.protocols import Validation

LOOKAHEAD = 4  # stages that idle workers may start before the test has called for them


@dataclass(eq=False, kw_only=True)
class OrderedIntensifier(Intensifier):
    """The test can only reject: a challenger wins by a lower mean over all pairs in play.

    Unless `difficulty` gives the default's cost on each instance, the default runs on an instance
    when that comes into play.
    """

    validation: Validation
    alpha: float | None
    difficulty: Mapping[str, float] | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._default, given = self.incumbent, self.difficulty
        self._given = {n: given[each.name] for n, each in enumerate(self.search.instances) if given}

    def catch_up(self) -> Task:
        while missing := self._groundwork():
            yield missing

    def challenge(self, challenger: int, *, to_the_end: bool) -> Task:
        while challenger != self.incumbent:
            if missing := self._groundwork():
                yield missing + self.missing(challenger, [0])
                continue
            incumbent, order = self.incumbent, self._order()
            race = Race(
                self.validation,
                2,
                range(len(order)),
                cutoff=math.inf,
                seed=self.search.seed,
                alpha=self.alpha,
            )
            for stage, pair in enumerate(order):
                while self.missing(challenger, [pair]):
                    yield self.missing(challenger, order[stage : stage + LOOKAHEAD])
                if not to_the_end and race.ask():
                    costs = [self.history.exact[each][pair] for each in (incumbent, challenger)]
                    race.tell(costs, [False, False], [0.0, 0.0])
                    if 1 in race.eliminated:
                        return
            # Other workers may have changed the incumbent or added pairs meanwhile.
            if (incumbent, len(order)) == (self.incumbent, self.width):
                if self.total(challenger, order) < self.total(incumbent, order):
                    self.incumbent = challenger
                return

    def _groundwork(self) -> list[Run]:
        runs = self.missing(self.incumbent, range(self.width))
        if not self._given and len(self.search.instances) > 1 and self._default != self.incumbent:
            runs += self.missing(self._default, range(min(self.width, len(self.search.instances))))
        return runs

    def _order(self) -> list[int]:
        """Easiest first, and every instance before any comes again with another seed."""
        pairs, count = self.history.pairs, len(self.search.instances)
        measured = self.history.exact[self._default]
        cost = self._given or {
            pairs[pair][0]: measured.get(pair, 0.0) for pair in range(min(self.width, count))
        }
        return sorted(range(self.width), key=lambda pair: (pair // count, cost[pairs[pair][0]]))
