"""How many configurator runs there are, and what each phase may spend."""

from __future__ import annotations

import math
import statistics
from dataclasses import replace
from typing import NamedTuple

from smac_racing.problem import Settings
from smac_racing.protocol.calibrate import Plan
from smac_racing.protocol.context import Job
from smac_racing.protocol.split import EASY_RUNS_A_BUDGET
from smac_racing.search import Budget

UNSTATED = Budget(runs=1000)
VALIDATION_SHARE = 0.2  # of a total budget
LEAST_CONFIGURE_SHARE = 0.25  # however dear calibration was
MOST_RUNS = 25


class Allowance(NamedTuple):
    runs: int
    budget: Budget  # of each run
    validation_seconds: float | None


def with_a_limit(settings: Settings) -> Settings:
    """A search with no limit at all would never end."""
    unlimited = settings.budget == Budget() and settings.total_budget is None
    return replace(settings, budget=UNSTATED) if unlimited else settings


def allot(job: Job, plan: Plan) -> Allowance:
    """With a total budget, as many runs as can each afford the paper's thousand easy runs."""
    settings = job.settings
    if settings.total_budget is None:
        assert settings.runs is not None
        return Allowance(settings.runs, settings.budget, settings.validation_budget)
    total, validation = settings.total_budget, settings.validation_budget
    validation = VALIDATION_SHARE * total if validation is None else validation
    left = total - validation - job.cpu_seconds.get("calibrate", 0.0)
    left = max(left, LEAST_CONFIGURE_SHARE * total)
    timed = [plan.runtimes[name] for name in plan.easy if name in plan.runtimes]
    affordable = left / (EASY_RUNS_A_BUDGET * statistics.fmean(timed)) if timed else 0
    fewest = max(2, len(settings.configurators))
    runs = settings.runs or max(fewest, min(MOST_RUNS, math.floor(affordable)))
    return Allowance(runs, replace(settings.budget, cpu_seconds=left / runs), validation)
