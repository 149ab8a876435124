"""Step 1: run the default to learn each instance's difficulty, and fix sets and cutoffs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from smac_racing.errors import InputError
from smac_racing.job.control_run import examine_solver
from smac_racing.job.cutoffs import cutoffs, timing_cutoff
from smac_racing.job.divide import divide, outgrown
from smac_racing.job.plan import Plan
from smac_racing.job.sampling import EASY_SAMPLE, FEWEST_TIMED, affordable_cutoff, time_on
from smac_racing.job.split import MOST_INTERMEDIATE, Split, shuffled
from smac_racing.job.state import Job, derived_seed
from smac_racing.problem import Problem
from smac_racing.runs import Instance
from smac_racing.store.documents import SPLIT, SplitFile, or_infinite

FEWEST_TEST_RUNS = 8


def calibrate(job: Job) -> Plan:
    """For a whole job. The sets are stored, so that no held-out instance is ever trained on."""
    problem, seed = job.problem, derived_seed(job.seed, "sample")
    job.progress.begin("calibrate")
    training = shuffled(names(problem.training), seed)
    listed = shuffled(names(problem.intermediate), seed) if problem.intermediate else training
    examine_solver(job, training, affordable_cutoff(problem, job.settings, problem.cutoff))
    stored = job.store.read(SPLIT)
    if stored is None or outgrown(job, stored, len(listed), _timed(job, stored, training)):
        held = stored["sets"]["held_out"] if stored else []
        job.store.write(SPLIT, stored := divide(job, training, listed, held))
    sets, runtimes = Split(**stored["sets"]), _timed(job, stored, training)
    for run in job.store.records("calibrate"):  # a probe may be a later winner
        job.answers.add_outcome(run.key, run.outcome)
    for reason in sets.reasons:
        job.note(reason)
    if sets.held_out and "allowed" not in stored and problem.objective.has_ratios:
        job.note(
            "An earlier version held out the instances on which the default was slowest. If the "
            "solver ignores its seed, that flatters the winner: begin a new folder."
        )
    cutoff, easy_cutoff = float(stored["cutoff"]), float(stored.get("easy_cutoff", problem.cutoff))
    sample = set(stored["sample"])
    shown = {n: min(t, cutoff if n in sample else easy_cutoff) for n, t in runtimes.items()}
    if cutoff >= timing_cutoff(problem, job.settings):
        runtimes = shown  # else one that was stopped may take any time
    slowest = max((runtimes.get(name, 0.0) for name in sets.held_out), default=0.0)
    slowest = or_infinite(stored.get("slowest_held_out", slowest))
    unseen = set(sets.held_out).isdisjoint(sets.intermediate or sets.easy)
    held_out = "held out" if unseen else "race instances"
    plan = _plan(job, sets, runtimes, held_out, slowest)
    return replace(plan, runtimes=shown)


def calibrate_climb(job: Job) -> Plan:
    """The climb times instances as it goes, so only those to be held out must be found first."""
    problem = job.problem
    if not problem.test:
        return calibrate(job)
    job.progress.begin("calibrate")
    order = shuffled(names(problem.training), derived_seed(job.seed, "sample"))
    cutoff = affordable_cutoff(problem, job.settings, problem.cutoff)
    examine_solver(job, order, cutoff)
    runtimes = {name: min(t, cutoff) for name, t in time_on(job, order[:1], cutoff).items()}
    sets = Split(names(problem.training), names(problem.intermediate))
    return _plan(job, sets, runtimes, "test list", 0.0)


def _timed(job: Job, stored: SplitFile, training: Sequence[str]) -> dict[str, float]:
    """The default's stored runtimes. The first command and later ones are charged alike."""
    job.cpu_seconds["calibrate"] = 0.0
    easy = stored.get("easy_sample", training[:EASY_SAMPLE] if job.problem.intermediate else [])
    runtimes = time_on(job, easy, float(stored.get("easy_cutoff", job.problem.cutoff)))
    runtimes |= time_on(job, stored["sample"], float(stored["cutoff"]))
    job.cpu_seconds["calibrate"] = stored.get("cpu_seconds", job.cpu_seconds["calibrate"])
    return runtimes


def calibrate_race(job: Job, selects_on: str) -> Plan:
    """For given candidates: they race on the intermediate list, or else on the training list."""
    problem = job.problem
    job.progress.begin("calibrate")
    instances = race_instances(problem, selects_on)
    listed, cutoff = names(instances), timing_cutoff(problem, job.settings, selects_on)
    pending = shuffled(listed, derived_seed(job.seed, "sample"))
    examine_solver(job, pending, cutoff)
    sample = time_on(job, pending[:MOST_INTERMEDIATE], cutoff)
    raced = listed if selects_on == "easy" else [name for name in listed if name in sample]
    if len(raced) < len(listed):
        job.note(f"The race uses a sample of {len(raced)} of the {len(listed)} instances.")
    sets = Split(raced, [], raced) if selects_on == "easy" else Split([], raced, raced)
    runtimes = {name: min(seconds, cutoff) for name, seconds in sample.items()}
    return _plan(job, sets, runtimes, "race instances", max(runtimes.values()))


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
    cutoff = affordable_cutoff(job.problem, job.settings, job.problem.cutoff)
    examine_solver(job, order, cutoff)
    time_on(job, order[:FEWEST_TIMED], cutoff)
    return _plan(job, Split(training, [], training), {}, "training instances", 0.0)


def names(instances: Sequence[Instance]) -> list[str]:
    return [instance.name for instance in instances]


def _plan(
    job: Job, sets: Split, runtimes: dict[str, float], source: str, slowest_held_out: float
) -> Plan:
    problem = job.problem
    slowest = max((runtimes.get(name, 0.0) for name in sets.intermediate), default=0.0)
    limits = problem.cutoff, *cutoffs(problem, job.settings, slowest, slowest_held_out)
    test, source = (names(problem.test), "test list") if problem.test else (sets.held_out, source)
    pairs = job.pairs("test", test, FEWEST_TEST_RUNS)
    return Plan(sets.easy, sets.intermediate, test, source, runtimes, *limits, pairs)
