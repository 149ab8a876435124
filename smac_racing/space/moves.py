"""Random legal vectors: anywhere in a space, or next to a given one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from smac_racing.arrays import Flags, Floats, Indices
from smac_racing.errors import InputError
from smac_racing.space.expression import describe, names_in

if TYPE_CHECKING:
    from smac_racing.space.space import Space


REJECTION_ROUNDS = 12
HOPELESS_DRAWS = 50  # after this many forbidden ones, rejection is given up early
REPAIR_ROUNDS = 60
WALK_STEPS = 200
NUMERIC_NEIGHBOURS = 4
NEIGHBOUR_SPREAD = 0.2
NEIGHBOURHOOD_ENTRIES = 2**23  # a larger neighbourhood is a random part of itself


class Sampler:
    """Rejects forbidden draws while that works, then repairs them, then walks from the default."""

    def __init__(self, space: Space) -> None:
        self._space = space
        scale = space.integer_scale
        # Each whole number owns half a step on both sides, so the bounds are as likely as the rest.
        wide = scale.lower < scale.upper
        self._integer_start = np.where(wide, scale.positions(scale.lower - 0.5), 0.0)
        self._integer_span = np.where(wide, scale.positions(scale.upper + 0.5), 0.0)
        self._integer_span -= self._integer_start
        self._fixed = space.numeric[space.scale.lower == space.scale.upper]
        self._priors = [(i, p, p.prior) for i, p in enumerate(space.parameters) if p.prior]
        pairs = [
            (row, space.columns[name][0])
            for row, clause in enumerate(space.clauses)
            for name in dict.fromkeys(names_in(clause))
        ]
        self._clause_rows, self._clause_columns = np.array(pairs, dtype=np.intp).reshape(-1, 2).T

    def _draw(self, rng: np.random.Generator, n: int) -> Floats:
        """Vectors with every parameter set, whether active or not."""
        space = self._space
        draws = rng.random((n, len(space.names)))
        vectors = np.floor(draws * space.sizes)
        vectors[:, space.numeric] = draws[:, space.numeric]
        if space.integers.size:
            spread = self._integer_start + draws[:, space.integers] * self._integer_span
            vectors[:, space.integers] = space.integer_scale.snapped(spread)
        vectors[:, self._fixed] = 0.0
        for column, parameter, prior in self._priors:
            values = prior(n, seed=np.random.RandomState(rng.integers(2**31)))
            if parameter.numeric:
                block = np.tile(space.scale.lower, (n, 1))
                place = np.searchsorted(space.numeric, column)
                block[:, place] = values
                vectors[:, column] = np.clip(space.scale.positions(block)[:, place], 0, 1)
            else:
                vectors[:, column] = values
        return vectors

    def _violations(self, draws: Floats) -> Flags:
        settled = draws.copy()
        self._space.deactivate(settled)
        return self._space.violations(settled)

    def sample(self, rng: np.random.Generator, n: int) -> Floats:
        vectors = self._draw(rng, n)
        illegal = np.arange(n if self._space.forbidden else 0)
        redraws, repairs, failures_in_a_row = REJECTION_ROUNDS, REPAIR_ROUNDS, 0
        while illegal.size:
            violations = self._violations(vectors[illegal])
            still = violations.any(axis=0)
            failures_in_a_row = failures_in_a_row + len(illegal) if still.all() else 0
            illegal = illegal[still]
            redraws = 0 if failures_in_a_row > HOPELESS_DRAWS else redraws
            if not illegal.size:
                break
            if redraws:
                vectors[illegal], redraws = self._draw(rng, len(illegal)), redraws - 1
            elif repairs:
                vectors[illegal] = self._repair(rng, vectors[illegal], violations[:, still])
                repairs -= 1
            else:
                vectors[illegal] = self._walk(rng, len(illegal))
                break
        self._space.deactivate(vectors)
        return vectors

    def _repair(self, rng: np.random.Generator, draws: Floats, broken: Flags) -> Floats:
        """Redraw only the parameters of violated clauses (Moser and Tardos, 2010)."""
        pairs, rows = np.nonzero(broken[self._clause_rows])
        columns = self._clause_columns[pairs]
        draws[rows, columns] = self._draw(rng, len(draws))[rows, columns]
        return draws

    def _walk(self, rng: np.random.Generator, n: int) -> Floats:
        """Take legal steps from the default, each redrawing a random share of the parameters."""
        space = self._space
        if (clause := space.forbidding(space.default)) is not None:
            raise InputError(
                f"no legal configuration was found, and {{{describe(clause)}}} forbids the default"
            )
        vectors = np.tile(space.defaults, (n, 1))
        for _ in range(WALK_STEPS):
            share = len(space.names) ** -rng.random((n, 1))
            steps = np.where(rng.random(vectors.shape) < share, self._draw(rng, n), vectors)
            legal = ~self._violations(steps).any(axis=0)
            vectors[legal] = steps[legal]
        return vectors


class Neighbourhood:
    """The one-exchange neighbourhood of Hutter, Hoos and Leyton-Brown (LION 2011)."""

    def __init__(self, space: Space) -> None:
        self._space = space
        chosen = np.flatnonzero(space.sizes)
        self._columns = np.repeat(chosen, space.sizes[chosen])
        self._choices = np.array([i for size in space.sizes for i in range(size)], dtype=np.float64)
        ordinal = np.array([p.kind == "ordinal" for p in space.parameters], dtype=np.bool_)
        self._reach = np.where(ordinal[self._columns], 1.0, np.inf)
        self._whole = np.searchsorted(space.numeric, space.integers)
        self._free = space.scale.lower < space.scale.upper
        self._numeric_columns = np.tile(space.numeric, (NUMERIC_NEIGHBOURS, 1))
        parents = {name for condition in space.conditions.values() for name in names_in(condition)}
        self._is_parent = np.array([name in parents for name in space.names], dtype=np.bool_)

    def around(self, vector: Floats, rng: np.random.Generator) -> Floats:
        space = self._space
        distance = np.abs(self._choices - vector[self._columns])
        moves = (distance > 0) & (distance <= self._reach)
        columns, entries = self._columns[moves], self._choices[moves]
        if space.numeric.size:
            numeric_columns, positions = self._numeric_moves(vector[space.numeric], rng)
            columns = np.concatenate([columns, numeric_columns])
            entries = np.concatenate([entries, positions])
        order = rng.permutation(len(columns))[: NEIGHBOURHOOD_ENTRIES // max(len(vector), 1)]
        columns, entries = columns[order], entries[order]
        neighbours = np.repeat(vector[None], len(columns), axis=0)
        neighbours[np.arange(len(columns)), columns] = entries
        switching = np.flatnonzero(self._is_parent[columns])
        if switching.size:
            switched = neighbours[switching]
            switched = np.where(np.isnan(switched), space.defaults, switched)
            space.deactivate(switched)
            neighbours[switching] = switched
        return neighbours[space.allowed(neighbours)] if space.forbidden else neighbours

    def _numeric_moves(self, here: Floats, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Distinct positions from a normal distribution that is reflected at the bounds."""
        drawn = here + NEIGHBOUR_SPREAD * rng.standard_normal(self._numeric_columns.shape)
        drawn = np.abs(1 - np.abs(1 - np.abs(drawn)))
        if self._whole.size:
            scale = self._space.integer_scale
            present = np.rint(scale.values(here[self._whole]))
            exact = scale.values(drawn[:, self._whole])
            # A draw that rounds to the present number goes one step on, in its own direction.
            step = np.where(exact > present, 1.0, -1.0)
            whole = np.rint(exact)
            whole = np.where(whole == present, present + step, whole)
            whole = np.minimum(np.maximum(whole, scale.lower), scale.upper)
            drawn[:, self._whole] = scale.positions(whole)
        drawn.sort(axis=0)
        fresh = (np.abs(drawn - here) > 0) & self._free
        fresh[1:] &= drawn[1:] != drawn[:-1]
        return self._numeric_columns[fresh], drawn[fresh]
