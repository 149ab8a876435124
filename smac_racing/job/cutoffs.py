"""The cutoffs of calibration, the race and the test."""

from __future__ import annotations

from smac_racing.problem import Problem
from smac_racing.settings import Settings

LONGEST_CUTOFF = 10  # derived cutoffs, in multiples of cutoff_time
VALIDATION_HEADROOM = 3  # times the default's slowest run
TEST_HEADROOM = 10  # for a test list of unknown, greater difficulty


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
        needed = TEST_HEADROOM * slowest_intermediate
    return validation, settings.test_cutoff or max(validation, derived(needed))
