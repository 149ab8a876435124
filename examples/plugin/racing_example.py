"""A configurator and a validation protocol for smac-racing."""

import math
from itertools import islice

import numpy as np

from smac_racing.race.protocols import Validation
from smac_racing.race.staged import StagedRule


def hill_climb(search):
    """Move to the first neighbour that is better on ten runs."""
    rng = np.random.default_rng(search.seed)
    pairs = list(islice(search.pairs(), 10))

    def total_cost(config, bound):
        total = 0.0
        for instance, seed in pairs:
            cap = bound - total if search.objective.cappable else math.inf
            if cap <= 0 or (cost := search.evaluate(config, instance, seed, cap)).capped:
                return math.inf
            total += cost.value
        return total

    best, bound = search.initial, total_cost(search.initial, math.inf)
    search.report(best, bound / len(pairs))
    while bound > 0 or not search.objective.cappable:  # nothing is faster than no time
        neighbours = search.space.neighbours(search.space.encode(best), rng)
        if len(neighbours) == 0:
            return
        for config in map(search.space.decode, neighbours):
            if (total := total_cost(config, bound)) < bound:
                best, bound = config, total
                search.report(best, bound / len(pairs))
                break


class Halving(StagedRule):
    def judge(self, stage, leader):
        if stage % 5:
            return {}
        alive = self.board.alive
        ranking = alive[self.board.costs[alive, :stage].sum(axis=1).argsort(kind="stable")]
        return dict.fromkeys(ranking[math.ceil(len(alive) / 2) :].tolist(), "in the slower half")


TE_HALVING = Validation(name="te-halving", rule=Halving, summary="halve the field every 5 stages")
