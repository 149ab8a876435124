"""Step 3: race the candidates."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any, cast

from smac_racing import registry
from smac_racing.evaluation.evaluator import Adjustment
from smac_racing.evaluation.selection import Candidate, Selection, race_candidates
from smac_racing.job.budgets import beyond_total
from smac_racing.job.confirm import confirm_before_test
from smac_racing.job.plan import Plan
from smac_racing.job.state import Job
from smac_racing.race.protocols import Validation
from smac_racing.settings import DEFAULT_VALIDATION
from smac_racing.store.documents import StageEntry

log = logging.getLogger(__name__)

FEWEST_STAGES = 20


def select(
    job: Job,
    plan: Plan,
    validation: Validation,
    candidates: Sequence[Candidate],
    budget_seconds: float | None,
    *,
    fewest_stages: int = FEWEST_STAGES,
    adjust: Adjustment | None = None,
) -> Selection:
    """The winner's answers are confirmed, and if one is wrong, the others race again."""
    if not candidates:
        job.note("The search found no sound configuration that beat the default.")
        return Selection(None, "no candidate")
    _, names, cutoff = plan.sets[validation.selects_on]
    pairs = job.pairs("select", names, fewest_stages)
    if len(pairs) > len(names):
        job.note(f"The race has only {len(names)} instances, so it repeats them with new seeds.")
    log.info(
        f"Racing {len(candidates)} candidate(s) by {validation.name}, {len(pairs)} stages at most"
    )
    configs = {each.name: each.config for each in candidates}
    job.progress.begin("select", validation=validation.name, candidates=configs, pairs=pairs)

    def show(stages: list[StageEntry]) -> None:
        job.progress.advance(len(stages) / len(pairs), stages=stages)

    race = validation, pairs, plan.difficulty(pairs), show, job.race_charges
    while True:
        terms = {"seed": job.seed, "alpha": job.settings.alpha, "budget_seconds": budget_seconds}
        with job.evaluator("select", cutoff, adjust) as evaluator:
            selection = race_candidates(evaluator, candidates, *race, **cast("Any", terms))
        if selection.winner is None:
            break
        confirm_before_test(job, plan, selection.winner)
        if not (wrong := job.answers.wrong_answer(selection.winner.id)):
            break
        log.warning(f"{selection.winner.name} is disqualified: on {wrong.instance} {wrong.reason}")
        if job.settings.total_budget is not None:
            budget_seconds = max(0.0, min(budget_seconds or 0.0, beyond_total(job)))
    job.progress.advance(1.0, stages=selection.stages)
    return selection


def preliminary_race(
    job: Job, plan: Plan, candidates: Sequence[Candidate], seconds: float, phase: str
) -> Selection:
    """A short race on the intermediate instances, before the one that selects."""
    pairs = job.pairs("select", plan.intermediate, FEWEST_STAGES)
    race = registry.validation(DEFAULT_VALIDATION), pairs, plan.difficulty(pairs)
    with job.evaluator(phase, plan.validation_cutoff) as evaluator:
        return race_candidates(evaluator, candidates, *race, seed=job.seed, budget_seconds=seconds)
