"""Iterated F-Race: sample around the elites, race, narrow.

After López-Ibáñez, Dubois-Lacoste, Pérez Cáceres, Birattari and Stützle, "The irace package:
Iterated racing for automatic algorithm configuration", Operations Research Perspectives 3, 2016.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.configurators.elitist import ElitistRule
from smac_racing.configurators.known_costs import KnownCosts
from smac_racing.configurators.narrowing import sample_around
from smac_racing.configurators.options import Options
from smac_racing.objective import Cost
from smac_racing.race.loop import Race
from smac_racing.race.protocols import Validation
from smac_racing.runs import Config
from smac_racing.search import Search
from smac_racing.space import Space

MAX_PAIRS = 2000
FIRST_PAIRS = 3
EXTRA_STAGES = 2  # of a race, past the pairs that its elites must see
IDLE_LIMIT = 50  # races in a row that need no run: the space is used up
UNBUDGETED_RUNS = 10_000  # what narrowing plans for if no budget is known


@dataclass(frozen=True)
class IteratedRaceOptions:
    newcomers: int
    elites: int
    alpha: float

    @classmethod
    def read(cls, space: Space, options: Mapping[str, str]) -> IteratedRaceOptions:
        own = Options(options, "iterated-race", ("newcomers", "elites", "alpha"))
        return cls(
            newcomers=own.integer("newcomers", 10, 1, 1000),
            elites=own.integer("elites", 2 + int(math.log2(len(space.names) or 1)), 1, 100),
            alpha=own.number("alpha", 0.05, 0.000001, 0.5),
        )


class Member(NamedTuple):
    key: bytes
    vector: Floats
    config: Config


class IteratedRace:
    """Iterated F-Race with elites and adaptive capping, in the manner of irace."""

    def prepare(self, space: Space, options: Mapping[str, str]) -> list[str]:
        settings = IteratedRaceOptions.read(space, options)
        return [f"{settings.newcomers} newcomers a race against up to {settings.elites} elites"]

    def __call__(self, search: Search, /) -> None:
        Iterations(search).run()


iterated_race = IteratedRace()


class Iterations:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.settings = IteratedRaceOptions.read(search.space, search.options)
        self.rng = np.random.default_rng([search.seed, 1])
        self.costs = KnownCosts(search, MAX_PAIRS)
        self.seen = 0  # every elite has run on this many pairs
        start = search.space.encode(search.initial)
        self.elites = [Member(_key(start), start, search.initial)]
        self.tried = {_key(start)}

    def run(self) -> None:
        self.search.report(self.search.initial, self.cost(self.elites[0], 0, math.inf).value)
        idle = 0
        while idle < IDLE_LIMIT:
            runs = self.search.runs
            if newcomers := self.newcomers():
                self.race(self.elites + newcomers)
            idle = idle + 1 if self.search.runs == runs else 0

    def spent(self) -> float:
        """Like `Search.progress`, but without the clock, so that a replay samples the same."""
        search, budget = self.search, self.search.budget
        seconds = min(budget.cpu_seconds, budget.wall_seconds)
        runs = UNBUDGETED_RUNS if seconds == budget.runs == math.inf else budget.runs
        return min(1.0, max(search.cpu_seconds / seconds, search.runs / runs))

    def newcomers(self) -> list[Member]:
        """Untried configurations near the elites or, failing that, any that are no elites."""
        space, wanted = self.search.space, self.settings.newcomers
        parents = np.array([elite.vector for elite in self.elites])
        near = sample_around(space, parents, 4 * wanted, self.spent(), self.rng)
        drawn = {key: vector for vector in near if (key := _key(vector)) not in self.tried}
        if not drawn:
            drawn = {_key(vector): vector for vector in space.sample(self.rng, wanted)}
        for elite in self.elites:
            drawn.pop(elite.key, None)
        keys = list(islice(drawn, wanted))
        self.tried.update(keys)
        return [Member(key, drawn[key], space.decode(drawn[key])) for key in keys]

    def race(self, candidates: list[Member]) -> None:
        """Race on one new pair, then the old ones shuffled, then more new ones while in doubt."""
        search, keep = self.search, self.settings.elites
        required = min(max(self.seen + 1, FIRST_PAIRS), len(self.costs.pairs))
        pairs = [
            *range(self.seen, required),
            *self.rng.permutation(self.seen).tolist(),
            *range(required, min(required + EXTRA_STAGES, len(self.costs.pairs))),
        ]
        rule = partial(ElitistRule, elites=len(self.elites), required=required, keep=keep)
        race = Race(
            Validation(name="elitist", rule=rule, alpha=self.settings.alpha),
            len(candidates),
            np.zeros(len(pairs)),
            cutoff=search.cutoff,
            objective=search.objective,
        )
        while (batch := race.ask()) is not None:
            costs = [self.cost(candidates[who], pairs[where], cap) for who, where, cap in batch]
            race.tell_costs(costs)
            # The budget may end at any run, so a leader is named once it has the evidence.
            if (stages := len(race.stages)) >= (required if self.seen else 1):
                mean = race.board.costs[race.winner, :stages].mean()
                search.report(candidates[race.winner].config, mean)
        self.seen = len(race.stages)
        means = race.board.costs[race.board.alive, : self.seen].mean(axis=1)
        ranking = race.board.alive[means.argsort(kind="stable")]
        self.elites = [candidates[index] for index in ranking[:keep]]

    def cost(self, candidate: Member, pair: int, cap: float) -> Cost:
        return self.costs.cost(candidate.key, candidate.config, pair, cap)


def _key(vector: Floats) -> bytes:
    return np.where(np.isnan(vector), -1.0, vector).tobytes()
