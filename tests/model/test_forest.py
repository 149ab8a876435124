import numpy as np
import pytest

from smac_racing.model.forest import LEAF, fit_forest, log_costs


def rng():
    return np.random.default_rng(0)


def test_one_split_separates_any_subset_of_many_categories():
    slow = rng().random(200) < 0.5
    points = np.repeat(np.arange(200.0), 15)[:, None]
    forest = fit_forest(points, [200], slow[points[:, 0].astype(int)], rng())
    assert len(forest.value) == 3 * forest.trees
    assert forest.predict(np.arange(200.0)[:, None]).mean(axis=1) == pytest.approx(1.0 * slow)
    assert np.array_equal(forest.right_choices(0)[1:], slow)


@pytest.mark.parametrize("size", [0, 2])
def test_inactive_is_a_value_of_its_own(size):
    points = np.tile([np.nan, 0.0, 1.0], 30)[:, None]
    forest = fit_forest(points, [size], np.tile([5.0, 1.0, 2.0], 30), rng())
    assert forest.predict(points[:3]).mean(axis=1) == pytest.approx([5, 1, 2])


def test_it_learns_an_interaction_among_idle_columns():
    def truth(x):
        return np.where(x[:, 0] > 0.4, 3 * x[:, 1], 0)

    points, unseen = rng().random((2, 800, 12))
    forest = fit_forest(points, [0] * 12, truth(points), rng())
    error = forest.predict(unseen).mean(axis=1) - truth(unseen)
    assert error.var() < 0.03 * truth(unseen).var()


@pytest.mark.parametrize("features", [0, 1, 4, 5, 60])
@pytest.mark.parametrize("log", [False, True])
def test_the_marginal_is_the_mean_over_instances(features, log):
    generator = rng()
    instances, vectors = generator.random((20, features)), generator.random((300, 3))
    points = np.hstack([vectors, instances[generator.integers(20, size=300)]])
    forest = fit_forest(points, [0] * (3 + features), 3 * points[:, -1] + points[:, 0], generator)
    each = np.array(
        [forest.predict(np.hstack([vectors, np.tile(row, (300, 1))])) for row in instances]
    )
    wanted = np.log(np.exp(each).mean(axis=0)) if log else each.mean(axis=0)
    assert forest.marginal(instances, log=log).predict(vectors) == pytest.approx(wanted)


def test_capped_values_are_lower_bounds():
    generator = rng()
    points = generator.random((600, 1))
    truth = 4 * points[:, 0] + generator.normal(0, 0.2, 600)
    caps = generator.uniform(0.5, 5, 600)
    seen, capped = np.minimum(truth, caps), truth > caps

    def error(**options):
        forest = fit_forest(points, [0], seen, rng(), **options)
        return np.abs(forest.predict(points).mean(axis=1) - truth)[capped].mean()

    assert error(capped=capped) < 0.4 * error()
    assert fit_forest(points, [0], seen, rng(), capped=capped, ceiling=5).value.max() <= 5


def test_degenerate_data_give_leaves():
    assert fit_forest([[0.5]], [0], [7.0], rng()).predict([[0.1]]) == pytest.approx(7)
    same = fit_forest(np.full((50, 2), np.nan), [0, 3], np.arange(50.0), rng())
    assert (same.column == LEAF).all()
    close = 1 + np.arange(50.0)[:, None] % 2 * 2e-16
    assert np.isfinite(fit_forest(close, [0], np.arange(50.0), rng()).predict(close)).all()


@pytest.mark.parametrize("point", [[3.0, 0.0], [-1.0, 0.0], [0.0, np.inf], [0.0]])
def test_points_outside_the_columns_are_refused(point):
    with pytest.raises(ValueError, match="point"):
        fit_forest([[0.0, 0.0]], [3, 0], [1.0], rng()).predict([point])


def test_a_zero_cost_has_a_logarithm():
    assert np.exp(log_costs([0, 0.5, 2])) == pytest.approx([0.25, 0.5, 2])
