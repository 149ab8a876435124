"""Challengers against an incumbent, for any number of workers. A subclass says how they duel."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from smac_racing.model.history import History, Run

if TYPE_CHECKING:
    from smac_racing.model.history import Floats

MAX_PAIRS = 2000  # SMAC's limit on the runs of one configuration

Proposer = Callable[[History, int], "Floats | None"]
"""Given the history and the incumbent, the next challenger; None if no new one can be found."""

Task = Iterator[list[Run]]
"""Yields the run that it waits for, followed by others that it expects to need."""


class Contest(ABC):
    """`ask` for runs and `tell` their costs, in any order and with any number outstanding.

    The pairs in play are the first `width` of the history's. A challenger is promoted only when
    it has run on all of them, so no incumbent rests on less evidence than the one before.
    """

    def __init__(
        self,
        history: History,
        first: int,
        propose: Proposer,
        pairs: Iterator[tuple[int, int]],
        *,
        cutoff: float,
        max_pairs: int = MAX_PAIRS,
    ) -> None:
        self.history, self.incumbent, self.cutoff = history, first, cutoff
        self.width = 0
        self.queue: deque[int] = deque()  # these challenge before any that is proposed
        self.challengers: dict[int, None] = {}  # those in a duel now
        self.duels = 0
        self._propose, self._pairs, self._max_pairs = propose, pairs, max_pairs
        self._exhausted = False
        self._ready: deque[tuple[Task, Run]] = deque()
        self._waiting: dict[tuple[int, int], list[Task]] = {}  # by the run that is under way
        self._expected: dict[Task, deque[Run]] = {}

    @abstractmethod
    def duel(self, challenger: int, *, to_the_end: bool) -> Task:
        """Reject the challenger or make it the incumbent; `to_the_end` judges by all pairs."""

    @abstractmethod
    def wanted_width(self) -> int:
        """How many pairs should be in play by now."""

    def ask(self) -> Run | None:
        """The next run. None if there is nothing to do, unless outstanding runs change that."""
        while True:
            while self._ready:
                task, run = self._ready.popleft()
                if self.history.answers(run):
                    self._resume(task)
                elif run[:2] in self._waiting:
                    self._waiting[run[:2]].append(task)
                else:
                    self._waiting[run[:2]] = [task]
                    return run
            for expected in self._expected.values():
                while expected:
                    run = expected.popleft()
                    if run[:2] not in self._waiting and not self.history.answers(run):
                        self._waiting[run[:2]] = []
                        return run
            if not self._start_task():
                return None

    def tell(self, config: int, pair: int, cost: float, capped: bool = False) -> None:
        self.history.add(config, pair, cost, capped)
        for task in self._waiting.pop((config, pair), ()):
            self._resume(task)

    def widen(self, width: int) -> bool:
        """Bring more pairs into play, if there are any."""
        pairs, width = self.history.pairs, min(width, self._max_pairs)
        while len(pairs) < width and (pair := next(self._pairs, None)):
            pairs.append(pair)
        before, self.width = self.width, max(self.width, min(width, len(pairs)))
        if self.width > before:
            self._resume(self.catch_up())
        return self.width > before

    def catch_up(self) -> Task:
        """Run the incumbent on every pair in play."""
        while missing := self.missing(self.incumbent, range(self.width)):
            yield missing

    def missing(self, config: int, pairs: range | list[int]) -> list[Run]:
        exact = self.history.exact[config]
        return [Run(config, pair, self.cutoff) for pair in pairs if pair not in exact]

    def may_win(self, challenger: int) -> bool:
        """Whether more runs on the pairs in play could show it to be better than the incumbent."""
        pairs = range(self.width)
        if self.missing(challenger, pairs):
            return True
        return self.total(challenger, pairs) < self.total(self.incumbent, pairs)

    def total(self, config: int, pairs: range | list[int]) -> float:
        """The sum of the costs and lower bounds that are known, whatever the pairs' order."""
        exact, bounds = self.history.exact[config], self.history.bounds[config]
        return math.fsum([exact[pair] if pair in exact else bounds.get(pair, 0) for pair in pairs])

    def _start_task(self) -> bool:
        if self.widen(max(self.wanted_width(), 1)):
            return True
        if not self.queue and (vector := self._propose(self.history, self.incumbent)) is not None:
            self.queue.append(self.history.number(vector))
            self._exhausted = False
        elif not self.queue:
            # Nothing is new, so the spare budget goes into making sure of the best.
            self._exhausted = True
            if self.missing(self.incumbent, range(self.width)):
                return self.widen(self.width + 1)
            idle = (c for c in range(len(self.history.vectors)) if c not in self.challengers)
            self.queue.extend(filter(self.may_win, idle))
            if not self.queue:
                return self.widen(self.width + 1 + self.width // 8)
        challenger = self.queue.popleft()
        if challenger != self.incumbent and challenger not in self.challengers:
            self._resume(self._challenge(challenger))
        return True

    def _challenge(self, challenger: int) -> Task:
        self.challengers[challenger] = None
        self.duels += 1
        yield from self.duel(challenger, to_the_end=self._exhausted)
        del self.challengers[challenger]

    def _resume(self, task: Task) -> None:
        if runs := next(task, None):
            self._ready.append((task, runs[0]))
            self._expected[task] = deque(runs[1:])
        else:
            self._expected.pop(task, None)
