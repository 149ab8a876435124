"""A parameter space, and the vectors that searches work on."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from smac_racing.arrays import Flags, Floats
from smac_racing.errors import InputError
from smac_racing.runs import Config
from smac_racing.space import stored
from smac_racing.space.circuit import Circuit, Formula
from smac_racing.space.expression import Expression, describe, is_logical, names_in
from smac_racing.space.moves import Neighbourhood, Sampler
from smac_racing.space.parameter import Parameter, unknown_parameter
from smac_racing.space.scale import Scale, tidy

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace

_CACHED_ENTRIES = 2**16  # columns are gathered fast only from a block that fits the CPU's cache


class Space:
    """Parameters, the condition under which each child is active, and forbidden clauses.

    A configuration holds the active parameters' values. A vector has an entry per parameter:
    a choice's index, or a number's position in [0, 1], or NaN if the parameter is inactive.
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        conditions: Mapping[str, Expression] | None = None,
        forbidden: Iterable[Expression] = (),
        *,
        source: ConfigurationSpace | None = None,
    ) -> None:
        self.conditions = dict(conditions or {})
        self.forbidden = tuple(forbidden)
        self._source = source
        self.parameters, depths = _parents_first(list(parameters), self.conditions)
        self.depth = max(depths.values(), default=0)  # the longest chain of conditions
        self.names = tuple(parameter.name for parameter in self.parameters)
        self.columns = {p.name: (column, p) for column, p in enumerate(self.parameters)}
        self.sizes = np.array([len(p.choices) for p in self.parameters], dtype=np.int64)
        self.numeric = np.flatnonzero(self.sizes == 0)
        self.integers = np.flatnonzero([p.kind == "integer" for p in self.parameters])
        self.scale = Scale([self.parameters[column] for column in self.numeric])
        self.integer_scale = Scale([self.parameters[column] for column in self.integers])
        self._compile(depths)
        self.defaults = self.encode({p.name: p.default for p in self.parameters})  # none inactive
        self.default: Config = self.decode(self.settle(self.defaults))

    def _compile(self, depths: Mapping[str, int]) -> None:
        levels: list[list[str]] = [[] for _ in range(self.depth)]
        for name in self.conditions:
            levels[depths[name] - 1].append(name)
        self._levels = [
            (
                np.array([self.columns[name][0] for name in level]),
                Circuit([self.conditions[name] for name in level], self.columns),
            )
            for level in levels
        ]
        logical = [clause for clause in self.forbidden if is_logical(clause)]
        arithmetic = [clause for clause in self.forbidden if not is_logical(clause)]
        self.clauses = (*logical, *arithmetic)  # in the order of the rows of `violations`
        self._circuit = Circuit(logical, self.columns)
        self._formulas = [Formula(clause, self.columns) for clause in arithmetic]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and (
            (self.parameters, self.conditions, self.forbidden)
            == (other.parameters, other.conditions, other.forbidden)
        )

    def __hash__(self) -> int:
        return hash(self.names)

    def __repr__(self) -> str:
        return f"<Space of {len(self.names)} parameters>"

    def __getitem__(self, name: str) -> Parameter:
        return self.columns[name][1]

    def encode(self, config: Config) -> Floats:
        """The vector of a canonical configuration."""
        entries = [math.nan] * len(self.names)
        for name, value in config.items():
            column, parameter = self.columns[name]
            entries[column] = parameter.index(value) if parameter.choices else value
        vector = np.array(entries, dtype=np.float64)
        if self.numeric.size:
            vector[self.numeric] = self.scale.positions(vector[self.numeric])
        return vector

    def decode(self, vector: Floats) -> dict[str, Any]:
        """The configuration of a settled vector."""
        values = np.array(vector, dtype=np.float64)
        entries = values.tolist()
        if self.numeric.size:
            values[self.numeric] = self.scale.values(values[self.numeric])
        config = {}
        for parameter, entry, value, default in zip(
            self.parameters, entries, values.tolist(), self.defaults.tolist(), strict=True
        ):
            if entry == default:
                config[parameter.name] = parameter.default
            elif entry != entry:
                continue
            elif parameter.choices:
                config[parameter.name] = parameter.choices[int(entry)]
            else:
                config[parameter.name] = tidy(parameter, entry, value)
        return config

    def settle(self, vectors: Floats) -> Floats:
        """A copy with integers snapped, inactive entries NaN and newly active ones at default."""
        settled = np.where(np.isnan(vectors), self.defaults, vectors)
        rows = np.atleast_2d(settled)
        if self.integers.size:
            rows[:, self.integers] = self.integer_scale.snapped(rows[:, self.integers])
        self.deactivate(rows)
        return settled

    def deactivate(self, vectors: Floats) -> None:
        """Put NaN in place of each inactive entry of vectors that have none yet."""
        step = max(_CACHED_ENTRIES // max(len(self.names), 1), 16)
        for start in range(0, len(vectors), step):
            block = vectors[start : start + step]
            for children, circuit in self._levels:
                block.T[children] = np.where(circuit.holds(block), block.T[children], np.nan)

    def violations(self, vectors: Floats) -> Flags:
        """Which of `clauses` (rows) hold for which settled vectors (columns)."""
        logical = self._circuit.holds(vectors)
        if not self._formulas:
            return logical
        return np.vstack([logical, *(formula.holds(vectors) for formula in self._formulas)])

    def allowed(self, vectors: Floats) -> Flags:
        """Whether no forbidden clause holds, for each settled vector."""
        rows = np.atleast_2d(vectors)
        if not self.forbidden:
            return np.ones(len(rows), dtype=np.bool_)
        return np.asarray(~self.violations(rows).any(axis=0))

    def forbidding(self, config: Config) -> Expression | None:
        """A forbidden clause that holds for a canonical configuration, if any does."""
        holding = np.flatnonzero(self.violations(self.encode(config)[None])[:, 0])
        return self.clauses[holding[0]] if holding.size else None

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self)

    @cached_property
    def _neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self)

    def sample(self, rng: np.random.Generator, n: int) -> Floats:
        """Random legal vectors, however dense the forbidden clauses."""
        return self._sampler.sample(rng, n)

    def neighbours(self, vector: Floats, rng: np.random.Generator) -> Floats:
        """Legal vectors that differ in one active parameter, in random order.

        As in SMAC: every other category, the adjacent ordinal values, and four numbers drawn
        around the present one. Parameters that become active take their defaults.
        """
        return self._neighbourhood.around(vector, rng)

    def configuration(self, mapping: Mapping[str, Any]) -> dict[str, Any]:
        """The canonical form of values in any spelling. Those not given take their defaults."""
        values = {parameter.name: parameter.default for parameter in self.parameters}
        for name, value in mapping.items():
            if name not in self.columns:
                raise unknown_parameter(str(name), self.names, f"there is no parameter {name}")
            values[name] = self[name].value(value)
        vector = self.encode(values)
        self.deactivate(vector[None])
        config = {
            name: values[name]
            for name, entry in zip(self.names, vector.tolist(), strict=True)
            if entry == entry
        }
        if (clause := self.forbidding(config)) is not None:
            raise InputError(f"the configuration is forbidden by {{{describe(clause)}}}")
        return config

    def spell(self, config: Config) -> dict[str, str]:
        """A canonical configuration's values as the solver gets them, in the space's order."""
        return {p.name: p.spell(config[p.name]) for p in self.parameters if p.name in config}

    def to_json(self) -> dict[str, Any]:
        """Plain data for `from_json`. Priors are left out, and unusual choices become text."""
        return stored.dump(self.parameters, self.conditions, self.forbidden)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Space:
        return cls(*stored.load(data))

    @classmethod
    def from_configspace(cls, source: ConfigurationSpace) -> Space:
        """The same space, with its conditions, forbidden clauses, weights and priors."""
        from smac_racing.space.configspace import import_parts

        return cls(*import_parts(source), source=source)

    def to_configspace(self) -> ConfigurationSpace:
        """The ConfigurationSpace that this came from, or else the nearest one.

        ConfigSpace has no class for arithmetic clauses, which are left out, and it rounds bounds
        to 13 decimals. Draw configurations from this space, not from the result.
        """
        from smac_racing.space.configspace import export

        return export(self) if self._source is None else self._source


