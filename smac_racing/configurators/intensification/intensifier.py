"""Challengers against an incumbent, for any number of workers. A subclass compares them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from smac_racing.arrays import Floats
from smac_racing.model.history import History, Run
from smac_racing.search import Search

MAX_PAIRS = 2000  # SMAC's limit on the runs of one configuration

Proposer = Callable[[History, int], "Floats | None"]
"""Given the history and the incumbent, the next challenger; None if no new one can be found."""

Task = Iterator[list[Run]]
"""Yields the run that it waits for, followed by others that it expects to need."""


@dataclass(eq=False)
class Intensifier(ABC):
    """`ask` for runs and `tell` their costs, in any order and with any number outstanding.

    The pairs in play are the first `width` of the history's. A challenger is promoted only when
    it has run on all of them, so no incumbent rests on less evidence than the one before.
    """

    search: Search
    history: History
    propose: Proposer
    max_pairs: int = MAX_PAIRS

    def __post_init__(self) -> None:
        search, history, self.cutoff = self.search, self.history, self.search.cutoff
        self.incumbent = history.number(search.space.encode(search.initial))
        numbers = {instance.name: number for number, instance in enumerate(search.instances)}
        pairs = islice(search.pairs(), self.max_pairs)
        history.pairs = [(numbers[name], seed) for name, seed in pairs]
        self.width = 0
        self.queue: deque[int] = deque()  # these challenge before any that is proposed
        self.challengers: dict[int, None] = {}  # those being compared now
        self._exhausted = False
        self._ready: deque[tuple[Task, Run]] = deque()
        self._waiting: dict[tuple[int, int], list[Task]] = {}  # by the run that is under way
        self._expected: dict[Task, deque[Run]] = {}

    @abstractmethod
    def challenge(self, challenger: int, *, to_the_end: bool) -> Task:
        """Reject the challenger or make it the incumbent; `to_the_end` judges by all pairs."""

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
            if spare := self._spare(self._expected.values()):
                return spare
            if not self._start_task():
                everything = range(self.width)
                return self._spare(deque(self.missing(c, everything)) for c in self.challengers)

    def expect(self, run: Run) -> None:
        """Count a run as under way."""
        self._waiting.setdefault(run[:2], [])

    def tell(self, config: int, pair: int, cost: float, capped: bool = False) -> None:
        self.history.add(config, pair, cost, capped)
        for task in self._waiting.pop((config, pair), ()):
            self._resume(task)

    def widen(self, width: int) -> bool:
        """Bring more pairs into play, if there are any."""
        before, self.width = self.width, max(self.width, min(width, len(self.history.pairs)))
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

    def _spare(self, queues: Iterable[deque[Run]]) -> Run | None:
        """Work for a worker that would be idle."""
        for runs in queues:
            while runs:
                run = runs.popleft()
                if run[:2] not in self._waiting and not self.history.answers(run):
                    self.expect(run)
                    return run
        return None

    def _start_task(self) -> bool:
        # SMAC adds a pair for each challenger, which gives the incumbent up to half of all runs.
        wanted = max(1, math.isqrt(self.history.runs))
        # Steps are large during challenges, or none of them would ever reach the last pair.
        if (wanted >= 1.5 * self.width or not self.challengers) and self.widen(wanted):
            return True
        if not self.queue and (vector := self.propose(self.history, self.incumbent)) is not None:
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
            self._resume(self._tracked(challenger))
        return True

    def _tracked(self, challenger: int) -> Task:
        self.challengers[challenger] = None
        yield from self.challenge(challenger, to_the_end=self._exhausted)
        del self.challengers[challenger]

    def _resume(self, task: Task) -> None:
        if runs := next(task, None):
            self._ready.append((task, runs[0]))
            self._expected[task] = deque(runs[1:])
        else:
            self._expected.pop(task, None)
