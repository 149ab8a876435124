"""A recorded solver as a target that answers at once, and the tasks that are set on it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.arenas.model import Encoder, Forecast, Model
from benchmarks.arenas.recording import Recording, digest
from smac_racing import Config, InputError, Outcome, Status
from smac_racing.space import Space

# An arena's seconds for each recorded one. The peers' slacks and roundings assume long runs.
SLOWDOWN = 100
TEST_CUTOFF = 10.0 * SLOWDOWN
PENALTY = 10
SETTINGS = ("three-sets", "one-list")
HARD_SHARE = 0.4
INTERMEDIATE_PERCENTILES = 12.5, 20
INTERMEDIATE_COUNT = 15
EASY_GAP = 3  # the paper's least ratio of an intermediate instance's time to an easy one's
HEADROOM = 5  # a list's cutoff, over the default's mean time on its hardest instance
BUDGET_RUNS = 1000


@dataclass(frozen=True)
class Task:
    """What a tuner is given. With one list, there are no `intermediate` instances."""

    training: tuple[str, ...]
    intermediate: tuple[str, ...]
    cutoff: float
    longest_cutoff: float  # for a tuner that runs both lists alike


class Arena:
    """Instances are named by their numbers. A run's outcome depends on its arguments alone."""

    def __init__(self, space: Space, model: Model, fingerprint: str = "") -> None:
        self.space, self.model, self.fingerprint = space, model, fingerprint
        self._encoder = Encoder(space)
        self._encoded = lru_cache(maxsize=4096)(self._encode)
        self._failure = Status.WRONG if model.fails_by_wrong_answer else Status.CRASHED

    @classmethod
    def load(cls, folder: Path) -> Arena:
        file = folder / "model.npz"
        if not file.exists():
            raise InputError("has no model yet", folder, remedy="Run the command `record`")
        return cls(Recording(folder).space, Model.load(file), digest(file.read_bytes()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Arena, (self.space, self.model, self.fingerprint)

    def _encode(self, items: tuple[tuple[str, Any], ...]) -> np.ndarray:
        return self._encoder(dict(items))

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        encoded = self._encoded(tuple(config.items()))
        forecast = self.model.forecast(encoded, int(instance))
        luck = blake2b(encoded.tobytes() + f"{instance} {seed}".encode(), digest_size=8).digest()
        residual = forecast.residuals[int.from_bytes(luck[:4]) % len(forecast.residuals)]
        seconds = SLOWDOWN * math.exp(forecast.log_seconds + float(residual))
        if seconds >= cutoff:
            return Outcome(Status.TIMEOUT, cutoff)
        failed = int.from_bytes(luck[4:]) / 2**32 < forecast.failure_chance
        return Outcome(self._failure if failed else Status.SOLVED, seconds)

    def forecast(self, config: Config, instance: str) -> Forecast:
        return self.model.forecast(self._encoded(tuple(config.items())), int(instance))

    def mean_cost(
        self, config: Config, instance: str, cutoff: float = TEST_CUTOFF, penalty: float = PENALTY
    ) -> float:
        """The expectation over all seeds, so that scoring adds no noise."""
        log_seconds, residuals, failure_chance = self.forecast(config, instance)
        seconds = SLOWDOWN * np.exp(np.minimum(log_seconds + residuals.astype(float), 50))
        cost = np.where(seconds < cutoff, seconds, penalty * cutoff).mean()
        return float(failure_chance * penalty * cutoff + (1 - failure_chance) * cost)

    def par10(self, config: Config, instances: tuple[str, ...] | None = None) -> float:
        """On the test instances, unless others are given."""
        return float(np.mean([self.mean_cost(config, name) for name in instances or self.test]))

    @cached_property
    def hardness(self) -> dict[str, float]:
        """The default's mean seconds on each instance, the easiest first."""
        names = map(str, range(len(self.model.instances)))
        means = {name: self.mean_cost(self.space.default, name, penalty=1) for name in names}
        return dict(sorted(means.items(), key=lambda item: item[1]))

    @cached_property
    def test(self) -> tuple[str, ...]:
        """Every second one of the hard instances."""
        ranked = list(self.hardness)
        return tuple(ranked[-round(HARD_SHARE * len(ranked)) :][1::2])

    def task(self, setting: str) -> Task:
        times = self.hardness
        offered = tuple(name for name in times if name not in self.test)
        if setting == "one-list":
            return Task(offered, (), self._cutoff(offered), self._cutoff(offered))
        # So narrow a band holds too few instances, so those nearest to its middle are taken.
        band = np.percentile([times[name] for name in self.test], INTERMEDIATE_PERCENTILES)
        middle = math.sqrt(band.prod())
        nearest = sorted(offered, key=lambda name: abs(math.log(times[name] / middle)))
        intermediate = tuple(name for name in offered if name in nearest[:INTERMEDIATE_COUNT])
        others = (name for name in offered if name not in intermediate)
        easy = tuple(name for name in others if times[name] <= middle / EASY_GAP)
        return Task(easy, intermediate, self._cutoff(easy), self._cutoff(intermediate))

    def _cutoff(self, names: tuple[str, ...]) -> float:
        longest = max(self.hardness[name] for name in names)
        return min(TEST_CUTOFF, float(math.ceil(HEADROOM * longest)))

    @cached_property
    def budget(self) -> float:
        """B, which is the same in both settings."""
        task = self.task("three-sets")
        times = [self.hardness[name] for name in task.training + task.intermediate]
        return BUDGET_RUNS * float(np.mean(times))
