"""Random challengers. This module needs no compiled code."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.model.history import History
from smac_racing.space import Space

DRAWN_AT_ONCE = 64
DRAWS_TO_GIVE_UP = 512


class RandomChallengers:
    """Proposes configurations that the history lacks, until the space has none left."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._draws = self._endless_draws()
        self._combed = 0  # the history's configurations before this one have no new neighbour
        self._gave_up = False

    def __call__(self, history: History, incumbent: int) -> Floats | None:
        for _ in range(DRAWS_TO_GIVE_UP if not self._gave_up else 1):
            if (vector := self.draw()) not in history:
                return vector
        # Sampling seldom reaches the last few, such as those deep under conditions.
        self._gave_up = True
        while self._combed < len(history.vectors):
            for vector in self._space.neighbours(history.vectors[self._combed], self._rng):
                if vector not in history:
                    return np.array(vector)
            self._combed += 1
        return None

    def near(self, vector: Floats, changes: float) -> Floats:
        """A legal vector with about this many parameters drawn afresh; perhaps the same one."""
        redrawn = self._rng.random(len(vector)) * len(vector) < changes
        nearby = self._space.settle(np.where(redrawn, self.draw(), vector))
        return nearby if self._space.allowed(nearby)[0] else vector

    def draw(self) -> Floats:
        return next(self._draws)

    def _endless_draws(self) -> Iterator[Floats]:
        while True:
            yield from self._space.sample(self._rng, DRAWN_AT_ONCE)
