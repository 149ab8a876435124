"""The one place where an outcome becomes a cost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from smac_racing.errors import InputError
from smac_racing.runs import Outcome, Status

# Without it, a target that reports no time could never use up a budget.
UNTIMED_RUN_SECONDS = 0.01


class Cost(NamedTuple):
    value: float  # always finite
    capped: bool  # stopped before the cutoff, so `value` is a lower bound
    solved: bool
    seconds: float  # what a budget is charged


@dataclass(frozen=True, slots=True)
class Objective:
    """What is minimised. For runtime that is PAR-k, with k = `penalty`."""

    name: Literal["runtime", "runlength", "quality"] = "runtime"
    penalty: float = 10.0
    crash_cost: float = 2147483647.0  # for a failure that no cutoff puts a price on
    cutoff_length: float = math.inf
    startup_seconds: float = 0.0  # charged for each run beside its runtime; no part of its cost

    def __post_init__(self) -> None:
        if self.name not in ("runtime", "runlength", "quality"):
            remedy = "Use runtime, runlength or quality"
            raise InputError(f"there is no objective named {self.name!r}", remedy=remedy)
        if not 0 <= self.startup_seconds < math.inf:
            raise InputError(f"the start-up time must be 0 or more, not {self.startup_seconds}")

    @property
    def cappable(self) -> bool:
        """Whether a run that is stopped early bounds its cost from below."""
        return self.name == "runtime"

    def failure(self, cutoff: float) -> float:
        """The cost of a run that did not solve its instance."""
        limit = {"runtime": cutoff, "runlength": self.cutoff_length}.get(self.name, math.inf)
        return self.penalty * limit if math.isfinite(limit) else self.crash_cost

    def cost(self, outcome: Outcome, cap: float, cutoff: float) -> Cost:
        """Score an outcome as if its run had been stopped at `cap`, which is at most `cutoff`."""
        runtime = outcome.runtime
        seconds = min(runtime if 0 < runtime < math.inf else UNTIMED_RUN_SECONDS, cap)
        seconds += self.startup_seconds
        solved = outcome.status is Status.SOLVED
        if self.name == "quality":
            scored = solved or outcome.status is Status.TIMEOUT
            if scored and outcome.quality is not None and math.isfinite(outcome.quality):
                return Cost(float(outcome.quality), False, solved, seconds)
        elif self.name == "runlength":
            length = math.nan if outcome.runlength is None else outcome.runlength
            if solved and not runtime >= cap and 0 <= length < self.cutoff_length:
                return Cost(float(length), False, True, seconds)
        elif solved and 0 <= runtime < cap:
            return Cost(float(runtime), False, True, seconds)
        elif cap < cutoff and (outcome.status is Status.TIMEOUT or runtime >= cap):
            return Cost(cap, True, False, seconds)
        return Cost(self.failure(cutoff), False, False, seconds)
