"""A random forest that predicts cost from a space's vector followed by instance features.

It follows Hutter, Xu, Hoos and Leyton-Brown, "Algorithm runtime prediction: methods and
evaluation" (AIJ 2014): subset splits on categories, random thresholds, and capped runs imputed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.model import trees as loops
from smac_racing.model.normal import mean_above
from smac_racing.model.trees import LEAF

__all__ = ["LEAF", "Forest", "Marginal", "fit_forest", "log_costs"]

IMPUTATION_ROUNDS = 3


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, as arrays. Tree t's root is node t; children follow their parents.

    A node's right child is `left + 1`. At a numeric split, values above `threshold` go right, so
    inactive ones go left. For a categorical split see `right_choices`.
    """

    trees: int
    sizes: Integers  # of each column: the number of categories, or 0 if it is numeric
    links: Integers
    threshold: Floats
    value: Floats  # the mean of the node's training values
    sides: Flags

    @property
    def column(self) -> Integers:
        """The column on which each node splits, or LEAF."""
        return self.links[:, loops.COLUMN]

    @property
    def left(self) -> Integers:
        return self.links[:, loops.LEFT]

    def right_choices(self, node: int) -> Flags:
        """What goes right at a categorical split: first an inactive value, then each category."""
        start = self.links[node, loops.SIDES_AT]
        return self.sides[start : start + self.sizes[self.column[node]] + 1]

    def predict(self, points: ArrayLike) -> Floats:
        """A row per point and a column per tree."""
        return self.leaf_sums(_checked(points, self.sizes), self.value)

    def marginal(
        self, features: ArrayLike, *, weights: ArrayLike | None = None, log: bool = False
    ) -> Marginal:
        """The prediction averaged over instances, whose features are the last columns.

        `weights` default to equal shares. With `log`, values are logarithms, and the result is
        the logarithm of the mean cost.
        """
        rows = np.ascontiguousarray(features, dtype=np.float64)
        first = len(self.sizes) - rows.shape[1]
        shares = np.full(len(rows), 1 / len(rows)) if weights is None else np.array(weights, float)
        reach = self._walk(_checked(rows, self.sizes[first:]), first, shares, self.value)[1]
        worth = reach * (np.exp(self.value) if log else self.value)
        return Marginal(self, self.sizes[:first], reach, worth, log)

    def leaf_sums(self, points: Floats, worth: Floats) -> Floats:
        """For each point and tree, the `worth` of all leaves that its leading columns allow."""
        return self._walk(points, 0, np.zeros(len(points)), worth)[0]

    def _walk(
        self, points: Floats, first: int, weights: Floats, worth: Floats
    ) -> tuple[Floats, Floats]:
        sums, reach = np.empty((len(points), self.trees)), np.zeros(len(self.value))
        stack = np.empty(loops.MAX_DEPTH + 1, dtype=np.int64)
        tables = self.sizes, self.links, self.threshold, self.sides
        loops.walk(points, first, weights, *tables, worth, sums, reach, stack)
        return sums, reach


@dataclass(frozen=True)
class Marginal:
    """A forest averaged over instances: one walk a tree, however many instances there are."""

    forest: Forest
    sizes: Integers
    share: Floats  # of each leaf: the weight of the instances that can reach it
    worth: Floats
    log: bool

    def predict(self, vectors: ArrayLike) -> Floats:
        """A row per vector and a column per tree."""
        sums = self.forest.leaf_sums(_checked(vectors, self.sizes), self.worth)
        return np.log(sums) if self.log else sums


