"""An open job: its folder, workers and answers, which the phases share."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from smac_racing.aclib.instances import known_answer
from smac_racing.evaluation.answers import AnswerChecker, ReportedAnswer, WrongAnswer
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.cluster import Workers, open_pool
from smac_racing.execution.workers.pool import Pool, RunContext
from smac_racing.job import fingerprint
from smac_racing.job.progress import Progress
from smac_racing.job.task import TuningTask, all_instances
from smac_racing.problem import Problem, Settings
from smac_racing.runs import Config, Instance
from smac_racing.search import DETERMINISTIC_SEED, SEED_LIMIT
from smac_racing.store.folder import Store
from smac_racing.store.journal import config_id, digest

log = logging.getLogger(__name__)

Pair = tuple[str, int]
"""An instance and a seed."""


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


def stored_answers(answers: AnswerChecker, configs: Iterable[Config]) -> dict[str, Any]:
    """What a finished search stores of its own checker, with these configurations' answers."""
    return {
        "claims": answers.reports(map(config_id, configs)),
        "offences": {
            key: wrong_answer._asdict() for key, wrong_answer in answers.wrong_answers().items()
        },
        "unsettled": sorted(answers.unsettled),
    }


def adopt_answers(answers: AnswerChecker, content: Mapping[str, Any]) -> None:
    for report in content["claims"]:
        answers.add(ReportedAnswer(*report))
    for key, wrong_answer in content["offences"].items():
        answers.add_wrong(key, WrongAnswer(**wrong_answer))
    answers.unsettled.update(content["unsettled"])


@dataclass
class Job:
    task: TuningTask
    settings: Settings
    seed: int
    store: Store
    pool: Pool
    answers: AnswerChecker
    progress: Progress
    notes: list[str] = field(default_factory=list)
    cpu_seconds: dict[str, float] = field(default_factory=dict)  # charged, by phase
    wasted_seconds: float = 0.0

    @property
    def problem(self) -> Problem:
        return self.task.problem

    @cached_property
    def instances(self) -> dict[str, Instance]:
        return {instance.name: instance for instance in all_instances(self.problem)}

    def note(self, text: str) -> None:
        """Tell the user now, and again in the result."""
        if text not in self.notes:
            self.notes.append(text)
            log.info(f"Note: {text}")

    def charge(self, phase: str, seconds: float) -> None:
        self.cpu_seconds[phase] = self.cpu_seconds.get(phase, 0.0) + seconds

    @contextmanager
    def evaluator(self, scope: str, cutoff: float) -> Iterator[Evaluator]:
        """A runner whose runs are stored under `scope` and charged to the phase of that name."""
        with Evaluator(
            self.pool,
            scope,
            objective=self.problem.objective,
            cutoff=cutoff,
            answers=self.answers,
            default=self.problem.space.default,
        ) as evaluator:
            yield evaluator
        self.charge(scope, evaluator.spent_seconds)
        self.wasted_seconds += evaluator.wasted_seconds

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
        if stored := fingerprint.stored_job(store) or {}:
            log.info(f"Continuing the job in {folder}; its stored runs are reused.")
        else:
            store.discard("split.json", "trajectories", "refinements", "features.npz")
        default_id = config_id(task.problem.space.default)
        context = RunContext(task.target, store, task.problem, default_id=default_id)
        with open_pool(workers, context, task.lacks()) as pool:
            seed, runs = settings.seed or 0, settings.runs
            if runs is None and settings.total_budget is None:
                runs = settings.usual_runs(0 if kind == "race" else pool.size())
            if kind or not stored:
                inputs = stored.get("inputs") or fingerprint.fingerprints(task, seed)
                files = {"inputs": inputs, "outputs": stored.get("outputs")}
                may_refine = stored.get("may_refine", not stored)
                facts = {"kind": kind, "seed": seed, "runs": runs, "may_refine": may_refine}
                fingerprint.record_job(store, task, **facts, **files)
            settings, answers = replace(settings, runs=runs), new_answer_checker(task.problem)
            yield Job(task, settings, seed, store, pool, answers, Progress(store))
