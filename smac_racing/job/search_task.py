"""One configurator run, as a task beside its solvers."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from smac_racing import registry
from smac_racing.evaluation.answers import ReportedAnswer
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import HOST, InlinePool, RunContext
from smac_racing.job.state import new_answer_checker, stored_answers
from smac_racing.job.task import all_instances
from smac_racing.problem import Problem
from smac_racing.runs import Config, Outcome, Status
from smac_racing.search import Budget, Search
from smac_racing.store.journal import digest

SAVE_SECONDS = 2.0, 60.0  # the shortest and longest wait between two progress files


@dataclass(frozen=True, kw_only=True)
class SearchSpec:
    """All that decides a configurator run, besides the problem."""

    name: str  # such as "smac-2"
    configurator: str
    trains_on: str
    instances: Sequence[str]
    cutoff: float
    seed: int
    budget: Budget
    share: float = 1.0
    options: Mapping[str, str]
    reports: Sequence[ReportedAnswer]  # the default's answers

    @property
    def scope(self) -> str:
        return f"configure/{self.trains_on}-{self.name}"

    @property
    def file(self) -> str:
        terms = *map(float, astuple(self.budget)), self.share, self.cutoff
        variant = digest(repr((terms, sorted(self.options.items()))).encode())
        return f"trajectories/{self.trains_on}-{self.name}-{variant}.json"


def run_search(context: RunContext, spec: SearchSpec) -> dict[str, Any]:
    """Replay what the store has of this run, go on to its end, and return what its file holds."""
    try:
        return _Searcher(context, spec).complete()
    finally:
        context.journals.pop(spec.scope, None)


class _Searcher:
    def __init__(self, context: RunContext, spec: SearchSpec) -> None:
        problem: Problem = context.shared
        assert context.store is not None
        self._store, self._spec = context.store, spec
        self._answers = new_answer_checker(problem, spec.reports)
        self._evaluator = Evaluator(
            InlinePool(context),
            spec.scope,
            objective=problem.objective,
            cutoff=spec.cutoff,
            answers=self._answers,
            default=problem.space.default,
        )
        by_name = {instance.name: instance for instance in all_instances(problem)}
        self._search = Search(
            space=problem.space,
            instances=[by_name[name] for name in spec.instances],
            run=self._run,
            budget=spec.budget,
            cutoff=spec.cutoff,
            initial=problem.initial or problem.space.default,
            seed=spec.seed,
            objective=problem.objective,
            deterministic=problem.deterministic,
            features=problem.features.of(spec.instances) if problem.features else None,
            options=spec.options,
            folder=self._store.folder / "configurators" / f"{spec.trains_on}-{spec.name}",
            share=spec.share,
        )
        self._began = self._saved = time.monotonic()
        self._thread_began = time.thread_time()
        self._target_thread_seconds = 0.0

    def complete(self) -> dict[str, Any]:
        self._search.complete(registry.configurator(self._spec.configurator))
        return self._save(finished=True)

    def _run(self, config: Config, instance: str, seed: int, cap: float) -> Outcome:
        request = self._evaluator.request(config, instance, seed, cap)
        if self._answers.wrong_answer(request.config_id) and config != self._search.space.default:
            return Outcome(Status.WRONG, 0.0)
        replayed, began = self._evaluator.replayed_wall_seconds, time.thread_time()
        (outcome,) = self._evaluator.outcomes([request])
        self._target_thread_seconds += time.thread_time() - began
        self._search.started -= self._evaluator.replayed_wall_seconds - replayed
        now = time.monotonic()
        if now - self._saved > min(max(SAVE_SECONDS[0], (now - self._began) / 50), SAVE_SECONDS[1]):
            self._save(finished=False)
        return outcome

    def _save(self, *, finished: bool) -> dict[str, Any]:
        spec, search = self._spec, self._search
        content: dict[str, Any] = {
            "name": spec.name,
            "configurator": spec.configurator,
            "scope": spec.scope,
            "seed": spec.seed,
            "host": HOST,
            "finished": finished,
            "done": 1.0 if finished else min(1.0, search.progress / spec.share),
            "updated": time.time(),
            "runs": search.runs,
            "cpu_seconds": search.cpu_seconds,
            "own_cpu_seconds": time.thread_time()
            - self._thread_began
            - self._target_thread_seconds,
            "trajectory": [
                step._asdict() | {"cost": step.cost if math.isfinite(step.cost) else None}
                for step in search.trajectory
            ],
        }
        if finished:
            incumbents = [step.config for step in search.trajectory]
            content |= stored_answers(self._answers, [search.space.default, *incumbents])
        self._store.write(spec.file, content)
        self._saved = time.monotonic()
        return content
