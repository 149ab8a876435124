"""A candidate's stored runs beside the default's, instance by instance."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from smac_racing.analysis.stored import Costs, StoredJob
from smac_racing.job.plan import InstanceSet
from smac_racing.job.result import DEFAULT
from smac_racing.objective import Cost, Objective
from smac_racing.report.axes import number
from smac_racing.report.plot import Mark


class Mean(NamedTuple):
    """Of some runs. If any was capped, `cost` and `seconds` are lower bounds."""

    cost: float
    seconds: float
    runs: int
    solved: int
    capped: int

    @classmethod
    def of_runs(cls, runs: Collection[Cost]) -> Mean:
        costs, capped, solved, seconds, _ = zip(*runs, strict=True)
        return cls(fmean(costs), fmean(seconds), len(runs), sum(solved), sum(capped))

    @classmethod
    def of_instances(cls, means: Iterable[Mean]) -> Mean:
        costs, seconds, runs, solved, capped = zip(*means, strict=True)
        return cls(fmean(costs), fmean(seconds), sum(runs), sum(solved), sum(capped))

    @property
    def failed(self) -> int:
        return self.runs - self.solved - self.capped

    def __str__(self) -> str:
        return "≥ " * bool(self.capped) + number(self.cost, 4)


@dataclass(frozen=True)
class PairedMeans:
    """The default and a rival, on an instance or on several."""

    name: str
    default: Mean
    rival: Mean
    ratios: bool  # a gain is a speedup, not a difference

    @classmethod
    def over(cls, name: str, pairings: list[PairedMeans]) -> PairedMeans:
        default = Mean.of_instances(paired.default for paired in pairings)
        return cls(
            name,
            default,
            Mean.of_instances(paired.rival for paired in pairings),
            pairings[0].ratios,
        )

    @property
    def gain(self) -> float | None:
        """None if nothing is known of it."""
        if self.default.capped and self.rival.capped:
            return None
        if not self.ratios:
            return self.default.cost - self.rival.cost
        positive = self.default.cost > 0 and self.rival.cost > 0
        return self.default.cost / self.rival.cost if positive else None

    @property
    def least(self) -> float:
        """The gain is certainly no less."""
        return -math.inf if self.gain is None or self.rival.capped else self.gain

    @property
    def most(self) -> float:
        return math.inf if self.gain is None or self.default.capped else self.gain

    @property
    def gain_text(self) -> str:
        if self.gain is None:
            return "unknown"
        bound = "≤ " if self.rival.capped else "≥ " if self.default.capped else ""
        return bound + (f"{self.gain:,.2f}x" if self.ratios else number(self.gain, 4))

    @property
    def mark(self) -> Mark:
        if self.default.capped or self.rival.capped:
            return "bound"
        return "failed" if self.default.failed or self.rival.failed else "exact"


class Pairing:
    """Only instances that both have run are compared."""

    def __init__(self, job: StoredJob) -> None:
        self.job = job
        self.ratios = job.objective.has_ratios
        self.even = 1.0 if self.ratios else 0.0  # the gain of a tie
        self.gain_name = "Speedup" if self.ratios else "Cost saved"
        self._members = {name: set(each.instances) for name, each in job.sets.items()}
        self._default = {name: self.costs(DEFAULT, each) for name, each in job.sets.items()}
        self.winner: dict[str, list[PairedMeans]] = {
            name: pairings
            for name, each in job.sets.items()
            if job.winner is not None and (pairings := self.pairings(job.winner, each))
        }

    def costs(self, name: str, chosen: InstanceSet) -> Costs:
        """On the test set, the very runs that the verdict rests on."""
        job = self.job
        records = job.records_of.get(job.ids[name], [])
        if chosen.name == "test":
            records = [record for record in job.test_records if record.config_id == job.ids[name]]
        return job.costs(records, self._members[chosen.name], chosen.cutoff)

    def pairings(self, name: str, chosen: InstanceSet) -> list[PairedMeans]:
        default = self._default[chosen.name]
        return [
            PairedMeans(instance, _mean(default[instance]), _mean(seeds), self.ratios)
            for instance, seeds in sorted(self.costs(name, chosen).items())
            if instance in default
        ]


def _mean(seeds: dict[int, Cost]) -> Mean:
    return Mean.of_runs(seeds.values())


def cost_name(objective: Objective) -> str:
    return objective.label.format(penalty=objective.penalty)
