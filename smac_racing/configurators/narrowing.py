"""Where Iterated F-Race looks next: around its elites, and closer as the budget is spent."""

from __future__ import annotations

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.space import Space

# Each falls geometrically from its first value to its last.
FIRST_SPREAD, LAST_SPREAD = 0.4, 0.1  # a number's standard deviation, as a share of its range
FIRST_SHARE_MOVED = 0.5
LAST_MOVED = 2.0  # parameters


def sample_around(
    space: Space, elites: Floats, count: int, spent: float, rng: np.random.Generator
) -> Floats:
    """Up to `count` legal vectors, each a changed copy of an elite. The best elite comes first."""
    weights = np.arange(len(elites), 0, -1)
    parents = elites[rng.choice(len(elites), size=count, p=weights / weights.sum())]
    active = np.maximum((~np.isnan(parents)).sum(axis=1, keepdims=True), 1)
    moved = np.maximum(FIRST_SHARE_MOVED * active, LAST_MOVED) ** (1 - spent) * LAST_MOVED**spent
    spread = FIRST_SPREAD ** (1 - spent) * LAST_SPREAD**spent

    start = np.where(np.isnan(parents), space.defaults, parents)
    steps = rng.normal(0, spread, start.shape)
    numbers = np.clip(start + steps, 0, 1)
    sizes = np.maximum(space.sizes, 1)
    categories = (start + rng.integers(1, np.maximum(sizes, 2), start.shape)) % sizes
    ranks = np.clip(start + np.copysign(np.ceil(abs(steps) * (sizes - 1)), steps), 0, sizes - 1)
    ordinal = np.array([parameter.kind == "ordinal" for parameter in space.parameters])
    changed = np.where(space.sizes == 0, numbers, np.where(ordinal, ranks, categories))

    vectors = space.settle(np.where(rng.random(start.shape) < moved / active, changed, start))
    return vectors[space.allowed(vectors)]
