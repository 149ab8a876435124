"""The protocol of Styles and Hoos: calibrate, configure, select, test; and our refinement."""

from __future__ import annotations

import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from smac_racing import registry
from smac_racing.errors import InputError
from smac_racing.execution.workers.cluster import Workers
from smac_racing.job.budgets import allot, left_to_race, left_to_refine, with_a_limit
from smac_racing.job.calibrate import Plan, calibrate, calibrate_race, whole_training_set
from smac_racing.job.conclude import conclude
from smac_racing.job.configure import (
    Candidate,
    configure,
    gather_candidates,
    search_specs,
)
from smac_racing.job.cost_estimate import (
    FEWEST_TEST_RUNS,
    SMAC2_VALIDATIONS,
    calibrated,
    check_settings,
)
from smac_racing.job.fingerprint import finite_or_none
from smac_racing.job.interleave import interleave
from smac_racing.job.refine import refine
from smac_racing.job.result import DEFAULT, NOT_THE_DEFAULT, Result
from smac_racing.job.select import FEWEST_STAGES, Selection, Selector
from smac_racing.job.state import Job, open_job
from smac_racing.job.task import TuningTask
from smac_racing.job.verdict import Comparison, compare, run_test
from smac_racing.problem import DEFAULT_VALIDATION, Settings
from smac_racing.race.protocols import Validation
from smac_racing.runs import Config

log = logging.getLogger(__name__)

HARDER = 1.5  # test instances show scaling if the default takes this much longer on them


def run_job(task: TuningTask, settings: Settings, folder: Path, workers: Workers) -> Result:
    """Run the whole protocol, or resume it: whatever `folder` has stored is not run again."""
    check_settings(task.problem, settings)
    name = settings.validation or DEFAULT_VALIDATION
    if name in SMAC2_VALIDATIONS:
        return _single_run(task, settings, folder, workers)
    validation = registry.validation(name)
    with open_job(task, with_a_limit(settings), folder, workers, "run") as job:
        plan = calibrate(job)
        allowance = allot(job, plan)
        _announce(job, plan, calibrated(plan, allowance))

        wanted = search_specs(job, plan, validation.trains_on, allowance.runs, allowance.budget)
        searches = interleave(job, plan, wanted) if settings.interleave else configure(job, wanted)
        job.charge("configure", sum(search.cpu_seconds for search in searches))
        candidates = gather_candidates(job, searches, settings.earlier_incumbents)

        refinement = None
        if allowance.refines:
            refinement = refine(job, plan, candidates, left_to_refine(job))
            candidates = refinement.finalists

        budget = left_to_race(job, allowance)
        selection = _select(job, plan, validation, candidates, budget, FEWEST_STAGES)
        test = _test(job, plan, selection)
        return conclude(
            job, plan, validation.name, searches, candidates, selection, test, refinement
        )


def race_job(
    task: TuningTask,
    settings: Settings,
    configs: Mapping[str, Config],
    folder: Path,
    workers: Workers,
) -> Result:
    """The protocol without its second step, for candidates found elsewhere."""
    validation = race_validation(settings)
    candidates = merged(configs)
    for candidate in candidates:
        if candidate.name == DEFAULT and candidate.config != task.problem.space.default:
            candidate.name = NOT_THE_DEFAULT
    with open_job(task, settings, folder, workers, "race") as job:
        plan = calibrate_race(job, validation.selects_on)
        _announce(job, plan, calibrated(plan))
        selection = _select(job, plan, validation, candidates, settings.validation_budget, 1)
        return conclude(
            job, plan, validation.name, [], candidates, selection, _test(job, plan, selection)
        )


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


