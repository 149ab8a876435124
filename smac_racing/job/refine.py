"""Before select: a short race finds the best candidate, and experiments improve it."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

from smac_racing.evaluation.selection import Candidate
from smac_racing.job.fingerprint import restored
from smac_racing.job.plan import InstanceSet, Plan
from smac_racing.job.select import preliminary_race
from smac_racing.job.state import (
    Job,
    adopt_answers,
    derived_seed,
    new_answer_checker,
    new_evaluator,
    stored_answers,
)
from smac_racing.objective import Cost
from smac_racing.refine.experiment import Experiment, Run
from smac_racing.refine.references import Source
from smac_racing.runs import Config, Pair, config_id, digest
from smac_racing.search import shuffled_pairs
from smac_racing.store.documents import REFINEMENTS, Document, RefinementFile

log = logging.getLogger(__name__)

PHASE = "refine"
PRELIMINARY_SHARE = 0.08  # of the phase's budget, at most
MOST_DOUBTED = 3  # instances, on which the winner and the default are then run
NAMES = {"intermediate": "refined", "hard": "refined-hard", "easy": "refined-easy"}


class Refinement(NamedTuple):
    finalists: list[Candidate]  # the refined configurations, and the one that they came from
    facts: dict[str, Any]  # for the result
    own_cpu_seconds: float


def refine(job: Job, plan: Plan, candidates: Sequence[Candidate], seconds: float) -> Refinement:
    """A finished experiment is read from the store, never replayed."""
    job.progress.begin(PHASE)
    log.info(f"Racing {len(candidates)} candidate(s) for the one to refine")
    first = preliminary_race(job, plan, candidates, PRELIMINARY_SHARE * seconds, PHASE).winner
    start = first.config if first else job.problem.initial or job.problem.space.default
    seconds -= job.cpu_seconds[PHASE]
    terms = config_id(start), f"{seconds:.6g}", plan.validation_cutoff
    file = Document[RefinementFile](f"{REFINEMENTS}/{digest(repr(terms).encode())}.json")
    origin = first.name if first else "initial" if job.problem.initial else "default"
    log.info(f"Refining {origin}, on easy and then on intermediate instances")
    if (content := job.store.read(file)) is None:
        job.store.write(file, content := _experiment(job, plan, start, seconds))
    adopt_answers(job.answers, content)
    job.quick_answers = [(name, seed) for name, seed in content.get("quick_answers", ())]
    job.charge(PHASE, content["cpu_seconds"])

    if first and job.answers.wrong_answer(first.id):
        first = preliminary_race(job, plan, candidates, PRELIMINARY_SHARE * seconds, PHASE).winner
    elif not content["start_is_sound"]:
        first = None  # a short race could miss the instances on which it fails
    finalists: dict[str, Candidate] = {}
    for aim, name in NAMES.items():
        if aim in content["found"]:
            config = restored(job.problem.space, content["found"][aim])
            if config not in (start, job.problem.space.default):
                candidate = finalists.setdefault(config_id(config), Candidate(name, config))
                candidate.origins.append({"run": PHASE, "start": origin, "aim": aim})
    facts: dict[str, Any] = {
        "heat": {each.name: each.config for each in candidates},
        "start": origin,
    }
    if first:
        finalists[first.id] = first
    facts["runs"] = content["runs"]
    if not content["runs"]:
        job.note("Refinement made no run: its share of the budget would not pay for one block.")
    return Refinement(list(finalists.values()), facts, content["own_cpu_seconds"])


def _experiment(job: Job, plan: Plan, start: Config, seconds: float) -> RefinementFile:
    problem, answers = job.problem, new_answer_checker(job.problem, job.answers.reports())
    began, cutoff = time.thread_time(), max(plan.cutoff, plan.validation_cutoff)
    intermediate, quickest = set(plan.intermediate), dict[str, tuple[float, Pair]]()
    with new_evaluator(problem, job.pool, PHASE, cutoff, answers) as evaluator:

        def evaluate(runs: Sequence[Run]) -> list[Cost]:
            costs = evaluator.costs([evaluator.request(*run) for run in runs])
            job.progress.advance(min(1.0, evaluator.spent_seconds / seconds))
            for run, cost in zip(runs, costs, strict=True):
                if cost.solved and run.instance in intermediate:
                    this = cost.runtime, (run.instance, run.seed)
                    quickest[run.instance] = min(quickest.get(run.instance, this), this)
            return costs

        experiment = Experiment(
            space=problem.space,
            start=start,
            easy=_source(job, plan.sets["easy"]),
            intermediate=_source(job, plan.sets["intermediate"]),
            evaluate=evaluate,
            budget_seconds=seconds,
            seed=derived_seed(job.seed, PHASE),
        )
        found = experiment.complete()
    # Its runs agree with each other on a wrong answer, which the model would take for a gain.
    doubted = answers.without_default()
    quick = sorted(quickest[name] for name in quickest.keys() & doubted)[:MOST_DOUBTED]
    return {
        "quick_answers": [pair for _, pair in quick],
        "found": found,
        "start_is_sound": experiment.start_is_sound,
        "runs": experiment.runs,
        "cpu_seconds": experiment.spent_seconds,
        "own_cpu_seconds": time.thread_time() - began - evaluator.thread_seconds,
        **stored_answers(answers, [problem.space.default, *found.values()]),
    }


def _source(job: Job, chosen: InstanceSet) -> Source:
    instances = [job.instances[name] for name in chosen.instances]
    seed = derived_seed(job.seed, PHASE, chosen.name)
    pairs = shuffled_pairs(instances, seed, deterministic=job.problem.deterministic)
    return Source(cycle(pairs), chosen.cutoff)
