"""Costs that a search has already paid for."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import islice

from smac_racing.objective import Cost
from smac_racing.runs import Config
from smac_racing.search import Search


class KnownCosts:
    """Evaluates on a search's first `limit` pairs, and repeats a run only under a larger cap."""

    def __init__(self, search: Search, limit: int) -> None:
        self.search = search
        self.pairs = list(islice(search.pairs(), limit))
        self._costs: dict[tuple[Hashable, int], Cost] = {}

    def cost(self, key: Hashable, config: Config, pair: int, cap: float) -> Cost:
        """The cost of `config`, known by `key`. A remembered one may exceed the cap."""
        cost = self._costs.get((key, pair))
        if cost is None or (cost.capped and cost.value < cap):
            cost = self._costs[key, pair] = self.search.evaluate(config, *self.pairs[pair], cap)
        return cost
