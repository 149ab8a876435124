"""The protocol of Styles and Hoos: calibrate, configure, select, test; or with our climb."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from smac_racing import registry
from smac_racing.errors import InputError
from smac_racing.evaluation.selection import Candidate, Selection
from smac_racing.execution.workers.cluster import Workers
from smac_racing.job.budgets import (
    allot,
    left_to_race,
    unspent,
    wall_seconds_to_search,
    with_a_limit,
)
from smac_racing.job.calibrate import (
    calibrate,
    calibrate_climb,
    calibrate_race,
    whole_training_set,
)
from smac_racing.job.conclude import conclude
from smac_racing.job.configure import configure, gather_candidates, search_specs
from smac_racing.job.cost_estimate import calibrated, describe
from smac_racing.job.extend import Standing, spend_the_rest
from smac_racing.job.fingerprint import resumed
from smac_racing.job.interleave import interleave
from smac_racing.job.plan import Plan
from smac_racing.job.result import DEFAULT, NOT_THE_DEFAULT, Result
from smac_racing.job.select import select
from smac_racing.job.state import Job, open_job
from smac_racing.job.task import TuningTask
from smac_racing.job.test import run_test
from smac_racing.job.verdict import Comparison
from smac_racing.race.protocols import Validation
from smac_racing.runs import Config
from smac_racing.settings import DEFAULT_VALIDATION, SMAC2_VALIDATIONS, Settings
from smac_racing.store.documents import LEGS
from smac_racing.store.folder import Store

log = logging.getLogger(__name__)

LEAST_GROWTH = 0.1  # of a total budget, that must be unspent for a job of version 0.2 to go on


def run_job(task: TuningTask, settings: Settings, folder: Path, workers: Workers) -> Result:
    """Run the whole protocol, or resume it: whatever `folder` has stored is not run again."""
    log.info("\n".join(preview(task, settings, folder, workers)))
    with open_job(task, with_a_limit(settings), folder, workers, "run") as job:
        if settings.validation in SMAC2_VALIDATIONS:
            return _single_run(job)
        validation = race_validation(settings)
        if job.settings.climbs(task.problem.objective):
            return _climbing_job(job, validation)
        plan = calibrate(job)
        allowance = allot(job, plan)
        _announce(job, plan, calibrated(plan, allowance))

        specs = search_specs(job, plan.sets[validation.trains_on], allowance.runs, allowance.budget)
        searches = interleave(job, plan, specs) if settings.interleave else configure(job, specs)
        candidates = gather_candidates(job, searches, settings.earlier_incumbents)

        selection = select(job, plan, validation, candidates, left_to_race(job, allowance))
        standing = Standing(searches, candidates, selection)
        standing = spend_the_rest(job, plan, validation, standing)
        searches, candidates, selection = standing
        test = run_test(job, plan, selection, searches)
        return conclude(job, plan, validation.name, searches, candidates, selection, test)


def race_job(
    task: TuningTask,
    settings: Settings,
    configs: Mapping[str, Config],
    folder: Path,
    workers: Workers,
) -> Result:
    """The protocol without its second step, for candidates found elsewhere."""
    validation, candidates = race_validation(settings), merged(configs)
    log.info("\n".join(preview(task, settings, folder, workers, len(candidates))))
    for candidate in candidates:
        if candidate.name == DEFAULT and candidate.config != task.problem.space.default:
            candidate.name = NOT_THE_DEFAULT
    with open_job(task, settings, folder, workers, "race") as job:
        plan = calibrate_race(job, validation.selects_on)
        _announce(job, plan, calibrated(plan))
        budget = settings.validation_budget
        selection = select(job, plan, validation, candidates, budget, fewest_stages=1)
        test = run_test(job, plan, selection)
        return conclude(job, plan, validation.name, [], candidates, selection, test)


def preview(
    task: TuningTask, settings: Settings, folder: Path, workers: Workers, candidates: int = 0
) -> list[str]:
    """The plan of a job, or of a race of `candidates`. It refuses what would stop them later."""
    settings = resumed(task, settings, Store(folder), "race" if candidates else "run")
    lines = describe(task.problem, settings, workers.expected_slots(), candidates)
    return [f"Candidates: {candidates} distinct"] * bool(candidates) + [*lines, f"Output: {folder}"]


def race_validation(settings: Settings) -> Validation:
    if settings.validation in SMAC2_VALIDATIONS:
        cause = f"--validation {settings.validation} means one SMAC2 run and no race"
        raise InputError(cause, remedy=f"Name a protocol, such as {DEFAULT_VALIDATION}")
    return registry.validation(settings.validation or DEFAULT_VALIDATION)


def merged(configs: Mapping[str, Config]) -> list[Candidate]:
    """Equal configurations race once, under the first one's name."""
    if not configs:
        raise InputError("a race needs at least one candidate")
    found: dict[str, Candidate] = {}
    for name, config in configs.items():
        candidate = Candidate(name, dict(config))
        found.setdefault(candidate.id, candidate).origins.append({"given_as": name})
    return list(found.values())


def _climbing_job(job: Job, validation: Validation) -> Result:
    from smac_racing.job.climbing.protocol import climb_and_race  # Numba is slow to load

    if earlier := _refined_to_the_end(job):
        return earlier
    plan = calibrate(job) if job.settings.names_configurators else calibrate_climb(job)
    _announce(job, plan, calibrated(plan) if job.settings.names_configurators else [])
    plan, searches, candidates, selection = climb_and_race(job, plan, validation)
    test = run_test(job, plan, selection, searches)
    return conclude(job, plan, validation.name, searches, candidates, selection, test)


def _refined_to_the_end(job: Job) -> Result | None:
    """The result of version 0.2's refinement, which stands until the job is given more."""
    result, plan, total = Result.read(job.store), Plan.read(job.store), job.settings.total_budget
    if not (result and result.refinement and plan) or (job.store.folder / LEGS).exists():
        return None
    spent = sum(seconds for phase, seconds in result.cpu_seconds.items() if phase != "test")
    same_test = job.settings.test_cutoff in (None, plan.test_cutoff)
    return result if same_test and (total or 0.0) * (1 - LEAST_GROWTH) < spent else None


def _single_run(job: Job) -> Result:
    settings, budget = job.settings, job.settings.budget
    job.note(
        f"`--validation {settings.validation}` has SMAC2's meaning: one configurator run on "
        "the whole training set, and no race."
    )
    plan = whole_training_set(job)
    _announce(job, plan, [])
    if settings.total_budget is not None:
        budget = replace(budget, cpu_seconds=max(unspent(job), settings.total_budget / 2))
        budget = replace(budget, wall_seconds=wall_seconds_to_search(settings))
    searches = configure(job, search_specs(job, plan.sets["easy"]._replace(name="all"), 1, budget))
    candidates = gather_candidates(job, searches, earlier=False)
    selection = Selection(candidates[0] if candidates else None, "no race")
    test = (
        run_test(job, plan, selection, searches) if settings.validation == "true" else Comparison()
    )
    return conclude(job, plan, str(settings.validation), searches, candidates, selection, test)


def _announce(job: Job, plan: Plan, lines: Sequence[str]) -> None:
    for line in lines:
        log.info(line)
    plan.write(job.store)
