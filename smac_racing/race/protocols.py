"""The validation protocols: what each trains on, and how it selects."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from smac_racing.race.board import Board, Rule
from smac_racing.race.capped import CappedRule
from smac_racing.race.staged import FriedmanRule, PermutationRule, StagedRule

SetName = Literal["easy", "intermediate"]


@dataclass(frozen=True, kw_only=True)
class Validation:
    """A protocol. `rule` is called once for each race, with that race's board."""

    name: str
    rule: Callable[[Board], Rule]
    trains_on: SetName = "easy"
    selects_on: SetName = "intermediate"
    alpha: float = 0.1  # unless the user gives one; a rule that tests nothing ignores it
    summary: str = ""
    most_cutoffs: float = 1.0  # that a candidate can spend on one instance, for the plan's ceiling


TE_SE = Validation(
    name="te-se",
    rule=StagedRule,
    selects_on="easy",
    summary="every candidate on every easy instance",
)
TI_SI = Validation(
    name="ti-si",
    rule=StagedRule,
    trains_on="intermediate",
    summary="train on the intermediate instances, then every candidate on every one of them",
)
TE_SI = Validation(
    name="te-si", rule=StagedRule, summary="every candidate on every intermediate instance"
)
TE_FRI = Validation(name="te-fri", rule=FriedmanRule, alpha=0.01, summary="ordered F-race")
TE_PRI = Validation(name="te-pri", rule=PermutationRule, summary="ordered permutation race")
TE_CRI = Validation(
    name="te-cri",
    rule=CappedRule,
    summary="capped race that climbs quickly to the hardest instances",
    most_cutoffs=3.0,  # an instance is retried under caps that double
)
