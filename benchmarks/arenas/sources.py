"""Where a recording's configurations come from, and which instances they are run on.

A model is right only near its data, so most runs go where tuners go (Eggensperger, Lindauer, Hoos,
Hutter and Leyton-Brown, Machine Learning 107, 2018).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.arenas.recording import Recording
from smac_racing import Config, Status, Target, registry
from smac_racing.runs import Instance, config_key
from smac_racing.search import Budget, Search
from smac_racing.space import Space

LONGEST_SECONDS = 6.0
SHORTEST_CAP = 0.04
SEEDS = 2**30


class Source(NamedTuple):
    name: str
    play: Callable[[Recording, Target, Generator], None]


def defaults(recording: Recording, tape: Target, rng: Generator) -> None:
    for seed in (1, 2):
        for index in range(len(recording.instances)):
            tape.run(recording.space.default, str(index), seed, LONGEST_SECONDS)


def default_on_hard(recording: Recording, tape: Target, rng: Generator) -> None:
    """Every winner is judged against the default there, so its tail must be known too."""
    hardness = recording.hardness()
    for seed in (3, 4, 5):
        for index in np.argsort(hardness)[len(hardness) * 3 // 5 :]:
            tape.run(recording.space.default, str(index), seed, 10.0)


def spread(
    recording: Recording,
    tape: Target,
    rng: Generator,
    configs: Iterable[Config],
    *,
    thrift: float,
    slack: float,
) -> None:
    """Run each once, on an instance drawn with odds of hardness ** -thrift.

    The cap is about `slack` times the default's time. It varies, so that some runs show the tail.
    """
    hardness = np.array(recording.hardness())
    # Below this floor a run costs little more than its start, so nothing is saved.
    odds = np.maximum(hardness, 0.02) ** -thrift
    for config in configs:
        index = rng.choice(len(odds), p=odds / odds.sum())
        cap = np.clip(
            slack * rng.lognormal(0, 0.5) * hardness[index], SHORTEST_CAP, LONGEST_SECONDS
        )
        tape.run(config, str(index), int(rng.integers(1, SEEDS)), round(float(cap), 4))


def mutated(space: Space, config: Config, rng: Generator, share: float) -> Config:
    """With about this share of the parameters drawn anew."""
    return crossed(space, config, space.decode(space.sample(rng, 1)[0]), rng, share)


def crossed(space: Space, config: Config, donor: Config, rng: Generator, share: float) -> Config:
    taken = rng.random(len(space.names)) < share
    return space.decode(space.settle(np.where(taken, space.encode(donor), space.encode(config))))


def uniform(recording: Recording, tape: Target, rng: Generator, *, runs: int) -> None:
    configs = map(recording.space.decode, recording.space.sample(rng, runs))
    spread(recording, tape, rng, configs, thrift=1.4, slack=4)


def near_default(recording: Recording, tape: Target, rng: Generator, *, runs: int) -> None:
    space = recording.space
    shares = np.geomspace(2 / len(space.names), 0.5, runs)
    configs = (mutated(space, space.default, rng, share) for share in rng.permutation(shares))
    spread(recording, tape, rng, configs, thrift=1.1, slack=4)


def live_search(recording: Recording, tape: Target, rng: Generator, *, name: str) -> None:
    """One run of a configurator, on the easier instances."""
    hardness = np.array(recording.hardness())
    easier = np.argsort(hardness)[len(hardness) // 10 : len(hardness) * 2 // 5]
    Search(
        space=recording.space,
        instances=[Instance(str(index)) for index in easier],
        run=lambda config, instance, seed, cap: tape.run(config, instance, seed % SEEDS, cap),
        budget=Budget(runs=600),
        cutoff=round(4 * float(hardness[easier].max()), 3),
        initial=recording.space.default,
        seed=int(rng.integers(SEEDS)),
    ).complete(registry.configurator(name))


def around(space: Space, parents: Sequence[Config], rng: Generator) -> Config:
    """One of the parents: as it is, mutated, crossed with another, or part of the way back."""
    parent, other = (parents[index] for index in rng.integers(len(parents), size=2))
    match rng.integers(4):
        case 0:
            return parent
        case 1:
            return mutated(space, parent, rng, rng.uniform(0.03, 0.2))
        case 2:
            return crossed(space, parent, other, rng, 0.5)
    return crossed(space, parent, space.default, rng, rng.uniform(0.1, 0.9))


def climb(recording: Recording, tape: Target, rng: Generator, *, runs: int) -> None:
    """Take what has done best so far to harder instances."""
    hardness = recording.hardness()
    ratios, configs = defaultdict(list), {}
    for run in recording.runs():
        seconds = run.seconds if run.status is Status.SOLVED else 3 * max(run.cap, run.seconds)
        ratios[key := config_key(run.config)].append(np.log(seconds / hardness[run.instance]))
        configs[key] = run.config
    # As if each had also tied with the default three times, so that one lucky run is not enough.
    best = sorted(ratios, key=lambda key: sum(ratios[key]) / (len(ratios[key]) + 3))[:30]
    parents = [configs[key] for key in best]
    children = (around(recording.space, parents, rng) for _ in range(runs))
    spread(recording, tape, rng, children, thrift=0.5, slack=3)


OPENING = (
    Source("default", defaults),
    Source("uniform", partial(uniform, runs=900)),
    Source("near-default", partial(near_default, runs=1300)),
    *(
        Source(name, partial(live_search, name=name))
        for name in ("smac", "paramils", "iterated-race")
    ),
    Source("climb", partial(climb, runs=600)),
)
