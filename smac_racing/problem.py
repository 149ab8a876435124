"""What is tuned, and how, whether it came from a scenario file or from Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.runs import Config, Instance
from smac_racing.search import Budget

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from smac_racing.space import Space

DEFAULT_VALIDATION = "te-cri"


@dataclass(frozen=True)
class Features:
    """Instance features: a row of `values` per instance and a column per name."""

    names: tuple[str, ...]
    instances: tuple[str, ...]
    values: NDArray[np.float64]

    def of(self, instances: Sequence[str]) -> NDArray[np.float64]:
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
    initial: Config | None = None  # where searches start, if not at the default
    answer_tolerance: float = 1e-6  # relative, between reported optima

    def __post_init__(self) -> None:
        _require_positive(cutoff=self.cutoff)

    def starting_at(self, initial: Config | None) -> Problem:
        config = None if initial is None else self.space.configuration(initial)
        return replace(self, initial=None if config == self.space.default else config)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a job spends its CPU. `None` leaves the choice to the job."""

    validation: str | None = None  # a protocol's name, or SMAC2's "true" or "false"
    alpha: float | None = None
    configurators: tuple[str, ...] = ("smac",)
    options: Mapping[str, str] = field(default_factory=dict)  # for configurators
    runs: int | None = None
    seed: int | None = None
    budget: Budget = field(default_factory=Budget)  # of each configurator run
    total_budget: float | None = None  # CPU seconds of the whole job
    validation_cutoff: float | None = None
    test_cutoff: float | None = None
    validation_budget: float | None = None  # CPU seconds
    earlier_incumbents: bool = True
    interleave: bool | None = None
    refine: bool | None = None

    def __post_init__(self) -> None:
        _require_positive(
            runs=self.runs,
            total_budget=self.total_budget,
            validation_cutoff=self.validation_cutoff,
            test_cutoff=self.test_cutoff,
            budget=min(self.budget.cpu_seconds, self.budget.wall_seconds, self.budget.runs),
        )
        if self.seed is not None and self.seed < 0:
            raise InputError(f"the seed must not be negative, not {self.seed}")
        if self.alpha is not None and not 0 < self.alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha}")

    def refines(self, objective: Objective) -> bool:
        """Unasked, only where the split of the CPU is ours and no paper's protocol is named."""
        if self.refine is not None:
            return self.refine
        ours = self.validation in (None, DEFAULT_VALIDATION) and self.total_budget is not None
        return ours and objective.cappable

    def usual_runs(self, slots: int) -> int:
        """The number of configurator runs where none is stated."""
        return max(2, slots, len(self.configurators))


def _require_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not number > 0:
            raise InputError(f"{name} must be positive, not {number}")
