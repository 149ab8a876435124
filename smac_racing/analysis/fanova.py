"""Functional ANOVA (Hutter, Hoos and Leyton-Brown, ICML 2014) of a model's predictions.

The integrals are taken over a sample of legal configurations, not over the trees' boxes, which
know nothing of conditions, forbidden clauses or whole numbers.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smac_racing.analysis.model import Model
from smac_racing.arrays import Floats, Integers
from smac_racing.space import Parameter
from smac_racing.space.scale import Scale

SAMPLES, MOST_ENTRIES = 2**14, 4_000_000
BINS = 32  # of a numeric parameter; half as many in a pair
PAIRED = 50  # pairs are formed among this many parameters with the largest main effects
SMALLEST_PAIR = 0.001
FEWEST_BETTER = 50  # samples that must beat the default for that part to be decomposed
SWEEPS = 2


@dataclass(frozen=True)
class Effects:
    """Shares of variance, the largest first. A pair's share leaves out its main effects."""

    main: dict[str, float]
    pairs: list[tuple[str, str, float]]


@dataclass(frozen=True)
class Curve:
    """The predicted cost at each value of an active parameter, averaged over all else."""

    values: list[str] | list[float]
    costs: list[float]
    lows: list[float]  # one standard deviation of the trees below and above
    highs: list[float]


class Fanova:
    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self._model, self._space = model, model.data.space
        self._vectors = self._space.sample(rng, min(SAMPLES, MOST_ENTRIES // len(model.sizes)))
        self._by_tree = model.scores(self._vectors)
        self._scores = self._by_tree.mean(axis=1)
        self._bins = [
            _binned(column, size, rng)
            for column, size in zip(self._vectors.T, self._space.sizes.tolist(), strict=True)
        ]
        self._counts = [np.bincount(bins) for bins in self._bins]
        self._parts = self._main_effects(self._scores)
        self._explained = self._parts.sum(axis=0)

    def effects(self) -> Effects:
        return self._shares(self._scores, self._parts)

    def beating(self, vector: Floats) -> tuple[float, Effects | None]:
        """The share of the space that beats a configuration, and what matters there.

        As in the paper, every prediction that is worse counts as a tie.
        """
        level = self._model.scores(vector).mean()
        better = self._scores < level - 1e-12 * abs(level)
        if better.sum() < FEWEST_BETTER:
            return float(better.mean()), None
        scores = np.minimum(self._scores, level)
        return float(better.mean()), self._shares(scores, self._main_effects(scores))

    def curve(self, name: str) -> Curve:
        column, parameter = self._space.columns[name]
        active = ~np.isnan(self._vectors[:, column])
        used, bins = np.unique(self._bins[column][active], return_inverse=True)
        counts = np.bincount(bins)
        others = (self._explained - self._parts[column])[active]
        trees = self._by_tree[active].T - (others - others.mean())
        means = np.array([np.bincount(bins, tree) / counts for tree in trees])
        middle, spread = means.mean(axis=0), means.std(axis=0)
        costs = (self._model.as_costs(middle + side * spread).tolist() for side in (0, -1, 1))
        positions = np.bincount(bins, self._vectors[active, column]) / counts
        return Curve(_values(parameter, used, positions), *costs)

    def _main_effects(self, scores: Floats) -> Floats:
        """A row per parameter. Each is fitted to what the others leave, to cut sampling error."""
        rest, parts = scores - scores.mean(), np.zeros((len(self._bins), len(scores)))
        for _ in range(SWEEPS):
            for part, bins, count in zip(parts, self._bins, self._counts, strict=True):
                rest += part
                part[:] = (np.bincount(bins, rest) / np.maximum(count, 1))[bins]
                rest -= part
        return parts

    def _shares(self, scores: Floats, parts: Floats) -> Effects:
        names, total = self._space.names, float(scores.var())
        if np.ptp(scores) <= 1e-12 * max(1.0, np.abs(scores).max()):
            return Effects(dict.fromkeys(names, 0.0), [])
        rest = scores - scores.mean() - parts.sum(axis=0)
        noise = float(rest.var()) / len(rest)  # the variance that one needless bin seems to explain
        chance = noise * (np.array([np.count_nonzero(count) for count in self._counts]) - 1)
        shares = np.clip((np.array([part.var() for part in parts]) - chance) / total, 0.0, 1.0)
        order = np.argsort(-shares, kind="stable").tolist()
        pairs = [
            (names[one], names[other], share)
            for (one, other), variance in self._interactions(order[:PAIRED], rest, noise).items()
            if (share := variance / total) >= SMALLEST_PAIR
        ]
        main = {names[column]: shares.item(column) for column in order}
        return Effects(main, sorted(pairs, key=lambda pair: -pair[2]))

    def _interactions(
        self, columns: list[int], rest: Floats, noise: float
    ) -> dict[tuple[int, int], float]:
        coarse = {c: self._bins[c] // (1 if self._space.sizes[c] else 2) for c in columns}
        widths = {column: int(bins.max()) + 1 for column, bins in coarse.items()}
        variances = {}
        for one, other in combinations(columns, 2):
            if widths[one] * widths[other] > len(rest):  # no sample could fill so many cells
                continue
            cells = coarse[one] * widths[other] + coarse[other]
            counts, sums = np.bincount(cells), np.bincount(cells, rest)
            explained = float((sums**2 / np.maximum(counts, 1)).sum()) / len(rest)
            freedom = max(0, int(np.count_nonzero(counts)) - widths[one] - widths[other] + 1)
            variances[one, other] = explained - noise * freedom
        return variances


def _binned(column: Floats, size: int, rng: np.random.Generator) -> Integers:
    """An inactive parameter gets a random value, or it would take credit for its parent."""
    entries, inactive = column.copy(), np.isnan(column)
    if inactive.any():
        entries[inactive] = 0.0 if inactive.all() else rng.choice(column[~inactive], inactive.sum())
    return (entries if size else np.minimum(entries * BINS, BINS - 1)).astype(np.int64)


def _values(parameter: Parameter, bins: Integers, positions: Floats) -> list[str] | list[float]:
    if parameter.choices:
        return [str(parameter.choices[index]) for index in bins.tolist()]
    return [float(value) for value in Scale([parameter]).values(positions[:, None]).ravel()]
