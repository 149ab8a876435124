"""One configurator run, as a task beside its solvers."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace

from smac_racing import registry
from smac_racing.evaluation.answers import ReportedAnswer
from smac_racing.evaluation.evaluator import Adjustment
from smac_racing.execution.workers.pool import HOST, InlinePool, RunContext
from smac_racing.job.fingerprint import restored
from smac_racing.job.state import new_answer_checker, new_evaluator, stored_answers
from smac_racing.job.task import all_instances
from smac_racing.objective import Objective
from smac_racing.problem import Problem
from smac_racing.runs import Incumbent, digest
from smac_racing.search import Search
from smac_racing.settings import Budget
from smac_racing.space.space import Space
from smac_racing.store.documents import (
    TRAJECTORIES,
    Document,
    SearchFile,
    finite_or_none,
    or_infinite,
)

SAVE_SECONDS = 2.0, 60.0  # the shortest and longest wait between two progress files


@dataclass(frozen=True, kw_only=True)
class SearchSpec:
    """All that decides a configurator run, besides the problem."""

    name: str  # such as "smac-2"; a job has one run of a name on each set
    configurator: str
    trains_on: str
    instances: Sequence[str]
    cutoff: float
    seed: int
    budget: Budget
    share: float = 1.0
    options: Mapping[str, str]
    reports: Sequence[ReportedAnswer]  # the default's answers
    objective: Objective  # with the start-up that the job has measured
    keeps_budget: bool
    adjust: Adjustment | None = None

    @property
    def scope(self) -> str:
        return f"configure/{self.trains_on}-{self.name}"

    @property
    def file(self) -> Document[SearchFile]:
        terms = *map(float, astuple(self.budget)), self.share, self.cutoff
        variant = digest(repr((terms, sorted(self.options.items()))).encode())
        return Document[SearchFile](f"{TRAJECTORIES}/{self.trains_on}-{self.name}-{variant}.json")


def trained_on(content: SearchFile) -> str:
    return content["scope"].removeprefix("configure/").removesuffix(f"-{content['name']}")


def stored_trajectory(space: Space, content: SearchFile) -> list[Incumbent]:
    steps = (Incumbent(**step) for step in content["trajectory"])
    return [s._replace(config=restored(space, s.config), cost=or_infinite(s.cost)) for s in steps]


def run_search(context: RunContext, spec: SearchSpec) -> SearchFile:
    """Replay what the store has of this run, go on to its end, and return what its file holds."""
    try:
        return _Searcher(context, spec).complete()
    finally:
        context.journals.pop(spec.scope, None)


class _Searcher:
    def __init__(self, context: RunContext, spec: SearchSpec) -> None:
        problem: Problem = replace(context.shared, objective=spec.objective)
        assert context.store is not None
        self._store, self._spec = context.store, spec
        answers, pool = new_answer_checker(problem, spec.reports), InlinePool(context)
        self._evaluator = new_evaluator(
            problem, pool, spec.scope, spec.cutoff, answers, spec.adjust
        )
        by_name = {instance.name: instance for instance in all_instances(problem)}
        self._search = Search(
            space=problem.space,
            instances=[by_name[name] for name in spec.instances],
            evaluator=self._evaluator,
            on_run=self._save_if_due,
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
            keeps_budget=spec.keeps_budget,
        )
        self._began = self._saved = time.monotonic()
        self._thread_began = time.thread_time()

    def complete(self) -> SearchFile:
        self._search.complete(registry.configurator(self._spec.configurator))
        return self._save(finished=True)

    def _save_if_due(self) -> None:
        now = time.monotonic()
        if now - self._saved > min(max(SAVE_SECONDS[0], (now - self._began) / 50), SAVE_SECONDS[1]):
            self._save(finished=False)

    def _save(self, *, finished: bool) -> SearchFile:
        spec, search = self._spec, self._search
        thread_seconds = time.thread_time() - self._thread_began
        content: SearchFile = {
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
            "exhausted": search.exhausted,
            "cut_seconds": search.cut_seconds,
            "own_cpu_seconds": thread_seconds - self._evaluator.thread_seconds,
            "trajectory": [
                step._asdict() | {"cost": finite_or_none(step.cost)} for step in search.trajectory
            ],
        }
        if finished:
            incumbents = [step.config for step in search.trajectory]
            found = stored_answers(self._evaluator.answers, [search.space.default, *incumbents])
            content = {**content, **found}
        self._store.write(spec.file, content)
        self._saved = time.monotonic()
        return content
