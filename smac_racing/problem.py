"""What is tuned, whether it came from a scenario file or from Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.runs import Config, Instance
from smac_racing.space import Space


@dataclass(frozen=True)
class Features:
    """Instance features: a row of `values` per instance and a column per name."""

    names: tuple[str, ...]
    instances: tuple[str, ...]
    values: Floats

    @classmethod
    def of_rows(cls, rows: Mapping[Any, Sequence[float]]) -> Features:
        try:
            values = np.array(list(rows.values()), dtype=float).reshape(len(rows), -1)
        except ValueError as error:
            cause = f"every instance needs equally many numeric features: {error}"
            raise InputError(cause) from None
        names = tuple(f"feature {number + 1}" for number in range(values.shape[1]))
        return cls(names, tuple(map(str, rows)), values)

    def of(self, instances: Sequence[str]) -> Floats:
        """The rows of these instances. One that has none gets the features' means."""
        rows = {name: row for row, name in enumerate(self.instances)}
        padded = np.vstack([self.values, self.values.mean(axis=0)])
        return padded[[rows.get(name, -1) for name in instances]]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A space to search and the instances to judge it on."""

    space: Space
    training: tuple[Instance, ...]
    intermediate: tuple[Instance, ...] = ()  # empty: split off from the training set
    test: tuple[Instance, ...] = ()  # empty: hold out the hardest
    cutoff: float  # may be infinite
    objective: Objective = field(default_factory=Objective)
    deterministic: bool = False
    features: Features | None = None
    repetitions: bool = False  # the instances are only names for runs with different seeds
    initial: Config | None = None  # where searches start, if not at the default
    answer_tolerance: float = 1e-6  # relative, between reported optima

    def __post_init__(self) -> None:
        if not self.cutoff > 0:
            raise InputError(f"cutoff must be positive, not {self.cutoff}")

    def starting_at(self, initial: Config | None) -> Problem:
        config = None if initial is None else self.space.configuration(initial)
        return replace(self, initial=None if config == self.space.default else config)
