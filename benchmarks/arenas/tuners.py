"""One tuning on an arena, by us or by a peer. Only the solver's CPU is charged."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from benchmarks.arenas.arena import Arena, Task
from smac_racing import Config, Outcome, Status, tune
from smac_racing.runs import Instance
from smac_racing.search import Budget, Configurator, Search

# These have an incumbent at all times, so one search answers for every smaller budget.
ANYTIME = {
    "smac2": "benchmarks.arenas.peers.smac2:smac2",
    "smac3": "benchmarks.shared.smac_stock:stock",
    "tpe": "benchmarks.arenas.peers.tpe:tpe",
}
PEERS = ("irace", *ANYTIME)
NO_TEST = "no test"
IRACE_BAND = 0.9, 1.25  # the shares of its budget that irace may end with
IRACE_USUAL_SHARE = 0.8  # of a stated budget, that it spends
IRACE_ATTEMPTS = 4


class Tuned(NamedTuple):
    config: Config
    spent_seconds: float


class Meter:
    """An arena as a tuner sees it: without the test instances."""

    def __init__(self, arena: Arena) -> None:
        self.arena, self.seconds = arena, 0.0
        self.visited: list[Config] = []

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        if instance == NO_TEST:
            return Outcome(Status.TIMEOUT, cutoff)
        if instance in self.arena.test:
            raise AssertionError(f"a tuner asked for the test instance {instance}")
        outcome = self.arena.run(config, instance, seed, cutoff)
        self.seconds += outcome.runtime
        self.visited.append(config)
        return outcome


def ours(meter: Meter, task: Task, seconds: float, seed: int, **arguments: Any) -> Tuned:
    """The race's winner, and not the recommendation, which would rest on a test."""
    result = tune(
        meter,
        meter.arena.space,
        task.training,
        intermediate=task.intermediate,
        test=[NO_TEST],
        **{
            "cutoff": task.cutoff,
            "validation_cutoff": task.longest_cutoff,
            "total_budget": seconds,
            "seed": seed,
        }
        | arguments,
    )
    wrong = result.winner in result.disqualified
    return Tuned(
        meter.arena.space.default if wrong else result.candidates[result.winner], meter.seconds
    )


def anytime(
    configurator: Configurator, meter: Meter, task: Task, budgets: Sequence[float], seed: int
) -> Iterator[Tuned]:
    """The incumbent at each budget, from one search on all the instances that are on offer."""
    space = meter.arena.space
    search = Search(
        space=space,
        instances=[Instance(name) for name in task.training + task.intermediate],
        run=meter.run,
        budget=Budget(cpu_seconds=max(budgets)),
        cutoff=task.longest_cutoff,
        initial=space.default,
        seed=seed,
    )
    trajectory = search.complete(configurator)
    for seconds in budgets:
        # At the largest budget, the run that crosses the line still counts.
        limit = seconds if seconds < max(budgets) else float("inf")
        steps = [step.config for step in trajectory if step.cpu_seconds <= limit]
        yield Tuned(steps[-1] if steps else space.default, min(limit, meter.seconds))


def anytime_peer(name: str, programs: Mapping[str, str]) -> Configurator:
    configurator = resolve_name(ANYTIME[name])
    return partial(configurator, program=Path(programs[name])) if name == "smac2" else configurator


def irace_once(meter: Meter, task: Task, seconds: float, seed: int) -> Tuned:
    from benchmarks.shared.irace_peer import irace

    [tuned] = anytime(irace, meter, task, [seconds], seed + 1)  # irace takes no seed of 0
    return tuned


def irace_spending(arena: Arena, task: Task, seconds: float, seed: int) -> Tuned:
    """irace leaves part of its budget unused, so the stated one is changed until it spends ours.

    The attempt that comes nearest counts, whatever its result.
    """
    stated, attempts = seconds / IRACE_USUAL_SHARE, []
    for _ in range(IRACE_ATTEMPTS):
        attempts.append(irace_once(Meter(arena), task, stated, seed))
        share = attempts[-1].spent_seconds / seconds
        if IRACE_BAND[0] <= share <= IRACE_BAND[1]:
            return attempts[-1]
        stated *= 1.05 / share
    return min(attempts, key=lambda tuned: abs(tuned.spent_seconds - seconds))
