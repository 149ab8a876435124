"""Check an arena against fresh live runs of tuned configurations on its test instances."""

from __future__ import annotations

from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks.arenas import results
from benchmarks.arenas.arena import PENALTY, SLOWDOWN, TEST_CUTOFF, Arena
from benchmarks.arenas.families import Family
from benchmarks.arenas.live import live_solver
from benchmarks.arenas.recorder import Tape
from benchmarks.arenas.recording import Recording, Run
from benchmarks.arenas.sources import SEEDS
from smac_racing import Config, InputError, Status
from smac_racing.runs import config_key

CONFIGURATIONS = 20
LEAST_CORRELATION = 0.6
CUTOFF = TEST_CUTOFF / SLOWDOWN


class Agreement(NamedTuple):
    runs: int
    correlation: float  # Spearman's, of the configurations' live and predicted PAR10
    if_exact: float  # its median if the live runs were the arena's own draws
    optimism: float  # the median of live over predicted PAR10


def tuned_configurations(folder: Path, arena: Arena, recording: Recording) -> list[Config]:
    """Stored winners that the recording lacks, from each tuner, setting and budget in turn."""
    groups = defaultdict(list)
    for file in sorted(folder.glob("results/*.jsonl")):
        for (setting, budget, _), tuning in sorted(results.read(file, arena.fingerprint).items()):
            groups[file, setting, budget].append(arena.space.configuration(tuning.changes))
    seen = {config_key(run.config) for shard in recording.shards for run in shard.runs}
    mixed = {config_key(c): c for turn in zip_longest(*groups.values()) for c in turn if c}
    fresh = [config for key, config in mixed.items() if key not in seen]
    if len(fresh) < CONFIGURATIONS:
        cause = f"has {len(fresh)} stored winners, and a check needs {CONFIGURATIONS}"
        raise InputError(cause, folder, remedy="Run the command `run` first")
    return fresh[:CONFIGURATIONS]


def _files(folder: Path, arena: Arena) -> list[Path]:
    return sorted(folder.glob(f"checks/{arena.fingerprint}-*.json.xz"))


def run_check(family: Family, folder: Path, instances: int) -> None:
    """Add a shard for each further test instance, on which all configurations run side by side."""
    arena, recording = Arena.load(folder), Recording(folder)
    files = _files(folder, arena)
    if len(files) >= instances:
        return
    if files:
        configs = [run.config for run in recording.read(files[0]).runs]
    else:
        configs = tuned_configurations(folder, arena, recording)
    # Any start of this order spreads over the test's range of hardness.
    places = np.argsort(np.arange(len(arena.test)) * (5**0.5 - 1) / 2 % 1).argsort()
    with live_solver(family, recording) as solver:
        for number in range(len(files), instances):
            instance, tape = (
                arena.test[places[number % len(places)]],
                Tape(solver, recording, "check"),
            )
            for config in configs:
                tape.run(config, instance, SEEDS + number, CUTOFF)
            file = folder / f"checks/{arena.fingerprint}-{number:03d}.json.xz"
            recording.write(file, tape.finish())


def agreement(folder: Path) -> Agreement | None:
    arena, recording = Arena.load(folder), Recording(folder)
    shards = [recording.on_one_scale(recording.read(file)) for file in _files(folder, arena)]
    if not shards:
        return None

    def drawn(run: Run, seed: int) -> float:
        outcome = arena.run(run.config, str(run.instance), seed, TEST_CUTOFF)
        return _cost(outcome.status, outcome.runtime)

    by_config = list(zip(*shards, strict=True))
    live = [np.mean([_cost(r.status, SLOWDOWN * r.seconds) for r in runs]) for runs in by_config]
    names = tuple(str(run.instance) for run in by_config[0])
    predicted = [arena.par10(runs[0].config, names) for runs in by_config]
    draws = [[np.mean([drawn(r, seed) for r in runs]) for runs in by_config] for seed in range(21)]
    return Agreement(
        runs=len(shards) * len(by_config),
        correlation=float(stats.spearmanr(live, predicted).statistic),
        if_exact=float(np.median([stats.spearmanr(each, predicted).statistic for each in draws])),
        optimism=float(np.median(np.divide(live, predicted))),
    )


def _cost(status: Status, seconds: float) -> float:
    return seconds if status is Status.SOLVED and seconds < TEST_CUTOFF else PENALTY * TEST_CUTOFF
