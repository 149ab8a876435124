"""Step 4: the winner against the default, on fresh runs."""

from __future__ import annotations

import logging
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from smac_racing.evaluation.selection import Selection
from smac_racing.job.calibrate import FEWEST_TEST_RUNS
from smac_racing.job.configure import Searched, Stored
from smac_racing.job.confirm import confirm_in_test
from smac_racing.job.control_run import confirm_solver
from smac_racing.job.plan import Plan
from smac_racing.job.split import shuffled
from smac_racing.job.state import Job, derived_seed
from smac_racing.job.verdict import Comparison, Terms, compare
from smac_racing.job.wording import unseen_failures
from smac_racing.objective import Cost
from smac_racing.runs import Config, Pair, config_id

log = logging.getLogger(__name__)

HARDER = 1.5  # test instances show scaling if the default takes this much longer on them
FALLBACK_INSTANCES = 20
UNEXPECTED, UNEXPECTED_AT_CUTOFF = 10, 3  # a failure within so many of the default's runtimes


def run_test(
    job: Job, plan: Plan, selection: Selection, searches: Sequence[Searched[Stored]] = ()
) -> Comparison:
    problem, default, winner = job.problem, job.problem.space.default, selection.winner
    configs = {"default": default, "winner": winner.config if winner else default}
    log.info(f"Testing the winner and the default on {len(plan.test)} instances")
    job.progress.begin("test")
    rivals = configs | ({"initial": problem.initial} if problem.initial else {})
    costs = _side_by_side(job, rivals, plan.test_pairs, plan.test_cutoff)

    raced = max(1, len(selection.costs))
    unseen = plan.test_source in ("test list", "held out")
    terms = terms_of(job, plan.test_cutoff)
    if winner:
        terms = terms._replace(earlier_failures=_earlier_failures(job, plan, selection, searches))
    if not (unseen or terms.only_instance):
        terms = terms._replace(rivals=max(raced, sum(search.runs for search in searches)))
    test = compare(costs, [name for name, _ in plan.test_pairs], job.seed, plan.test_source, terms)
    if winner and test.out_of_reach and unseen:
        test = replace(test, fallback=asdict(_on_easier_instances(job, plan, configs, raced)))
    if winner:
        test = replace(test, unconfirmed=confirm_in_test(job, plan, winner, costs["winner"]))
    confirm_solver(job)
    _note_limits(job, plan, test, costs["default"], unseen or terms.only_instance)
    return test


def terms_of(job: Job, cutoff: float) -> Terms:
    only = job.problem.repetitions or len(job.instances) == 1
    return Terms(job.problem.objective, cutoff, only_instance=only)


def _side_by_side(
    job: Job, configs: Mapping[str, Config], pairs: Sequence[Pair], cutoff: float
) -> dict[str, list[Cost]]:
    with job.evaluator("test", cutoff) as evaluator:
        evaluator.on_progress = job.progress.advance
        return evaluator.side_by_side(configs, pairs)


def _on_easier_instances(
    job: Job, plan: Plan, configs: Mapping[str, Config], rivals: int
) -> Comparison:
    """The evidence that is left when the test is out of reach."""
    name, names, cutoff = plan.sets["intermediate" if plan.intermediate else "easy"]
    names = shuffled(names, derived_seed(job.seed, "fallback"))[:FALLBACK_INSTANCES]
    pairs = job.pairs("fallback", names, FEWEST_TEST_RUNS)
    if cutoff < math.inf:  # it may cost no more than the test did
        affordable = len(plan.test_pairs) * plan.test_cutoff / cutoff
        pairs = pairs[: max(1, int(min(len(pairs), affordable)))]
    costs, terms = _side_by_side(job, configs, pairs, cutoff), terms_of(job, cutoff)
    instances = [instance for instance, _ in pairs]
    return compare(costs, instances, job.seed, f"{name} instances", terms._replace(rivals=rivals))


def _earlier_failures(
    job: Job, plan: Plan, selection: Selection, searches: Sequence[Searched[Stored]]
) -> tuple[int, int]:
    """Of earlier runs that had ample time, how many failed and how many there were.

    The winner was chosen for not failing, so incumbents that make all its choices count too.
    """
    winner, problem = selection.winner, job.problem
    assert winner is not None
    choices = [each.name for each in problem.space.parameters if each.choices]
    twins = {winner.id} | {
        config_id(config)
        for search in searches
        for config in (step.config for step in search.trajectory)
        if choices and all(config.get(name) == winner.config.get(name) for name in choices)
    }
    twins.discard(config_id(problem.space.default))
    runs = selection.runs + [
        (run.key.pair, run.cap, problem.objective.value(run.outcome, run.cap) is None)
        for search in searches
        for run in job.store.records(search.spec.scope)
        if run.config_id in twins
    ]
    usual = plan.difficulty([pair for pair, _, _ in runs])
    ample = [
        failed
        for (_, cap, failed), seconds in zip(runs, usual, strict=True)
        if 0 < seconds * (UNEXPECTED_AT_CUTOFF if cap >= plan.cutoff else UNEXPECTED) <= cap
    ]
    return sum(ample), len(ample)


def _note_limits(
    job: Job, plan: Plan, test: Comparison, default: Sequence[Cost], unbiased: bool
) -> None:
    timed = [plan.runtimes[name] for name in plan.easy + plan.intermediate if name in plan.runtimes]
    hard = statistics.median(cost.runtime for cost in default)
    if plan.test_source not in ("test list", "held out"):
        job.note(
            f"With no test list, the verdict comes from fresh runs on the {plan.test_source}. "
            "That flatters the winner, which was chosen on them"
            + ("." if unbiased else ", so the interval is widened for its rivals.")
        )
    elif timed and hard < HARDER * statistics.median(timed) and job.problem.objective.has_ratios:
        job.note(
            f"The test instances are no harder than the others (the default's median is "
            f"{hard:.3g} s against {statistics.median(timed):.3g} s), so scaling went unmeasured."
        )
    if caveat := unseen_failures(test, job.problem.objective, plan.test_cutoff):
        job.note(caveat)
