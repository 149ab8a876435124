"""An open job: its folder, workers and answers, which the phases share."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from smac_racing.aclib.instances import known_answer
from smac_racing.evaluation.answers import AnswerChecker, ReportedAnswer, WrongAnswer
from smac_racing.evaluation.evaluator import Adjustment, Evaluator
from smac_racing.execution.workers.cluster import Workers, open_pool
from smac_racing.execution.workers.pool import Pool, RunContext, Slot
from smac_racing.execution.workers.safeguards import Safeguards
from smac_racing.job import fingerprint
from smac_racing.job.progress import Progress
from smac_racing.job.task import TuningTask, all_instances
from smac_racing.problem import Problem
from smac_racing.runs import Config, Instance, Pair, RunKey, config_id, digest
from smac_racing.search import DETERMINISTIC_SEED, SEED_LIMIT
from smac_racing.settings import Settings
from smac_racing.store.documents import (
    FEATURES,
    LEGS,
    REFINEMENTS,
    SOLVER,
    SPLIT,
    STARTS,
    TRAJECTORIES,
    CheckedAnswers,
)
from smac_racing.store.folder import Store

log = logging.getLogger(__name__)


def derived_seed(*labels: object) -> int:
    """A seed that depends on these labels alone."""
    return int(digest(repr(labels).encode()), 16) % (SEED_LIMIT - 1) + 1


def new_answer_checker(problem: Problem, reports: Iterable[ReportedAnswer] = ()) -> AnswerChecker:
    listed = ((each.name, known_answer(each)) for each in all_instances(problem))
    known = {name: answer for name, answer in listed if answer is not None}
    answers = AnswerChecker(config_id(problem.space.default), known, problem.answer_tolerance)
    for report in reports:
        answers.add(report)
    return answers


def new_evaluator(
    problem: Problem,
    pool: Pool,
    scope: str,
    cutoff: float,
    answers: AnswerChecker,
    adjust: Adjustment | None = None,
) -> Evaluator:
    terms: dict[str, Any] = {"objective": problem.objective, "default": problem.space.default}
    return Evaluator(pool, scope, cutoff=cutoff, answers=answers, adjust=adjust, **terms)


def stored_answers(answers: AnswerChecker, configs: Iterable[Config]) -> CheckedAnswers:
    """What a finished search stores of its own checker, with these configurations' answers."""
    return {
        "claims": answers.reports(map(config_id, configs)),
        "offences": {key: why._asdict() for key, why in answers.wrong_answers().items()},
        "unsettled": sorted(answers.unsettled),
    }


def adopt_answers(answers: AnswerChecker, content: CheckedAnswers) -> None:
    for report in content["claims"]:
        answers.add(ReportedAnswer(*report))
    for key, wrong_answer in content["offences"].items():
        answers.add_wrong(key, WrongAnswer(**wrong_answer))
    answers.unsettled.update(content["unsettled"])


class _PoolWithPreamble:
    """Whoever wants to start a task first asks which slots are idle."""

    def __init__(self, pool: Pool, action: Callable[[], None]) -> None:
        self._pool, self._actions = pool, [action]

    def idle(self) -> Sequence[Slot]:
        if self._actions:
            self._actions.pop()()
        return self._pool.idle()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)


