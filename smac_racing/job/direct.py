"""Races that store nothing: on a Python target, or on recorded runtimes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smac_racing.aclib.table import Table
from smac_racing.errors import InputError, JobError
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.evaluation.selection import race_candidates
from smac_racing.execution.workers.pool import InlinePool, RunContext
from smac_racing.job.conclude import PHASES
from smac_racing.job.result import DEFAULT, NOT_THE_DEFAULT, Result, recommend
from smac_racing.job.run import merged, race_validation
from smac_racing.job.state import derived_seed
from smac_racing.job.verdict import Terms, compare
from smac_racing.objective import Objective
from smac_racing.runs import Config, Outcome, Status
from smac_racing.settings import Settings


def race_directly(
    configs: Mapping[str, Config],
    difficulty: Mapping[str, float],
    evaluator: Evaluator,
    settings: Settings,
) -> Result:
    validation, seed = race_validation(settings), settings.seed or 0
    candidates = merged(configs)
    if not difficulty:
        raise InputError("a race needs at least one instance")
    pairs = [(name, derived_seed(seed, "select", name, 0)) for name in difficulty]
    race = validation, pairs, list(difficulty.values())
    terms: dict[str, Any] = {"alpha": settings.alpha, "budget_seconds": settings.validation_budget}
    selection = race_candidates(evaluator, candidates, *race, seed=seed, **terms)
    if selection.winner is None:
        raise JobError(selection.stopped)
    wrong_answers = {each.name: evaluator.answers.wrong_answer(each.id) for each in candidates}
    return Result(
        validation=validation.name,
        seed=seed,
        objective=evaluator.objective.name,
        winner=selection.winner.name,
        recommended=selection.winner.name,
        stopped=selection.stopped,
        candidates={each.name: each.config for each in candidates},
        origins={each.name: each.origins for each in candidates},
        eliminated=selection.eliminated,
        disqualified={name: found._asdict() for name, found in wrong_answers.items() if found},
        unsettled=sorted(evaluator.answers.unsettled),
        stages=selection.stages,
        cpu_seconds=dict.fromkeys(PHASES, 0.0) | {"select": evaluator.spent_seconds},
        notes=selection.doubts,
    )


@dataclass
class RecordedTarget:
    """Answers from a table; a configuration is `{"row": name}`."""

    table: Table

    def __post_init__(self) -> None:
        self._rows = {name: index for index, name in enumerate(self.table.rows)}
        self._columns = {name: index for index, name in enumerate(self.table.instances)}

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        runtime = self.table.runtimes.item(self._rows[config["row"]], self._columns[instance])
        if runtime < cutoff:
            return Outcome(Status.SOLVED, runtime)
        return Outcome(Status.TIMEOUT, cutoff)


def race_table(
    table: Table, default: str | None, *, cutoff: float, objective: Objective, settings: Settings
) -> Result:
    """The `default` row gives the order and is what the winner is judged against."""
    instances: Sequence[str] = table.instances
    order = np.zeros(len(instances))
    names = {row: row for row in table.rows if row != default}
    if default is not None:
        order = np.fmin(table.runtimes[row_number(table, default)], cutoff)
        names |= {DEFAULT: NOT_THE_DEFAULT} if DEFAULT in names else {}
    target = RecordedTarget(table)
    result = race_directly(
        {name: {"row": row} for row, name in names.items()},
        dict(zip(instances, order.tolist(), strict=True)),
        Evaluator(InlinePool(RunContext(target)), "select", objective=objective, cutoff=cutoff),
        settings,
    )
    if default is None:
        return result
    costs = {
        role: [
            objective.cost(target.run({"row": row}, name, 0, math.inf), cutoff, cutoff)
            for name in instances
        ]
        for role, row in (("default", default), ("winner", result.candidates[result.winner]["row"]))
    }
    terms = Terms(objective, cutoff, rivals=len(names))
    test = compare(costs, instances, result.seed, "race instances", terms)
    note = (
        "The verdict comes from the table that chose the winner. That flatters the winner, so the "
        "interval is widened for its rivals."
    )
    recommended = recommend(result.winner, test)
    notes = [*result.notes, note]
    return replace(
        result, test=test, recommended=recommended, default={"row": default}, notes=notes
    )


def row_number(table: Table, row: str) -> int:
    if row not in table.rows:
        remedy = f"Its rows begin with {', '.join(table.rows[:5])}"
        raise InputError(f"the table has no row named {row!r}", remedy=remedy)
    return table.rows.index(row)
