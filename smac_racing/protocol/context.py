"""An open job: its folder, workers and referee, which the phases share."""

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
from smac_racing.execution.cluster import Workers, open_pool
from smac_racing.execution.journal import config_id, digest
from smac_racing.execution.pool import Pool, Station
from smac_racing.execution.referee import Claim, Offence, Referee
from smac_racing.execution.runner import Runner
from smac_racing.execution.store import Store
from smac_racing.problem import Problem, Settings
from smac_racing.protocol import identity
from smac_racing.protocol.progress import Progress
from smac_racing.protocol.subject import Subject, all_instances
from smac_racing.runs import Config, Instance
from smac_racing.search import DETERMINISTIC_SEED, SEED_LIMIT

log = logging.getLogger(__name__)

Pair = tuple[str, int]
"""An instance and a seed."""


def derived_seed(*labels: object) -> int:
    """A seed that depends on these labels alone."""
    return int(digest(repr(labels).encode()), 16) % (SEED_LIMIT - 1) + 1


def new_referee(problem: Problem, claims: Iterable[Claim] = ()) -> Referee:
    answers = ((each.name, known_answer(each)) for each in all_instances(problem))
    known = {name: answer for name, answer in answers if answer is not None}
    referee = Referee(config_id(problem.space.default), known, problem.answer_tolerance)
    for claim in claims:
        referee.hear(claim)
    return referee


def rulings(referee: Referee, witnesses: Iterable[Config]) -> dict[str, Any]:
    """What a finished search stores of its own referee, with the claims of these configurations."""
    return {
        "claims": referee.claims(map(config_id, witnesses)),
        "offences": {key: offence._asdict() for key, offence in referee.offenders().items()},
        "unsettled": sorted(referee.unsettled),
    }


def adopt_rulings(referee: Referee, content: Mapping[str, Any]) -> None:
    for claim in content["claims"]:
        referee.hear(Claim(*claim))
    for key, offence in content["offences"].items():
        referee.convict(key, Offence(**offence))
    referee.unsettled.update(content["unsettled"])


@dataclass
class Job:
    subject: Subject
    settings: Settings
    seed: int
    store: Store
    pool: Pool
    referee: Referee
    progress: Progress
    notes: list[str] = field(default_factory=list)
    cpu_seconds: dict[str, float] = field(default_factory=dict)  # charged, by phase
    wasted_seconds: float = 0.0

    @property
    def problem(self) -> Problem:
        return self.subject.problem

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
    def runner(self, scope: str, cutoff: float) -> Iterator[Runner]:
        """A runner whose runs are stored under `scope` and charged to the phase of that name."""
        with Runner(
            self.pool,
            scope,
            objective=self.problem.objective,
            cutoff=cutoff,
            referee=self.referee,
            default=self.problem.space.default,
        ) as runner:
            yield runner
        self.charge(scope, runner.spent_seconds)
        self.wasted_seconds += runner.wasted_seconds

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
    subject: Subject, settings: Settings, folder: Path, workers: Workers, kind: str | None = None
) -> Iterator[Job]:
    """Lock the folder, refuse changed inputs and start the workers.

    A folder holds one `kind` of job, "run" or "race". With none, add runs to whichever is there.
    """
    store = Store(folder)
    store.refuse_foreign_files()  # before the lock adds a file of ours
    with store.locked():
        settings = identity.resumed(subject, settings, store, kind)
        if stored := identity.stored_job(store) or {}:
            log.info(f"Continuing the job in {folder}; its stored runs are reused.")
        else:
            store.discard("split.json", "trajectories", "refinements", "features.npz")
        default_id = config_id(subject.problem.space.default)
        station = Station(subject.target, store, subject.problem, default_id=default_id)
        with open_pool(workers, station, subject.lacks()) as pool:
            seed, runs = settings.seed or 0, settings.runs
            if runs is None and settings.total_budget is None:
                runs = settings.usual_runs(0 if kind == "race" else pool.size())
            if kind or not stored:
                inputs = stored.get("inputs") or identity.fingerprints(subject, seed)
                files = {"inputs": inputs, "outputs": stored.get("outputs")}
                may_refine = stored.get("may_refine", not stored)
                facts = {"kind": kind, "seed": seed, "runs": runs, "may_refine": may_refine}
                identity.record_job(store, subject, **facts, **files)
            settings, referee = replace(settings, runs=runs), new_referee(subject.problem)
            yield Job(subject, settings, seed, store, pool, referee, Progress(store))
