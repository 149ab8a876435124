"""Do the tunings that are not stored yet, and score all that are."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tqdm import tqdm

from benchmarks.arenas import results
from benchmarks.arenas.arena import Arena
from benchmarks.arenas.entrants import Entrant
from benchmarks.arenas.tuners import ANYTIME
from benchmarks.arenas.worker import Order
from smac_racing import JobError

SLOW_PEERS = {"smac3": 5, "tpe": 5}  # and their seeds


class Score(NamedTuple):
    tuner: str
    arena: str
    setting: str
    budget: float
    seed: int
    par10: float
    default_par10: float
    spent: float


@dataclass(frozen=True, kw_only=True)
class Contest:
    arenas: Mapping[Path, Arena]  # by folder
    settings: Sequence[str]
    budgets: Sequence[float]
    seeds: int
    scratch: Path  # for the results that are not kept with the recordings

    def seeds_of(self, entrant: Entrant) -> range:
        return range(min(self.seeds, SLOW_PEERS.get(entrant.name, self.seeds)))

    def missing(self, entrant: Entrant) -> list[Order]:
        """Seed by seed, so that an interrupted contest covers all arenas alike."""
        orders = []
        for folder, arena in self.arenas.items():
            file = entrant.results_file(folder, self.scratch).absolute()
            stored = results.read(file, arena.fingerprint)
            for setting, seed in product(self.settings, self.seeds_of(entrant)):
                lacking = [each for each in self.budgets if (setting, each, seed) not in stored]
                groups = [lacking] if entrant.tuner in ANYTIME else [[each] for each in lacking]
                head = entrant.tuner, entrant.arguments, str(folder.absolute()), setting
                orders += [Order(*head, group, seed, str(file)) for group in groups if group]
        return sorted(orders, key=lambda order: order.seed)

    def complete(self, entrant: Entrant, workers: int) -> None:
        if not (orders := self.missing(entrant)):
            return
        queue: SimpleQueue[Order] = SimpleQueue()
        for order in orders:
            queue.put(order)
        with (
            TemporaryDirectory(prefix="entrant-") as folder,
            tqdm(total=len(orders), desc=entrant.name, unit="tuning", mininterval=5) as progress,
            ThreadPoolExecutor(workers) as pool,
        ):
            entrant.export(Path(folder))
            for served in [pool.submit(_serve, queue, folder, progress) for _ in range(workers)]:
                served.result()

    def scores(self, entrant: Entrant) -> Iterator[Score]:
        for folder, arena in self.arenas.items():
            stored = results.read(entrant.results_file(folder, self.scratch), arena.fingerprint)
            default = arena.par10(arena.space.default)
            for key in product(self.settings, self.budgets, range(self.seeds)):
                if tuning := stored.get(key):
                    par10 = arena.par10(arena.space.configuration(tuning.changes))
                    yield Score(entrant.name, folder.name, *key, par10, default, tuning.spent)


def _serve(queue: SimpleQueue[Order], folder: str, progress: tqdm) -> None:
    environment = {"PYTHONPATH": f"{folder}/plugins", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.arenas.worker"],
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as worker:
        assert worker.stdin and worker.stdout
        while True:
            try:
                order = queue.get_nowait()
            except Empty:
                return
            print(json.dumps(order), file=worker.stdin, flush=True)
            if not worker.stdout.readline():
                where = f"{Path(order.arena).name}, {order.setting}, seed {order.seed}"
                raise JobError(f"{order.tuner} failed on {where}; its message is above")
            progress.update()
