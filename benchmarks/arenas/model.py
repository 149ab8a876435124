"""What an arena knows: the distribution of a run's time, by configuration and instance."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.arenas.recording import write_atomically
from benchmarks.arenas.trees import Trees
from smac_racing import Config
from smac_racing.space import Space

# A classifier never says zero, and under PAR10 a stray failure in a thousand runs would count.
LEAST_FAILURE_CHANCE = 0.1


class Forecast(NamedTuple):
    log_seconds: float
    residuals: np.ndarray  # equally likely, and added to `log_seconds`
    failure_chance: float


class Encoder:
    """A row for the trees: a column for each number or category, then the instance's columns."""

    def __init__(self, space: Space) -> None:
        self._space = space
        columns = [
            (column, choice)
            for column, parameter in enumerate(space.parameters)
            for choice in (
                range(len(parameter.choices))
                if parameter.kind == "categorical" and len(parameter.choices) > 2
                else [-1]
            )
        ]
        self._columns, self._choices = np.array(columns).T

    def __call__(self, config: Config) -> np.ndarray:
        # An inactive parameter counts as at its default: its parent's column tells the rest.
        vector = self._space.encode(config)
        entries = np.where(np.isnan(vector), self._space.defaults, vector)[self._columns]
        return np.where(self._choices < 0, entries, entries == self._choices).astype(np.float32)


@dataclass(frozen=True)
class Model:
    instances: np.ndarray  # a row each: the log of its typical seconds, then other traits
    location: Trees  # log seconds, less the instance's typical ones
    spread: Trees  # the size of the residual, which chooses between rows of `residuals`
    failure: Trees  # the log odds of a crash or a wrong answer
    spread_middles: np.ndarray  # of each row of `residuals`
    residuals: np.ndarray
    fails_by_wrong_answer: np.ndarray  # one flag: whether those outnumber the crashes
    recorded_runs: np.ndarray  # one number

    def forecast(self, encoded: np.ndarray, instance: int) -> Forecast:
        row = np.concatenate([encoded, self.instances[instance]])
        chance = 1 / (1 + math.exp(-self.failure.total(row))) if len(self.failure.roots) else 0.0
        return Forecast(
            float(self.instances[instance, 0]) + self.location.total(row),
            self._blend(self.spread.total(row)),
            chance if chance >= LEAST_FAILURE_CHANCE else 0.0,
        )

    def _blend(self, spread: float) -> np.ndarray:
        """Between two classes, so that an idle parameter cannot tip a run into a heavier tail."""
        middles = self.spread_middles
        place = float(np.interp(spread, middles, np.arange(len(middles))))
        below = int(place)
        above = self.residuals[min(below + 1, len(middles) - 1)]
        return self.residuals[below] + np.float32(place - below) * (above - self.residuals[below])

    def save(self, file: Path) -> None:
        arrays: dict[str, Any] = {}
        for name, value in vars(self).items():
            if isinstance(value, Trees):
                arrays |= {f"{name}.{part}": array for part, array in value._asdict().items()}
            else:
                arrays[name] = value
        np.savez_compressed(content := io.BytesIO(), **arrays)
        write_atomically(file, content.getvalue())

    @classmethod
    def load(cls, file: Path) -> Model:
        with np.load(file) as stored:
            arrays = {name: stored[name] for name in stored if "." not in name}
            trees = {
                name: Trees(*(stored[f"{name}.{part}"] for part in Trees._fields))
                for name in ("location", "spread", "failure")
            }
        return cls(**arrays, **trees)
