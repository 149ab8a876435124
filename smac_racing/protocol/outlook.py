"""The plan in words, with a ceiling on its cost, for before any CPU is spent."""

from __future__ import annotations

import math
import statistics

from smac_racing import registry
from smac_racing.errors import InputError
from smac_racing.problem import Problem, Settings
from smac_racing.protocol import calibrate
from smac_racing.protocol.budgets import Allowance, with_a_limit
from smac_racing.protocol.calibrate import Plan
from smac_racing.protocol.configure import ENOUGH_CANDIDATES
from smac_racing.protocol.split import HELD_OUT_SHARE, MOST_INTERMEDIATE
from smac_racing.race.protocols import Validation
from smac_racing.search import Budget

DEFAULT_VALIDATION = "te-cri"
SMAC2_VALIDATIONS = ("true", "false")
FEWEST_STAGES = 20
FEWEST_TEST_RUNS = 8


def duration(seconds: float) -> str:
    if math.isinf(seconds):
        return "no limit"
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.3g} s"


def check_settings(problem: Problem, settings: Settings) -> list[str]:
    """Refuse what would end a whole job later. Returns what the configurators have to say."""
    if not problem.training:
        raise InputError("there are no training instances", remedy="Name some with instance_file")
    if settings.runs and settings.runs < len(settings.configurators):
        count = len(settings.configurators)
        raise InputError(f"{count} configurators need at least {count} runs, not {settings.runs}")
    for option in settings.options:
        owner = option.partition(".")[0]
        if not any(owner in (name, name.partition("-")[0]) for name in settings.configurators):
            remedy = f"Options look like {settings.configurators[0]}.NAME=VALUE"
            raise InputError(f"the option {option} is for no chosen configurator", remedy=remedy)
    lines: list[str] = []
    for name in settings.configurators:
        if prepare := getattr(registry.configurator(name), "prepare", None):
            lines += prepare(problem.space, settings.options)
    return lines


def outlook(problem: Problem, settings: Settings, slots: int, candidates: int = 0) -> list[str]:
    """Describe a whole job, or a race of `candidates`. Raises InputError for bad settings."""
    name = settings.validation or DEFAULT_VALIDATION
    validation = None if name in SMAC2_VALIDATIONS else registry.validation(name)
    limited = with_a_limit(settings)
    runs = 1 if validation is None else settings.runs or max(2, slots, len(settings.configurators))
    longest = calibrate.longest_cutoff(problem)
    lines = [_sets_line(problem, split=bool(validation) and not candidates)]
    lines.append(
        f"Cutoffs: training {duration(problem.cutoff)}; "
        f"validation {_stated(settings.validation_cutoff, longest)}; "
        f"test {_stated(settings.test_cutoff, longest)}"
    )
    if not candidates:
        lines += _configure_lines(problem, limited, runs)
        if limited is not settings:
            lines.append("  No budget is stated; set tunerTimeout or total_budget to choose one.")
    if validation is None:
        test = "its incumbent is tested" if name == "true" else "no test"
        lines.append(f"Select: none. `--validation {name}` has SMAC2's meaning: one run; {test}")
    else:
        lines.append(f"Select: {validation.name}, {validation.summary}".rstrip(", "))
    phases = _ceilings(problem, limited, validation, runs, candidates)
    cpu = sum(count * seconds for count, seconds in phases if count)
    wall = sum(math.ceil(count / slots) * seconds for count, seconds in phases if count)
    lines.append(
        f"Ceiling, if every run took its whole cutoff: CPU {duration(cpu)}; wall time "
        f"{duration(wall)} on {slots} worker(s); plus the wrapper's start-up"
    )
    return lines


def calibrated(plan: Plan, allowance: Allowance | None = None) -> list[str]:
    """The sets and cutoffs once calibration has fixed them."""
    lines = []
    for label, names, cutoff in (
        ("Easy", plan.easy, plan.cutoff),
        ("Intermediate", plan.intermediate, plan.validation_cutoff),
        ("Test", plan.test, plan.test_cutoff),
    ):
        timed = [plan.runtimes[name] for name in names if name in plan.runtimes]
        median = f", default's median {duration(statistics.median(timed))}" if timed else ""
        if names:
            lines.append(f"{label}: {len(names)} instances, cutoff {duration(cutoff)}{median}")
    if allowance:
        lines.append(f"Configurator runs: {allowance.runs}, each {_budget_text(allowance.budget)}")
    return lines


