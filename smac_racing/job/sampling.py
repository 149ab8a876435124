"""Times configurations on as many instances as calibration can afford."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

from smac_racing.evaluation.answers import AnswerChecker
from smac_racing.job.split import ENOUGH, MOST_INTERMEDIATE
from smac_racing.job.state import Job
from smac_racing.problem import Problem
from smac_racing.runs import Config
from smac_racing.settings import Settings

EASY_SAMPLE = 10  # of a given easy set: its order matters to nobody
FEWEST_TIMED = 4
ALWAYS_CALIBRATED = 60
MOST_CALIBRATED = 1000
ROUND = 20  # at most; fixed, so that the sample does not depend on the number of workers
# Of a total budget: where a climb follows, where it only orders a race, or also divides a list.
CLIMBING_SHARE, ORDERING_SHARE, DIVIDING_SHARE = 0.04, 0.1, 0.15
OVERRUN = 1.5  # times its share, which a sample never passes
LONGEST_RUN_SHARE = 0.025  # of a total budget, which could not tune on a slower instance


class SampleLimits(NamedTuple):
    """Time `least` instances if that stays within `most_seconds`, and more within `seconds`."""

    least: int
    most: int
    seconds: float
    most_seconds: float = math.inf

    def share(self, part: float) -> SampleLimits:
        return self._replace(seconds=part * self.seconds, most_seconds=part * self.most_seconds)


def sample_limits(problem: Problem, settings: Settings) -> SampleLimits:
    budget, most = settings.budget, MOST_INTERMEDIATE if problem.intermediate else MOST_CALIBRATED
    if (total := settings.total_budget) is not None:
        least, share = ENOUGH, DIVIDING_SHARE
        if problem.intermediate and problem.test:
            climbs = settings.climbs(problem.objective)
            least, share = FEWEST_TIMED, CLIMBING_SHARE if climbs else ORDERING_SHARE
        return SampleLimits(least, most, share * total, max(OVERRUN * share, 0.1) * total)
    if problem.intermediate:
        return SampleLimits(most, most, math.inf)
    most = int(min(most, max(ALWAYS_CALIBRATED, budget.runs / 2)))
    return SampleLimits(ALWAYS_CALIBRATED, most, min(budget.cpu_seconds, budget.wall_seconds) / 2)


def affordable_cutoff(problem: Problem, settings: Settings, cutoff: float) -> float:
    """Short enough that one unsolvable instance cannot eat a total budget."""
    if settings.total_budget is None or problem.objective.depends_on_cutoff:
        return cutoff
    return min(cutoff, float(f"{LONGEST_RUN_SHARE * settings.total_budget:.2g}"))


def time_on(
    job: Job, names: Sequence[str], cutoff: float, config: Config | None = None
) -> dict[str, float]:
    """A configuration's runtimes, by default the default's; infinite where it fails.

    Another one's answers are set aside, so that the default need not run to settle them.
    """
    problem, pairs = job.problem, job.pairs("calibrate", names) if names else []
    with job.evaluator("calibrate", cutoff) as evaluator:
        if config is not None:
            evaluator.answers, evaluator.default = AnswerChecker(), None
        evaluator.on_progress = job.progress.advance
        config = problem.space.default if config is None else config
        costs = evaluator.costs([evaluator.request(config, *pair) for pair in pairs])
    failure = problem.objective.failure(cutoff)
    return {
        name: cost.runtime if cost.solved or cost.value != failure else math.inf
        for name, cost in zip(names, costs, strict=True)
    }


def time_sample(
    job: Job,
    order: Sequence[str],
    cutoff: float,
    limits: SampleLimits,
    configs: Sequence[Config | None] = (None,),
) -> dict[str, float]:
    """As `time_on`, for a start of `order`. Of several configurations, the geometric mean."""
    runtimes: dict[str, float] = {}
    before, objective = job.cpu_seconds.get("calibrate", 0.0), job.problem.objective
    while (done := len(runtimes)) < min(limits.most, len(order)):
        spent, count = job.cpu_seconds.get("calibrate", 0.0) - before, limits.least - done
        if count <= 0:
            count = int(min((limits.seconds - spent) / (spent / done), done, ROUND))
        if limits.most_seconds < math.inf:
            left = (limits.most_seconds - spent) / len(configs)
            # A cutoff that cannot be shortened says little about what a run will take.
            likely = objective.depends_on_cutoff and left > 2 * max(runtimes.values(), default=0)
            count = int(min(count, max(left / (cutoff + objective.startup), likely)))
        if count < 1 and done:
            break
        names = order[done : min(done + max(count, 1), limits.most)]
        timed = [time_on(job, names, cutoff, config) for config in configs]
        runtimes |= {name: _mean([times[name] for times in timed]) for name in names}
    return runtimes


def _mean(seconds: Sequence[float]) -> float:
    return max(seconds) if len(seconds) == 1 or math.inf in seconds else geometric_mean(seconds)
