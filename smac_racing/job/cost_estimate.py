"""The plan in words, with a ceiling on its cost, for before any CPU is spent."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass

from smac_racing import registry
from smac_racing.errors import InputError
from smac_racing.job import calibrate
from smac_racing.job.budgets import MOST_RUNS, Allowance, with_a_limit
from smac_racing.job.calibrate import Plan
from smac_racing.job.configure import ENOUGH_CANDIDATES
from smac_racing.job.select import FEWEST_STAGES
from smac_racing.job.split import HELD_OUT_SHARE, MOST_INTERMEDIATE
from smac_racing.problem import DEFAULT_VALIDATION, Problem, Settings
from smac_racing.race.protocols import Validation
from smac_racing.search import Budget

SMAC2_VALIDATIONS = ("true", "false")
FEWEST_TEST_RUNS = 8

Work = tuple[int, float]
"""A number of pieces of work, and the most seconds that one takes."""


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
    if settings.refine and not problem.objective.cappable:
        raise InputError("refine needs the objective runtime", remedy="Leave it out")
    if settings.refine and settings.validation in SMAC2_VALIDATIONS:
        raise InputError(f"refine needs a race, and --validation {settings.validation} has none")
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


def cost_estimate(
    problem: Problem, settings: Settings, slots: int, candidates: int = 0
) -> list[str]:
    """Describe a whole job, or a race of `candidates`. Raises InputError for bad settings."""
    name = settings.validation or DEFAULT_VALIDATION
    validation = None if name in SMAC2_VALIDATIONS else registry.validation(name)
    limited = with_a_limit(settings)
    runs = 1 if validation is None else settings.runs or settings.usual_runs(slots)
    ceiling = _Ceiling(problem, limited, validation, runs, candidates)
    lines = [_sets_line(problem, split=bool(validation) and not candidates), _cutoffs_line(ceiling)]
    if not candidates:
        lines += _configure_lines(problem, limited, runs)
        if limited is not settings:
            lines.append("  No budget is stated; set tunerTimeout or total_budget to choose one.")
        if settings.refines(problem.objective):
            lines.append("Refine: the best candidate, on easy and then on intermediate instances")
    if validation is None:
        test = "its incumbent is tested" if name == "true" else "no test"
        lines.append(f"Select: none. `--validation {name}` has SMAC2's meaning: one run; {test}")
    else:
        lines.append(f"Select: {validation.name}, {validation.summary}".rstrip(", "))
    return [*lines, _ceiling_line(ceiling, slots)]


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


def _cutoffs_line(ceiling: _Ceiling) -> str:
    cutoff, settings = ceiling.problem.cutoff, ceiling.settings

    def text(stated: float | None, longest: float) -> str:
        known = stated or longest == cutoff
        return duration(longest) if known else f"from calibration, up to {duration(longest)}"

    parts = [f"training {duration(cutoff)}"]
    if ceiling.validation:
        parts.append(f"validation {text(settings.validation_cutoff, ceiling.validation_cutoff)}")
    if settings.validation != "false":
        parts.append(f"test {text(settings.test_cutoff, ceiling.test_cutoff)}")
    return f"Cutoffs: {'; '.join(parts)}"


def _ceiling_line(ceiling: _Ceiling, slots: int) -> str:
    work = [(count, seconds) for count, seconds in ceiling.work() if count]
    cpu = sum(count * seconds for count, seconds in work)
    wall = sum(math.ceil(count / slots) * seconds for count, seconds in work)
    if math.isinf(cpu):
        return "Ceiling: none, since some runs have no cutoff"
    return (
        f"Ceiling, if every run took its whole cutoff: CPU {duration(cpu)}; wall time "
        f"{duration(wall)} on {slots} worker(s); plus the wrapper's start-up"
    )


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


@dataclass(frozen=True)
class _Ceiling:
    """The most that a job can spend: a whole one, or a race of `candidates`."""

    problem: Problem
    settings: Settings
    validation: Validation | None
    runs: int
    candidates: int

    def work(self) -> list[Work]:
        return [*self._calibrate(), *self._configure(), *self._select(), self._test()]

    @property
    def validation_cutoff(self) -> float:
        return self.settings.validation_cutoff or self._longest_derived

    @property
    def test_cutoff(self) -> float:
        return self.settings.test_cutoff or max(self.validation_cutoff, self._longest_derived)

    @property
    def _longest_derived(self) -> float:
        problem = self.problem
        if self.validation is None:
            return problem.cutoff
        if problem.intermediate:
            return calibrate.longest_cutoff(problem)
        return calibrate.derived_cutoff(problem, calibrate.VALIDATION_HEADROOM * self._timed_at)

    @property
    def _timed_at(self) -> float:
        """The cutoff of the list that is calibrated."""
        problem, stated = self.problem, self.settings.validation_cutoff
        if problem.intermediate:
            return stated or calibrate.longest_cutoff(problem)
        return max(problem.cutoff, stated) if stated and self.candidates else problem.cutoff

    @property
    def _listed(self) -> int:
        """The length of that list."""
        problem = self.problem
        if self.validation is None:
            return len(problem.training)
        if self.candidates:
            return len(calibrate.race_instances(problem, self.validation.selects_on))
        return len(problem.intermediate or problem.training)

    def _calibrate(self) -> list[Work]:
        problem, cutoff = self.problem, self._timed_at
        if self.validation is None:
            return [(calibrate.FIRST_RUNS, problem.cutoff)]
        if self.candidates:
            return [(min(self._listed, MOST_INTERMEDIATE), max(cutoff, problem.cutoff))]
        least, most, seconds = calibrate.sample_limits(problem, self.settings)
        affordable = seconds / cutoff if cutoff < math.inf else most
        count = math.ceil(min(self._listed, most, max(least, affordable + calibrate.ROUND)))
        easy = calibrate.EASY_SAMPLE if problem.intermediate else 0
        return [(count, cutoff), (easy, problem.cutoff)]

    def _configure(self) -> list[Work]:
        """A search starts its last run just before its budget ends."""
        if self.candidates:
            return []
        settings, budget, validation = self.settings, self.settings.budget, self.validation
        on_intermediate = validation is not None and validation.trains_on == "intermediate"
        cutoff = self.validation_cutoff if on_intermediate else self.problem.cutoff
        if settings.total_budget is not None:  # the job chooses the runs
            fewest = settings.runs or (1 if settings.refines(self.problem.objective) else 2)
            fewest, most = (fewest, settings.runs or MOST_RUNS) if validation else (1, 1)
            return [(fewest, settings.total_budget / fewest), (most, cutoff)]
        seconds = min(budget.cpu_seconds, budget.wall_seconds) + cutoff
        seconds = min(seconds, budget.runs * cutoff)
        return [(self.runs, seconds), (bool(settings.refine), self.runs * seconds)]

    def _select(self) -> list[Work]:
        problem, limit, validation = self.problem, self.settings.validation_budget, self.validation
        if validation is None:
            return []
        stages, cutoff = min(self._listed, MOST_INTERMEDIATE), self.validation_cutoff
        if validation.selects_on == "easy":
            stages, cutoff = len(problem.training) or self._listed, problem.cutoff
        if limit is None and self.settings.total_budget is not None and not self.candidates:
            limit = 0.0  # it is part of the total
        if not self.candidates:
            stages = self._repeated(stages, FEWEST_STAGES)
        rivals = self.candidates or max(self.runs, ENOUGH_CANDIDATES)
        count = math.ceil(rivals * stages * validation.most_cutoffs)
        if limit is None or count * cutoff < limit:
            return [(count, cutoff)]
        return [(1, limit), (0 if problem.objective.cappable else 1, cutoff)]

    def _test(self) -> Work:
        problem = self.problem
        share = HELD_OUT_SHARE if self.validation and not self.candidates else 1
        tested = len(problem.test) or math.ceil(share * self._listed)
        seeds = 0 if problem.deterministic else sum(len(each.seeds[1:]) for each in problem.test)
        rivals = 0 if self.settings.validation == "false" else 2 + bool(problem.initial)
        return rivals * (self._repeated(tested, FEWEST_TEST_RUNS) + seeds), self.test_cutoff

    def _repeated(self, instances: int, at_least: int) -> int:
        """The most runs that up to so many instances make once seeds are repeated."""
        if self.problem.deterministic:
            return instances
        return max(instances, at_least - 1 + min(instances, at_least - 1))
