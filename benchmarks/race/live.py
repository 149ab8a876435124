"""te-cri and te-pri on simulated live races: similar candidates, noisy runtimes, many workers.

python -m benchmarks.race.live [--draws 100]
"""

from __future__ import annotations

import argparse
import heapq
import math
from dataclasses import dataclass

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.race.loop import Race
from smac_racing.race.protocols import TE_CRI, TE_PRI, TE_SI, Validation
from smac_racing.race.replay import replay

CUTOFF = 30.0
RUN_OVERHEAD = 0.02  # seconds to start a wrapper
BATCH_LATENCY = 0.02
HARD_SIZE = 3.0


@dataclass
class Field:
    """Log-normal runtimes. Candidates differ by 15%, and by 8% more for each e-fold of size."""

    difficulty: Floats
    costs: Floats
    hard: Floats  # each candidate's expected runtime on harder instances

    @classmethod
    def draw(cls, candidates: int, instances: int, noise: float, seed: int) -> Field:
        rng = np.random.default_rng(seed)
        size = rng.uniform(0, 2, instances)
        level = rng.normal(rng.uniform(-1.5, 0.3), 0.15, (candidates, 1))
        slope = 1 + rng.normal(0, 0.08, (candidates, 1))
        runtimes = 0.3 * np.exp(
            level + slope * size + rng.normal(0, noise, (candidates, instances))
        )
        return cls(
            0.3 * np.exp(size + rng.normal(0, noise, instances)),
            np.where(runtimes < CUTOFF, runtimes, 10 * CUTOFF),
            np.exp(level + slope * HARD_SIZE).ravel(),
        )

    def race(self, validation: Validation) -> Race:
        return Race(validation, len(self.costs), self.difficulty, cutoff=CUTOFF)


class Workers:
    """A clock and some slots. Idle slots run ahead; a fallen candidate's runs are cancelled."""

    def __init__(self, count: int, runtimes: Floats, *, round_up: bool = False) -> None:
        self.count, self.runtimes, self.round_up = count, runtimes, round_up
        self.now = self.cpu_seconds = 0.0
        self.running: list[tuple[float, int, int, float]] = []
        self.answered: dict[tuple[int, int], float] = {}  # up to which cap

    def drive(self, race: Race, costs: Floats) -> Race:
        while (batch := race.ask()) is not None:
            self.cancel(set(race.eliminated))
            ahead = list(race.upcoming(2 * self.count)) if self.count > 1 else []
            if not all(map(self.knows, batch)):
                self.now += BATCH_LATENCY
            while not all(map(self.knows, batch)):
                self.fill([*batch, *ahead])
                end, candidate, instance, cap = heapq.heappop(self.running)
                self.now = max(self.now, end)
                solved = self.runtimes[candidate, instance] < cap
                self.answered[candidate, instance] = math.inf if solved else cap
            took = self.runtimes[batch.candidates, batch.instances]
            capped = (took >= batch.caps) & (batch.caps < CUTOFF)
            values = np.where(capped, batch.caps, costs[batch.candidates, batch.instances])
            race.tell(values, capped, np.minimum(took, batch.caps))
        self.cancel(set(range(len(costs))))
        return race

    def knows(self, run: tuple[int, int, float]) -> bool:
        return self.answered.get(run[:2], 0.0) >= run[2]

    def fill(self, runs: list[tuple[int, int, float]]) -> None:
        started = {run[1:3] for run in self.running}
        for candidate, instance, cap in runs:
            wanted = (candidate, instance) not in started and not self.knows(
                (candidate, instance, cap)
            )
            if wanted and len(self.running) < self.count:
                limit = math.ceil(cap) if self.round_up else cap
                seconds = min(self.runtimes[candidate, instance], limit) + RUN_OVERHEAD
                self.cpu_seconds += seconds
                heapq.heappush(self.running, (self.now + seconds, candidate, instance, cap))

    def cancel(self, candidates: set[int]) -> None:
        self.cpu_seconds -= sum(max(r[0] - self.now, 0) for r in self.running if r[1] in candidates)
        self.running = sorted(run for run in self.running if run[1] not in candidates)


def geometric_mean(rows: list[list[float]]) -> Floats:
    return np.asarray(np.exp(np.log(rows).mean(axis=0)), dtype=float)


def choices(draws: int) -> None:
    print("candidates instances noise | CPU of te-cri / te-pri, with caps rounded up")
    print("  | winner's hard runtime over the best candidate's: te-si, te-pri, te-cri, no race")
    for shape in (2, 10, 0.5), (3, 30, 0.7), (8, 20, 0.3), (25, 40, 0.5), (25, 100, 0.2):
        rows = []
        for seed in range(draws):
            field = Field.draw(*shape, seed)
            races = [replay(field.race(v), field.costs) for v in (TE_SI, TE_PRI, TE_CRI)]
            rounded = [Workers(1, np.minimum(field.costs, CUTOFF), round_up=True) for _ in "ab"]
            for workers, validation in zip(rounded, (TE_CRI, TE_PRI), strict=True):
                workers.drive(field.race(validation), field.costs)
            rows.append(
                [
                    races[2].spent_seconds / races[1].spent_seconds,
                    rounded[0].cpu_seconds / rounded[1].cpu_seconds,
                    *(field.hard[race.winner] / field.hard.min() for race in races),
                    field.hard[0] / field.hard.min(),
                ]
            )
        print(*shape, "|", *(f"{figure:.2f}" for figure in geometric_mean(rows)))


def parallelism(draws: int) -> None:
    print("protocol candidates workers | speedup over one worker, CPU over one worker's")
    for validation in TE_CRI, TE_PRI:
        for candidates in 4, 25:
            fields = [Field.draw(candidates, 40, 0.5, seed) for seed in range(draws)]
            figures = {}
            for count in 1, 2, 8, 64:
                pools = [Workers(count, np.minimum(field.costs, CUTOFF)) for field in fields]
                for pool, field in zip(pools, fields, strict=True):
                    pool.drive(field.race(validation), field.costs)
                figures[count] = geometric_mean([[pool.now, pool.cpu_seconds] for pool in pools])
                wall, cpu = figures[count] / figures[1]
                print(validation.name, candidates, count, f"| {1 / wall:.1f} {cpu:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    draws = parser.parse_args().draws
    choices(draws)
    parallelism(draws)


if __name__ == "__main__":
    main()
