import numpy as np
import pytest

from smac_racing import Objective, Outcome, Status
from smac_racing.job.result import recommend
from smac_racing.job.verdict import compare
from smac_racing.objective import Cost


def judged(default, winner, instances=None):
    costs = {"default": default, "winner": winner}
    costs = {role: [Cost(v, False, True, v) for v in values] for role, values in costs.items()}
    return compare(costs, instances or [str(n) for n in range(len(default))], 0, "test list")


def test_the_interval_covers_the_true_speedup_about_as_often_as_it_says():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(200):
        hardness = rng.lognormal(0, 0.5, 12)
        default, winner = (k * hardness * rng.lognormal(0, 0.4, 12) for k in (2, 1))
        low, high = judged(default, winner).interval
        covered += low <= 2 <= high
    assert 180 <= covered < 200


def test_an_interval_that_includes_one_is_inconclusive_but_the_lower_cost_is_recommended():
    test = judged([1, 2, 3, 4, 5, 6], [2, 1, 4, 3, 6, 4])
    assert test.interval[0] < 1 < test.interval[1]
    assert (test.verdict, recommend("a", test)) == ("inconclusive", "a")


def test_a_winner_that_is_no_faster_is_not_recommended():
    assert recommend("a", judged([1] * 6, [1] * 6)) == "default"


def test_too_few_runs_give_no_interval():
    test = judged([10, 10, 10], [1, 1, 1])
    assert (test.speedup, test.interval, test.verdict) == (10, None, "inconclusive")


def test_repeated_seeds_do_not_pass_for_more_instances():
    default, winner = [1, 2, 3, 4, 5, 6], [2, 1, 4, 3, 6, 4]
    repeated = judged(default * 10, winner * 10, list("abcdef") * 10)
    assert repeated.interval == pytest.approx(judged(default, winner).interval)


@pytest.mark.parametrize(
    ("outcome", "cap", "expected"),
    [
        (Outcome(Status.SOLVED, 3), 10, Cost(3, False, True, 3)),
        (Outcome(Status.SOLVED, 10), 10, Cost(100, False, False, 10)),
        (Outcome(Status.SOLVED, 3), 2, Cost(2, True, False, 2)),
        (Outcome(Status.TIMEOUT, 2.5), 2, Cost(2, True, False, 2)),
        (Outcome(Status.CRASHED, 1), 2, Cost(100, False, False, 1)),
        (Outcome(Status.MEMOUT, 1), 10, Cost(100, False, False, 1)),
        (Outcome(Status.SOLVED, -1), 10, Cost(100, False, False, 0.01)),
        (Outcome(Status.SOLVED, float("nan")), 10, Cost(100, False, False, 0.01)),
    ],
)
def test_par10(outcome, cap, expected):
    assert Objective().cost(outcome, cap, 10) == expected


def test_quality_ignores_the_runtime_and_runlength_is_its_own_field():
    outcome = Outcome(Status.SOLVED, -1, quality=-5, runlength=7)
    assert Objective("quality").cost(outcome, 10, 10).value == -5
    assert Objective("runlength").cost(outcome, 10, 10).value == 7
    assert Objective("quality").cost(Outcome(Status.CRASHED, 1, quality=0), 10, 10).value > 1e9


def test_a_status_given_as_text_is_understood_or_refused():
    assert Objective().cost(Outcome("SOLVED", 1), 10, 10).solved
    with pytest.raises(ValueError, match="sat"):
        Outcome("SAT", 1)
