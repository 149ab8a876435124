"""Cost tables for the race's tests."""

import numpy as np

from smac_racing.race.loop import Race
from smac_racing.race.replay import replay


def hundredths(seed, candidates, instances, spread=0.4):
    """Integer PAR10 costs at a cutoff of 100, with ties and timeouts."""
    # The legacy generator's stream is frozen, which recorded answers rely on.
    rng = np.random.RandomState(seed)
    level = rng.normal(3, spread, (candidates, 1)) + rng.normal(0, 0.7, instances)
    runtimes = np.ceil(np.exp(level + rng.normal(0, 0.5, level.shape))).astype(int)
    step = (1, 10)[seed % 2]
    runtimes = -(-runtimes // step) * step
    return np.where(runtimes < 100, runtimes, 1000)


def raced(validation, costs, difficulty=None, cutoff=100, **options):
    costs = np.asarray(costs, dtype=float)
    difficulty = np.zeros(costs.shape[1]) if difficulty is None else difficulty
    return replay(Race(validation, len(costs), difficulty, cutoff=cutoff, **options), costs)
