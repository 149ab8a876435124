"""How many configurator runs there are, and what each phase may spend."""

from __future__ import annotations

import math
import statistics
from dataclasses import replace
from typing import NamedTuple

from smac_racing.job.plan import Plan
from smac_racing.job.split import EASY_RUNS_A_BUDGET
from smac_racing.job.state import Job
from smac_racing.settings import SEARCHING_SHARE, Budget, Settings

UNSTATED = Budget(runs=1000)
# Shares of a total budget. A job that climbs gives the climb what the others leave.
VALIDATION_SHARE, LEAST_VALIDATION_SHARE, CLIMB_RACE_SHARE = 0.2, 0.04, 0.05
LEAST_CONFIGURE_SHARE = 0.25  # however dear calibration was
MOST_RUNS = 25
CONFIRMING_SHARE = 0.04  # kept for the winner's answers, if the solver gives any
TOLERANCE = 1.05  # times a total budget, which the job never passes


class Allowance(NamedTuple):
    runs: int
    budget: Budget  # of each run
    validation_seconds: float | None


def with_a_limit(settings: Settings) -> Settings:
    """A total budget replaces each run's own limits. With no limit, a search would never end."""
    if settings.total_budget is not None or settings.total_walltime is not None:
        return replace(settings, budget=Budget())
    return replace(settings, budget=UNSTATED) if settings.budget == Budget() else settings


def allot(job: Job, plan: Plan) -> Allowance:
    """With a total budget, as many runs as can each afford the paper's thousand easy runs."""
    settings = job.settings
    total, validation = settings.total_budget, settings.validation_budget
    climbs = settings.climbs(job.problem.objective)
    if total is None:
        assert settings.runs is not None
        return Allowance(settings.runs, settings.budget, validation)
    seconds = LEAST_CONFIGURE_SHARE * total
    if not climbs:
        validation = VALIDATION_SHARE * total if validation is None else validation
        seconds = max(seconds, unspent(job) - validation)
    affordable = math.floor(seconds / (EASY_RUNS_A_BUDGET * _easy_run_seconds(job, plan)))
    fewest, most = run_range(settings, climbs)
    runs = max(fewest, min(most, affordable))
    wall_seconds = wall_seconds_to_search(settings) * seconds / total
    if wall_seconds < math.inf:
        runs = settings.runs or max(runs, job.pool.size())
        wall_seconds /= math.ceil(runs / job.pool.size())
    return Allowance(runs, Budget(seconds / runs, wall_seconds), validation)


def run_range(settings: Settings, climbs: bool) -> tuple[int, int]:
    """The fewest and the most configurator runs that share a total budget."""
    fewest = max(1 if climbs else 2, len(settings.searchers))
    return settings.runs or fewest, settings.runs or max(fewest, MOST_RUNS)


def shared_budget(settings: Settings, slots: int) -> Budget:
    """What the scenario's configurator runs would have had together."""
    each, runs = settings.budget, settings.runs or settings.usual_runs(slots)
    turns = math.ceil(runs / max(1, slots))
    return Budget(runs * each.cpu_seconds, turns * each.wall_seconds, runs * each.runs)


def wall_seconds_to_search(settings: Settings) -> float:
    return (SEARCHING_SHARE - CLIMB_RACE_SHARE) * (settings.total_walltime or math.inf)


def _easy_run_seconds(job: Job, plan: Plan) -> float:
    timed = [plan.runtimes[name] for name in plan.easy if name in plan.runtimes]
    return statistics.fmean(timed or [math.inf]) + job.problem.objective.startup


def left_to_race(job: Job, allowance: Allowance) -> float | None:
    """Of a total budget, what the searches have left."""
    total, stated = job.settings.total_budget, allowance.validation_seconds
    if total is None:
        return stated
    confirming = CONFIRMING_SHARE * total * bool(job.answers.reports())
    least = min(LEAST_VALIDATION_SHARE * total, beyond_total(job))
    return min(max(unspent(job) - confirming, least, 0.0), stated or math.inf)


def unspent(job: Job) -> float:
    return (job.settings.total_budget or math.inf) - sum(job.cpu_seconds.values())


def beyond_total(job: Job) -> float:
    """What may still be spent if need be, with a margin to the tolerance."""
    return unspent(job) + 0.9 * (TOLERANCE - 1) * (job.settings.total_budget or 0.0)
