import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.arenas.arena import SETTINGS, SLOWDOWN, TEST_CUTOFF, Arena
from benchmarks.arenas.trees import Trees
from smac_racing import Status


@pytest.fixture(scope="module")
def arena(made_up):
    return Arena.load(made_up)


def test_trees_predict_what_xgboost_does():
    xgboost = pytest.importorskip("xgboost")
    rng = np.random.default_rng(0)
    rows = rng.integers(5, size=(500, 6)).astype(np.float32)  # many lie on a threshold
    matrix = xgboost.DMatrix(rows, rows[:, 0] * rows[:, 3] + rng.normal(size=500))
    booster = xgboost.train({"base_score": 0, "nthread": 1}, matrix, 20)
    trees = Trees.of(booster)
    assert [trees.total(row) for row in rows] == pytest.approx(booster.predict(matrix), abs=1e-4)


@pytest.mark.parametrize(
    ("values", "instance"),
    [
        ({"mode": "a"}, 30),
        ({"mode": "b"}, 3),
        ({"mode": "b"}, 56),  # most of these runs were capped
        ({"mode": "c", "x": 0.1}, 30),
        ({"mode": "c", "x": 0.9}, 30),
    ],
)
def test_interactions_and_scaling_are_learnt_on_the_first_shards_scale(
    arena, truth, values, instance
):
    config = arena.space.configuration(values)
    times = [arena.run(config, str(instance), seed, math.inf).runtime for seed in range(300)]
    assert np.median(times) / SLOWDOWN == pytest.approx(truth(config, instance), rel=0.25)
    assert 0.25 < stats.iqr(np.log(times), scale="normal") < 0.45


def test_crashes_stay_where_they_were_seen(arena):
    def crashes(**values):
        config = arena.space.configuration(values)
        return np.mean(
            [arena.run(config, "9", s, 1e6).status is Status.CRASHED for s in range(200)]
        )

    assert crashes(risky="yes", x=0.1) > 0.8
    assert crashes(risky="yes", x=0.8) == crashes(risky="no", x=0.1) == 0


def test_capped_residuals_keep_a_heavy_tail():
    pytest.importorskip("xgboost")
    from benchmarks.arenas.fitting import quantiles

    rng = np.random.default_rng(0)
    values, caps = rng.exponential(size=5000), rng.uniform(0.5, 3, 5000)
    found = quantiles(np.minimum(values, caps), values > caps)
    assert found[[500, 900, 990]] == pytest.approx(stats.expon.ppf([0.5, 0.9, 0.99]), rel=0.15)


def test_a_run_repeats_and_a_cap_only_cuts_it_short(arena):
    default = arena.space.default
    seconds = arena.run(default, "20", 7, TEST_CUTOFF).runtime
    assert arena.run(dict(reversed(default.items())), "20", 7, 1.01 * seconds).runtime == seconds
    capped = arena.run(default, "20", 7, 0.99 * seconds)
    assert (capped.status, capped.runtime) == (Status.TIMEOUT, 0.99 * seconds)
    assert arena.run(default, "20", 8, TEST_CUTOFF).runtime != seconds


def test_the_score_is_the_mean_over_seeds(arena):
    config, cutoff = arena.space.configuration({"risky": "yes", "x": 0.28}), 110
    outcomes = [arena.run(config, "59", seed, cutoff) for seed in range(4000)]
    assert len({outcome.status for outcome in outcomes}) > 1
    costs = [each.runtime if each.status is Status.SOLVED else 10 * cutoff for each in outcomes]
    assert arena.mean_cost(config, "59", cutoff) == pytest.approx(np.mean(costs), rel=0.03)


def test_the_settings_keep_the_test_apart(arena):
    three, one = map(arena.task, SETTINGS)
    times = arena.hardness
    assert not set(three.training) & set(three.intermediate)
    assert set(three.training + three.intermediate) < set(one.training) == times.keys() - arena.test
    assert one.intermediate == ()
    test, intermediate = ([times[n] for n in names] for names in (arena.test, three.intermediate))
    assert (
        min(intermediate) < np.percentile(test, 12.5) < np.percentile(test, 20) < max(intermediate)
    )
    assert 3 * max(times[name] for name in three.training) < np.percentile(test, 20)
