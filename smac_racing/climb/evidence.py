"""The finished runs that the climb learns from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from smac_racing.climb.grid import Levels
from smac_racing.objective import UNTIMED_RUN_SECONDS, Cost


class Role(Enum):
    ADOPTED = "made for another purpose"
    PROBE = "shows whether an instance is within reach"
    REFERENCE = "the incumbent, which opens a block"
    VARIANT = "the incumbent with some changes"
    CONTROL = "the default, where the incumbent has failed"
    REPEAT = "the failed run, with a long cap"
    CROSSOVER = "some of the failed run's values, and the default's others"


class Run(NamedTuple):
    levels: Levels
    instance: int
    seed: int
    cap: float
    role: Role = Role.ADOPTED
    expected_seconds: float = 0.0


def rounded(seconds: float) -> float:
    """Few digits, so that a replay on other hardware asks for the same caps."""
    return float(f"{seconds:.2g}")


class Evidence:
    """Arrays with an entry for each run. A block is the runs of one instance and seed."""

    def __init__(self, parameters: int, instances: int) -> None:
        self.levels: Levels = np.zeros((0, parameters), dtype=np.int8)
        self.instances, self.blocks = np.zeros(0, dtype=np.intp), np.zeros(0, dtype=np.intp)
        self.unsolved, self.failed = np.zeros(0, dtype=np.bool_), np.zeros(0, dtype=np.bool_)
        self._seconds = np.zeros(0)  # a lower bound, where a run is unsolved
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
        failed |= ~solved & np.array([run.role is Role.CROSSOVER for run in runs])
        seconds = np.where(solved, values, runtimes)
        self.levels = np.vstack([self.levels, *(run.levels for run in runs)])
        self.instances = np.append(self.instances, instances)
        self.blocks = np.append(self.blocks, blocks)
        self.unsolved = np.append(self.unsolved, ~solved)
        self.failed = np.append(self.failed, failed)
        self._seconds = np.append(self._seconds, seconds)
        np.minimum.at(self.fastest, instances[solved], runtimes[solved])
        np.maximum.at(self.longest, instances, runtimes)

    def refute(self, levels: Levels, instance: int) -> None:
        """An answer may turn out wrong long after its run."""
        runs = np.flatnonzero(self.instances == instance)
        runs = runs[(self.levels[runs] == levels).all(axis=1)]
        self.unsolved[runs] = self.failed[runs] = True
