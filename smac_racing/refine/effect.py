"""What is believed about one parameter: how each of its levels changes the log runtime."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from smac_racing.arrays import Floats
from smac_racing.space import Space

Levels = NDArray[np.int8]

GRID, CLOSEST = 7, 0.04  # levels of an ordered parameter, and their least distance in [0, 1]
MOST_CHOICES = 64
# The prior's deviation if every parameter changed. The more there are, the less each one matters.
TOTAL_SPREAD, FEWEST_PARAMETERS = 1.0, 12
HARM = 0.5  # the prior's mean for another category, or for half of a range, in its deviations
PRIOR_WEIGHT = 1.0  # in levels; the data may show that a parameter matters more, or less
# The deviation of growth for each unit of hardness: shares of the effect's own and of the prior's.
GROWTH_SHARE, LEAST_GROWTH_SHARE, WIDEST_SPREAD = 0.3, 0.15, 0.5
SMOOTHNESS = 1.6  # 1 is a random walk along the range, and 2 a straight line


class Effect:
    """A normal belief about each level's effect at hardness 0, and its growth with hardness.

    Level 0 is the start's value, against which the others are measured.
    """

    def __init__(self, space: Space, column: int, start: float, rng: np.random.Generator) -> None:
        others, kernel, harm = _prior(space, column, start, rng)
        self.values: Floats = np.concatenate([[start], others])
        self._count = count = len(others)
        self._inverse_kernel = np.linalg.inv(kernel)
        self._typical = TOTAL_SPREAD / math.sqrt(max(len(space.names), FEWEST_PARAMETERS))
        self._prior_mean = np.concatenate([HARM * self._typical * harm, np.zeros(count)])
        self._mean = self._prior_mean
        self._variance = self._typical**2
        self._information = np.zeros((2 * count, 2 * count))
        self._covariance = np.linalg.inv(self._precision())

    def mean(self, hardness: float | Floats) -> Floats:
        """A column per level; with several hardnesses, a row for each."""
        base, growth = self._mean.reshape(2, self._count)
        return _with_start(base + np.multiply.outer(hardness, growth))

    def deviation(self, hardness: float) -> Floats:
        return _with_start(np.sqrt(self._covariance_at(hardness).diagonal()))

    def draws(self, hardness: float, count: int, rng: np.random.Generator) -> Floats:
        """Effects that the evidence so far makes plausible, a row each."""
        root = np.linalg.cholesky(self._covariance_at(hardness))
        return self.mean(hardness) + _with_start(rng.normal(size=(count, self._count)) @ root.T)

    def weigh(self, levels: Levels, hardness: Floats, weights: Floats) -> float:
        """Take in which levels were run, a row per block. Returns the degrees of freedom used."""
        blocks, size, width = *levels.shape, self._count + 1
        cells = levels + width * np.arange(blocks)[:, None]
        counts = np.bincount(cells.ravel(), minlength=blocks * width).reshape(blocks, width)[:, 1:]
        flat, linear, square = (
            np.diag(each.sum(axis=0)) - each.T @ counts / size
            for power in range(3)
            for each in [counts * (weights * hardness**power)[:, None]]
        )
        self._information = np.block([[flat, linear], [linear, square]])
        self._covariance = np.linalg.inv(self._precision() + self._information)
        return float((self._covariance * self._information).sum())

    def learn(self, levels: Levels, hardness: Floats, weighted_residuals: Floats) -> None:
        """Move to the best fit, given the other parameters. Each block's residuals sum to zero."""
        slopes = [
            np.bincount(levels.ravel(), each.ravel(), self._count + 1)[1:]
            for each in (weighted_residuals, weighted_residuals * hardness[:, None])
        ]
        pull = self._precision() @ (self._prior_mean - self._mean)
        self._mean = self._mean + self._covariance @ (np.concatenate(slopes) + pull)

    def rescale(self) -> None:
        """Learn how much this parameter matters, so that large effects are not shrunk."""
        count = self._count
        surprise = (self._mean - self._prior_mean)[:count]
        squares = np.outer(surprise, surprise) + self._covariance[:count, :count]
        seen = float((self._inverse_kernel * squares).sum())
        self._variance = (PRIOR_WEIGHT * self._typical**2 + seen) / (PRIOR_WEIGHT + count)

    def _precision(self) -> Floats:
        growth = GROWTH_SHARE**2 * min(self._variance, WIDEST_SPREAD**2)
        growth += (LEAST_GROWTH_SHARE * self._typical) ** 2
        precision, count = np.zeros_like(self._information), self._count
        precision[:count, :count] = self._inverse_kernel / self._variance
        precision[count:, count:] = self._inverse_kernel / growth
        return precision

    def _covariance_at(self, hardness: float) -> Floats:
        mix = np.hstack([np.eye(self._count), hardness * np.eye(self._count)])
        return np.asarray(mix @ self._covariance @ mix.T)


def _with_start(effects: Floats) -> Floats:
    return np.concatenate([np.zeros((*effects.shape[:-1], 1)), effects], axis=-1)


def _prior(
    space: Space, column: int, start: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The other levels' vector entries, their effects' covariance, and their expected harm.

    A change is expected to hurt, since the start was tuned; but not a return to the default.
    """
    parameter, default = space.parameters[column], space.defaults[column]
    if parameter.kind == "categorical":
        choices = rng.permutation(len(parameter.choices))[:MOST_CHOICES]
        others = np.setdiff1d(np.append(choices, default), start)
        return others, (1 + np.eye(len(others))) / 2, (others != default).astype(np.float64)
    span = 1 if parameter.numeric else max(1, len(parameter.choices) - 1)
    grid = np.linspace(0, span, GRID)
    if parameter.kind == "integer":
        vectors = np.tile(space.defaults[space.integers], (GRID, 1))
        place = int(np.searchsorted(space.integers, column))
        vectors[:, place] = grid
        grid = space.integer_scale.snapped(vectors)[:, place]
    elif not parameter.numeric:
        grid = grid.round()
    kept = [start]
    if parameter.lower < parameter.upper if parameter.numeric else len(parameter.choices) > 1:
        for value in (default, *grid):
            if np.abs(np.array(kept) - value).min() > CLOSEST * span:
                kept.append(value)
    others = np.array(kept[1:], dtype=np.float64)
    steps, step_to_default = 2 * (others - start) / span, 2 * (default - start) / span
    reach, apart = np.abs(steps) ** SMOOTHNESS, np.abs(steps - steps[:, None]) ** SMOOTHNESS
    return others, (reach + reach[:, None] - apart) / 2, steps * (steps - step_to_default)
