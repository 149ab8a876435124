"""The later shards of a recording: what tuners visit on the model that has been learnt so far."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.arenas import results, tuners
from benchmarks.arenas.arena import SETTINGS, Arena, Task
from benchmarks.arenas.fitting import fit
from benchmarks.arenas.recording import Recording
from benchmarks.arenas.sources import OPENING, SEEDS, Source, around, default_on_hard, spread
from smac_racing import Config, Target, registry

ROUNDS = (("ours", "paramils", "iterated-race"), ("irace", "smac"), ("tpe", "ours"))
RUNS, REPEATS = 1080, 4
VISITED_SHARE = 0.35  # the others are winners and their neighbours
DEFAULT_AGAIN = 13  # the number of a shard
DESCENTS, DESCENT_STEPS = 4, 400


def planned(number: int) -> Source:
    if number < len(OPENING):
        return OPENING[number]
    later = number - len(OPENING)
    if later < len(ROUNDS):
        return Source("guided-" + "+".join(ROUNDS[later]), partial(guided, names=ROUNDS[later]))
    if number == DEFAULT_AGAIN:
        return Source("default-on-hard", default_on_hard)
    return Source("winners", winners_repeated)


def guided(recording: Recording, tape: Target, rng: Generator, *, names: tuple[str, ...]) -> None:
    arena = Arena(recording.space, fit(recording, folds=2).model)
    winners, visited, each = [], [], round(VISITED_SHARE * RUNS / len(names))
    for name in names:
        meter = tuners.Meter(arena)
        winners.append(
            _tune(name, meter, arena.task(rng.choice(SETTINGS)), int(rng.integers(SEEDS)))
        )
        visited += [meter.visited[index] for index in rng.integers(len(meter.visited), size=each)]
    starts = [*winners, *[arena.space.default] * DESCENTS][:DESCENTS]
    winners += [descend(arena, start, arena.test[::4], rng) for start in starts]
    spread(recording, tape, rng, visited, thrift=0.8, slack=3)
    neighbours = (around(arena.space, winners, rng) for _ in range(RUNS - len(visited)))
    spread(recording, tape, rng, neighbours, thrift=0.3, slack=3)


def winners_repeated(recording: Recording, tape: Target, rng: Generator) -> None:
    """Several runs of each configuration tell a run's luck from the model's error."""
    arena = Arena(recording.space, fit(recording, folds=2).model)
    winners = [
        _tune("ours", tuners.Meter(arena), arena.task(setting), int(rng.integers(SEEDS)))
        for setting in SETTINGS
    ]
    winners += [
        arena.space.configuration(tuning.changes)
        for file in sorted(recording.folder.glob("results/*.jsonl"))
        for tuning in results.lines(file)
    ]
    starts = [arena.space.default, *(winners[k] for k in rng.integers(len(winners), size=7))]
    lists = arena.test[::4], arena.task("three-sets").intermediate[::3]
    optima = [descend(arena, start, lists[k % 2], rng) for k, start in enumerate(starts)]
    parents = winners + optima * (1 + len(winners) // len(optima))
    configs = [around(arena.space, parents, rng) for _ in range(RUNS // REPEATS)]
    spread(recording, tape, rng, np.repeat(configs, REPEATS), thrift=0.2, slack=4)


def _tune(name: str, meter: tuners.Meter, task: Task, seed: int) -> Config:
    seconds = meter.arena.budget
    if name in ("ours", "irace"):
        tune = tuners.ours if name == "ours" else tuners.irace_once
        return tune(meter, task, seconds, seed).config
    search = (
        tuners.anytime_peer(name, {}) if name in tuners.ANYTIME else registry.configurator(name)
    )
    return next(tuners.anytime(search, meter, task, [seconds], seed)).config


def descend(
    arena: Arena,
    config: Config,
    instances: tuple[str, ...],
    rng: Generator,
    steps: int = DESCENT_STEPS,
) -> Config:
    """Local search with perfect knowledge: where a better tuner than any of today's would go."""
    space, cost = arena.space, arena.par10(config, instances)
    untried: list[object] = []
    for _ in range(steps):
        untried = untried or list(space.neighbours(space.encode(config), rng))
        neighbour = space.decode(untried.pop())
        if (other := arena.par10(neighbour, instances)) < cost:
            config, cost, untried = neighbour, other, []
    return config
