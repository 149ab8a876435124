"""SMAC's challengers: local search on expected improvement, interleaved with random ones."""

from __future__ import annotations

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.model.challengers import RandomChallengers
from smac_racing.model.forest import Marginal
from smac_racing.model.history import History
from smac_racing.model.normal import normal_tail
from smac_racing.model.surface import MOST_RUNS, CostModel
from smac_racing.space import Space

RANDOM_SHARE = 0.15
# Where the default is well tuned, a wholly random configuration is hopeless and teaches little.
NEARBY_SHARE, NEARBY_CHANGES = 0.5, 4  # of the random challengers; parameters redrawn
FIRST_FIT_CONFIGS = 4
# A fit takes time in proportion to the runs, so refitting by growth keeps a run's share constant.
REFIT_RUNS, REFIT_GROWTH = 4, 0.03
ELITE = 8
REMATCH_SHARE = 0.1  # one unlucky run can reject a good configuration
# Where climbs start; the others start from the elite.
FROM_INCUMBENT, FROM_RANDOM = 0.45, 0.3
RANDOM_STARTS = 64
START_CHANGES = 2  # the model never moves a parameter that it has not seen vary
CLIMB_STEPS = 8


class ModelChallengers:
    """A proposer for a `Intensifier`. `failure` is the cost of a run that failed."""

    def __init__(
        self,
        space: Space,
        rng: np.random.Generator,
        *,
        features: Floats | None,
        failure: float,
        random_share: float = RANDOM_SHARE,
    ) -> None:
        self._space, self._rng, self._random_share = space, rng, random_share
        self._random = RandomChallengers(space, rng)
        self._model = CostModel(space, features, failure, rng)
        self._marginal: Marginal | None = None
        self._refit_at = 0
        self._elite: list[int] = []  # the configurations tried that the model rates best
        self._exhausted = False
        self.origin = ""  # of the latest challenger

    def __call__(self, history: History, incumbent: int) -> Floats | None:
        informed = min(len(history.vectors), len(history.costs)) >= FIRST_FIT_CONFIGS
        if informed and not self._exhausted and self._rng.random() >= self._random_share:
            vector = self._promising(history, incumbent)
            if vector is not None:
                self.origin = "Local search"
                return vector
        if not self._exhausted and self._rng.random() < NEARBY_SHARE:
            vector = self._random.near(history.vectors[incumbent], NEARBY_CHANGES)
            if vector not in history:
                self.origin = "Random, near the incumbent"
                return vector
        vector, self.origin = self._random(history, incumbent), "Random search"
        self._exhausted = vector is None
        return vector

    def _promising(self, history: History, incumbent: int) -> Floats | None:
        runs = len(history.costs)
        if self._marginal is None or runs >= self._refit_at:
            self._marginal = self._model.fit(history)
            self._refit_at = runs + max(REFIT_RUNS, int(REFIT_GROWTH * min(runs, MOST_RUNS)))
            recent = np.unique(history.configs[-MOST_RUNS:])
            predicted = self._marginal.predict([history.vectors[c] for c in recent.tolist()])
            self._elite = recent[predicted.mean(axis=1).argsort(kind="stable")[:ELITE]].tolist()
        marginal, rng = self._marginal, self._rng
        if rng.random() < REMATCH_SHARE:
            return history.vectors[self._elite[rng.integers(len(self._elite))]]
        best = float(marginal.predict(history.vectors[incumbent]).mean())
        draw = rng.random()
        if draw < FROM_INCUMBENT:
            start = history.vectors[incumbent]
        elif draw < 1 - FROM_RANDOM:
            start = history.vectors[self._elite[rng.integers(len(self._elite))]]
        else:
            starts = self._space.sample(rng, RANDOM_STARTS)
            start = starts[expected_improvement(marginal.predict(starts), best).argmax()]
        return self._climb(self._random.near(start, START_CHANGES), marginal, best, history)

    def _climb(
        self, vector: Floats, marginal: Marginal, best: float, history: History
    ) -> Floats | None:
        """Move to the best untried neighbour for as long as that is an improvement."""
        found, height = None, -1.0
        for _ in range(CLIMB_STEPS):
            neighbours = self._space.neighbours(vector, self._rng)
            if not len(neighbours):
                break
            gains = expected_improvement(marginal.predict(neighbours), best)
            ranked = np.argsort(-gains, kind="stable").tolist()
            top = next((row for row in ranked if neighbours[row] not in history), None)
            if top is None or gains[top] <= height:
                break
            found = vector = neighbours[top]
            height = gains[top]
        return found


def expected_improvement(predictions: Floats, best: float) -> Floats:
    """Of a normal distribution with the trees' mean and variance, below `best`."""
    spread = predictions.std(axis=1) + 1e-9
    z = (predictions.mean(axis=1) - best) / spread
    density, mass = normal_tail(z)
    return np.asarray(spread * (density - z * mass))
