"""A job as its folder shows it, finished or not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from smac_racing.evaluation.pairing import unpaired
from smac_racing.job.plan import InstanceSet, Plan
from smac_racing.job.progress import searches_of
from smac_racing.job.result import DEFAULT, Result
from smac_racing.objective import Cost, Objective
from smac_racing.runs import Config, RunRequest, Status, config_id
from smac_racing.space import Space
from smac_racing.store.documents import STARTS, STATUS, JobFile, PhaseFacts, SearchFile, StageEntry
from smac_racing.store.folder import Store
from smac_racing.store.journal import Record

Costs = dict[str, dict[int, Cost]]
"""One configuration's runs, by instance and seed."""


class StoredJob:
    """Reads what the latest command on a folder has left. It starts no solver."""

    def __init__(self, folder: Path) -> None:
        self.store = Store.open(folder)
        self.facts = cast("JobFile", self.store.job())
        self.status = self.store.read(STATUS) or PhaseFacts()
        self.plan = Plan.read(self.store)
        stated = (self.facts["objective"] | {"startup_seconds": None}).items()  # shown nowhere
        self.objective = Objective(**{key: value for key, value in stated if value is not None})
        result = Result.read(self.store)
        finished = self.status.get("phase") == "finished"
        self.result = result if finished else None
        self.earlier_result = None if finished else result  # of a command with other settings

    @cached_property
    def space(self) -> Space:
        return Space.from_json(self.facts["space"])

    @cached_property
    def searches(self) -> list[SearchFile]:
        return searches_of(self.store)

    @cached_property
    def stages(self) -> list[StageEntry]:
        return self.result.stages if self.result else self.status.get("stages", [])

    @cached_property
    def candidates(self) -> dict[str, Config]:
        return self.result.candidates if self.result else self.status.get("candidates", {})

    @cached_property
    def winner(self) -> str | None:
        """The race's leader while there is no result; None if only the default is there."""
        if self.result:
            found = self.candidates[self.result.winner] != self.facts["default"]
            return self.result.winner if found else None
        if self.stages:
            return str(self.stages[-1]["leader"])
        return next(iter(self.candidates)) if len(self.candidates) == 1 else None

    @cached_property
    def ids(self) -> dict[str, str]:
        """The configuration id of the default and of each candidate."""
        named = self.candidates | {DEFAULT: self.facts["default"]}
        return {name: config_id(config) for name, config in named.items()}

    @cached_property
    def wrong_answers(self) -> dict[str, dict[str, Any]]:
        """Why configurations were disqualified, by id."""
        found = {
            key: why for each in self.searches for key, why in each.get("offences", {}).items()
        }
        ruled = self.result.disqualified if self.result else found
        return {self.ids.get(name, name): why for name, why in ruled.items()}

    @cached_property
    def sets(self) -> dict[str, InstanceSet]:
        """Those of easy, intermediate and test that have instances."""
        sets = self.plan.sets if self.plan else {}
        return {name: each for name, each in sets.items() if each.instances}

    @cached_property
    def raced_set(self) -> InstanceSet | None:
        pairs = self.status.get("pairs")
        return self._set_with(pairs[0][0]) if pairs else None

    @cached_property
    def trained_set(self) -> InstanceSet | None:
        if self.plan and any(search["configurator"] == "climb" for search in self.searches):
            names = list(dict.fromkeys(self.plan.easy + self.plan.intermediate))
            return InstanceSet("training", names, self.plan.validation_cutoff)
        scopes = {search["scope"] for search in self.searches}
        first = next((record for record in self.records if record.scope in scopes), None)
        return self._set_with(first.instance) if first else None

    def _set_with(self, instance: str) -> InstanceSet | None:
        return next((each for each in self.sets.values() if instance in each.instances), None)

    @cached_property
    def records(self) -> list[Record]:
        """Every stored run, oldest first."""
        return sorted(self.store.records(), key=lambda record: record.ended)

    @cached_property
    def records_of(self) -> dict[str, list[Record]]:
        grouped = defaultdict(list)
        for record in self.records:
            grouped[record.config_id].append(record)
        return grouped

    @cached_property
    def test_records(self) -> list[Record]:
        """The runs that the verdict rests on."""
        if self.plan is None:
            return []
        pairs, cutoff = set(self.plan.test_pairs), self.plan.test_cutoff
        records = [each for each in self.records if each.scope == "test" and each.key.pair in pairs]
        rivals = {self.ids[DEFAULT], self.ids[self.winner or DEFAULT]}
        rivals |= {config_id(self.facts["initial"])} if self.facts["initial"] else set()
        requests = [RunRequest(key, *pair, cutoff, {}) for pair in pairs for key in rivals]
        starts = self.store.read(STARTS) or ()
        left_out = set(map(id, unpaired(records, requests, starts, self.objective)))
        return [record for record in records if id(record) not in left_out]

    def costs(self, records: Iterable[Record], instances: Collection[str], cutoff: float) -> Costs:
        """Score one configuration's runs. Of repeats, the first exact one or the highest bound."""
        costs: Costs = {}
        for record in records:
            if record.instance in instances and (cost := self._cost(record, cutoff)):
                seeds = costs.setdefault(record.instance, {})
                known = seeds.get(record.seed)
                if known is None or (known.capped and (not cost.capped or cost > known)):
                    seeds[record.seed] = cost
        return costs

    def _cost(self, record: Record, cutoff: float) -> Cost | None:
        """None for a run that says nothing about its cost under this cutoff."""
        outcome, objective = record.outcome, self.objective
        cut_short = record.cap < cutoff and outcome.status is not Status.SOLVED
        if record.cap != cutoff and (
            objective.depends_on_cutoff or (cut_short and not objective.cappable)
        ):
            return None
        if self.wrong_answers.get(record.config_id, {}).get("instance") == record.instance:
            outcome = replace(outcome, status=Status.WRONG)
        return self.objective.cost(outcome, min(record.cap, cutoff), cutoff)
