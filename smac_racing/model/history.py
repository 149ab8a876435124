"""What a search has seen. Configurations, instances and (instance, seed) pairs are numbered."""

from __future__ import annotations

from array import array
from typing import NamedTuple

import numpy as np

from smac_racing.arrays import Floats


class Run(NamedTuple):
    config: int
    pair: int
    cap: float


class History:
    """Finished runs, as columns for the model and by configuration for comparisons."""

    def __init__(self) -> None:
        self.vectors: list[Floats] = []
        self.pairs: list[tuple[int, int]] = []  # an instance and a seed
        self.exact: list[dict[int, float]] = []  # of each configuration: pair to cost
        self.bounds: list[dict[int, float]] = []  # likewise, for its capped runs
        self.configs, self.instances = array("q"), array("q")
        self.costs, self.capped = array("d"), array("b")
        self.runs = 0  # those of this search: `remember` adds others to the columns
        self._numbers: dict[bytes, int] = {}

    def __contains__(self, vector: Floats) -> bool:
        return _key(vector) in self._numbers

    def number(self, vector: Floats) -> int:
        """The number of a configuration, which is added if it is new."""
        number = self._numbers.setdefault(_key(vector), len(self.vectors))
        if number == len(self.vectors):
            self.vectors.append(vector.copy())
            self.exact.append({})
            self.bounds.append({})
        return number

    def add(self, config: int, pair: int, cost: float, capped: bool) -> None:
        if capped:
            self.bounds[config][pair] = cost
        else:
            self.exact[config][pair] = cost
            self.bounds[config].pop(pair, None)
        self.remember(config, self.pairs[pair][0], cost, capped)
        self.runs += 1

    def remember(self, config: int, instance: int, cost: float, capped: bool) -> None:
        """Add a run that teaches the model, but decides no comparison."""
        self.configs.append(config)
        self.instances.append(instance)
        self.costs.append(cost)
        self.capped.append(capped)

    def answers(self, run: Run) -> bool:
        bound = self.bounds[run.config].get(run.pair)
        return run.pair in self.exact[run.config] or (bound is not None and bound >= run.cap)

    def mean(self, config: int) -> float:
        """Of the runs that were not capped."""
        return sum(self.exact[config].values()) / len(self.exact[config])


def _key(vector: Floats) -> bytes:
    """NaN and zero each have several bit patterns."""
    return (np.where(np.isnan(vector), -1.0, vector) + 0.0).tobytes()
