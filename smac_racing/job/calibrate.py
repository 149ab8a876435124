"""Step 1: run the default to learn each instance's difficulty, and fix sets and cutoffs."""

from __future__ import annotations

import logging
import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict

from smac_racing.errors import InputError, JobError
from smac_racing.execution.workers.pool import failure_details
from smac_racing.job.fingerprint import record_outputs
from smac_racing.job.plan import Plan
from smac_racing.job.split import ENOUGH, MOST_INTERMEDIATE, Split, shuffled, split
from smac_racing.job.state import Job, derived_seed
from smac_racing.problem import Problem
from smac_racing.runs import Instance, Outcome, Status
from smac_racing.settings import Settings
from smac_racing.store.documents import JOURNALS, SPLIT, SplitFile

log = logging.getLogger(__name__)

FEWEST_TEST_RUNS = 8
FIRST_RUNS = 4  # if they all crash, nothing else is tried
EASY_SAMPLE = 10  # of a given easy set: its order matters to nobody
ALWAYS_CALIBRATED = 60
MOST_CALIBRATED = 1000
ROUND = 20  # at most; fixed, so that the sample does not depend on the number of workers
CALIBRATION_SHARE = 0.1  # of a total budget
REFINING_SHARE = 0.4  # of that share, where calibration only orders two short races
LONGEST_CUTOFF = 10  # derived cutoffs, in multiples of cutoff_time
VALIDATION_HEADROOM = 3  # times the default's slowest run
NOTABLE_STARTUP_SHARE, NOTABLE_STARTUP_SECONDS = 0.1, 0.005
TEST_HEADROOM = 10  # for a test list of unknown, greater difficulty


def calibrate(job: Job) -> Plan:
    """For a whole job. The sets are stored, since a later split could put test instances to use."""
    problem = job.problem
    job.progress.begin("calibrate")
    training = shuffled(names(problem.training), derived_seed(job.seed, "sample"))
    check_default(job, training)
    stored = job.store.read(SPLIT)
    if problem.intermediate:
        runtimes = _time(job, training[:EASY_SAMPLE], problem.cutoff)
        pending = shuffled(names(problem.intermediate), derived_seed(job.seed, "sample"))
    else:
        runtimes, pending = {}, training
    cutoff = float(stored["cutoff"]) if stored else timing_cutoff(problem, job.settings)
    sample = _time(job, stored["sample"], cutoff) if stored else _sample(job, pending, cutoff)
    sets = Split(**stored["sets"]) if stored else _divide(job, sample, pending)
    content: SplitFile = {"sample": list(sample), "cutoff": str(cutoff), "sets": asdict(sets)}
    job.store.write(SPLIT, content)
    for reason in sets.reasons:
        job.note(reason)
    runtimes = {name: min(seconds, problem.cutoff) for name, seconds in runtimes.items()}
    runtimes |= {name: min(seconds, cutoff) for name, seconds in sample.items()}
    apart = set(sets.held_out).isdisjoint(sets.intermediate)
    return _plan(job, sets, runtimes, "held out" if apart else "race instances")


def calibrate_race(job: Job, selects_on: str) -> Plan:
    """For given candidates: they race on the intermediate list, or else on the training list."""
    problem = job.problem
    job.progress.begin("calibrate")
    instances = race_instances(problem, selects_on)
    listed, cutoff = names(instances), timing_cutoff(problem, job.settings, selects_on)
    pending = shuffled(listed, derived_seed(job.seed, "sample"))
    check_default(job, pending, cutoff)
    sample = _time(job, pending[:MOST_INTERMEDIATE], cutoff)
    raced = listed if selects_on == "easy" else [name for name in listed if name in sample]
    if len(raced) < len(listed):
        job.note(f"The race uses a sample of {len(raced)} of the {len(listed)} instances.")
    sets = Split(raced, [], raced) if selects_on == "easy" else Split([], raced, raced)
    runtimes = {name: min(seconds, cutoff) for name, seconds in sample.items()}
    return _plan(job, sets, runtimes, "race instances")


def race_instances(problem: Problem, selects_on: str) -> Sequence[Instance]:
    """The list on which given candidates race."""
    if not (problem.training or problem.intermediate):
        remedy = "Name some with intermediate_instance_file or instance_file"
        raise InputError("there are no instances to race on", remedy=remedy)
    if selects_on == "intermediate":
        return problem.intermediate or problem.training
    return problem.training or problem.intermediate


