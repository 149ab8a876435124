"""Log runtime as a sum: a term for each block of runs, and an effect for each parameter.

The runs of a block share an instance and a seed, so only their differences are evidence. A
block's term is its hardness, with which effects may grow or shrink.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smac_racing.arrays import Flags, Floats
from smac_racing.model.normal import mean_above
from smac_racing.refine.effect import Effect, Levels
from smac_racing.refine.failures import blame
from smac_racing.space import Space

FIRST_NOISE, FIRST_NOISE_WEIGHT, LEAST_NOISE = 0.3, 4, 0.03
CAPPED_NOISE_SHARE = 0.3  # of the variance, which an imputed value does not show
SWEEPS = 3
AIMED_QUANTILE = 0.8  # of the hardness of the latest set's blocks
CAUTION = 0.5  # deviations by which a change must seem to help


class Block(NamedTuple):
    intermediate: bool
    diagnostic: bool  # its runs are far apart and chosen to fail, so it says nothing of effects
    levels: Levels  # a row per run and a column per parameter
    logs: list[float]  # of the runtime, or of the cap where it did not solve the instance
    unsolved: list[bool]
    broken: list[bool]  # it failed in a way that its cap does not excuse


class Regression:
    """Its configurations are rows of levels. A row of zeros is the start."""

    def __init__(self, space: Space, start: Floats, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        entries = np.where(np.isnan(start), space.defaults, start).tolist()
        self.effects = [Effect(space, column, entry, rng) for column, entry in enumerate(entries)]
        self._values = _padded((effect.values for effect in self.effects), math.nan)
        self._barred = np.isnan(self._values)
        self._suspicion = np.zeros(self._values.shape)
        self.default: Levels = np.nanargmin(abs(self._values.T - space.defaults), 0).astype(np.int8)
        self._columns = np.arange(len(entries))
        self._blocks: list[Block] = []
        self._with_failures: list[Block] = []
        self._filled: list[Floats] = []  # each block's logs, with the unsolved runs imputed
        self.noise = np.full(2, FIRST_NOISE)  # of a run, on easy and on intermediate instances
        self.aim = 0.0  # the hardness for which configurations are chosen

    def vectors(self, levels: Levels) -> Floats:
        return self._space.settle(self._values[self._columns, levels])

    def active(self, levels: Levels) -> Levels:
        """An inactive parameter has no effect."""
        return np.where(np.isnan(self.vectors(levels)), 0, levels).astype(np.int8)

    def sound(self, levels: Levels) -> bool:
        return not self._barred[self._columns, levels].any()

    def fit(self, new: Sequence[Block]) -> None:
        new = [block._replace(levels=self.active(block.levels)) for block in new]
        self._blame(new)
        if timed := [block for block in new if not block.diagnostic]:
            self._blocks += timed
            self._filled += [np.array(block.logs) for block in timed]
            self._regress()

    def _blame(self, new: Sequence[Block]) -> None:
        failures = [block for block in new if any(block.broken)]
        self._with_failures += failures
        self._suspicion = np.zeros(self._values.shape)
        if failures:
            levels = np.array([block.levels for block in self._with_failures])
            broken = np.array([block.broken for block in self._with_failures])
            barred, self._suspicion = blame(levels, broken, self.default, self._values.shape[1])
            self._barred = barred | np.isnan(self._values)

    def _regress(self) -> None:
        intermediate, _, levels, logs, unsolved, _ = map(np.array, zip(*self._blocks, strict=True))
        sets, filled = intermediate.astype(np.intp), np.array(self._filled)
        columns = list(zip(self.effects, np.moveaxis(levels, 2, 0).copy(), strict=True))
        hardness = (filled - sum(effect.mean(0.0)[own] for effect, own in columns)).mean(axis=1)
        hardness -= hardness[sets == sets[0]].mean()
        noise, rows = self.noise[sets][:, None], np.arange(len(sets))[:, None]
        weights = noise**-2

        def term(effect: Effect, own: Levels) -> Floats:
            return _centred(effect.mean(hardness)[rows, own])

        freedom = sum(effect.weigh(own, hardness, weights[:, 0]) for effect, own in columns)
        residuals = _centred(filled) - sum(term(*column) for column in columns)
        for _ in range(SWEEPS):
            imputed = np.where(unsolved, mean_above(logs, filled - residuals, noise), logs)
            residuals, filled = residuals + _centred(imputed - filled), imputed
            for effect, own in columns:
                before = term(effect, own)
                effect.learn(own, hardness, weights * residuals)
                residuals += before - term(effect, own)
        for effect in self.effects:
            effect.rescale()
        self._filled = list(filled)
        self._learn_noise(sets, residuals**2 + CAPPED_NOISE_SHARE * unsolved * noise**2, freedom)
        self.aim = float(np.quantile(hardness[sets == sets.max()], AIMED_QUANTILE))

    def best(self, beyond: float = 0.0) -> Levels:
        """The legal configuration that seems fastest, `beyond` the hardness aimed at."""
        aim = self.aim + beyond
        scores = _padded(
            effect.mean(aim) + CAUTION * effect.deviation(aim) for effect in self.effects
        )
        scores[self._barred] = math.inf
        if not (self._space.conditions or self._space.forbidden):
            return np.asarray(scores.argmin(axis=1), dtype=np.int8)
        best = np.zeros(len(scores), dtype=np.int8)
        # Children first, so that a parent is judged with what it would switch on or off.
        children = [self._space.columns[name][0] for name in self._space.conditions]
        by_gain = scores.min(axis=1).argsort(kind="stable").tolist()
        for column in dict.fromkeys([*sorted(children, reverse=True), *by_gain]):
            options = scores[column].argsort(kind="stable")[: (~self._barred[column]).sum()]
            rows = np.tile(best, (len(options), 1))
            rows[:, column] = options
            vectors = self.vectors(rows)
            totals = np.where(np.isnan(vectors), 0.0, scores[self._columns, rows]).sum(axis=1)
            if (allowed := self._space.allowed(vectors)).any():
                best = rows[np.where(allowed, totals, math.inf).argmin()]
        return best

    def variants(self, centre: Levels, count: int, changes: float) -> Levels:
        """Legal rows that each make the most promising changes under one draw of the effects."""
        shape = count, len(centre)
        gains, choices = np.empty(shape), np.empty(shape, dtype=np.int8)
        for column, effect in enumerate(self.effects):
            drawn = effect.draws(self.aim, count, self._rng)
            drawn = drawn[:, centre[column], None] - drawn
            drawn[:, self._barred[column, : drawn.shape[1]]] = drawn[:, centre[column]] = -math.inf
            gains[:, column], choices[:, column] = drawn.max(axis=1), drawn.argmax(axis=1)
        gains[:, np.isnan(self.vectors(centre))] = -math.inf
        ranks = (-gains).argsort(axis=1, kind="stable").argsort(axis=1)
        most = np.floor(changes + self._rng.random((count, 1)))
        changed = (ranks < most) & ((gains > 0) | ((ranks == 0) & np.isfinite(gains)))
        # A change that every run has would share all failures, and no test could tell.
        suspicion = self._suspicion[self._columns, centre]
        if suspicion.any():
            suspect = suspicion.argmax()
            choices[::2, suspect], changed[::2, suspect] = self.default[suspect], True
        return self._legal(centre, choices, changed)

    def crossovers(self, one: Levels, other: Levels, count: int) -> Levels:
        """Legal rows that take each parameter from either."""
        return self._legal(one, other, self._rng.random((count, len(one))) < 0.5)

    def _legal(self, centre: Levels, choices: Levels, changed: Flags) -> Levels:
        """Make the changes, or fewer of them where they are forbidden."""
        while True:
            rows = np.where(changed, choices, centre)
            forbidden = changed.any(axis=1) & ~self._space.allowed(self.vectors(rows))
            if not forbidden.any():
                return rows
            changed[forbidden] &= self._rng.random((forbidden.sum(), len(centre))) < 0.5

    def _learn_noise(self, sets: NDArray[np.intp], squares: Floats, freedom_used: float) -> None:
        blocks, size = squares.shape
        freedom = np.bincount(sets, minlength=2) * max(size - 1 - freedom_used / blocks, 1)
        total = np.bincount(sets, squares.sum(axis=1), 2) + FIRST_NOISE_WEIGHT * FIRST_NOISE**2
        self.noise = np.sqrt(total / (freedom + FIRST_NOISE_WEIGHT)).clip(LEAST_NOISE)


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=1, keepdims=True))


def _padded(rows: Iterable[Floats], filler: float = math.inf) -> Floats:
    listed = list(rows)
    table = np.full((len(listed), max(map(len, listed))), filler)
    for row, values in zip(table, listed, strict=True):
        row[: len(values)] = values
    return table