def _single_run(task: TuningTask, settings: Settings, folder: Path, workers: Workers) -> Result:
    with open_job(task, with_a_limit(settings), folder, workers, "run") as job:
        job.note(
            f"`--validation {settings.validation}` has SMAC2's meaning: one configurator run on "
            "the whole training set, and no race."
        )
        plan = whole_training_set(job)
        _announce(job, plan, [])
        budget = job.settings.budget
        if settings.total_budget is not None:
            budget = replace(budget, cpu_seconds=settings.total_budget)
        searches = configure(job, search_specs(job, plan, "all", 1, budget))
        job.charge("configure", searches[0].cpu_seconds)
        candidates = gather_candidates(job, searches, earlier=False)
        selection = Selection(candidates[0] if candidates else None, "no race")
        test = _test(job, plan, selection) if settings.validation == "true" else Comparison()
        return conclude(job, plan, str(settings.validation), searches, candidates, selection, test)


def _announce(job: Job, plan: Plan, lines: Sequence[str]) -> None:
    for line in lines:
        log.info(line)
    content = {key: finite_or_none(value) for key, value in asdict(plan).items()}
    content["runtimes"] = {name: finite_or_none(time) for name, time in plan.runtimes.items()}
    content["test_pairs"] = job.pairs("test", plan.test, FEWEST_TEST_RUNS)
    job.store.write("plan.json", content)


def _select(
    job: Job,
    plan: Plan,
    validation: Validation,
    candidates: Sequence[Candidate],
    budget_seconds: float | None,
    fewest_stages: int,
) -> Selection:
    if not candidates:
        job.note("No configurator run found a sound configuration that beat the default.")
        return Selection(None, "no candidate")
    names = plan.instances(validation.selects_on)
    pairs = job.pairs("select", names, fewest_stages)
    if len(pairs) > len(names):
        job.note(f"The race has only {len(names)} instances, so it repeats them with new seeds.")
    log.info(
        f"Racing {len(candidates)} candidate(s) by {validation.name}, {len(pairs)} stages at most"
    )
    job.progress.begin(
        "select",
        validation=validation.name,
        candidates={each.name: each.config for each in candidates},
        pairs=pairs,
    )
    with job.evaluator("select", plan.cutoff_on(validation.selects_on)) as evaluator:
        selection = Selector(
            evaluator=evaluator,
            validation=validation,
            pairs=pairs,
            difficulty=plan.difficulty(pairs),
            seed=job.seed,
            alpha=job.settings.alpha,
            budget_seconds=budget_seconds,
            on_stages=lambda stages: job.progress.advance(len(stages) / len(pairs), stages=stages),
        ).select(candidates)
    job.progress.advance(1.0, stages=selection.stages)
    job.notes += selection.doubts
    return selection


def _test(job: Job, plan: Plan, selection: Selection) -> Comparison:
    problem = job.problem
    winner = selection.winner.config if selection.winner else problem.space.default
    configs = {"default": problem.space.default, "winner": winner}
    if problem.initial:
        configs["initial"] = problem.initial
    pairs = job.pairs("test", plan.test, FEWEST_TEST_RUNS)
    log.info(f"Testing the winner and the default on {len(plan.test)} instances")
    job.progress.begin("test")
    with job.evaluator("test", plan.test_cutoff) as evaluator:
        evaluator.on_progress = job.progress.advance
        costs = run_test(evaluator, configs, pairs)

    timed = [plan.runtimes[name] for name in plan.easy + plan.intermediate if name in plan.runtimes]
    hard = statistics.median(cost.seconds for cost in costs["default"])
    hard -= problem.objective.startup_seconds
    if plan.test_source not in ("test list", "held out"):
        job.note(
            f"With no test list, the verdict comes from fresh runs on the {plan.test_source}. "
            "That flatters the winner, which was chosen on them."
        )
    elif timed and hard < HARDER * statistics.median(timed):
        job.note(
            f"The test instances are no harder than the others (the default's median is "
            f"{hard:.3g} s against {statistics.median(timed):.3g} s), so scaling went unmeasured."
        )
    return compare(costs, [name for name, _ in pairs], job.seed, plan.test_source)
