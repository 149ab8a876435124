"""Keeps the workers busy with a climb's runs, while its decisions stay the same on any number.

A clock counts the seconds that the runs asked for so far are expected to take. A run is heard of
once that clock has moved on by what the other workers could do during its cap. By then it has
normally ended, and later runs fill the workers while it has not.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from smac_racing.climb.evidence import Run
from smac_racing.climb.search import Climb
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.objective import UNTIMED_RUN_SECONDS, Cost
from smac_racing.runs import RunRequest
from smac_racing.settings import Budget

LONGEST_LAG, LONGEST_CAP = 0.2, 0.07  # of the budget
OVERDRAFT = 0.03  # of the budget, should every run under way take its whole cap


class _Asked(NamedTuple):
    run: Run
    request: RunRequest
    due: float


@dataclass(kw_only=True)
class Rounds:
    climb: Climb
    evaluator: Evaluator
    instances: Sequence[str]
    budget: Budget
    parallel_runs: int
    on_costs: Callable[[Sequence[Run], Sequence[RunRequest], Sequence[Cost]], None]

    def __post_init__(self) -> None:
        self.runs, self.exhausted = 0, False
        self._began, self._clock = time.monotonic(), 0.0
        self._earlier_seconds = self.climb.spent_seconds
        self._waiting: deque[Run] = deque()  # for room in the budget
        self._under_way: list[_Asked] = []

    @property
    def wall_seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def progress(self) -> float:
        used = self.evaluator.spent_seconds, self.wall_seconds, self.runs
        limits = self.budget.cpu_seconds, self.budget.wall_seconds, self.budget.runs
        shares = (
            part / limit if limit > 0 else 1.0 for part, limit in zip(used, limits, strict=True)
        )
        return min(1.0, max(shares))

    def complete(self) -> None:
        while self.progress < 1:
            if not self._waiting:
                total = self._earlier_seconds + self._seconds()
                longest = total * min(LONGEST_CAP, LONGEST_LAG / max(1, self.parallel_runs - 1))
                self._waiting += self.climb.ask(total, longest, self.parallel_runs)
                self.exhausted = not self._waiting
            if self._start_what_fits():
                self._hear_until(self._clock)
            elif self._under_way:
                dues = sorted(each.due for each in self._under_way)
                self._hear_until(dues[len(dues) // 4])
            else:
                break
        if self.wall_seconds < self.budget.wall_seconds:
            self._hear_until(math.inf)

    def _seconds(self) -> float:
        """The CPU that the budget is worth, as far as its other limits show by now."""
        budget, climb, spent = self.budget, self.climb, self.evaluator.spent_seconds
        a_run = climb.spent_seconds / max(1, len(climb.evidence)) or UNTIMED_RUN_SECONDS
        seconds = min(budget.cpu_seconds, spent + (budget.runs - self.runs) * a_run)
        if budget.wall_seconds < math.inf:
            pace = spent / self.wall_seconds if self.runs > self.parallel_runs else 1.0
            seconds = min(seconds, spent + pace * max(0.0, budget.wall_seconds - self.wall_seconds))
        return seconds

    def _start_what_fits(self) -> bool:
        """Whether any did. A run that could never fit is passed over."""
        startup, limit = self.climb.startup_seconds, self.budget.cpu_seconds
        left, runs = limit - self.evaluator.spent_seconds, list[Run]()
        likely = left - sum(each.run.expected_seconds for each in self._under_way)
        most = left + OVERDRAFT * limit - sum(each.run.cap + startup for each in self._under_way)
        while self._waiting and self.runs + len(self._under_way) + len(runs) < self.budget.runs:
            run = self._waiting[0]
            if run.expected_seconds > left:
                self._waiting.popleft()
                continue
            if not (self._under_way or runs):
                run = run._replace(cap=min(run.cap, most - startup))
            elif run.expected_seconds > likely or run.cap + startup > most:
                break
            likely, most = likely - run.expected_seconds, most - run.cap - startup
            runs.append(run)
            self._waiting.popleft()
        if runs:
            self._ask_for(runs)
        return bool(runs)

    def _ask_for(self, runs: list[Run]) -> None:
        for run, config in zip(runs, self.climb.configs(runs), strict=True):
            self._clock += run.expected_seconds
            request = self.evaluator.request(
                config, self.instances[run.instance], run.seed, run.cap
            )
            lag = (self.parallel_runs - 1) * (run.cap + self.climb.startup_seconds)
            self._under_way.append(_Asked(run, request, self._clock + lag))

    def _hear_until(self, clock: float) -> None:
        due = [each for each in self._under_way if each.due <= clock]
        if not due:
            return
        self._under_way = [each for each in self._under_way if each.due > clock]
        runs, requests = [each.run for each in due], [each.request for each in due]
        later = [each.request for each in self._under_way]
        costs = self.evaluator.costs(requests, lambda limit: later)
        self.runs += len(costs)
        self.on_costs(runs, requests, costs)
