"""Step 2: independent configurator runs, and the candidates that they yield."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Generic, Protocol, TypeVar

from smac_racing.evaluation.evaluator import Adjustment
from smac_racing.evaluation.selection import Candidate
from smac_racing.execution.workers.pool import Slot
from smac_racing.job.plan import InstanceSet
from smac_racing.job.search_task import SearchSpec, run_search, stored_trajectory
from smac_racing.job.state import Job, adopt_answers, derived_seed
from smac_racing.runs import Incumbent, config_id
from smac_racing.settings import Budget
from smac_racing.store.documents import SearchFile

log = logging.getLogger(__name__)

ENOUGH_CANDIDATES = 8


class Stored(Protocol):
    """Where a search keeps its runs and its file."""

    @property
    def name(self) -> str: ...
    @property
    def scope(self) -> str: ...
    @property
    def file(self) -> str: ...


S = TypeVar("S", bound=Stored, covariant=True)


@dataclass(frozen=True)
class Searched(Generic[S]):
    """A finished search."""

    spec: S
    trajectory: list[Incumbent]
    runs: int
    cpu_seconds: float
    own_cpu_seconds: float
    cut_seconds: float  # of `cpu_seconds`, a last run that the budget cut short
    exhausted: bool  # it ended before its budget did


SearchResult = Searched[SearchSpec]
"""A finished configurator run."""


def search_specs(
    job: Job,
    trains_on: InstanceSet,
    runs: int,
    budget: Budget,
    *,
    label: str = "",
    adjust: Adjustment | None = None,
) -> list[SearchSpec]:
    """The configurators take turns. A run's seed does not depend on how many there are.

    Searches on other instances or under other costs than a job's first ones need their own `label`.
    """
    configurators, reports = job.settings.searchers, job.answers.reports()
    return [
        SearchSpec(
            name=f"{label and label + '-'}{configurator}-{number}",
            configurator=configurator,
            trains_on=trains_on.name,
            instances=trains_on.instances,
            cutoff=trains_on.cutoff,
            seed=derived_seed(job.seed, f"configure{label}", number),
            budget=budget,
            options=dict(job.settings.options),
            reports=reports,
            objective=job.problem.objective,
            keeps_budget=job.settings.total_budget is not None,
            adjust=adjust,
        )
        for number in range(1, runs + 1)
        for configurator in [configurators[(number - 1) % len(configurators)]]
    ]


def configure(job: Job, wanted: Sequence[SearchSpec]) -> list[SearchResult]:
    """Search in parallel. A finished run is read from the store, never replayed."""
    stored = {spec.name: job.store.read(spec.file) for spec in wanted}
    done = sum(content["done"] for content in stored.values() if content) / len(wanted)
    job.progress.begin("configure", searches=[spec.file for spec in wanted], done=done)
    finished = {
        name: content for name, content in stored.items() if content and content["finished"]
    }
    waiting = deque(spec for spec in wanted if spec.name not in finished)
    running: dict[int, SearchSpec] = {}
    homes = {  # a run compares its own runtimes, so it stays on one kind of host if it can
        name: job.pool.speed_class(content["host"]) for name, content in stored.items() if content
    }
    while waiting or running:
        for slot in job.pool.idle() if waiting else ():
            if spec := _next_for(slot, waiting, homes, job):
                running[job.pool.start(slot, run_search, spec)] = spec
        for number, content, lost in job.pool.wait():
            spec = running.pop(number)
            if lost:
                waiting.appendleft(spec)
            else:
                finished[spec.name] = content
                log.info(_finish_line(content))
    searches = [_accept(job, spec, finished[spec.name]) for spec in wanted]
    for spec in wanted:
        # A search that goes on is charged its earlier runs once, and the one that was cut short.
        cut_seconds = job.search_seconds[spec.file] = finished[spec.name].get("cut_seconds", 0.0)
        job.search_seconds[spec.scope] = finished[spec.name]["cpu_seconds"] - cut_seconds
    job.cpu_seconds["configure"] = sum(job.search_seconds.values())
    consulted = {name for content in finished.values() for name in content["unsettled"]}
    _consult_default(job, sorted(job.answers.unsettled - consulted), wanted[0].cutoff)
    return searches


def gather_candidates(job: Job, searches: Sequence[SearchResult], earlier: bool) -> list[Candidate]:
    """Each run's last sound incumbent; then, while they are few, the ones before, latest first."""
    default = job.problem.space.default
    found: dict[str, Candidate] = {}
    histories = [
        [
            (search, number, step)
            for number, step in reversed(list(enumerate(search.trajectory, 1)))
            if job.answers.wrong_answer(config_id(step.config)) is None
        ]
        for search in searches
    ]
    for age, generation in enumerate(zip_longest(*histories)):
        for search, number, step in filter(None, generation):
            if step.config == default or (age and (not earlier or len(found) >= ENOUGH_CANDIDATES)):
                continue
            final = number == len(search.trajectory)
            name = search.spec.name if final else f"{search.spec.name}.{number}"
            candidate = found.setdefault(config_id(step.config), Candidate(name, step.config))
            candidate.origins.append(
                {
                    "configurator": search.spec.configurator,
                    "run": search.spec.name,
                    "incumbent": number,
                    "final": final,
                }
            )
    return list(found.values())


def _next_for(
    slot: Slot, waiting: deque[SearchSpec], homes: dict[str, str], job: Job
) -> SearchSpec | None:
    """Take the first search that may run in this slot."""
    for spec in waiting:
        home = homes.get(spec.name, slot.speed_class)
        if home != slot.speed_class:
            if any(other.speed_class == home for other in job.pool.slots()):
                continue
            log.warning(
                f"{spec.name} goes on with a host of another speed: none like {home} is left"
            )
        homes[spec.name] = slot.speed_class
        waiting.remove(spec)
        return spec
    return None


def _accept(job: Job, spec: SearchSpec, content: SearchFile) -> SearchResult:
    adopt_answers(job.answers, content)
    spent = content["runs"], content["cpu_seconds"], content["own_cpu_seconds"]
    trajectory = stored_trajectory(job.problem.space, content)
    end = content.get("cut_seconds", 0.0), content.get("exhausted", False)
    return Searched(spec, trajectory, *spent, *end)


def _consult_default(job: Job, disputed: Sequence[str], cutoff: float) -> None:
    """Where two runs' incumbents disagree, neither run had a reason to ask the default."""
    if disputed:
        with job.evaluator("calibrate", cutoff) as evaluator:
            pairs = job.pairs("calibrate", disputed)
            evaluator.costs([evaluator.request(job.problem.space.default, *pair) for pair in pairs])


def _finish_line(content: SearchFile) -> str:
    return (
        f"{content['name']} finished: {content['runs']} target runs, "
        f"{content['cpu_seconds']:.4g} s, {len(content['trajectory'])} incumbents"
    )
