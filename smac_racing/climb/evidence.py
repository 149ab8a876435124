"""The finished runs that the climb learns from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smac_racing.climb.grid import Levels
from smac_racing.objective import UNTIMED_RUN_SECONDS, Cost


class Run(NamedTuple):
    levels: Levels
    instance: int
    seed: int
    cap: float
    probe: bool = False  # it is to show whether its instance is within reach
    expected_seconds: float = 0.0


class Evidence:
    """Arrays with an entry for each run. A block is the runs of one instance and seed."""

    def __init__(self, parameters: int, instances: int) -> None:
        self.levels: Levels = np.zeros((0, parameters), dtype=np.int8)
        self.instances, self.blocks = np.zeros(0, dtype=np.intp), np.zeros(0, dtype=np.intp)
        self.unsolved, self.failed = np.zeros(0, dtype=np.bool_), np.zeros(0, dtype=np.bool_)
        self._seconds = np.zeros(0)  # the cap, where a run is unsolved
        self._block_numbers: dict[tuple[int, int], int] = {}
        self.fastest = np.full(instances, math.inf)  # by instance, as is the next
        self.longest = np.zeros(instances)

    def __len__(self) -> int:
        return len(self.instances)

    @property
    def logs(self) -> np.ndarray:
        """A clock may report zero, which has no logarithm."""
        least = self._seconds[self._seconds > 0].min(initial=UNTIMED_RUN_SECONDS)
        return np.log(np.where(self._seconds > 0, self._seconds, least / 2))

    def add(self, runs: Sequence[Run], costs: Sequence[Cost]) -> None:
        if not runs:
            return
        numbers = self._block_numbers
        blocks = [numbers.setdefault((run.instance, run.seed), len(numbers)) for run in runs]
        instances, caps = np.array([r.instance for r in runs]), np.array([r.cap for r in runs])
        values, _, solved, runtimes, _ = map(np.array, zip(*costs, strict=True))
        failed = ~solved & (runtimes < caps) & ~np.array([cost.capped for cost in costs])
        seconds = np.where(solved, values, np.where(np.isfinite(caps), caps, runtimes))
        self.levels = np.vstack([self.levels, *(run.levels for run in runs)])
        self.instances = np.append(self.instances, instances)
        self.blocks = np.append(self.blocks, blocks)
        self.unsolved = np.append(self.unsolved, ~solved)
        self.failed = np.append(self.failed, failed)
        self._seconds = np.append(self._seconds, seconds)
        np.minimum.at(self.fastest, instances[solved], runtimes[solved])
        np.maximum.at(self.longest, instances, np.where(solved, runtimes, seconds))

    def refute(self, levels: Levels, instance: int) -> None:
        """An answer may turn out wrong long after its run."""
        runs = np.flatnonzero(self.instances == instance)
        runs = runs[(self.levels[runs] == levels).all(axis=1)]
        self.unsolved[runs] = self.failed[runs] = True
        self._seconds[runs] = self.longest[instance]