@dataclass
class Job:
    task: TuningTask
    settings: Settings
    seed: int
    store: Store
    pool: Pool
    answers: AnswerChecker
    progress: Progress
    starts: list[float]  # when each command on this folder began, this one last
    notes: list[str] = field(default_factory=list)
    cpu_seconds: dict[str, float] = field(default_factory=dict)  # charged, by phase
    search_seconds: dict[str, float] = field(default_factory=dict)  # of that, by configurator run
    race_charges: dict[RunKey, float] = field(default_factory=dict)  # likewise, by run of a race
    quick_answers: list[Pair] = field(default_factory=list)  # that the climb has learnt from
    wasted_seconds: float = 0.0
    timing_doubt: str | None = None

    @property
    def problem(self) -> Problem:
        return self.task.problem

    @cached_property
    def instances(self) -> dict[str, Instance]:
        return {instance.name: instance for instance in all_instances(self.problem)}

    @property
    def repeatable(self) -> bool:
        """Whether a run costs the same on any day and any machine."""
        solver = self.store.read(SOLVER)
        return solver is not None and solver["repeatable_cost"] is not None

    def before_first_run(self, action: Callable[[], None]) -> None:
        self.pool = _PoolWithPreamble(self.pool, action)

    def note(self, text: str) -> None:
        """Tell the user now, and again in the result."""
        if text not in self.notes:
            self.notes.append(text)
            log.info(f"Note: {text}")

    def charge(self, phase: str, seconds: float) -> None:
        self.cpu_seconds[phase] = self.cpu_seconds.get(phase, 0.0) + seconds

    @contextmanager
    def evaluator(
        self, scope: str, cutoff: float, adjust: Adjustment | None = None
    ) -> Iterator[Evaluator]:
        """Its runs are stored under `scope`, and charged to the phase of that name."""
        with new_evaluator(
            self.problem, self.pool, scope, cutoff, self.answers, adjust
        ) as evaluator:
            if scope == "test" or (len(self.starts) > 1 and not self.repeatable):
                evaluator.starts = self.starts
            yield evaluator
        self.charge(scope, evaluator.spent_seconds)
        self.wasted_seconds += evaluator.scheduler.wasted_seconds

    def pairs(self, purpose: str, names: Sequence[str], at_least: int = 1) -> list[Pair]:
        """A seed for each instance; in rounds until there are enough, if seeds matter.

        The test takes every seed that the test list gives.
        """
        least = 1 if self.problem.deterministic else math.ceil(at_least / len(names))
        listed = {name: self._listed_seeds(purpose, name) for name in names}
        takes_all = purpose == "test" and not self.problem.deterministic
        turns = [
            (lap, name)
            for name in names
            for lap in range(max(least, len(listed[name]) if takes_all else 0))
        ]
        turns.sort(key=lambda turn: turn[0])
        return [(name, self._seed(purpose, name, lap, listed[name])) for lap, name in turns]

    def run_seed(self, purpose: str, name: str, lap: int) -> int:
        """The seed of an instance's turn, counted from 0."""
        return self._seed(purpose, name, lap, self._listed_seeds(purpose, name))

    def _listed_seeds(self, purpose: str, name: str) -> Sequence[int]:
        """Without a test list, the listed seeds have chosen the winner or the instances."""
        problem = self.problem
        used_up = purpose == "test" and not (problem.test or problem.deterministic)
        return () if used_up or name not in self.instances else self.instances[name].seeds

    def _seed(self, purpose: str, name: str, lap: int, listed: Sequence[int]) -> int:
        if lap < len(listed):
            return listed[lap]
        if self.problem.deterministic:
            return DETERMINISTIC_SEED
        return derived_seed(self.seed, purpose, name, lap)


def most_pairs(problem: Problem, instances: int, at_least: int) -> int:
    """The most that `Job.pairs` makes of up to so many instances, listed seeds aside."""
    repeated = max(instances, at_least - 1 + min(instances, at_least - 1))
    return instances if problem.deterministic else repeated


@contextmanager
def open_job(
    task: TuningTask, settings: Settings, folder: Path, workers: Workers, kind: str | None = None
) -> Iterator[Job]:
    """Lock the folder, refuse changed inputs and start the workers.

    A folder holds one `kind` of job, "run" or "race". With none, add runs to whichever is there.
    """
    store = Store(folder)
    store.refuse_foreign_files()  # before the lock adds a file of ours
    with store.locked():
        settings = fingerprint.resumed(task, settings, store, kind)
        if stored := fingerprint.stored_job(store):
            log.info(f"Continuing the job in {folder}; its stored runs are reused.")
        else:
            store.discard(SOLVER, STARTS, SPLIT, LEGS, TRAJECTORIES, REFINEMENTS, FEATURES)
        default_id = config_id(task.problem.space.default)
        context = RunContext(task.target, store, task.problem, default_id=default_id)
        parallel = task.command if workers.parallel else None
        execdir = parallel.solver.execdir if parallel else None
        context.safeguards = Safeguards(store, task.problem.space.default, execdir)
        with open_pool(workers, context, task.lacks()) as pool:
            settings = settings.on_slots(pool.size()) if settings.total_walltime else settings
            if settings.runs is None and settings.total_budget is None:
                slots = 0 if kind == "race" else pool.size()
                settings = replace(settings, runs=settings.usual_runs(slots))
            if kind or not stored:
                fingerprint.record_job(store, task, settings, kind)
            store.write(STARTS, starts := [*(store.read(STARTS) or ()), time.time()])
            answers, seed = new_answer_checker(task.problem), settings.seed or 0
            yield Job(task, settings, seed, store, pool, answers, Progress(store), starts)
