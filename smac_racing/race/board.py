"""What a protocol's rule sees of a race, and what it must provide."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from smac_racing.arrays import Flags, Floats, Indices
from smac_racing.objective import Objective

# Sums that differ by less than this share differ by rounding alone.
ROUNDING = 1e-14


@dataclass(slots=True)
class Batch:
    """Runs that may go in parallel. Iterating gives (candidate, instance, cap)."""

    candidates: Indices
    instances: Indices
    caps: Floats

    @classmethod
    def of(
        cls, candidates: ArrayLike = (), instances: ArrayLike = (), caps: ArrayLike = ()
    ) -> Batch:
        """A batch from arrays or single values, broadcast against each other."""
        who, where, until = np.broadcast_arrays(candidates, instances, caps)
        return cls(
            who.astype(np.intp).ravel(), where.astype(np.intp).ravel(), until.astype(float).ravel()
        )

    def __len__(self) -> int:
        return len(self.caps)

    def __iter__(self) -> Iterator[tuple[int, int, float]]:
        columns = self.candidates.tolist(), self.instances.tolist(), self.caps.tolist()
        return zip(*columns, strict=True)

    def __getitem__(self, part: slice | Indices) -> Batch:
        return Batch(self.candidates[part], self.instances[part], self.caps[part])

    def __add__(self, other: Batch) -> Batch:
        return Batch(
            np.concatenate([self.candidates, other.candidates]),
            np.concatenate([self.instances, other.instances]),
            np.concatenate([self.caps, other.caps]),
        )


class Stage(NamedTuple):
    number: int  # from 1
    instance: int  # as the caller of the race numbers them
    leader: int  # among those that survive the stage
    survivors: int
    dropped: Mapping[int, str]  # candidate to reason


@dataclass(kw_only=True, slots=True)
class Board:
    """The state of a race. Its columns are the instances, easiest first."""

    costs: Floats  # a row per candidate; NaN where it has not run
    capped: Flags  # where the cost is only a lower bound
    difficulty: Floats  # the default's runtime in each column
    order: Indices  # the caller's number for each column
    alive: Indices  # the survivors, ascending
    cutoff: float
    objective: Objective
    alpha: float
    seed: int
    stages: list[Stage] = field(default_factory=list)

    def drop(self, candidates: Mapping[int, str]) -> None:
        if candidates:
            self.alive = self.alive[[c not in candidates for c in self.alive.tolist()]]

    def close_stage(self, column: int, leader: int, dropped: Mapping[int, str]) -> None:
        """Record a complete stage. The last stage's leader wins the race."""
        number, instance = len(self.stages) + 1, self.order.item(column)
        self.stages.append(Stage(number, instance, leader, len(self.alive), dropped))


class Rule(Protocol):
    """How one race chooses its runs and drops candidates. Its batches name columns of the board."""

    def batches(self) -> Iterator[Batch]:
        """Yield runs, find their costs on the board when resumed, and close stages."""

    def upcoming(self, limit: int) -> Batch:
        """Guess up to `limit` runs after the batch last yielded, without changing any state."""


def lowest(totals: Floats) -> int:
    """The position of the lowest total: the first one, among those equal but for rounding."""
    best = totals.item(totals.argmin())
    return int((totals <= best + ROUNDING * abs(best)).argmax())
