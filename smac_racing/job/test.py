"""Step 4: the winner against the default, on fresh runs."""

from __future__ import annotations

import logging
import statistics

from smac_racing.evaluation.selection import Candidate
from smac_racing.job.plan import Plan
from smac_racing.job.state import Job
from smac_racing.job.verdict import Comparison, compare

log = logging.getLogger(__name__)

HARDER = 1.5  # test instances show scaling if the default takes this much longer on them


def run_test(job: Job, plan: Plan, winner: Candidate | None) -> Comparison:
    problem, default = job.problem, job.problem.space.default
    configs = {"default": default, "winner": winner.config if winner else default}
    if problem.initial:
        configs["initial"] = problem.initial
    log.info(f"Testing the winner and the default on {len(plan.test)} instances")
    job.progress.begin("test")
    with job.evaluator("test", plan.test_cutoff) as evaluator:
        evaluator.on_progress = job.progress.advance
        costs = evaluator.side_by_side(configs, plan.test_pairs)

    timed = [plan.runtimes[name] for name in plan.easy + plan.intermediate if name in plan.runtimes]
    hard = statistics.median(cost.runtime for cost in costs["default"])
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
    return compare(costs, [name for name, _ in plan.test_pairs], job.seed, plan.test_source)
