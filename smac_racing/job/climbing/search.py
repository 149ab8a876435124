"""Runs a leg of the climb, and keeps its file. A finished one is read from that, never replayed."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from smac_racing.climb.evidence import Run
from smac_racing.climb.finalists import finalists
from smac_racing.climb.grid import Levels
from smac_racing.climb.search import Climb
from smac_racing.execution.workers.pool import HOST
from smac_racing.job.calibrate import names
from smac_racing.job.climbing.legs import Leg, earlier_runs, leg_budget
from smac_racing.job.climbing.rounds import Rounds
from smac_racing.job.cutoffs import timing_cutoff
from smac_racing.job.plan import Plan
from smac_racing.job.search_task import SAVE_SECONDS
from smac_racing.job.split import shuffled
from smac_racing.job.state import (
    Job,
    derived_seed,
    new_answer_checker,
    new_evaluator,
    stored_answers,
)
from smac_racing.objective import Cost
from smac_racing.runs import Incumbent, Pair, RunRequest
from smac_racing.store.documents import ClimbFile

log = logging.getLogger(__name__)

MOST_DOUBTED = 3  # instances, on which the winner and the default are then run
FEWEST_BETWEEN_STEPS = 1.1  # times the CPU spent, between two incumbents of the trajectory


def climb_leg(job: Job, plan: Plan, leg: Leg) -> ClimbFile:
    content = job.store.read(leg.file)
    job.progress.begin("configure", searches=[leg.file], done=content["done"] if content else 0.0)
    if content and content["finished"]:
        return content
    log.info("Climbing from easy instances to the hardest that the budget can afford")
    return _Searcher(job, plan, leg).complete()


class _Searcher:
    def __init__(self, job: Job, plan: Plan, leg: Leg) -> None:
        self._job, self._leg, problem = job, leg, job.problem
        self._thread_began, self._saved = time.thread_time(), 0.0
        held_out = set(plan.test if plan.test_source == "held out" else ())
        lists = [
            [name for name in shuffled(names(each), job.seed) if name not in held_out]
            for each in (problem.training, problem.intermediate)
        ]
        self._instances = instances = lists[0] + lists[1]
        self._numbers = {name: number for number, name in enumerate(instances)}
        cutoffs = np.array([problem.cutoff, timing_cutoff(problem, job.settings)])
        listed_in = np.repeat([0, 1], [len(each) for each in lists])
        self._climb = Climb(
            space=problem.space,
            start=problem.initial or problem.space.default,
            cutoffs=cutoffs[listed_in],
            lists=listed_in,
            seed_of=lambda number, lap: job.run_seed("climb", instances[number], lap),
            seed=derived_seed(job.seed, leg.name),
            startup_seconds=problem.objective.startup,
        )
        self._answers = new_answer_checker(problem, job.answers.reports())
        self._evaluator = new_evaluator(problem, job.pool, leg.scope, cutoffs.max(), self._answers)
        self._levels: dict[str, Levels] = {}  # of the configurations that have given answers
        self._refuted: set[str] = set()
        self._quickest: dict[str, tuple[float, Pair]] = {}
        self._trajectory: list[Incumbent] = []
        self._adopt()
        self._rounds = Rounds(
            climb=self._climb,
            evaluator=self._evaluator,
            instances=instances,
            budget=leg_budget(job, leg),
            parallel_runs=leg.entry["parallel_runs"],
            on_costs=self._tell,
        )

    def complete(self) -> ClimbFile:
        with self._evaluator:
            self._follow()
            self._rounds.complete()
        self._climb.settle()
        self._follow(last=True)
        return self._save(finished=True)

    def _adopt(self) -> None:
        runs, costs, objective = [], [], self._job.problem.objective
        for config, record in earlier_runs(self._job, self._leg):
            if (number := self._numbers.get(record.instance)) is not None:
                if record.config_id not in self._levels:
                    self._levels[record.config_id] = self._climb.grid.nearest(config)
                runs.append(Run(self._levels[record.config_id], number, record.seed, record.cap))
                costs.append(objective.cost(record.outcome, record.cap, self._evaluator.cutoff))
                self._answers.add_outcome(record.key, record.outcome)
        self._climb.adopt(runs, costs, self._newly_refuted())

    def _tell(
        self, runs: Sequence[Run], requests: Sequence[RunRequest], costs: Sequence[Cost]
    ) -> None:
        for run, request, cost in zip(runs, requests, costs, strict=True):
            self._levels[request.config_id] = run.levels
            if cost.solved:
                this = cost.runtime, request.key.pair
                self._quickest[request.instance] = min(
                    self._quickest.get(request.instance, this), this
                )
        self._climb.tell(runs, costs, self._newly_refuted())
        self._follow()

    def _newly_refuted(self) -> list[tuple[Levels, int]]:
        wrong = {k: why for k, why in self._answers.wrong_answers().items() if k in self._levels}
        new = [(key, why.instance) for key, why in wrong.items() if key not in self._refuted]
        self._refuted.update(wrong)
        return [(self._levels[k], self._numbers[name]) for k, name in new if name in self._numbers]

    def _follow(self, *, last: bool = False) -> None:
        """Keep the trajectory, whose last step is the present incumbent, and save it if due."""
        climb, steps, rounds = self._climb, self._trajectory, self._rounds
        [config] = climb.grid.configs(climb.incumbent[None])
        if (known := climb.ladder.known).any() and not (steps and steps[-1].config == config):
            seconds = self._job.cpu_seconds["configure"] + self._evaluator.spent_seconds
            if (
                len(steps) > 1
                and steps[-1].cpu_seconds < FEWEST_BETWEEN_STEPS * steps[-2].cpu_seconds
            ):
                steps.pop()
            cost = fmean(climb.ladder.typical_seconds[known].tolist())
            runs = self._leg.entry["earlier_runs"] + rounds.runs
            steps.append(Incumbent(config, cost, seconds, rounds.wall_seconds, runs))
        if not last and time.monotonic() - self._saved > SAVE_SECONDS[0]:
            self._save(finished=False)

    def _save(self, *, finished: bool) -> ClimbFile:
        rounds, evaluator = self._rounds, self._evaluator
        content: ClimbFile = {
            "name": self._leg.name,
            "configurator": "climb",
            "scope": self._leg.scope,
            "seed": self._climb.seed,
            "host": HOST,
            "finished": finished,
            "done": 1.0 if finished else rounds.progress,
            "updated": time.time(),
            "runs": rounds.runs,
            "cpu_seconds": evaluator.spent_seconds,
            "wall_seconds": rounds.wall_seconds,
            "exhausted": rounds.exhausted,
            "own_cpu_seconds": time.thread_time() - self._thread_began - evaluator.thread_seconds,
            "trajectory": [step._asdict() for step in self._trajectory],
        }
        if finished:
            self._add_findings(content)
        self._job.store.write(self._leg.file, content)
        self._saved = time.monotonic()
        return content

    def _add_findings(self, content: ClimbFile) -> None:
        climb, default = self._climb, self._job.problem.space.default
        content["finalists"] = found = finalists(climb)
        content["seconds"] = {
            name: [climb.ladder.charges.item(number), default_seconds]
            for number, (name, default_seconds) in enumerate(
                zip(self._instances, climb.default_seconds().tolist(), strict=True)
            )
            if climb.ladder.known[number]
        }
        # Runs may agree with each other on a wrong answer, which the model takes for a gain.
        doubted = self._quickest.keys() & self._answers.without_default()
        quick = sorted(self._quickest[name] for name in doubted)[:MOST_DOUBTED]
        content["quick_answers"] = [pair for _, pair in quick]
        content.update(stored_answers(self._answers, [default, *found.values()]))  # type: ignore[typeddict-item]
