"""Step 2: independent configurator runs, and the candidates that they yield."""

from __future__ import annotations

import logging
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from smac_racing.execution.journal import config_id
from smac_racing.execution.pool import Slot
from smac_racing.protocol.calibrate import Plan
from smac_racing.protocol.context import Job, adopt_rulings, derived_seed
from smac_racing.protocol.identity import restored
from smac_racing.protocol.searching import Order, carry_out
from smac_racing.runs import Config
from smac_racing.search import Budget, Incumbent
from smac_racing.space import Space

log = logging.getLogger(__name__)

ENOUGH_CANDIDATES = 8


@dataclass(frozen=True)
class SearchResult:
    """A finished configurator run."""

    order: Order
    trajectory: list[Incumbent]
    runs: int
    cpu_seconds: float
    own_cpu_seconds: float


@dataclass
class Candidate:
    name: str
    config: Config
    origins: list[dict[str, Any]] = field(default_factory=list)

    @property
    def id(self) -> str:
        return config_id(self.config)


def orders(job: Job, plan: Plan, trains_on: str, runs: int, budget: Budget) -> list[Order]:
    """The configurators take turns. A run's seed does not depend on how many there are."""
    configurators = job.settings.configurators
    instances = plan.intermediate if trains_on == "intermediate" else plan.easy
    claims = job.referee.claims()
    return [
        Order(
            name=f"{configurator}-{number}",
            configurator=configurator,
            trains_on=trains_on,
            instances=instances,
            cutoff=plan.validation_cutoff if trains_on == "intermediate" else plan.cutoff,
            seed=derived_seed(job.seed, "configure", number),
            budget=budget,
            options=dict(job.settings.options),
            claims=claims,
        )
        for number in range(1, runs + 1)
        for configurator in [configurators[(number - 1) % len(configurators)]]
    ]


def configure(job: Job, wanted: Sequence[Order]) -> list[SearchResult]:
    """Carry out the orders in parallel. A finished run is read from the store, never replayed."""
    stored = {order.name: job.store.read(order.file) for order in wanted}
    done = sum(content["done"] for content in stored.values() if content) / len(wanted)
    job.progress.begin("configure", searches=[order.file for order in wanted], done=done)
    finished = {
        name: content for name, content in stored.items() if content and content["finished"]
    }
    waiting = deque(order for order in wanted if order.name not in finished)
    running: dict[int, Order] = {}
    homes = {  # a run compares its own runtimes, so it stays on one kind of host if it can
        name: job.pool.speed_class(content["host"]) for name, content in stored.items() if content
    }
    while waiting or running:
        for slot in job.pool.idle() if waiting else ():
            if order := _next_for(slot, waiting, homes, job):
                running[job.pool.start(slot, carry_out, order)] = order
        for task, content, lost in job.pool.wait():
            order = running.pop(task)
            if lost:
                waiting.appendleft(order)
            else:
                finished[order.name] = content
                log.info(_finish_line(content))
    searches = [_accept(job, order, finished[order.name]) for order in wanted]
    consulted = {name for content in finished.values() for name in content["unsettled"]}
    _consult_default(job, sorted(job.referee.unsettled - consulted), wanted[0].cutoff)
    return searches


def gather_candidates(job: Job, searches: Sequence[SearchResult], earlier: bool) -> list[Candidate]:
    """Each run's last sound incumbent; then, while they are few, the ones before, latest first."""
    default = job.problem.space.default
    found: dict[str, Candidate] = {}
    histories = [
        [
            (search, number, step)
            for number, step in reversed(list(enumerate(search.trajectory, 1)))
            if job.referee.offence(config_id(step.config)) is None
        ]
        for search in searches
    ]
    for age, generation in enumerate(zip_longest(*histories)):
        for search, number, step in filter(None, generation):
            if step.config == default or (age and (not earlier or len(found) >= ENOUGH_CANDIDATES)):
                continue
            final = number == len(search.trajectory)
            name = search.order.name if final else f"{search.order.name}.{number}"
            candidate = found.setdefault(config_id(step.config), Candidate(name, step.config))
            candidate.origins.append(
                {
                    "configurator": search.order.configurator,
                    "run": search.order.name,
                    "incumbent": number,
                    "final": final,
                }
            )
    return list(found.values())


def stored_trajectory(space: Space, content: dict[str, Any]) -> list[Incumbent]:
    """The incumbents in a configurator run's file."""
    return [
        Incumbent(**step)._replace(
            config=restored(space, step["config"]),
            cost=math.inf if step["cost"] is None else step["cost"],
        )
        for step in content["trajectory"]
    ]


def _next_for(slot: Slot, waiting: deque[Order], homes: dict[str, str], job: Job) -> Order | None:
    """Take the first order that may run in this slot."""
    for order in waiting:
        home = homes.get(order.name, slot.speed_class)
        if home != slot.speed_class:
            if any(other.speed_class == home for other in job.pool.slots()):
                continue
            log.warning(
                f"{order.name} goes on with a host of another speed: none like {home} is left"
            )
        homes[order.name] = slot.speed_class
        waiting.remove(order)
        return order
    return None


def _accept(job: Job, order: Order, content: dict[str, Any]) -> SearchResult:
    adopt_rulings(job.referee, content)
    spent = content["runs"], content["cpu_seconds"], content["own_cpu_seconds"]
    return SearchResult(order, stored_trajectory(job.problem.space, content), *spent)


def _consult_default(job: Job, disputed: Sequence[str], cutoff: float) -> None:
    """Where two runs' incumbents disagree, neither run had a reason to ask the default."""
    if disputed:
        with job.runner("calibrate", cutoff) as runner:
            pairs = job.pairs("calibrate", disputed)
            runner.costs([runner.request(job.problem.space.default, *pair) for pair in pairs])


def _finish_line(content: dict[str, Any]) -> str:
    return (
        f"{content['name']} finished: {content['runs']} target runs, "
        f"{content['cpu_seconds']:.4g} s, {len(content['trajectory'])} incumbents"
    )