def whole_training_set(job: Job) -> Plan:
    """SMAC2's way: no split and no race."""
    training = names(job.problem.training)
    job.progress.begin("calibrate")
    order = shuffled(training, derived_seed(job.seed, "sample"))
    check_default(job, order)
    _time(job, order[:FIRST_RUNS], job.problem.cutoff)  # the same runs, now charged
    return _plan(job, Split(training, [], training), {}, "training instances")


def names(instances: Sequence[Instance]) -> list[str]:
    return [instance.name for instance in instances]


def longest_cutoff(problem: Problem) -> float:
    """A solution's quality depends on the cutoff, so only other objectives get a longer one."""
    return problem.cutoff * (1 if problem.objective.depends_on_cutoff else LONGEST_CUTOFF)


def timing_cutoff(problem: Problem, settings: Settings, races_on: str | None = None) -> float:
    """Of the list that is calibrated. `races_on` is for candidates that are given."""
    if races_on == "easy" or not (problem.intermediate or races_on):
        return problem.cutoff
    longest = longest_cutoff(problem) if problem.intermediate else problem.cutoff
    return float(settings.validation_cutoff or longest)


def cutoffs(
    problem: Problem, settings: Settings, slowest_intermediate: float, slowest_held_out: float
) -> tuple[float, float]:
    """For the race and for the test, given the default's runtimes."""

    def derived(seconds: float) -> float:
        return max(problem.cutoff, min(float(f"{seconds:.2g}"), longest_cutoff(problem)))

    validation = settings.validation_cutoff or derived(VALIDATION_HEADROOM * slowest_intermediate)
    needed = VALIDATION_HEADROOM * slowest_held_out
    if problem.test:
        needed = TEST_HEADROOM * slowest_intermediate if problem.intermediate else 0.0
    return validation, settings.test_cutoff or max(validation, derived(needed))


def sample_limits(problem: Problem, settings: Settings) -> tuple[int, int, float]:
    """Calibrate at least and at most so many instances; in between, stop after these seconds."""
    budget = settings.budget
    if settings.total_budget is not None:
        seconds = CALIBRATION_SHARE * settings.total_budget
        if problem.intermediate and problem.test:  # no set has to come out of the sample
            share = REFINING_SHARE if settings.refines(problem.objective) else 1
            return FIRST_RUNS, MOST_INTERMEDIATE, share * seconds
        return ENOUGH, MOST_INTERMEDIATE if problem.intermediate else MOST_CALIBRATED, seconds
    if problem.intermediate:
        return MOST_INTERMEDIATE, MOST_INTERMEDIATE, math.inf
    most = int(min(MOST_CALIBRATED, max(ALWAYS_CALIBRATED, budget.runs / 2)))
    return ALWAYS_CALIBRATED, most, min(budget.cpu_seconds, budget.wall_seconds) / 2


def check_default(job: Job, order: Sequence[str], cutoff: float | None = None) -> None:
    """Stop early if the default fails on all its first runs."""
    cutoff = cutoff or job.problem.cutoff
    with job.evaluator("calibrate", cutoff) as evaluator:
        pairs = job.pairs("calibrate", order[:FIRST_RUNS])
        requests = [evaluator.request(job.problem.space.default, *pair) for pair in pairs]
        outcomes = evaluator.outcomes(requests)
    record_outputs(job.store, job.task)
    _advise_on_startup(job, outcomes)
    for outcome in outcomes:
        timed_out = outcome.status is Status.TIMEOUT or outcome.runtime >= cutoff
        if timed_out or job.problem.objective.cost(outcome, cutoff, cutoff).solved:
            return
    job.store.discard(f"{JOURNALS}/calibrate")  # or they would be replayed once the cause is mended
    (instance, seed), outcome = pairs[0], outcomes[0]
    wrong_answer = job.answers.wrong_answer(requests[0].config_id)
    why = wrong_answer.reason if wrong_answer else outcome.status.value
    if outcome.status is Status.SOLVED:
        why = f"it reported no valid {job.problem.objective.name}"
    command = job.task.command_line(job.problem.space.default, instance, seed, cutoff)
    details = failure_details(outcome) or (f"\nCommand: {command}" if command else "")
    raise JobError(
        f"the default configuration failed on its first {len(pairs)} runs. "
        f"On {instance}: {why}{details}"
    )


