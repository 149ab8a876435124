"""What is believed about each parameter's effect on some figure of a run, and on its growth.

A parameter has one of a few scales, from idle to decisive. Under each, its effect is normal. So an
idle parameter is held at no effect, while a decisive one is hardly shrunk.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.climb.grid import Grid, Levels
from smac_racing.climb.sweep import PROFILES, sweep, totals
from smac_racing.kernels import kernel

SCALES = 0.01, 0.05, 0.15, 0.45, 1.3
CHANCES = 0.35, 0.25, 0.2, 0.13, 0.07
USUAL_COUNT = 100  # of parameters; among more, each is less likely to matter
GROWTHS = 0.08, 0.25  # for each unit of hardness, as shares of the scale
HARM = 0.12, 0.15  # the prior's mean of an effect and of its growth, in their deviations
PRIOR_WEIGHT = 100  # in parameters, against which the space's own chances of each scale are learnt
FLATTENING = 0.5  # of the chances in a draw, so that a parameter that seems idle is tried again


class Design(NamedTuple):
    """Runs, sorted by block."""

    levels: Levels  # a row for each parameter
    starts: Integers  # of each block, and the end
    blocks: Integers
    weights: Floats

    def centred(self, values: Floats) -> Floats:
        """Less each block's mean. The last axis runs over the runs."""
        sums = np.add.reduceat(values * self.weights, self.starts[:-1], axis=-1)
        means = sums / np.add.reduceat(self.weights, self.starts[:-1])
        return np.asarray(values - means[..., self.blocks])


class Effects:
    def __init__(self, grid: Grid, size: float = 1.0) -> None:
        self._grid = grid
        count, _, rank = grid.shapes.shape
        scale, growth = (each.ravel() for each in np.meshgrid(size * np.array(SCALES), GROWTHS))
        self._deviations = np.column_stack([scale, scale * growth])
        chance = np.array(CHANCES)
        chance[2:] *= math.sqrt(min(1, USUAL_COUNT / count))
        self._usual = np.tile(chance / chance.sum(), len(GROWTHS)) / len(GROWTHS)
        self._coefficients = np.zeros((count, rank, PROFILES))
        self.tables = grid.shapes @ self._coefficients  # by parameter, level and profile
        self._chances = np.tile(self._usual, (count, 1))
        self._means = (HARM[0] * scale)[:, None] * grid.harm[:, None]
        self._covariances = np.tile(scale[:, None, None] ** 2 * np.eye(rank), (count, 1, 1, 1))

    def totals(self, levels: Levels) -> Floats:
        """By run and profile; `levels` has a row for each parameter."""
        return totals(levels, self.tables)

    def shift(self, hardness: float) -> None:
        """Measure hardness from so much higher."""
        self._coefficients[:, :, 0] += hardness * self._coefficients[:, :, 1]
        self.tables = self._grid.shapes @ self._coefficients

    def learn(self, design: Design, profiles: Floats, residuals: Floats, aim: float) -> float:
        """Take one step, which changes the residuals. Returns the degrees of freedom used."""
        grid, chances = self._grid, self._chances.sum(axis=0) + PRIOR_WEIGHT * self._usual
        runs = design.levels, design.starts, design.weights, profiles, residuals
        prior = np.log(chances), self._deviations * HARM, self._deviations
        belief = np.array([1.0, aim]), self._chances, self._means, self._covariances
        terms = grid.shapes, grid.counts, grid.ranks, grid.harm
        freedom = sweep(*runs, *terms, *prior, self._coefficients, *belief)
        self.tables = grid.shapes @ self._coefficients
        return freedom

    def mean(self) -> Floats:
        """By parameter and level, at the hardness aimed for."""
        return np.asarray((self._grid.shapes @ self._mean_weights()[..., None])[..., 0])

    def deviation(self) -> Floats:
        apart = (self._means - self._mean_weights()[:, None]) * np.sqrt(self._chances)[..., None]
        within = np.einsum("ps,pskl->pkl", self._chances, self._covariances)
        covariance, shapes = within + apart.transpose(0, 2, 1) @ apart, self._grid.shapes
        return np.asarray(np.sqrt(((shapes @ covariance) * shapes).sum(axis=2).clip(0)))

    def best_moves(
        self, centre: Levels, known: Floats, barred: Flags, count: int, rng: np.random.Generator
    ) -> tuple[Levels, Floats]:
        """Under each of `count` draws: each parameter's best other level, and what it gains.

        `known` is added to the drawn effects.
        """
        grid, chances = self._grid, self._chances**FLATTENING
        bounds = chances.cumsum(axis=1) / chances.sum(axis=1, keepdims=True)
        luck = rng.random((count, len(centre))), rng.standard_normal((count, grid.ranks.sum()))
        belief = bounds, self._means, self._covariances
        return _best_moves(*belief, grid.shapes, grid.ranks, centre, known, barred, *luck)

    def _mean_weights(self) -> Floats:
        return np.asarray(np.einsum("ps,psk->pk", self._chances, self._means))


@kernel
def _best_moves(
    bounds: Floats,
    means: Floats,
    covariances: Floats,
    shapes: Floats,
    ranks: Integers,
    centre: Levels,
    known: Floats,
    barred: Flags,
    uniform: Floats,
    normal: Floats,
) -> tuple[Levels, Floats]:
    levels, gains = np.zeros(uniform.shape, dtype=np.int8), np.full(uniform.shape, -np.inf)
    first = 0
    for column in range(len(centre)):
        rank, here = ranks[column], centre[column]
        roots, weights = _roots(covariances[column], rank), np.empty(rank)
        for draw in range(len(uniform)):
            scale = (uniform[draw, column] > bounds[column, :-1]).sum()
            base = known[column, here]
            for one in range(rank):
                weights[one] = means[column, scale, one]
                for other in range(one + 1):
                    weights[one] += roots[scale, one, other] * normal[draw, first + other]
                base += shapes[column, here, one] * weights[one]
            for level in range(barred.shape[1]):
                if level != here and not barred[column, level]:
                    gain = base - known[column, level]
                    for one in range(rank):
                        gain -= shapes[column, level, one] * weights[one]
                    if gain > gains[draw, column]:
                        levels[draw, column], gains[draw, column] = level, gain
        first += rank
    return levels, gains


@kernel
def _roots(covariances: Floats, rank: int) -> Floats:
    """Cholesky factors that bear with rounding errors."""
    roots = np.zeros((len(covariances), rank, rank))
    for scale in range(len(covariances)):
        for row in range(rank):
            for column in range(row + 1):
                value = covariances[scale, row, column]
                for k in range(column):
                    value -= roots[scale, row, k] * roots[scale, column, k]
                if column < row:
                    roots[scale, row, column] = value / roots[scale, column, column]
                else:
                    roots[scale, row, row] = math.sqrt(max(value, 1e-14))
    return roots
