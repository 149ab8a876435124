import json
from pathlib import Path

import numpy as np
import pytest
from race_tables import hundredths, raced
from scipy import stats

from smac_racing.race.friedman import RankSums, wilcoxon_test
from smac_racing.race.protocols import TE_FRI

# What irace 4.4.1 did on tables from `hundredths`, in the stages that had over two survivors.
IRACE = Path(__file__).with_name("irace_answers.jsonl").read_text().splitlines()


@pytest.mark.parametrize("answer", [json.loads(line) for line in IRACE])
def test_eliminations_equal_iraces(answer):
    costs = hundredths(*answer["table"])
    race = raced(TE_FRI, costs, alpha=answer["alpha"])
    ours = {str(row): stage for row, stage in race.eliminated.items() if stage <= answer["stages"]}
    assert ours == answer["eliminated"]
    ranks = RankSums(len(costs))
    ranks.add(costs[:, :5])
    assert ranks.test(0.01).p == pytest.approx(answer["p_at_stage_5"])


@pytest.mark.parametrize(
    ("instances", "tied", "method"),
    [(6, False, "exact"), (49, False, "exact"), (50, False, "approx"), (20, True, "approx")],
)
def test_wilcoxon_equals_scipys(instances, tied, method):
    for seed in range(10):
        costs = np.random.default_rng(seed).normal([[0], [0.5]], 1, (2, instances))
        costs = costs.round() if tied else costs
        expected = stats.wilcoxon(*costs, correction=True, method=method).pvalue
        assert wilcoxon_test(*costs, 0.01).p == pytest.approx(expected)


@pytest.mark.parametrize("worse", [0, 1])
def test_of_two_survivors_nobody_goes_without_a_test(worse):
    costs = np.ones((2, 12))
    costs[worse] += np.arange(1, 13)
    # Eight wins in a row are the fewest with a two-sided p below 0.01.
    assert raced(TE_FRI, costs).eliminated == {worse: 8}


@pytest.mark.parametrize("candidates", [2, 4])
def test_identical_candidates_are_never_dropped(candidates):
    assert raced(TE_FRI, np.ones((candidates, 20))).eliminated == {}


def test_the_winner_is_the_cheapest_survivor_not_the_best_ranked():
    race = raced(TE_FRI, [[1, 1, 1, 1000], [2, 2, 2, 2], [3, 3, 3, 3]])
    assert race.winner == 1


def test_ranks_can_drop_the_cheapest_candidate():
    race = raced(TE_FRI, [[9] * 12, [1000] + [1] * 11, [1000] + [2] * 11])
    assert 0 in race.eliminated
    assert race.winner == 1
