"""Step 3: race the candidates."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from smac_racing import registry
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import RunRequest
from smac_racing.job.calibrate import Plan
from smac_racing.job.configure import Candidate
from smac_racing.job.state import Job, Pair
from smac_racing.problem import DEFAULT_VALIDATION
from smac_racing.race.loop import BUDGET, Batch, Race
from smac_racing.race.protocols import Validation
from smac_racing.runs import Config
from smac_racing.store.journal import config_id

log = logging.getLogger(__name__)

FEWEST_STAGES = 20
NOBODY_LEFT = "every candidate gave a wrong answer"


@dataclass
class Selection:
    """How a race went, by the candidates' names."""

    winner: Candidate | None
    stopped: str
    stages: list[dict[str, Any]] = field(default_factory=list)
    costs: dict[str, list[float]] = field(default_factory=dict)  # by instance; NaN if not run

    @property
    def eliminated(self) -> dict[str, int]:
        return {name: stage["stage"] for stage in self.stages for name in stage["dropped"]}

    @property
    def doubts(self) -> list[str]:
        if self.stages or self.stopped != BUDGET:
            return []
        return ["The race's budget did not cover one stage, so the first candidate won untried."]


def drive(
    race: Race,
    evaluator: Evaluator,
    configs: Sequence[Config],
    pairs: Sequence[Pair],
    go_on: Callable[[], bool] = lambda: True,
) -> None:
    """Run a race with real runs, to its end or until `go_on`, asked after each batch, says no."""
    ids = [config_id(config) for config in configs]

    def requests(batch: Batch) -> list[RunRequest]:
        return [RunRequest(ids[who], *pairs[where], cap, configs[who]) for who, where, cap in batch]

    while (batch := race.ask()) is not None:
        costs = evaluator.costs(requests(batch), lambda limit: requests(race.upcoming(limit)))
        values, capped, _, seconds = zip(*costs, strict=True)
        race.tell(values, capped, seconds)
        if not go_on():
            return


@dataclass(kw_only=True)
class Selector:
    """Races candidates on `pairs`, where `difficulty` is the default's runtime on each."""

    evaluator: Evaluator
    validation: Validation
    pairs: Sequence[Pair]
    difficulty: Sequence[float]
    seed: int
    alpha: float | None = None
    budget_seconds: float | None = None
    on_stages: Callable[[list[dict[str, Any]]], None] | None = None

    def select(self, candidates: Sequence[Candidate]) -> Selection:
        """A wrong answer may have got rivals dropped, so the race restarts without its author.

        The runs so far are reused, and charged once.
        """
        wrong_answer, before = self.evaluator.answers.wrong_answer, self.evaluator.spent_seconds
        while candidates := [each for each in candidates if not wrong_answer(each.id)]:
            self.evaluator.spent_seconds = before
            selection = self._race(candidates)
            cheats = {each.name: found for each in candidates if (found := wrong_answer(each.id))}
            if not cheats:
                return selection
            for name, found in cheats.items():
                log.warning(f"{name} is disqualified: on {found.instance} {found.reason}")
        return Selection(None, NOBODY_LEFT)

    def _race(self, candidates: Sequence[Candidate]) -> Selection:
        race = Race(
            self.validation,
            len(candidates),
            self.difficulty,
            cutoff=self.evaluator.cutoff,
            objective=self.evaluator.objective,
            seed=self.seed,
            alpha=self.alpha,
            budget_seconds=math.inf if self.budget_seconds is None else self.budget_seconds,
        )
        ids = [candidate.id for candidate in candidates]
        stages: list[dict[str, Any]] = []

        def go_on() -> bool:
            for stage in race.stages[len(stages) :]:
                instance, seed = self.pairs[stage.instance]
                stages.append(
                    {
                        "stage": stage.number,
                        "instance": instance,
                        "seed": seed,
                        "leader": candidates[stage.leader].name,
                        "survivors": stage.survivors,
                        "dropped": {candidates[c].name: why for c, why in stage.dropped.items()},
                    }
                )
                log.info(stage_line(stages[-1]))
                if self.on_stages:
                    self.on_stages(stages)
            return self.evaluator.answers.wrong_answers().keys().isdisjoint(ids)

        drive(race, self.evaluator, [each.config for each in candidates], self.pairs, go_on)
        costs = dict(
            zip((each.name for each in candidates), race.board.costs.tolist(), strict=True)
        )
        return Selection(candidates[race.winner], race.stopped, stages, costs)


def preliminary_race(
    job: Job, plan: Plan, candidates: Sequence[Candidate], seconds: float, phase: str
) -> Selection:
    """A short race on the intermediate instances, before the one that selects."""
    pairs = job.pairs("select", plan.intermediate, FEWEST_STAGES)
    with job.evaluator(phase, plan.validation_cutoff) as evaluator:
        return Selector(
            evaluator=evaluator,
            validation=registry.validation(DEFAULT_VALIDATION),
            pairs=pairs,
            difficulty=plan.difficulty(pairs),
            seed=job.seed,
            budget_seconds=seconds,
        ).select(candidates)


def stage_line(stage: dict[str, Any]) -> str:
    fallen = ", ".join(f"{name} ({why})" for name, why in stage["dropped"].items())
    return (
        f"Stage {stage['stage']} on {stage['instance']}: {stage['leader']} leads, "
        f"{stage['survivors']} left" + (f"; dropped {fallen}" if fallen else "")
    )
