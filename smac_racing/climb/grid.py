"""The values that the climb tries for each parameter, and what it expects of their effects."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smac_racing.arrays import Flags, Floats
from smac_racing.runs import Config
from smac_racing.space import Parameter, Space
from smac_racing.space.scale import Scale

Levels = NDArray[np.int8]
"""Configurations as rows, with a level for each parameter. Level 0 is the start's value."""

POINTS = 33  # on an ordered parameter's range
MOST_CHOICES = 48
SHAPES = 6  # that an ordered parameter's effect is a sum of
SMOOTHNESS = 1.1  # 1 is a random walk along the range, and 2 a straight line
JUMP = 0.1  # the variance of a step at the least whole number, which may mean "off" or "auto"
CROWDED = 0.1  # a start below this share of a linear range gets closer points around it


def runs_wanted(space: Space) -> int:
    """With fewer, a climb may well miss the parameters that matter."""
    return 100 + 10 * len(space.names)


class _Prior(NamedTuple):
    entries: Floats  # of the vector, for each level but the start's
    kernel: Floats  # the covariance of their effects
    harm: Floats  # their mean


class Grid:
    """A parameter's effects are `shapes[column] @ weights`, with independent weights a priori."""

    def __init__(self, space: Space, start: Config, rng: np.random.Generator) -> None:
        self.space, self._start = space, start
        self.columns = np.arange(len(space.names))
        self.ordered = np.array([each.kind != "categorical" for each in space.parameters])
        starts = self._filled(start)
        priors = [
            _ordered_prior(parameter, first, default)
            if ordered
            else _choice_prior(parameter, first, default, rng)
            for parameter, ordered, first, default in zip(
                space.parameters, self.ordered, starts, space.defaults, strict=True
            )
        ]
        bases = [
            _basis(prior.kernel, SHAPES if ordered else len(prior.kernel))
            for prior, ordered in zip(priors, self.ordered, strict=True)
        ]
        self.counts = np.array([1 + len(basis) for basis in bases])
        self.ranks = np.array([basis.shape[1] for basis in bases])
        self.entries = np.full((len(bases), self.counts.max()), np.nan)
        self.entries[:, 0] = starts
        self.shapes = np.zeros((*self.entries.shape, max(1, self.ranks.max())))
        self.harm = np.zeros((len(bases), self.shapes.shape[2]))
        for column, (prior, basis) in enumerate(zip(priors, bases, strict=True)):
            count, rank = basis.shape
            self.entries[column, 1 : 1 + count] = prior.entries
            self.shapes[column, 1 : 1 + count, :rank] = basis
            self.harm[column, :rank] = np.linalg.solve(basis.T @ basis, basis.T @ prior.harm)
        self.start: Levels = np.zeros(len(bases), dtype=np.int8)
        self.default = self.nearest(space.default)

    def vectors(self, levels: Levels) -> Floats:
        return self.space.settle(self.entries[self.columns, levels])

    def inactive(self, levels: Levels) -> Flags:
        if not self.space.conditions:
            return np.zeros(levels.shape, dtype=np.bool_)
        return np.isnan(self.vectors(levels))

    def canonical(self, levels: Levels) -> Levels:
        """An inactive parameter has no effect, like one at the start's value."""
        return np.where(self.inactive(levels), 0, levels).astype(np.int8)

    def allowed(self, levels: Levels) -> Flags:
        if not self.space.forbidden:
            return np.ones(len(levels), dtype=np.bool_)
        return self.space.allowed(self.vectors(levels))

    def configs(self, levels: Levels) -> list[Config]:
        decoded = map(self.space.decode, self.vectors(levels))
        pairs = zip(decoded, np.count_nonzero(levels, axis=1), strict=True)
        return [config if changed else self._start for config, changed in pairs]

    def nearest(self, config: Config) -> Levels:
        vector = self.space.encode(config)[:, None]
        distances = np.nan_to_num(np.abs(self.entries - vector), nan=math.inf)
        return np.asarray(distances.argmin(axis=1), dtype=np.int8)

    def _filled(self, config: Config) -> Floats:
        vector = self.space.encode(config)
        return np.where(np.isnan(vector), self.space.defaults, vector)


def _choice_prior(
    parameter: Parameter, start: float, default: float, rng: np.random.Generator
) -> _Prior:
    choices = rng.permutation(len(parameter.choices))[:MOST_CHOICES]
    others = np.setdiff1d(np.append(choices, default), start)
    return _Prior(others, (1 + np.eye(len(others))) / 2, np.ones(len(others)))


def _ordered_prior(parameter: Parameter, start: float, default: float) -> _Prior:
    """Near values have like effects, and far ones are expected to hurt."""
    top = float(
        parameter.lower < parameter.upper if parameter.numeric else len(parameter.choices) - 1
    )
    width = _width(parameter, start)
    ends = np.arcsinh((np.array([0, top]) - start) / width)
    points = (start + width * np.sinh(np.linspace(ends[0], ends[1], POINTS))).clip(0, top)
    points = _round_values(parameter, points) if parameter.numeric else np.rint(points)
    points = np.append(points, default)
    others = np.unique(points[np.abs(points - start) > 1e-13])
    others = others[(others == default) | (np.abs(others - default) > 1e-13)]
    steps = np.arcsinh((others - start) / width) / max(np.abs(ends).max(), 1e-300)
    reach, apart = np.abs(steps) ** SMOOTHNESS, np.abs(steps - steps[:, None]) ** SMOOTHNESS
    kernel = (reach + reach[:, None] - apart) / 2
    if parameter.kind != "real":
        kernel += JUMP * (np.diag(others == 0) + (start == 0))
    return _Prior(others, kernel, np.abs(steps) ** 1.5)


def _width(parameter: Parameter, start: float) -> float:
    """Within this distance of the start, points are evenly spaced; beyond it, geometrically."""
    span = parameter.upper - parameter.lower
    if not parameter.numeric or parameter.log or not span:
        return 100.0 * max(1, len(parameter.choices))
    size = abs(parameter.lower + start * span) or (1 if parameter.kind == "integer" else span / 30)
    return 100.0 if size > CROWDED * span else max(size / span, 1e-10)


def _round_values(parameter: Parameter, positions: Floats) -> Floats:
    """Move each position to a value with no more digits than tell it from its neighbours."""
    scale = Scale([parameter])
    values = scale.values(positions[:, None])[:, 0]
    for place, gap in enumerate(np.gradient(values).tolist()[1:-1], 1):
        values[place] = round(values[place], -math.floor(math.log10(gap / 2))) if gap > 0 else 0
    values = (np.rint(values) if parameter.kind == "integer" else values)[:, None]
    values[[0, -1], 0] = parameter.lower, parameter.upper
    return scale.positions(values.clip(parameter.lower, parameter.upper))[:, 0]


def _basis(kernel: Floats, most: int) -> Floats:
    """Columns whose outer products add up to the kernel, or nearly."""
    if len(kernel) <= most:
        return np.asarray(np.linalg.cholesky(kernel + 1e-9 * np.eye(len(kernel))))
    values, vectors = np.linalg.eigh(kernel)
    basis = (vectors * np.sqrt(values.clip(1e-9)))[:, -most:]
    # Libraries differ in the signs of eigenvectors, and random draws must not.
    return np.asarray(basis * np.sign(np.exp(np.arange(len(basis)) / 7) @ basis))