def fit_forest(
    points: ArrayLike,
    sizes: ArrayLike,
    values: ArrayLike,
    rng: np.random.Generator,
    *,
    capped: ArrayLike | None = None,
    ceiling: ArrayLike = math.inf,
    expected: Floats | None = None,
    trees: int = 10,
    min_leaf: int = 2,
    tried: float = 5 / 6,
) -> Forest:
    """Fit `values`. `sizes` gives each column's number of categories, or 0; NaN is inactive.

    A `capped` value is a lower bound, and is imputed at most at `ceiling` (Schmee and Hahn 1979).
    An earlier forest's predictions, given as `expected`, save the rounds that this takes.
    Each split tries a share `tried` of the columns.
    """
    kinds = np.array(sizes, dtype=np.int64)
    rows, bounds = _checked(points, kinds), np.array(values, dtype=np.float64)
    if bounds.shape != (len(rows),) or not len(rows) or not np.isfinite(bounds).all():
        raise ValueError("a forest needs at least one point, and a finite value for each")
    columns = np.ascontiguousarray(rows.T)
    censored = np.zeros(len(rows), np.bool_) if capped is None else np.asarray(capped, np.bool_)
    if not censored.any():
        return _grow(columns, kinds, bounds, rng, trees, min_leaf, tried)
    rounds = 1
    if expected is None:
        rounds = IMPUTATION_ROUNDS
        expected = _grow(columns, kinds, bounds, rng, trees, min_leaf, tried).predict(rows)
    for remaining in reversed(range(rounds)):
        filled = _imputed(bounds, censored, expected, np.asarray(ceiling, dtype=np.float64))
        forest = _grow(columns, kinds, filled, rng, trees, min_leaf, tried)
        expected = forest.predict(rows) if remaining else expected
    return forest


def log_costs(costs: ArrayLike) -> Floats:
    """Logarithms of costs that are not negative. Zero counts as half the lowest other cost."""
    values = np.asarray(costs, dtype=np.float64)
    positive = values[values > 0]
    return np.log(np.where(values > 0, values, positive.min() / 2 if positive.size else 1.0))


def _imputed(bounds: Floats, censored: Flags, expected: Floats, ceiling: Floats) -> Floats:
    """Replace each bound by the mean, above it, of the normal distribution that is expected."""
    mean = expected.mean(axis=1)
    # Trees that all learnt the same bound agree, so their spread alone would understate the doubt.
    doubt = 0.5 * np.mean((bounds - mean) ** 2) + 0.125 * bounds.var()
    spread = np.sqrt(expected[censored].var(axis=1) + doubt) + 1e-12
    filled = bounds.copy()
    filled[censored] = mean_above(bounds[censored], mean[censored], spread)
    return np.maximum(bounds, np.minimum(filled, ceiling))


def _checked(points: ArrayLike, sizes: Integers) -> Floats:
    """The compiled loops index by category without checking bounds."""
    rows = np.require(np.atleast_2d(np.asarray(points)), np.float64, ["C", "W"])
    if rows.shape[1:] != sizes.shape:
        raise ValueError(f"expected points of {len(sizes)} columns, not of shape {rows.shape}")
    largest = np.finfo(np.float64).max / 4
    lowest, highest = np.where(sizes, 0, -largest), np.where(sizes, sizes - 1, largest)
    if (rows < lowest).any() or (rows > highest).any():
        raise ValueError("a point holds an infinite number, or a category that its column lacks")
    return rows


def _grow(
    columns: Floats,
    sizes: Integers,
    values: Floats,
    rng: np.random.Generator,
    trees: int,
    min_leaf: int,
    tried: float,
) -> Forest:
    n, width = len(values), 1 + int(sizes.max(initial=loops.BINS))
    rows = np.sort(rng.integers(n, size=(trees, n)), axis=1).ravel()
    links = np.empty((2 * n * trees, loops.DEPTH + 1), dtype=np.int64)
    links[:trees, loops.START] = n * np.arange(trees)
    links[:trees, loops.STOP] = links[:trees, loops.START] + n
    links[:trees, loops.DEPTH] = 0
    numbers, sides = np.empty((len(links), 2)), np.empty(n * trees * width, dtype=np.bool_)
    state = rng.integers(1, 2**31 - 1, size=1)
    space = links, numbers, sides, np.empty((width, 2)), np.empty(width, dtype=np.int64)
    nodes, flags = loops.grow(columns, sizes, values, rows, float(tried), min_leaf, state, *space)
    threshold, value = np.ascontiguousarray(numbers[:nodes].T)
    return Forest(
        trees, sizes, links[:nodes, : loops.START].copy(), threshold, value, sides[:flags].copy()
    )
