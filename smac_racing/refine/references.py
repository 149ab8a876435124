"""A block's first run shows what its instance costs. This chooses those runs for one set."""

from __future__ import annotations

import statistics
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from smac_racing.objective import Cost
from smac_racing.refine.effect import Levels

RECENT = 25  # solved runs, which say what the next one will take
SURPRISE = 5  # times a typical run; a timeout below that is just a hard instance
FAILURES_TO_DROP = 2  # in a row, on one instance
MOST_SKIPPED = 1000


class Source(NamedTuple):
    """An endless supply of instances with seeds, and their cutoff."""

    pairs: Iterator[tuple[str, int]]
    cutoff: float


class Reference(NamedTuple):
    intermediate: bool
    levels: Levels
    pair: tuple[str, int]
    cap: float
    failing: Levels | None = None  # failed on this pair, so the block diagnoses why


class References:
    def __init__(self, source: Source, *, intermediate: bool) -> None:
        self.cutoff, self._pairs, self._intermediate = source.cutoff, source.pairs, intermediate
        self.solved, self.failed, self.failed_seconds = 0, 0, 0.0
        self._solved_seconds: deque[float] = deque(maxlen=RECENT)
        self._failures: Counter[str] = Counter()
        self._diagnostics: deque[Reference] = deque()

    def take(self, centre: Levels, most: int, cap: float, affordable: float) -> list[Reference]:
        """Up to `most`, whose typical runtimes add up to no more than is `affordable`."""
        typical = statistics.median(self._solved_seconds or [affordable])
        count = int(min(most, affordable / typical))
        taken = [self._diagnostics.popleft() for _ in range(min(count, len(self._diagnostics)))]
        pairs = islice(self._pairs, count + MOST_SKIPPED)
        usable = (pair for pair in pairs if self._failures[pair[0]] < FAILURES_TO_DROP)
        taken += [
            Reference(self._intermediate, centre, pair, cap)
            for pair in islice(usable, count - len(taken))
        ]
        return [each._replace(cap=cap) for each in taken]

    def settle(self, reference: Reference, cost: Cost, start: Levels, default: Levels) -> None:
        """After a failure, a control runs on the pair to show whether the instance is at fault."""
        instance = reference.pair[0]
        if cost.solved:
            self.solved += 1
            self._solved_seconds.append(cost.charge)
            self._failures[instance] = 0
            return
        self.failed, self.failed_seconds = self.failed + 1, self.failed_seconds + cost.charge
        self._failures[instance] += 1
        slow = cost.charge >= reference.cap
        if slow and reference.cap < SURPRISE * statistics.median(self._solved_seconds or [0]):
            return
        # The start has shown that it is fast, but only the default that it is sound.
        for control in (start, default) if slow and reference.failing is None else (default,):
            if (control != reference.levels).any():
                self._diagnostics.append(
                    reference._replace(levels=control, failing=reference.levels)
                )
                return
