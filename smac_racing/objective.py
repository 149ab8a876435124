"""The one place where an outcome becomes a cost. Each objective is a class."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from smac_racing.errors import InputError
from smac_racing.runs import Outcome, Status

# Without it, a target that reports no time could never use up a budget.
UNTIMED_RUN_SECONDS = 0.01
NEARLY = 0.9  # of its cap: a solver that has taken this long may have stopped because of it

OBJECTIVES: dict[str, type[Objective]] = {}


class Cost(NamedTuple):
    value: float  # always finite
    capped: bool  # stopped before the cutoff, so `value` is a lower bound
    solved: bool
    runtime: float  # in seconds, at most the cap
    startup: float = 0.0

    @property
    def charge(self) -> float:
        """The seconds that a budget pays for the run."""
        return self.runtime + self.startup


@dataclass(frozen=True)
class Objective:
    """What is minimised. `Objective(name)` is of the subclass that has that name."""

    name: str = "runtime"
    penalty: float = 10.0
    crash_cost: float = 2147483647.0  # for a failure that no cutoff puts a price on
    cutoff_length: float = math.inf
    startup_seconds: float | None = None  # charged beside each runtime; None lets a job measure it

    label: ClassVar[str]  # for an axis or a column
    is_time: ClassVar[bool]  # costs are in seconds
    cappable: ClassVar[bool]  # a run that is stopped early bounds its cost from below
    has_ratios: ClassVar[bool]  # no cost is negative: sums only grow, and speedups make sense
    depends_on_cutoff: ClassVar[bool]  # runs under different cutoffs cannot be compared

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            OBJECTIVES[name] = cls

    def __new__(cls, name: str = "runtime", *_: Any, **__: Any) -> Objective:
        if name not in OBJECTIVES:
            remedy = f"Use one of {', '.join(OBJECTIVES)}"
            raise InputError(f"there is no objective named {name!r}", remedy=remedy)
        return super().__new__(OBJECTIVES[name] if cls is Objective else cls)

    def __post_init__(self) -> None:
        if not 0 <= self.startup < math.inf:
            raise InputError(f"the start-up time must be 0 or more, not {self.startup_seconds}")

    @property
    def startup(self) -> float:
        return self.startup_seconds or 0.0

    def value(self, outcome: Outcome, cap: float) -> float | None:
        """The cost of a run that was stopped at `cap`; None if it has failed."""
        raise NotImplementedError

    def outcome_of(self, value: float) -> Outcome:
        """The solved run for which a Python function returned this number."""
        raise NotImplementedError

    def failure(self, cutoff: float) -> float:
        """The cost of a run that did not solve its instance."""
        return self.crash_cost

    def cost(self, outcome: Outcome, cap: float, cutoff: float) -> Cost:
        """Score an outcome as if its run had been stopped at `cap`, which is at most `cutoff`."""
        runtime = outcome.runtime if 0 < outcome.runtime < math.inf else UNTIMED_RUN_SECONDS
        times = min(runtime, cap), self.startup
        stopped = outcome.status is Status.TIMEOUT or outcome.runtime >= cap
        if (value := self.value(outcome, cap)) is not None:
            return Cost(float(value), False, outcome.status is Status.SOLVED, *times)
        if self.cappable and cap < cutoff and stopped:
            return Cost(cap, True, False, *times)
        return Cost(self.failure(cutoff), False, False, *times)

    def _penalised(self, limit: float) -> float:
        return self.penalty * limit if math.isfinite(limit) else self.crash_cost


class Runtime(Objective, name="runtime"):
    """PAR-k, with k = `penalty`."""

    label = "PAR{penalty:g} (s)"
    is_time, cappable, has_ratios, depends_on_cutoff = True, True, True, False

    def value(self, outcome: Outcome, cap: float) -> float | None:
        solved = outcome.status is Status.SOLVED and 0 <= outcome.runtime < cap
        return outcome.runtime if solved else None

    def outcome_of(self, value: float) -> Outcome:
        if value < 0:
            raise ValueError(f"the target function returned {value}, where a runtime is needed")
        return Outcome(Status.SOLVED, value, quality=value)  # which shows that it was returned

    def failure(self, cutoff: float) -> float:
        return self._penalised(cutoff)


class RunLength(Objective, name="runlength"):
    label = "Run length"
    is_time, cappable, has_ratios, depends_on_cutoff = False, False, True, False

    def value(self, outcome: Outcome, cap: float) -> float | None:
        length = math.nan if outcome.runlength is None else outcome.runlength
        solved = outcome.status is Status.SOLVED and not outcome.runtime >= cap
        return length if solved and 0 <= length < self.cutoff_length else None

    def outcome_of(self, value: float) -> Outcome:
        return Outcome(Status.SOLVED, 0.0, runlength=value)

    def failure(self, cutoff: float) -> float:
        return self._penalised(self.cutoff_length)


class Quality(Objective, name="quality"):
    label = "Cost"
    is_time, cappable, has_ratios, depends_on_cutoff = False, False, False, True

    def value(self, outcome: Outcome, cap: float) -> float | None:
        quality, scored = outcome.quality, outcome.status in (Status.SOLVED, Status.TIMEOUT)
        return quality if scored and quality is not None and math.isfinite(quality) else None

    def outcome_of(self, value: float) -> Outcome:
        return Outcome(Status.SOLVED, 0.0, quality=value)