def _parents_first(
    parameters: list[Parameter], conditions: Mapping[str, Expression]
) -> tuple[tuple[Parameter, ...], dict[str, int]]:
    """The given order, except that a child waits for its parents; and each one's depth."""
    places = {parameter.name: place for place, parameter in enumerate(parameters)}
    waiting = {child: set(names_in(condition)) for child, condition in conditions.items()}
    children: dict[str, list[str]] = {name: [] for name in places}
    for child, parents in waiting.items():
        for parent in parents:
            children[parent].append(child)
    ready = [place for name, place in places.items() if name not in waiting]
    depths = dict.fromkeys(places, 0)
    ordered = []
    while ready:
        parameter = parameters[heapq.heappop(ready)]
        ordered.append(parameter)
        for child in children[parameter.name]:
            depths[child] = max(depths[child], depths[parameter.name] + 1)
            waiting[child].remove(parameter.name)
            if not waiting[child]:
                heapq.heappush(ready, places[child])
    if stuck := [child for child, parents in waiting.items() if parents]:
        trail, name = dict[str, None](), stuck[0]
        while name not in trail:
            trail[name], name = None, min(waiting[name])
        circle = [*list(trail)[list(trail).index(name) :], name]
        raise InputError(f"the conditions form a circle: {' needs '.join(circle)}")
    return tuple(ordered), depths
