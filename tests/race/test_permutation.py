import math
from fractions import Fraction

import numpy as np
import pytest
from race_tables import hundredths, raced

from smac_racing.race import permutation
from smac_racing.race.permutation import DRAWS, permutation_test
from smac_racing.race.protocols import TE_PRI


def enumerated_p(differences):
    sums = np.zeros(1, dtype=np.int64)
    for difference in differences:
        sums = np.concatenate([sums + difference, sums - difference])
    return Fraction(int((sums >= sum(differences)).sum()), len(sums))


def brute_force_race(costs, alpha):
    alive, eliminated = list(range(len(costs))), {}
    for stage in range(1, costs.shape[1] + 1):
        leader = min(alive, key=lambda row: costs[row, :stage].sum())
        for row in alive:
            if enumerated_p(costs[row, :stage] - costs[leader, :stage]) <= alpha / (len(alive) - 1):
                eliminated[row] = stage
        alive = [row for row in alive if row not in eliminated]
        if len(alive) == 1:
            break
    return leader, eliminated


def test_eliminations_equal_an_enumeration_in_exact_arithmetic():
    drops = 0
    for seed in range(120):
        costs = hundredths(seed, 2 + seed % 9, 16)
        alpha = Fraction(1, (10, 8, 4)[seed % 3])
        race = raced(TE_PRI, costs / 100, cutoff=1, alpha=float(alpha))
        assert (race.winner, race.eliminated) == brute_force_race(costs, alpha), seed
        drops += len(race.eliminated)
    assert drops > 200


def test_rounding_does_not_turn_a_tie_into_a_difference():
    challenger, leader = [1000.1, 1000.2, 1000.0], [1000.0, 1000.0, 1000.3]
    assert permutation_test(challenger, leader) == enumerated_p([1, 2, -3])
    assert permutation_test([0.1 + 0.2] * 12, [0.3] * 12) == 1


def test_a_crash_cost_does_not_hide_small_differences():
    assert permutation_test([2.0**31, *[1e-9] * 7], [0.0] * 8) == 2**-8


def test_identical_candidates_are_never_dropped():
    race = raced(TE_PRI, np.tile(hundredths(0, 1, 40), (3, 1)), alpha=0.99)
    assert (race.eliminated, race.winner, len(race.stages)) == ({}, 0, 40)


@pytest.mark.parametrize("instances", [17, 20])
def test_sampled_p_is_near_the_exact_one(instances):
    costs = hundredths(2, 6, instances, spread=0.2)
    for row, p in zip(costs, permutation_test(costs, costs[0]), strict=True):
        exact = float(enumerated_p(row - costs[0]))
        assert abs(p - exact) <= 4 * math.sqrt(exact * (1 - exact) / DRAWS) + 1 / DRAWS


def test_sampled_p_counts_the_observed_signs():
    assert permutation_test(np.ones(300), np.zeros(300)) == 1 / (DRAWS + 1)


def test_flips_depend_on_the_seed_alone():
    costs = hundredths(4, 5, 30, spread=0.1)
    together = permutation_test(costs, costs[0], seed=3)
    assert [permutation_test(row, costs[0], seed=3)[0] for row in costs] == list(together)
    assert list(permutation_test(costs, costs[0], seed=-4)) != list(together)


@pytest.mark.parametrize("challengers", [20, permutation.SCREENED_CHALLENGERS])
def test_stopping_early_changes_no_verdict(challengers):
    costs = hundredths(6, challengers, 45, spread=0.2)
    leader, level = costs[costs.sum(axis=1).argmin()], 0.001
    full, quick = permutation_test(costs, leader), permutation_test(costs, leader, level=level)
    dropped = full <= level
    assert 0 < dropped.sum() < challengers - 1
    assert list(quick <= level) == list(dropped)
    assert list(quick[dropped]) == list(full[dropped])
    assert (quick <= full).all()


def test_p_never_rises_with_the_challengers_cost():
    costs = hundredths(8, 12, 25, spread=0.1)
    lower_bounds = permutation_test(np.minimum(costs, 40), costs[0])
    assert (permutation_test(costs, costs[0]) <= lower_bounds).all()


def test_unpaired_costs_are_refused():
    with pytest.raises(ValueError, match="paired"):
        permutation_test([[1, 2, 3]], [1, 2])
