"""The model of a search: from its history to each configuration's predicted log mean cost."""

from __future__ import annotations

import math

import numpy as np

from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.model.forest import Forest, Marginal, fit_forest, log_costs
from smac_racing.model.history import History
from smac_racing.space import Space

PRINCIPAL_COMPONENTS = 7
FITTING_SWEEPS = 6
# A fit's time and memory stop growing here: it takes the latest runs and a sample of the others.
MOST_RUNS, MOST_ENTRIES = 20_000, 4_000_000
COLUMNS_TRIED = 0.5


class CostModel:
    """A forest on log costs, less each instance's hardness.

    Hardness is estimated from the runs, and is also a feature. So the forest spends its splits on
    parameters, and can tell instances apart even where the user gave no features.
    """

    def __init__(
        self, space: Space, features: Floats | None, failure: float, rng: np.random.Generator
    ) -> None:
        self._sizes = np.where([p.kind == "ordinal" for p in space.parameters], 0, space.sizes)
        self._features = None if features is None else principal_components(features)
        self._failure, self._rng = failure, rng
        self._forest: Forest | None = None

    def fit(self, history: History) -> Marginal:
        rows = self._rows(len(history.costs))
        numbers, configs = np.unique(np.array(history.configs)[rows], return_inverse=True)
        seen, instances = np.unique(np.array(history.instances)[rows], return_inverse=True)
        capped = np.array(history.capped, dtype=np.bool_)[rows]
        costs = self._tamed(np.array(history.costs)[rows])
        if costs.min() >= 0:
            values = log_costs(costs)
            hardness = offsets = instance_effects(values, configs, instances, ~capped)
        else:
            hardness = instance_effects(costs, configs, instances, ~capped)
            excess = costs - hardness[instances]
            excess -= excess.min()
            values, offsets = log_costs(excess + np.median(excess) / 4), np.zeros(len(seen))
        features = hardness[:, None]
        if self._features is not None:
            features = np.hstack([features, self._features[seen]])
        vectors = np.array([history.vectors[number] for number in numbers.tolist()])
        points = np.hstack([vectors[configs], features[instances]])
        self._forest = fit_forest(
            points,
            np.concatenate([self._sizes, np.zeros(features.shape[1], dtype=np.int64)]),
            values - offsets[instances],
            self._rng,
            capped=capped,
            ceiling=math.log(self._failure) - offsets[instances] if capped.any() else math.inf,
            expected=self._forest.predict(points) if self._forest and capped.any() else None,
            tried=COLUMNS_TRIED,
        )
        return self._forest.marginal(features, weights=np.exp(offsets) / len(seen), log=True)

    def _rows(self, runs: int) -> Integers:
        most = min(MOST_RUNS, MOST_ENTRIES // (len(self._sizes) + 1))
        if runs <= most:
            return np.arange(runs)
        older = self._rng.choice(runs - most // 2, most // 2, replace=False)
        return np.concatenate([older, np.arange(runs - most // 2, runs)])

    def _tamed(self, costs: Floats) -> Floats:
        """A failure counts as clearly the worst cost, but not as one that dwarfs all others."""
        others = costs[costs != self._failure]
        if not others.size:
            return np.ones_like(costs)
        worst = others.max() + 9 * (np.ptp(others) or abs(others.max()) or 1.0)
        return np.where(costs != self._failure, costs, min(worst, self._failure))


def principal_components(features: Floats) -> Floats:
    """Any number of features as a few. Ranks make their units and outliers irrelevant."""
    known = np.where(np.isnan(features), np.inf, features)
    ranks = np.empty(known.shape)
    for column, values in enumerate(known.T):
        ranks[:, column] = np.searchsorted(np.sort(values), values)
    ranks = ranks[:, np.ptp(ranks, axis=0) > 0]
    if len(ranks.T) <= PRINCIPAL_COMPONENTS:
        return ranks
    scaled = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    axes = np.linalg.svd(scaled, full_matrices=False)[2][:PRINCIPAL_COMPONENTS]
    # Signs and last digits depend on the linear algebra library, and the search must not.
    signs = np.sign(axes @ np.sqrt(1 + np.arange(len(axes.T))))
    return np.asarray(np.round(scaled @ axes.T * signs, 6))


def instance_effects(
    values: Floats, configs: Integers, instances: Integers, exact: Flags
) -> Floats:
    """The instances' terms of the least-squares fit: value = configuration's + instance's."""
    # A capped run, or a configuration's only run, says little about its instance.
    weights = np.where(exact & (np.bincount(configs, exact)[configs] > 1), 1.0, 1e-3)
    of_config, of_instance = np.bincount(configs, weights), np.bincount(instances, weights)
    # Starting from the configurations that met most instances saves most of the sweeps.
    trust = weights * of_config[configs] ** 4
    effects = np.bincount(instances, trust * values) / np.bincount(instances, trust)
    for _ in range(FITTING_SWEEPS):
        own = np.bincount(configs, weights * (values - effects[instances])) / of_config
        effects = np.bincount(instances, weights * (values - own[configs])) / of_instance
    return effects
