"""The discrete space that ParamILS searches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smac_racing.configurators.options import Options
from smac_racing.errors import InputError
from smac_racing.runs import Config
from smac_racing.space import Parameter, Space
from smac_racing.space.scale import Scale, tidy

Point = bytes  # an int32 for each parameter: its value's place on the grid, or INACTIVE
Places = NDArray[np.int32]
Values = Mapping[str, tuple[Any, ...]]

INACTIVE = -1
ACLIB_GRID_SIZE = 7
LARGEST_GRID = 1000
# Most descents move long before they have seen every neighbour, so these come a few at a time.
BATCH = 32


def grid_values(space: Space, options: Options, initial: Config | None = None) -> Values:
    """Each parameter's values. They always include its default, and where the search starts."""
    size = options.integer("grid", ACLIB_GRID_SIZE, 2, LARGEST_GRID)
    chosen = {name: _listed(space, name, text) for name, text in options.family("grid.").items()}
    grid = {}
    for parameter in space.parameters:
        name, default = parameter.name, parameter.default
        values = [*chosen.get(name, parameter.choices or _spaced(parameter, size)), default]
        values.append((initial or {}).get(name, default))
        if parameter.numeric:
            grid[name] = tuple(sorted(set(values)))
        else:
            grid[name] = tuple(
                parameter.choices[i] for i in sorted({*map(parameter.index, values)})
            )
    return grid


def describe_grid(space: Space, values: Values) -> list[str]:
    """A line for each parameter that the grid narrows."""
    return [
        f"grid of {p.name}: {', '.join(map(p.spell, values[p.name]))}"
        for p in space.parameters
        if len(values[p.name]) != len(p.choices)
    ]


def _spaced(parameter: Parameter, size: int) -> list[float]:
    """As AClib does it: even steps from end to end, on the parameter's own scale."""
    positions = np.linspace(0, 1, size)
    values = Scale([parameter]).values(positions[:, None])[:, 0]
    return [
        tidy(parameter, *pair) for pair in zip(positions.tolist(), values.tolist(), strict=True)
    ]


def _listed(space: Space, name: str, text: str) -> list[Any]:
    words = text.strip("{}[] ").split(",")
    try:
        if name not in space.names:
            raise InputError(f"there is no parameter {name}")
        if len(words) > LARGEST_GRID:
            raise InputError(f"a grid has at most {LARGEST_GRID:,} values")
        return [space[name].value(word.strip()) for word in words]
    except InputError as error:
        raise InputError(
            f"option paramils.grid.{name}: {error}", remedy="List its values with commas"
        ) from None


class Grid:
    """Legal points and moves between them. A parameter that becomes active takes its default."""

    def __init__(self, space: Space, values: Values, initial: Config) -> None:
        self.space, self.values = space, values
        self.sizes = np.array([len(values[name]) for name in space.names], dtype=np.int32)
        self._columns = np.arange(len(self.sizes))
        self.positions = np.array(
            [
                space.encode(
                    {name: each[place] for name, each in values.items() if place < len(each)}
                )
                for place in range(self.sizes.max(initial=1))
            ]
        )
        self.defaults = self.places({})
        self._move_columns = self._columns.repeat(self.sizes)
        self._move_places = np.array(
            [i for size in self.sizes for i in range(size)], dtype=np.int32
        )
        self.start = self.legal(self.places(initial)[None])[0]

    def places(self, config: Config) -> Places:
        """Where a configuration's values lie. Parameters that it lacks are at their defaults."""
        vector = self.space.encode(
            {p.name: config.get(p.name, p.default) for p in self.space.parameters}
        )
        return np.array(np.nanargmin(abs(self.positions - vector), axis=0), dtype=np.int32)

    def legal(self, rows: Places) -> list[Point]:
        """The points of those rows of places that are not forbidden."""
        rows = np.where(rows == INACTIVE, self.defaults, rows)
        if self.space.conditions or self.space.forbidden:
            vectors = self.space.settle(self.positions[rows, self._columns])
            rows[np.isnan(vectors)] = INACTIVE
            rows = rows[self.space.allowed(vectors)]
        return [row.tobytes() for row in rows]

    def config(self, point: Point) -> Config:
        places = np.frombuffer(point, dtype=np.int32).tolist()
        return {
            name: self.values[name][place]
            for name, place in zip(self.space.names, places, strict=True)
            if place != INACTIVE
        }

    def neighbours(self, point: Point, rng: np.random.Generator) -> Iterator[Point]:
        """Every legal change of one active parameter, in random order."""
        places = np.frombuffer(point, dtype=np.int32)
        present = places[self._move_columns]
        moves = rng.permutation(
            np.flatnonzero((present != INACTIVE) & (present != self._move_places))
        )
        for start in range(0, len(moves), BATCH):
            batch = moves[start : start + BATCH]
            rows = np.tile(places, (len(batch), 1))
            rows[np.arange(len(batch)), self._move_columns[batch]] = self._move_places[batch]
            yield from self.legal(rows)

    def walk(self, point: Point, steps: int, rng: np.random.Generator) -> Point:
        for _ in range(steps):
            point = next(self.neighbours(point, rng), point)
        return point

    def random(self, rng: np.random.Generator) -> Point:
        """A uniform legal point or, where nearly all are forbidden, the end of a random walk."""
        drawn = self.legal(rng.integers(self.sizes, size=(BATCH, len(self.sizes)), dtype=np.int32))
        return drawn[0] if drawn else self.walk(self.start, len(self.sizes), rng)
