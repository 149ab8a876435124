"""What each arena is made of, and how much there is to gain on it."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.arenas.arena import SLOWDOWN, Arena
from benchmarks.arenas.guided import descend
from benchmarks.arenas.recording import Recording
from smac_racing import Status

HEADER = (
    "Arena",
    "Parameters",
    "Runs",
    "Capped",
    "Failed",
    "Default's real seconds",
    "Easy, intermediate, test",
    "B",
    "Default's PAR10",
    "Best on easy",
    "Best on test",
)
DESCENT_STEPS = 2000


def description(folder: Path) -> list[object]:
    """The last two are the test PAR10 of local searches with perfect knowledge of those sets."""
    arena, runs = Arena.load(folder), Recording(folder).runs()
    endings, task = Counter(run.status for run in runs), arena.task("three-sets")
    failed = len(runs) - endings[Status.SOLVED] - endings[Status.TIMEOUT]
    times = [seconds / SLOWDOWN for seconds in arena.hardness.values()]
    best = [
        descend(arena, arena.space.default, names, np.random.default_rng(0), DESCENT_STEPS)
        for names in (task.training, arena.test)
    ]
    return [
        folder.name,
        len(arena.space.names),
        len(runs),
        f"{endings[Status.TIMEOUT] / len(runs):.0%}",
        f"{failed / len(runs):.1%}",
        f"{times[0]:.2g} to {times[-1]:.2g}",
        f"{len(task.training)}, {len(task.intermediate)}, {len(arena.test)}",
        f"{arena.budget:.0f}",
        *(f"{arena.par10(config):.3g}" for config in (arena.space.default, *best)),
    ]
