"""Gets an independent answer for each of a winner's. A wrong answer is often a fast one."""

from __future__ import annotations

import math
from collections.abc import Sequence

from smac_racing.evaluation.selection import Candidate
from smac_racing.job.budgets import beyond_total
from smac_racing.job.plan import Plan
from smac_racing.job.sampling import affordable_cutoff
from smac_racing.job.state import Job
from smac_racing.objective import Cost
from smac_racing.runs import Config, Pair

MOST_RETRIED = 3  # instances on which any configuration has answered wrongly
MOST_PURSUED, LONGER = 3, 3  # instances that the default does not solve; times the test's cutoff


def confirm_before_test(job: Job, plan: Plan, winner: Candidate) -> None:
    """As far as a total budget allows, which is charged for it."""
    _run(job, plan, winner.config, _suspect_runs(job, plan))
    _run(job, plan, job.problem.space.default, job.answers.unconfirmed(winner.id))


def confirm_in_test(job: Job, plan: Plan, winner: Candidate, costs: Sequence[Cost]) -> list[str]:
    """Returns the instances on which the winner's answer stays unconfirmed."""
    tested, default = dict(zip(plan.test_pairs, costs, strict=True)), job.problem.space.default
    cutoff, unconfirmed = plan.test_cutoff, job.answers.unconfirmed
    suspect = [pair for pair in _suspect_runs(job, plan) if not job.answers.has(winner.id, pair[0])]
    if not (suspect or unconfirmed(winner.id)):
        return []
    with job.evaluator("test", cutoff) as evaluator:
        evaluator.costs([evaluator.request(winner.config, *pair) for pair in suspect])
        earlier = [pair for pair in unconfirmed(winner.id) if pair not in tested]
        evaluator.costs([evaluator.request(default, *pair) for pair in earlier])
    if not job.problem.objective.depends_on_cutoff:
        left = unconfirmed(winner.id)
        left.sort(key=lambda pair: tested[pair].runtime if pair in tested else math.inf)
        with job.evaluator("test", LONGER * cutoff) as evaluator:
            evaluator.costs([evaluator.request(default, *pair) for pair in left[:MOST_PURSUED]])
    return [instance for instance, _ in unconfirmed(winner.id)]


def _suspect_runs(job: Job, plan: Plan) -> list[Pair]:
    """A winner is a near twin of many configurations, and may share their bugs."""
    seeds = {each.instance: each.seed for each in job.answers.wrong_answers().values()}
    trained = {*plan.easy, *plan.intermediate}  # the default may have erred on a held-out instance
    return [pair for pair in seeds.items() if pair[0] in trained][:MOST_RETRIED] + job.quick_answers


def _run(job: Job, plan: Plan, config: Config, pairs: Sequence[Pair]) -> None:
    """In rounds that the budget covers, even if each run takes its whole cap."""
    cutoff = max(plan.cutoff, plan.validation_cutoff)
    cap, left = affordable_cutoff(job.problem, job.settings, cutoff), list(pairs)
    while left:
        room = beyond_total(job)
        room /= cap + job.problem.objective.startup if room < math.inf else 1
        if not (count := int(max(0, min(room, len(left))))):
            return
        with job.evaluator("confirm", cap) as evaluator:
            evaluator.costs([evaluator.request(config, *pair) for pair in left[:count]])
        del left[:count]
