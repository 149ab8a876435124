"""How the parameters that matter most work together: a product of effects for each pair.

Effects are measured from the incumbent, so a parameter's own effect is the one that it has there.
"""

from __future__ import annotations

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.climb.effects import Design
from smac_racing.climb.grid import Levels

PAIRED = 5  # parameters
DEVIATION = 0.3  # of a pair's weight, a priori


class Interactions:
    def __init__(self, parameters: int) -> None:
        self._weights = np.zeros((parameters, parameters))

    def choose(self, design: Design, tables: Floats, centre: Levels, responses: Floats) -> Floats:
        """Pick the pairs for the next `learn`, and return what they add to each run so far."""
        changes = tables - tables[np.arange(len(centre)), centre][:, None]
        sample = design.levels[:, :: 1 + design.levels.shape[1] // 500]
        sizes = (np.take_along_axis(changes, sample, 1) ** 2).mean(axis=1)
        chosen = np.sort(np.argsort(-sizes, kind="stable")[:PAIRED])
        own = np.take_along_axis(changes[chosen], design.levels[chosen], 1)
        own = np.sign(own) * np.sqrt(np.abs(own))
        first, second = np.triu_indices(len(chosen), 1)
        self._pairs = chosen[first], chosen[second]
        self._products = own[first] * own[second] * responses
        return np.asarray(self._weights[self._pairs] @ self._products)

    def learn(self, design: Design, residuals: Floats) -> tuple[Floats, Floats]:
        """Returns the new residuals, and what the pairs now add to each run."""
        varied = design.centred(self._products)
        target, weighted = residuals + self._weights[self._pairs] @ varied, varied * design.weights
        gram = weighted @ varied.T + np.eye(len(varied)) / DEVIATION**2
        weights = np.linalg.solve(gram, weighted @ target)
        self._weights[:] = 0.0
        self._weights[self._pairs] = weights
        return target - weights @ varied, weights @ self._products
