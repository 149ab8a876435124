"""The sets and cutoffs of a job."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from smac_racing.runs import Pair
from smac_racing.store.documents import PLAN, PlanFile, finite_or_none, or_infinite
from smac_racing.store.folder import Store


class InstanceSet(NamedTuple):
    name: str
    instances: Sequence[str]
    cutoff: float


@dataclass(frozen=True)
class Plan:
    easy: list[str]
    intermediate: list[str]
    test: list[str]
    test_source: str  # "test list", "held out", "race instances" or "training instances"
    runtimes: dict[str, float]  # the default's; the cutoff where it failed
    cutoff: float
    validation_cutoff: float
    test_cutoff: float
    test_pairs: list[Pair]

    @property
    def sets(self) -> dict[str, InstanceSet]:
        """Easy, intermediate and test, even if empty."""
        easy = InstanceSet("easy", self.easy, self.cutoff)
        middle = InstanceSet("intermediate", self.intermediate, self.validation_cutoff)
        test = InstanceSet("test", self.test, self.test_cutoff)
        return {each.name: each for each in (easy, middle, test)}

    def difficulty(self, pairs: Sequence[Pair]) -> list[float]:
        """An instance that was not calibrated counts as a typical one."""
        known = [self.runtimes[name] for name, _ in pairs if name in self.runtimes]
        typical = statistics.median(known) if known else 0.0
        return [self.runtimes.get(name, typical) for name, _ in pairs]

    def write(self, store: Store) -> None:
        content = {key: finite_or_none(value) for key, value in vars(self).items()}
        runtimes = {name: finite_or_none(time) for name, time in self.runtimes.items()}
        store.write(PLAN, cast("PlanFile", content | {"runtimes": runtimes}))

    @classmethod
    def read(cls, store: Store) -> Plan | None:
        if (stored := store.read(PLAN)) is None:
            return None
        content: dict[str, Any] = {name: dict(stored)[name] for name in PlanFile.__annotations__}
        content["runtimes"] = {name: or_infinite(t) for name, t in content["runtimes"].items()}
        content["test_pairs"] = list(map(tuple, content["test_pairs"]))
        return cls(**{key: or_infinite(value) for key, value in content.items()})
