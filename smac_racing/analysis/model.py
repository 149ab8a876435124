"""A model that predicts a configuration's cost, and how well it does on unseen ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smac_racing.analysis.observations import Observations
from smac_racing.analysis.trend import Trend
from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.model.forest import Forest, Marginal, fit_forest, log_costs
from smac_racing.model.surface import instance_effects, principal_components

MOST_RUNS, MOST_ENTRIES = 30_000, 3_000_000
MOST_INSTANCES = 200  # over which predictions are averaged
TREES, CHECKING_TREES = 32, 8
MANY_RUNS = 5_000  # past this, half the trees and one fold are as steady
FOLDS = 5
FEW_CAPPED = 0.1  # with more, the exact runs are the lucky ones, and no fair test
RIVALS = 10  # of each held-out run
FEWEST_CONFIGURATIONS, FEWEST_COMPARISONS, LOWEST_CONCORDANCE = 30, 50, 0.65


@dataclass(frozen=True)
class Accuracy:
    """Measured on configurations that the model was not shown."""

    runs: int
    capped_runs: int
    configurations: int
    concordance: float | None  # how often it picks the better of two runs on one instance
    r2: float | None  # with the instances' hardness taken out; None if many runs are capped
    doubt: str | None  # why it is not to be trusted


class Model:
    """A forest on costs, or their logarithms, less each instance's hardness.

    It sees the parameters, their additive trend, hardness and the features. The trend also
    supplies the costs of capped runs.
    """

    def __init__(self, observations: Observations, rng: np.random.Generator) -> None:
        space = observations.space
        data = observations.thinned(min(MOST_RUNS, MOST_ENTRIES // (len(space.names) + 1)), rng)
        self.data, self._rng = data, rng
        self.values = _scaled(data.costs, data.log)
        self.hardness = instance_effects(self.values, data.configs, data.instances, ~data.capped)
        self.excess = self.values - self.hardness[data.instances]
        self.sizes = np.where([p.kind == "ordinal" for p in space.parameters], 0, space.sizes)
        self._features = np.hstack([self.hardness[:, None], principal_components(data.features)])
        self._many = len(self.values) > MANY_RUNS
        self._averaged = rng.permutation(len(self.hardness))[:MOST_INSTANCES]
        trees = TREES // 2 if self._many else TREES
        self._trend, self._forest, self.imputed_excess = self._fit(np.ones_like(data.capped), trees)

    def _fit(self, rows: Flags, trees: int) -> tuple[Trend, Forest, Floats]:
        """Also returns the `excess` of these rows, with capped runs imputed."""
        data = self.data
        unit = 1.0 if data.log else float(self.excess[rows].std()) or 1.0
        trend = Trend(data, self.values, rows, unit)
        ceiling = math.log(data.ceiling) if data.log else data.ceiling
        filled = np.maximum(np.minimum(trend.filled, ceiling), self.values[rows])
        excess = filled - self.hardness[data.instances[rows]]
        forest = fit_forest(
            self._points(trend, rows),
            np.concatenate([self.sizes, np.zeros(1 + self._features.shape[1], dtype=np.int64)]),
            excess,
            self._rng,
            trees=trees,
            min_leaf=3 if self._many else 1,
        )
        return trend, forest, excess

    def _points(self, trend: Trend, rows: Flags) -> Floats:
        data = self.data
        parts = (
            trend.appended(data.vectors)[data.configs[rows]],
            self._features[data.instances[rows]],
        )
        return np.hstack(parts)

    @cached_property
    def _typical(self) -> Marginal:
        return self._forest.marginal(self._features[self._averaged])

    @cached_property
    def _total(self) -> Marginal:
        weights = np.exp(self.hardness[self._averaged]) / len(self._averaged)
        return self._forest.marginal(self._features[self._averaged], weights=weights, log=True)

    def scores(self, vectors: Floats) -> Floats:
        """Each tree's prediction on the model's scale, averaged over instances."""
        level = float(self.hardness[self._averaged].mean())
        return self._typical.predict(self._trend.appended(vectors)) + level

    def as_costs(self, scores: Floats) -> Floats:
        return np.exp(scores) if self.data.log else scores

    def mean_costs(self, vectors: Floats) -> Floats:
        """The objective itself, in which hard instances weigh most."""
        if not self.data.log:
            return np.asarray(self.scores(vectors).mean(axis=1))
        return self.as_costs(self._total.predict(self._trend.appended(vectors)).mean(axis=1))

    def accuracy(self) -> Accuracy:
        data, count = self.data, len(self.data.vectors)
        folds = (self._rng.permutation(count) % min(FOLDS, max(2, count // 2)))[data.configs]
        predicted = np.full(len(folds), np.nan)
        for fold in range(1 if self._many else folds.max() + 1):
            held = folds == fold
            trend, forest, _ = self._fit(~held, CHECKING_TREES)
            predicted[held] = forest.predict(self._points(trend, held)).mean(axis=1)
        hits = self._orders_right(predicted, folds)
        concordance = float(hits.mean()) if hits.size else None
        exact = ~data.capped & ~np.isnan(predicted)
        r2 = None
        if (
            data.capped.mean() <= FEW_CAPPED
            and exact.any()
            and (variance := self.excess[exact].var()) > 0
        ):
            r2 = float(1 - np.mean((predicted - self.excess)[exact] ** 2) / variance)
        doubt = _doubt(count, len(self.sizes), hits.size, concordance or 0.0)
        return Accuracy(len(folds), int(data.capped.sum()), count, concordance, r2, doubt)

    def _orders_right(self, predicted: Floats, folds: Integers) -> Floats:
        """Harrell's concordance: of two runs, the order is known if the cheaper one is exact."""
        data = self.data
        rows = np.flatnonzero(~np.isnan(predicted))
        group = folds * len(self.hardness) + data.instances
        rows = rows[group[rows].argsort(kind="stable")]
        one = np.concatenate([rows[:-shift] for shift in range(1, RIVALS + 1)])
        other = np.concatenate([rows[shift:] for shift in range(1, RIVALS + 1)])
        low, high = np.where(self.values[one] < self.values[other], [one, other], [other, one])
        known = (self.values[low] < self.values[high]) & ~data.capped[low]
        known &= (group[low] == group[high]) & (data.configs[low] != data.configs[high])
        return np.asarray((np.sign(predicted[high] - predicted[low])[known] + 1) / 2)


def _scaled(costs: Floats, log: bool) -> Floats:
    """A failure without a price counts as clearly the worst cost, but dwarfs no other."""
    priced = np.isfinite(costs)
    if not priced.any():
        return np.zeros(len(costs))
    values = np.empty(len(costs))
    values[priced] = known = log_costs(costs[priced]) if log else costs[priced]
    values[~priced] = known.max() + (math.log(10) if log else np.ptp(known) or 1.0)
    return values


def _doubt(
    configurations: int, parameters: int, comparisons: int, concordance: float
) -> str | None:
    if configurations < (wanted := max(FEWEST_CONFIGURATIONS, 2 * parameters)):
        return f"only {configurations} configurations were run, and it needs at least {wanted}"
    if comparisons < FEWEST_COMPARISONS:
        return f"only {comparisons} pairs of held-out runs differ in cost, too few to check it"
    if concordance < LOWEST_CONCORDANCE:
        return f"it orders only {concordance:.0%} of held-out pairs rightly, and guessing gets 50%"
    return None
