"""Between configure and select: a heat finds the best candidate, and experiments improve it."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from smac_racing.execution.journal import config_id, digest
from smac_racing.execution.runner import Runner
from smac_racing.objective import Cost
from smac_racing.protocol.calibrate import Plan
from smac_racing.protocol.configure import Candidate
from smac_racing.protocol.context import (
    Job,
    Pair,
    adopt_rulings,
    derived_seed,
    new_referee,
    rulings,
)
from smac_racing.protocol.identity import restored
from smac_racing.protocol.select import heat
from smac_racing.refine.experiment import Experiment, Run
from smac_racing.refine.references import Source
from smac_racing.runs import Config
from smac_racing.search import shuffled_pairs

log = logging.getLogger(__name__)

PHASE = "refine"
HEAT_SHARE = 0.08  # of the phase's budget, at most
MOST_RETRIED = 3  # instances on which a wrong answer was seen
NAMES = {"intermediate": "refined", "hard": "refined-hard", "easy": "refined-easy"}


class Refinement(NamedTuple):
    finalists: list[Candidate]  # the refined configurations, and the one that they came from
    facts: dict[str, Any]  # for the result
    own_cpu_seconds: float


def refine(job: Job, plan: Plan, candidates: Sequence[Candidate], seconds: float) -> Refinement:
    """A finished experiment is read from the store, never replayed."""
    job.progress.begin(PHASE)
    log.info(f"Racing {len(candidates)} candidate(s) in a heat, for the one to refine")
    first = heat(job, plan, candidates, HEAT_SHARE * seconds, PHASE).winner
    start = first.config if first else job.problem.initial or job.problem.space.default
    seconds -= job.cpu_seconds[PHASE]
    terms = config_id(start), f"{seconds:.6g}", plan.validation_cutoff
    file = f"refinements/{digest(repr(terms).encode())}.json"
    origin = first.name if first else "initial" if job.problem.initial else "default"
    log.info(f"Refining {origin}, on easy and then on intermediate instances")
    if job.store.read(file) is None:
        job.store.write(file, _experiment(job, plan, start, seconds))
    content = job.store.read(file)
    adopt_rulings(job.referee, content)
    job.charge(PHASE, content["cpu_seconds"])

    if first and job.referee.offence(first.id):
        first = heat(job, plan, candidates, HEAT_SHARE * seconds, PHASE).winner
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
    _retry_offences(job, plan, list(finalists.values()))
    facts["runs"] = content["runs"]
    return Refinement(list(finalists.values()), facts, content["own_cpu_seconds"])


def _retry_offences(job: Job, plan: Plan, finalists: Sequence[Candidate]) -> None:
    """A finalist is a near twin of many configurations, and may share their bugs."""
    seeds = {each.instance: each.seed for each in job.referee.offenders().values()}
    seen = {*plan.easy, *plan.intermediate}  # the default may have erred on a held-out instance
    pairs = [pair for pair in seeds.items() if pair[0] in seen][:MOST_RETRIED]
    with job.runner(PHASE, plan.validation_cutoff) as runner:
        runner.costs([runner.request(each.config, *pair) for each in finalists for pair in pairs])


def _experiment(job: Job, plan: Plan, start: Config, seconds: float) -> dict[str, Any]:
    problem, referee = job.problem, new_referee(job.problem, job.referee.claims())
    began, running = time.thread_time(), 0.0
    with Runner(
        job.pool,
        PHASE,
        objective=problem.objective,
        cutoff=max(plan.cutoff, plan.validation_cutoff),
        referee=referee,
        default=problem.space.default,
    ) as runner:

        def evaluate(runs: Sequence[Run]) -> list[Cost]:
            nonlocal running
            before = time.thread_time()
            costs = runner.costs([runner.request(*run) for run in runs])
            job.progress.advance(min(1.0, runner.spent_seconds / seconds))
            running += time.thread_time() - before
            return costs

        experiment = Experiment(
            space=problem.space,
            start=start,
            easy=Source(_pairs(job, plan, "easy"), plan.cutoff),
            intermediate=Source(_pairs(job, plan, "intermediate"), plan.validation_cutoff),
            evaluate=evaluate,
            budget_seconds=seconds,
            seed=derived_seed(job.seed, PHASE),
        )
        found = experiment.complete()
    return {
        "found": found,
        "start_is_sound": experiment.start_is_sound,
        "runs": experiment.runs,
        "cpu_seconds": experiment.spent_seconds,
        "own_cpu_seconds": time.thread_time() - began - running,
        **rulings(referee, [problem.space.default, *found.values()]),
    }


def _pairs(job: Job, plan: Plan, name: str) -> Iterator[Pair]:
    instances = [job.instances[each] for each in plan.instances(name)]
    seed = derived_seed(job.seed, PHASE, name)
    return cycle(shuffled_pairs(instances, seed, deterministic=job.problem.deterministic))