def _stated(cutoff: float | None, longest: float) -> str:
    return duration(cutoff) if cutoff else f"from calibration, up to {duration(longest)}"


def _sets_line(problem: Problem, *, split: bool) -> str:
    training = f"{len(problem.training)} training"
    if problem.intermediate:
        training += f", {len(problem.intermediate)} intermediate"
    elif split:
        training += " (to be split by the default's runtime)"
    missing = "the hardest are held out for the test" if split else "no test list"
    return f"Instances: {training}, {f'{len(problem.test)} test' if problem.test else missing}"


def _configure_lines(problem: Problem, settings: Settings, runs: int) -> list[str]:
    names = " and ".join(settings.configurators)
    if settings.total_budget is None:
        lines = [f"Configure: {runs} run(s) of {names}, each {_budget_text(settings.budget)}"]
    else:
        lines = [f"Configure: {names}; {duration(settings.total_budget)} in all before the test"]
    return lines + [f"  {line}" for line in check_settings(problem, settings)]


def _budget_text(budget: Budget) -> str:
    limits = (
        (budget.cpu_seconds, f"{duration(budget.cpu_seconds)} of solver time"),
        (budget.wall_seconds, f"{duration(budget.wall_seconds)} of wall time"),
        (budget.runs, f"{budget.runs:.0f} target runs"),
    )
    return "up to " + " or ".join(text for limit, text in limits if limit < math.inf)


def _ceilings(
    problem: Problem, settings: Settings, validation: Validation | None, runs: int, candidates: int
) -> list[tuple[int, float]]:
    """For each phase, how many pieces of work it has at most, and the longest that one takes."""
    longest = calibrate.longest_cutoff(problem)
    race_cutoff = settings.validation_cutoff or longest
    listed = len(problem.intermediate or problem.training)
    tested = len(problem.test) or math.ceil(listed * (HELD_OUT_SHARE if validation else 1))
    tested = len(problem.test) or (listed if candidates else tested)
    rivals = 0 if settings.validation == "false" else 2 + bool(problem.initial)
    test_cutoff = settings.test_cutoff or max(race_cutoff, longest)
    test = rivals * _repeated(tested, FEWEST_TEST_RUNS), test_cutoff
    if settings.total_budget is not None and not candidates:
        return [(runs, settings.total_budget / runs + problem.cutoff), test]

    budget = settings.budget
    on_intermediate = validation is not None and validation.trains_on == "intermediate"
    cutoff = race_cutoff if on_intermediate else problem.cutoff
    search = min(min(budget.cpu_seconds, budget.wall_seconds) + cutoff, budget.runs * cutoff)
    phases = [(0 if candidates else runs, search), test]
    if validation is None:
        return [(calibrate.FIRST_RUNS, problem.cutoff), *phases]

    least, most, seconds = calibrate.sample_limits(problem, settings)
    if problem.intermediate or candidates:
        phases += [(calibrate.EASY_SAMPLE, problem.cutoff)]
        phases += [(min(listed, MOST_INTERMEDIATE), race_cutoff)]
    else:
        affordable = seconds / problem.cutoff if problem.cutoff < math.inf else most
        count = min(listed, most, max(least, affordable + calibrate.ROUND))
        phases += [(math.ceil(count), problem.cutoff)]
    stages = min(listed, MOST_INTERMEDIATE)
    if validation.selects_on == "easy":
        stages, race_cutoff = len(problem.training), problem.cutoff
    race_runs = (candidates or max(runs, ENOUGH_CANDIDATES)) * _repeated(stages, FEWEST_STAGES)
    race_runs = math.ceil(race_runs * validation.most_cutoffs)
    limit = math.inf if settings.validation_budget is None else settings.validation_budget
    return [*phases, (race_runs, race_cutoff) if race_runs * race_cutoff < limit else (1, limit)]


def _repeated(instances: int, at_least: int) -> int:
    """An upper bound on the runs once seeds are repeated."""
    return instances if instances >= at_least else at_least + instances - 1
