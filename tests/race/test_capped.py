import numpy as np
import pytest
from race_tables import hundredths, raced

from smac_racing.objective import Objective
from smac_racing.race.protocols import TE_CRI, TE_PRI, TE_SI

SIZES = np.geomspace(1, 10, 30)


def similar(seed, candidates=25, spread=0.2, noise=0.15):
    """Runtimes of candidates that are about three times faster than a default taking SIZES."""
    rng = np.random.default_rng(seed)
    return SIZES * rng.lognormal(rng.normal(-1, spread, (candidates, 1)), noise, (candidates, 30))


def test_on_close_candidates_it_takes_under_half_of_te_pris_cpu_for_as_good_a_winner():
    figures = []
    for seed in range(20):
        costs = similar(seed, spread=0.1)
        ours, theirs = (raced(validation, costs, SIZES) for validation in (TE_CRI, TE_PRI))
        quality = costs[ours.winner].mean() / costs[theirs.winner].mean()
        figures.append([ours.spent_seconds / theirs.spent_seconds, quality])
    cpu, quality = np.mean(figures, axis=0)
    assert cpu < 0.5
    assert quality < 1.03


@pytest.mark.parametrize("rivals", [1, 7, 24])
def test_a_candidate_that_scales_badly_loses_though_it_wins_half_the_instances(rivals):
    costs = np.vstack([SIZES**3 / 30, similar(0, rivals, spread=0.02, noise=0.02)])
    assert (costs[0] < costs[1:].min(axis=0)).mean() >= 0.5
    assert raced(TE_CRI, costs, SIZES).winner != 0
    assert raced(TE_CRI, costs).winner != 0  # from the columns' order alone


@pytest.mark.parametrize("slowdown", [1e-3, 30, 1000])
def test_the_best_wins_however_much_the_field_differs_from_the_default(slowdown):
    costs = similar(1, spread=0.02, noise=0.02) * slowdown
    costs[9] /= 3
    assert raced(TE_CRI, costs, SIZES, cutoff=1e6).winner == 9


def test_instances_are_retried_until_somebody_finishes():
    assert raced(TE_CRI, [[90, 90], [40, 40], [90, 90]], [0.001, 0.002]).winner == 1


def test_it_ends_when_nobody_can_solve_anything():
    race = raced(TE_CRI, np.full((4, 6), 1000.0), np.arange(1, 7))
    assert (race.winner, race.eliminated) == (0, {})
    assert sorted(stage.instance for stage in race.stages) == list(range(6))


def test_a_candidate_that_is_never_slower_is_never_dropped():
    for seed in range(40):
        costs = hundredths(seed, 3 + seed % 12, 5 + seed)
        costs[-1] = costs.min(axis=0)
        assert len(costs) - 1 not in raced(TE_CRI, costs, costs[0]).eliminated


def test_frequent_timeouts_outweigh_a_small_lead():
    wins = 0
    for seed in range(20):
        costs = np.vstack([SIZES / 1.2, SIZES])
        costs[0, np.random.default_rng(seed).random(30) < 0.4] = 1000
        wins += raced(TE_CRI, costs, SIZES).winner
    assert wins >= 17


def test_zero_runtimes_are_raced():
    assert raced(TE_CRI, [[0.01] * 12, [0.0] * 12], [0.0] * 6 + [0.01] * 6).winner == 1


def test_a_smaller_alpha_buys_more_runs():
    costs = similar(2)
    careful, hasty = (raced(TE_CRI, costs, SIZES, alpha=alpha) for alpha in (0.001, 0.3))
    assert careful.spent_seconds > 1.5 * hasty.spent_seconds


def test_a_crash_cost_does_not_stall_a_quality_race():
    quality = Objective("quality")
    costs = np.random.default_rng(3).normal(np.arange(10)[::-1, None] * 3 - 100, 1, (10, 40))
    costs[0] = quality.crash_cost
    ours, whole = (raced(each, costs, objective=quality) for each in (TE_CRI, TE_SI))
    assert ours.winner == whole.winner == 9
    assert np.isfinite(ours.board.costs).mean() < 0.25


def test_one_slow_run_of_the_default_does_not_make_the_first_stages_harder():
    unlucky = np.append(SIZES[:-1], 100)
    usual, other = (raced(TE_CRI, similar(3), runtimes).stages[:2] for runtimes in (SIZES, unlucky))
    assert [stage.instance for stage in usual] == [stage.instance for stage in other] == [0, 2]
