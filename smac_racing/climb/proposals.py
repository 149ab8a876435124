"""From beliefs to configurations: the best one, and the variants that are worth a run."""

from __future__ import annotations

import math

import numpy as np

from smac_racing.arrays import Flags, Floats
from smac_racing.climb.grid import Grid, Levels
from smac_racing.climb.regression import Regression
from smac_racing.space.expression import names_in

LEAST_GAIN = 0.02  # in log seconds: what a change must gain for each deviation of caution
CHANCE_CHANGE = 0.3  # the share of the variants that also get one change at random


class Proposals:
    """A view of the model after one of its steps."""

    def __init__(self, grid: Grid, model: Regression, barred: Flags) -> None:
        self._grid, self._model, self._barred = grid, model, barred
        self._risk = model.risk()
        self._mean, self._deviation = model.typical.mean() + self._risk, model.typical.deviation()
        space = grid.space
        names = {name for each in space.conditions.values() for name in names_in(each)}
        parents = sorted(space.columns[name][0] for name in names)
        moves = [(column, level) for column in parents for level in range(grid.counts[column])]
        self._parent_moves = tuple(np.array(moves, dtype=np.intp).reshape(-1, 2).T)

    def best(self, caution: float, near: Levels) -> Levels:
        """It makes each change that seems to help by `caution` deviations. `near` is a guess."""
        grid, scores = self._grid, self._scores(caution)
        own = scores.argmin(axis=1).astype(np.int8)
        near = np.where(grid.inactive(near), own, near)
        scores = scores + self._through_children(near, scores[grid.columns, own])
        wanted = scores.argmin(axis=1).astype(np.int8)
        if grid.allowed(wanted[None])[0]:
            return grid.canonical(wanted)
        best = (grid.default if self._barred[:, 0].any() else grid.start).copy()
        gains = scores[grid.columns, best] - scores.min(axis=1)
        # Twice, since a later change may allow one that was forbidden.
        for column in 2 * np.argsort(-gains, kind="stable")[: (gains > 0).sum()].tolist():
            options = scores[column].argsort(kind="stable")[: (~self._barred[column]).sum()]
            rows = np.tile(best, (len(options), 1))
            rows[:, column] = options
            if (allowed := grid.allowed(rows)).any():
                best = rows[allowed.argmax()]
        return grid.canonical(best)

    def gain(self, levels: Levels, other: Levels) -> tuple[float, float]:
        """How much faster than the other it seems, in log seconds, and the deviation of that."""
        columns = np.flatnonzero(levels != other)
        gain = self._mean[columns, other[columns]] - self._mean[columns, levels[columns]]
        doubts = self._deviation[columns, np.array([levels, other])[:, columns]]
        return float(gain.sum()), float(np.linalg.norm(doubts))

    def variants(
        self, centre: Levels, count: int, changes: float, rng: np.random.Generator
    ) -> Levels:
        """Legal rows that each make the most promising changes under one draw of the effects."""
        grid, inactive = self._grid, self._grid.inactive(centre)
        worth = np.where(inactive, self._scores(0.0).min(1), self._mean[grid.columns, centre])
        known = self._risk + self._through_children(centre, worth)
        choices, gains = self._model.typical.best_moves(centre, known, self._barred, count, rng)
        # An inactive parameter is ready for its parent's change, and takes no other's place.
        ranks = np.argsort(-np.where(inactive, -math.inf, gains), 1, kind="stable").argsort(1)
        most = np.floor(changes + rng.random((count, 1)))
        changed = ((ranks < most) | inactive) & (gains > 0) | (ranks == 0) & np.isfinite(gains)
        # A value that was given up may have become good since other values changed.
        rows = np.flatnonzero(rng.random(count) < CHANCE_CHANGE)
        columns = rng.integers(len(centre), size=len(rows))
        choices[rows, columns] = levels = rng.integers(grid.counts[columns])
        changed[rows, columns] = ~self._barred[columns, levels]
        return self._legal(centre, choices, changed, rng)

    def random(self, centre: Levels, count: int, rng: np.random.Generator) -> Levels:
        """From one change to all, for where nothing can be learnt near the centre."""
        shape = count, len(centre)
        choices = (rng.random(shape) * self._grid.counts).astype(np.int8)
        changed = rng.random(shape) < len(centre) ** -rng.random((count, 1))
        return self._legal(
            centre, choices, changed & ~self._barred[self._grid.columns, choices], rng
        )

    def _scores(self, caution: float) -> Floats:
        scores = self._mean + caution * self._deviation
        scores[:, 1:] += LEAST_GAIN * caution
        return np.where(self._barred, math.inf, scores)

    def _through_children(self, centre: Levels, worth: Floats) -> Floats:
        """What each level of a parent adds, by the `worth` of the parameters that it activates."""
        added = np.zeros(self._barred.shape)
        columns, levels = self._parent_moves
        if len(columns):
            rows = np.tile(centre, (len(columns), 1))
            rows[np.arange(len(rows)), columns] = levels
            change = self._grid.inactive(centre).astype(float) - self._grid.inactive(rows)
            added[columns, levels] = change @ worth
        return added

    def _legal(
        self, centre: Levels, choices: Levels, changed: Flags, rng: np.random.Generator
    ) -> Levels:
        """Make the changes, or fewer of them where they are forbidden."""
        while True:
            rows = np.where(changed, choices, centre)
            forbidden = changed.any(axis=1) & ~self._grid.allowed(rows)
            if not forbidden.any():
                return self._grid.canonical(rows)
            changed[forbidden] &= rng.random((forbidden.sum(), len(centre))) < 0.7
