"""The plan in words, with a ceiling on its cost, for before any CPU is spent."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass

from smac_racing import registry
from smac_racing.climb.grid import runs_wanted
from smac_racing.formatting import duration
from smac_racing.job import calibrate
from smac_racing.job.budgets import (
    CLIMB_RACE_SHARE,
    TOLERANCE,
    Allowance,
    run_range,
    shared_budget,
    with_a_limit,
)
from smac_racing.job.calibrate import FEWEST_TEST_RUNS
from smac_racing.job.checks import check_settings
from smac_racing.job.configure import ENOUGH_CANDIDATES
from smac_racing.job.cutoffs import cutoffs, timing_cutoff
from smac_racing.job.hold_out import most_probe_runs
from smac_racing.job.plan import Plan
from smac_racing.job.sampling import EASY_SAMPLE, FEWEST_TIMED, ROUND, sample_limits
from smac_racing.job.select import FEWEST_STAGES
from smac_racing.job.split import MOST_INTERMEDIATE, held_out_count
from smac_racing.job.state import most_pairs
from smac_racing.job.test import FALLBACK_INSTANCES
from smac_racing.problem import Problem
from smac_racing.race.protocols import Validation
from smac_racing.settings import (
    DEFAULT_VALIDATION,
    SEARCHING_SHARE,
    SMAC2_VALIDATIONS,
    Budget,
    Settings,
)

Work = tuple[int, float]
"""A number of pieces of work, and the most seconds that one takes."""


def describe(problem: Problem, settings: Settings, slots: int, candidates: int = 0) -> list[str]:
    """Describe a whole job, or a race of `candidates`. Raises InputError for bad settings."""
    name = settings.validation or DEFAULT_VALIDATION
    validation = None if name in SMAC2_VALIDATIONS else registry.validation(name)
    limited = with_a_limit(settings).on_slots(slots)
    runs = 1 if validation is None else settings.runs or settings.usual_runs(slots)
    ceiling = _Ceiling(problem, limited, validation, runs, candidates)
    climbs = settings.climbs(problem.objective) and not candidates
    configures = not candidates and (settings.names_configurators or not climbs)
    sets = _sets_line(problem, holds_out=bool(validation) and not candidates, split=configures)
    lines = [sets, _cutoffs_line(ceiling)]
    if not candidates:
        said = check_settings(problem, settings)
        lines += _configure_lines(limited, runs, said) if configures else []
        lines += _climb_lines(problem, limited, slots) if climbs else []
        if limited.total_budget is not None and settings.budget != Budget():
            lines.append("  That replaces tunerTimeout, wallclock_limit and runcount_limit.")
        elif limited.budget != settings.budget:
            lines.append("  No budget is stated; set tunerTimeout or total_budget to choose one.")
    if validation is None:
        test = "its incumbent is tested" if name == "true" else "no test"
        lines.append(f"Select: none. `--validation {name}` has SMAC2's meaning: one run; {test}")
    else:
        lines.append(f"Select: {validation.name}, {validation.summary}".rstrip(", "))
    return [*lines, _ceiling_line(ceiling, slots)]


def calibrated(plan: Plan, allowance: Allowance | None = None) -> list[str]:
    """The sets and cutoffs once calibration has fixed them."""
    lines = []
    for label, names, cutoff in plan.sets.values():
        timed = [plan.runtimes[name] for name in names if name in plan.runtimes]
        median = f", default's median {duration(statistics.median(timed))}" if timed else ""
        if names:
            count = f"{label.title()}: {len(names)} instances"
            lines.append(f"{count}, cutoff {duration(cutoff)}{median}")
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
        parts.append(f"validation {text(settings.validation_cutoff, ceiling.longest[0])}")
    if settings.validation != "false":
        parts.append(f"test {text(settings.test_cutoff, ceiling.longest[1])}")
    return f"Cutoffs: {'; '.join(parts)}"


def _ceiling_line(ceiling: _Ceiling, slots: int) -> str:
    work = [(count, seconds) for count, seconds in ceiling.work() if count]
    cpu = sum(count * seconds for count, seconds in work)
    wall = sum(math.ceil(count / slots) * seconds for count, seconds in work)
    if math.isinf(cpu):
        return "Ceiling: none, since some runs have no cutoff"
    return (
        f"Ceiling, if every run took its whole cutoff: CPU {duration(cpu)}; wall time "
        f"{duration(wall)} on {slots} worker(s); plus start-up, and runs that confirm answers"
    )


def _sets_line(problem: Problem, *, holds_out: bool, split: bool) -> str:
    training = f"{len(problem.training)} training"
    if problem.intermediate:
        training += f", {len(problem.intermediate)} intermediate"
    elif split and holds_out:
        training += " (to be split by the default's runtime)"
    missing = "the hardest are held out for the test" if holds_out else "no test list"
    return f"Instances: {training}, {f'{len(problem.test)} test' if problem.test else missing}"


def _configure_lines(settings: Settings, runs: int, said: list[str]) -> list[str]:
    names = " and ".join(settings.searchers)
    if settings.total_budget is None:
        lines = [f"Configure: {runs} run(s) of {names}, each {_budget_text(settings.budget)}"]
    else:
        lines = [f"Configure: {names}; {duration(settings.total_budget)} in all before the test"]
    return lines + [f"  {line}" for line in said]


def _climb_lines(problem: Problem, settings: Settings, slots: int) -> list[str]:
    total, wanted = settings.total_budget, runs_wanted(problem.space)
    budget = shared_budget(settings, slots) if total is None else Budget(total)
    what = _budget_text(budget) if total is None else f"{duration(total)} in all before the test"
    if settings.names_configurators:
        what = f"after the configurators, which get {'half' if total is None else 'a quarter'}"
    lines = [f"Climb: one search from easy instances to harder ones; {what}"]
    if settings.total_walltime:
        share, wall = f"{1 - SEARCHING_SHARE:.0%}", duration(settings.total_walltime)
        lines.append(
            f"  Of {wall} of wall time, {share} is kept for the test, which may need more."
        )
    need = f"{len(problem.space.names)} parameter(s) want {wanted} runs or more"
    seconds = min(budget.cpu_seconds, slots * budget.wall_seconds) / wanted
    if budget.runs < wanted:
        lines.append(f"  That is too little for this space: {need}.")
    elif seconds < problem.cutoff:
        lines.append(f"  That is too little if easy runs take over {duration(seconds)}: {need}.")
    return lines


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
        return [*self._calibrate(), *self._configure(), *self._select(), *self._test()]

    @property
    def longest(self) -> tuple[float, float]:
        """The race's and the test's, if the default were as slow as calibration can tell."""
        slowest = math.inf if self.problem.intermediate else self._timed_at
        slowest = slowest if self.validation else 0.0
        return cutoffs(self.problem, self.settings, slowest, slowest)

    @property
    def _timed_at(self) -> float:
        races_on = self.validation.selects_on if self.validation and self.candidates else None
        return timing_cutoff(self.problem, self.settings, races_on)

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
            return [(FEWEST_TIMED, problem.cutoff)]
        if self.candidates:
            return [(min(self._listed, MOST_INTERMEDIATE), cutoff)]
        if self.settings.total_budget is not None:
            return []  # it is part of the total
        least, most, seconds, _ = sample_limits(problem, self.settings)
        affordable = seconds / cutoff if cutoff < math.inf else most
        count = math.ceil(min(self._listed, most, max(least, affordable + ROUND)))
        probing = 0 if problem.test else most_probe_runs(problem, count)
        return [
            (count + probing, cutoff),
            (EASY_SAMPLE * bool(problem.intermediate), problem.cutoff),
        ]

    def _configure(self) -> list[Work]:
        """A search starts its last run just before its budget ends."""
        if self.candidates:
            return []
        settings, budget, validation = self.settings, self.settings.budget, self.validation
        on_intermediate = validation is not None and validation.trains_on == "intermediate"
        cutoff = self.longest[0] if on_intermediate else self.problem.cutoff
        if settings.total_budget is not None:  # the job chooses the runs
            climbs = settings.climbs(self.problem.objective)
            overruns = self.problem.objective.depends_on_cutoff  # its runs cannot be shortened
            fewest, most = run_range(settings, climbs) if validation else (1, 1)
            return [(fewest, TOLERANCE * settings.total_budget / fewest), (most * overruns, cutoff)]
        climbs = settings.climbs(self.problem.objective)
        cutoff = self._timed_at if climbs else cutoff
        seconds = (
            min(budget.cpu_seconds, budget.wall_seconds) * (TOLERANCE if climbs else 1) + cutoff
        )
        seconds = min(seconds, budget.runs * cutoff)
        return [(self.runs, seconds * (1 + CLIMB_RACE_SHARE * climbs))]

    def _select(self) -> list[Work]:
        problem, limit, validation = self.problem, self.settings.validation_budget, self.validation
        if validation is None:
            return []
        stages, cutoff = min(self._listed, MOST_INTERMEDIATE), self.longest[0]
        if validation.selects_on == "easy":
            stages, cutoff = len(problem.training) or self._listed, problem.cutoff
        shared = self.settings.total_budget is not None or self.settings.climbs(problem.objective)
        if limit is None and shared and not self.candidates:
            limit = 0.0  # it is counted with the search
        if not self.candidates:
            stages = most_pairs(problem, stages, FEWEST_STAGES)
        rivals = self.candidates or max(self.runs, ENOUGH_CANDIDATES)
        count = math.ceil(rivals * stages * validation.most_cutoffs)
        if limit is None or count * cutoff < limit:
            return [(count, cutoff)]
        return [(1, limit), (0 if problem.objective.cappable else 1, cutoff)]

    def _test(self) -> list[Work]:
        problem = self.problem
        holds_out = self.validation and not self.candidates
        tested = len(problem.test) or (held_out_count(self._listed) if holds_out else self._listed)
        seeds = 0 if problem.deterministic else sum(len(each.seeds[1:]) for each in problem.test)
        rivals = 0 if self.settings.validation == "false" else 2 + bool(problem.initial)
        runs = rivals * (most_pairs(problem, tested, FEWEST_TEST_RUNS) + seeds)
        easier = most_pairs(problem, min(self._listed, FALLBACK_INSTANCES), FEWEST_TEST_RUNS)
        race, test = self.longest
        if race < math.inf:  # for a test that is out of reach
            easier = int(min(easier, max(1, runs * test / race / max(1, rivals))))
        return [(runs, test), (2 * easier * bool(rivals), race)]