def _advise_on_startup(job: Job, outcomes: Sequence[Outcome]) -> None:
    """A measured figure is not charged, since the same seed must give the same result."""
    measured = [
        (each.cpu_seconds - each.runtime, each.runtime)
        for each in outcomes
        if each.status is Status.SOLVED and each.cpu_seconds is not None
    ]
    if not measured or job.settings.total_budget is None or job.problem.objective.startup_seconds:
        return
    startup, runtime = map(statistics.median, zip(*measured, strict=True))
    if startup > max(NOTABLE_STARTUP_SHARE * runtime, NOTABLE_STARTUP_SECONDS):
        log.warning(
            f"a run takes about {startup:.2g} s of CPU beyond the runtime that it reports. "
            f"For the total budget to count that, begin a job with startup_time = {startup:.2g}"
        )


def _time(job: Job, order: Sequence[str], cutoff: float) -> dict[str, float]:
    """The default's runtime on each instance; infinite where it fails."""
    with job.evaluator("calibrate", cutoff) as evaluator:
        evaluator.on_progress = job.progress.advance
        pairs = job.pairs("calibrate", order)
        costs = evaluator.costs(
            [evaluator.request(job.problem.space.default, *pair) for pair in pairs]
        )
    failure = job.problem.objective.failure(cutoff)
    return {
        name: cost.runtime if cost.solved or cost.value != failure else math.inf
        for name, cost in zip(order, costs, strict=True)
    }


def _sample(job: Job, order: Sequence[str], cutoff: float) -> dict[str, float]:
    least, most, seconds = sample_limits(job.problem, job.settings)
    runtimes = _time(job, order[:least], cutoff)
    while (done := len(runtimes)) < min(most, len(order)):
        typical = statistics.fmean(min(time, cutoff) for time in runtimes.values())
        typical += job.problem.objective.startup_seconds
        affordable = (seconds - job.cpu_seconds["calibrate"]) / typical
        if not affordable >= 1:
            break
        count = int(min(affordable, done, ROUND, most - done))
        runtimes |= _time(job, order[done : done + count], cutoff)
    return runtimes


def _divide(job: Job, sample: dict[str, float], listed: Sequence[str]) -> Split:
    problem, budget = job.problem, job.settings.budget
    if not problem.intermediate:
        seconds = min(budget.cpu_seconds, budget.wall_seconds)
        sets = split(sample, budget_seconds=seconds, hold_out=not problem.test)
    else:
        chosen = set(listed[:MOST_INTERMEDIATE])
        given = [name for name in names(problem.intermediate) if name in chosen]
        sets = Split(names(problem.training), given)
        if not problem.test:
            sets.held_out = split(sample, budget_seconds=math.inf, hold_out=True).held_out
            kept = [name for name in given if name not in sets.held_out]
            sets.intermediate = kept or given
            sets.reasons.append(
                f"With no test list, the hardest {len(sets.held_out)} intermediate instances "
                + ("are held out for the test." if kept else "serve for the test as well.")
            )
    if len(sample) < len(listed):
        which = "intermediate" if problem.intermediate else "training"
        rest = (
            f"Up to {MOST_INTERMEDIATE} race." if problem.intermediate else "Only those are used."
        )
        sets.reasons.append(
            f"To bound its cost, calibration ran a sample of {len(sample)} of the {len(listed)} "
            f"{which} instances. {rest}"
        )
    return sets


def _plan(job: Job, sets: Split, runtimes: dict[str, float], source: str) -> Plan:
    problem = job.problem
    slowest = (
        max((runtimes.get(name, 0.0) for name in instances), default=0.0)
        for instances in (sets.intermediate, sets.held_out)
    )
    limits = problem.cutoff, *cutoffs(problem, job.settings, *slowest)
    test, source = (names(problem.test), "test list") if problem.test else (sets.held_out, source)
    pairs = job.pairs("test", test, FEWEST_TEST_RUNS)
    return Plan(sets.easy, sets.intermediate, test, source, runtimes, *limits, pairs)
