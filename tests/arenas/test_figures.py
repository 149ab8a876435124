import math

import pytest
from scipy import stats

from benchmarks.arenas import tables
from benchmarks.arenas.contest import Score
from benchmarks.arenas.figures import Board, budget_to_match, estimate


def board(costs):
    """From (tuner, arena, budget) to the costs by seed. The default costs 10."""
    return Board(
        Score(tuner, arena, "one-list", budget, seed, cost, 10, budget / 2)
        for (tuner, arena, budget), by_seed in costs.items()
        for seed, cost in enumerate(by_seed)
    )


def test_a_ratio_has_welchs_interval():
    one, other = [1, 2, 5, 3], [4, 30, 9]
    mean, factor = estimate([one, other], [1, -1])
    logs = ([math.log(cost) for cost in group] for group in (one, other))
    interval = stats.ttest_ind(*logs, equal_var=False).confidence_interval()
    assert [math.log(mean / factor), math.log(mean * factor)] == pytest.approx(list(interval))


@pytest.mark.parametrize(
    ("goal", "text"), [(9, "at most 0.25 B"), (4, "0.5 B"), (2, "1 B"), (0.9, "over 4 B")]
)
def test_the_budget_to_match_is_interpolated(goal, text):
    assert budget_to_match({0.25: 8, 1: 2, 4: 1}, goal) == text


def test_a_match_that_a_larger_budget_loses_is_none():
    assert budget_to_match({0.25: 1, 1: 3}, 2) == "over 1 B"


def test_each_arena_is_judged_against_its_best_peer():
    costs = {
        ("ours", "a", 1): (8, 8),
        ("ours", "a", 4): (2, 2),
        ("ours", "b", 1): (10.5, 12),
        ("ours", "b", 4): (1, 1),
        ("0.2.0", "a", 1): (1, 1),  # no peer
        ("irace", "a", 1): (4, 4),
        ("smac2", "a", 1): (5, 5),
        ("irace", "b", 1): (30, 30),
        ("smac2", "b", 1): (20, 20),
    }
    lines = tables.report(board(costs), "ours").splitlines()
    assert "| one-list | a | irace | 2.00 (2.00 to 2.00) | 2 B |" in lines
    assert any(line.startswith("| one-list | b | smac2 | 0.561 ") for line in lines)
    [overall] = [line for line in lines if line.startswith("| ours | B | 4 | 0.948 ")]
    assert overall.endswith("| 50% | 25% | 50% |")
    assert not any(line.startswith("| 0.2.0 |") for line in lines)  # it lacks an arena


@pytest.mark.parametrize(
    ("new", "verdict"),
    [((0.8, 8.1, 79), "better"), ((1.2, 12.2, 119), "worse"), ((0.5, 20, 90), "no different")],
)
def test_variants_are_compared_seed_by_seed(new, verdict):
    scores = board({("old", "a", 1): (1, 10, 100), ("new", "a", 1): new})
    assert f"new is {verdict}" in tables.comparison(scores, "old", "new", 1)
