"""A race among named candidates, with real runs."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.race.loop import BUDGET, Race
from smac_racing.race.protocols import Validation
from smac_racing.runs import Config, Pair, RunKey, config_id
from smac_racing.store.documents import StageEntry

log = logging.getLogger(__name__)

NOBODY_LEFT = "every candidate gave a wrong answer"


@dataclass
class Candidate:
    name: str
    config: Config
    origins: list[dict[str, Any]] = field(default_factory=list)

    @property
    def id(self) -> str:
        return config_id(self.config)


@dataclass
class Selection:
    """How a race went, by the candidates' names."""

    winner: Candidate | None
    stopped: str
    stages: list[StageEntry] = field(default_factory=list)
    costs: dict[str, list[float]] = field(default_factory=dict)  # by instance; NaN if not run
    runs: list[tuple[Pair, float, bool]] = field(default_factory=list)  # the winner's: cap, failed

    @property
    def eliminated(self) -> dict[str, int]:
        return {name: stage["stage"] for stage in self.stages for name in stage["dropped"]}

    @property
    def doubts(self) -> list[str]:
        if self.stages or self.stopped != BUDGET:
            return []
        return ["The race's budget did not cover one stage, so the first candidate won untried."]


def race_candidates(
    evaluator: Evaluator,
    candidates: Sequence[Candidate],
    validation: Validation,
    pairs: Sequence[Pair],
    difficulty: Sequence[float],
    on_stages: Callable[[list[StageEntry]], None] = lambda stages: None,
    paid: dict[RunKey, float] | None = None,
    **terms: Any,
) -> Selection:
    """`difficulty` is the default's runtime on each pair, and `terms` are the rest of `Race`'s.

    A wrong answer may have got rivals dropped, so the race restarts without its author. The runs
    so far are reused, and charged once.
    """
    wrong_answer = evaluator.answers.wrong_answer
    terms |= {"cutoff": evaluator.cutoff, "objective": evaluator.objective}
    paid = {} if paid is None else paid
    while candidates := [each for each in candidates if not wrong_answer(each.id)]:
        race = Race(validation, len(candidates), difficulty, **terms)
        selection = _run(race, evaluator, candidates, pairs, on_stages, paid)
        wrong = {each.name: found for each in candidates if (found := wrong_answer(each.id))}
        if not wrong:
            return selection
        for name, found in wrong.items():
            log.warning(f"{name} is disqualified: on {found.instance} {found.reason}")
    return Selection(None, NOBODY_LEFT)


def _run(
    race: Race,
    evaluator: Evaluator,
    candidates: Sequence[Candidate],
    pairs: Sequence[Pair],
    on_stages: Callable[[list[StageEntry]], None],
    paid: dict[RunKey, float],
) -> Selection:
    names, ids = [each.name for each in candidates], [each.id for each in candidates]
    stages: list[StageEntry] = []

    def go_on() -> bool:
        for stage in race.stages[len(stages) :]:
            instance, seed = pairs[stage.instance]
            stages.append(
                {
                    "stage": stage.number,
                    "instance": instance,
                    "seed": seed,
                    "leader": names[stage.leader],
                    "survivors": stage.survivors,
                    "dropped": {names[number]: why for number, why in stage.dropped.items()},
                }
            )
            log.info(stage_line(stages[-1]))
            on_stages(stages)
        return evaluator.answers.wrong_answers().keys().isdisjoint(ids)

    evaluator.drive(race, [each.config for each in candidates], pairs, go_on, paid)
    board, cutoff, row = race.board, evaluator.cutoff, race.winner
    failure = evaluator.objective.failure(cutoff)
    own = zip(board.order, board.costs[row].tolist(), board.capped[row].tolist(), strict=True)
    runs = [
        (pairs[at], cost if capped else cutoff, capped or cost == failure)
        for at, cost, capped in own
        if not math.isnan(cost)
    ]
    costs = dict(zip(names, board.costs.tolist(), strict=True))
    return Selection(candidates[race.winner], race.stopped, stages, costs, runs)


def stage_line(stage: StageEntry) -> str:
    fallen = ", ".join(f"{name} ({why})" for name, why in stage["dropped"].items())
    return (
        f"Stage {stage['stage']} on {stage['instance']}: {stage['leader']} leads, "
        f"{stage['survivors']} left" + (f"; dropped {fallen}" if fallen else "")
    )
