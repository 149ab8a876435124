"""How many configurator runs there are, and what each phase may spend."""

from __future__ import annotations

import math
import statistics
from dataclasses import replace
from typing import NamedTuple

from smac_racing.job.plan import Plan
from smac_racing.job.split import EASY_RUNS_A_BUDGET
from smac_racing.job.state import Job
from smac_racing.settings import Budget, Settings

UNSTATED = Budget(runs=1000)
# Shares of a total budget. A job that refines gives that phase what the others leave.
VALIDATION_SHARE, VALIDATION_SHARE_REFINING = 0.2, 0.08
LEAST_CONFIGURE_SHARE = 0.25  # however dear calibration was
FEWEST_RUNS_TO_REFINE = 200  # easy runs of the default that a total budget must afford
MOST_RUNS = 25
CONFIRMING_SHARE = 0.04  # kept for the winner's answers, if the solver gives any
TOLERANCE = 1.05  # times a total budget, which the job never passes


class Allowance(NamedTuple):
    runs: int
    budget: Budget  # of each run
    validation_seconds: float | None
    refines: bool


def with_a_limit(settings: Settings) -> Settings:
    """A total budget replaces each run's own limits. With no limit, a search would never end."""
    if settings.total_budget is not None:
        return replace(settings, budget=Budget())
    return replace(settings, budget=UNSTATED) if settings.budget == Budget() else settings


def allot(job: Job, plan: Plan) -> Allowance:
    """With a total budget, as many runs as can each afford the paper's thousand easy runs."""
    settings = job.settings
    total, validation = settings.total_budget, settings.validation_budget
    refines = settings.refines(job.problem.objective)
    if total is None:
        assert settings.runs is not None
        return Allowance(settings.runs, settings.budget, validation, refines)
    if refines and not settings.refine and (reason := _against_refining(job, plan, total)):
        job.note(f"There is no refinement, since {reason}.")
        refines = False
    seconds = LEAST_CONFIGURE_SHARE * total
    if not refines:
        validation = VALIDATION_SHARE * total if validation is None else validation
        seconds = max(seconds, unspent(job) - validation)
    affordable = math.floor(seconds / (EASY_RUNS_A_BUDGET * _easy_run_seconds(job, plan)))
    fewest, most = run_range(settings, refines)
    runs = max(fewest, min(most, affordable))
    budget = replace(settings.budget, cpu_seconds=seconds / runs)
    return Allowance(runs, budget, validation, refines)


def run_range(settings: Settings, refines: bool) -> tuple[int, int]:
    """The fewest and the most configurator runs that share a total budget."""
    fewest = max(1 if refines else 2, len(settings.configurators))
    return settings.runs or fewest, settings.runs or max(fewest, MOST_RUNS)


def _easy_run_seconds(job: Job, plan: Plan) -> float:
    timed = [plan.runtimes[name] for name in plan.easy if name in plan.runtimes]
    return statistics.fmean(timed or [math.inf]) + job.problem.objective.startup


def _against_refining(job: Job, plan: Plan, total: float) -> str:
    if all(plan.runtimes.get(name, math.inf) >= plan.cutoff for name in plan.easy):
        return "the default solved no easy instance, so the configurators need the time"
    if total < FEWEST_RUNS_TO_REFINE * _easy_run_seconds(job, plan):
        return f"the total budget is under {FEWEST_RUNS_TO_REFINE} easy runs of the default"
    return ""


def left_to_refine(job: Job) -> float:
    """Without a total budget, as much as the configurator runs have spent."""
    total, validation = job.settings.total_budget, job.settings.validation_budget
    if total is None:
        return job.cpu_seconds["configure"]
    racing = min(VALIDATION_SHARE_REFINING * total, validation or math.inf)
    return max(0.0, unspent(job) - racing)


def left_to_race(job: Job, allowance: Allowance) -> float | None:
    """Of a total budget, what the searches have left."""
    total, stated = job.settings.total_budget, allowance.validation_seconds
    if total is None:
        return stated
    confirming = CONFIRMING_SHARE * total * bool(job.answers.reports())
    least = min(VALIDATION_SHARE_REFINING * total / 2, beyond_total(job))
    return min(max(unspent(job) - confirming, least, 0.0), stated or math.inf)


def unspent(job: Job) -> float:
    return (job.settings.total_budget or math.inf) - sum(job.cpu_seconds.values())


def beyond_total(job: Job) -> float:
    """What may still be spent if need be, with a margin to the tolerance."""
    return unspent(job) + 0.9 * (TOLERANCE - 1) * (job.settings.total_budget or 0.0)
