"""A leg is a climb under one budget. A job that gets more begins another from its stored runs."""

from __future__ import annotations

import math
from dataclasses import astuple
from typing import NamedTuple

from smac_racing.job.budgets import CLIMB_RACE_SHARE, shared_budget, unspent, wall_seconds_to_search
from smac_racing.job.fingerprint import restored
from smac_racing.job.result import Result
from smac_racing.job.state import Job
from smac_racing.runs import Config, digest
from smac_racing.settings import Budget
from smac_racing.store.documents import LEGS, TRAJECTORIES, ClimbFile, Document, LegEntry
from smac_racing.store.journal import Record

FEWEST_PARALLEL_RUNS = 4  # so that small machines agree on the result
SCOPE = "configure/all-climb-"


class Leg(NamedTuple):
    number: int
    entry: LegEntry

    @property
    def name(self) -> str:
        return f"climb-{self.number}"

    @property
    def scope(self) -> str:
        return f"{SCOPE}{self.number}"

    @property
    def file(self) -> Document[ClimbFile]:
        return Document[ClimbFile](f"{TRAJECTORIES}/all-{self.name}.json")


def current_leg(job: Job) -> Leg:
    """The one that these settings have begun, or else a new one."""
    settings, entries = job.settings, job.store.read(LEGS) or []
    limits = settings.total_walltime, *astuple(settings.budget)
    total = None if settings.total_walltime else settings.total_budget
    method = settings.runs, settings.configurators, sorted(settings.options.items())
    race = settings.validation_budget, settings.validation_cutoff, settings.parallel_runs
    terms = digest(repr(([x and float(x) for x in (total, *limits)], method, race)).encode())
    legs = [Leg(*each) for each in enumerate(entries, 1)]
    if same := [leg for leg in legs if leg.entry["terms"] == terms]:
        content = job.store.read(same[-1].file)
        # What a clock has decided cannot be replayed.
        if (content and content["finished"]) or _limits(job).wall_seconds == math.inf:
            return same[-1]
    result, searched = Result.read(job.store), _searched(job, len(legs) + 1)
    charged = result.cpu_seconds if result else {}
    cost = job.problem.objective.cost
    files = [content for leg in legs if (content := job.store.read(leg.file))]
    entry: LegEntry = {
        "terms": terms,
        "parallel_runs": settings.parallel_runs or max(FEWEST_PARALLEL_RUNS, job.pool.size()),
        "earlier_runs": len(searched),
        "earlier_wall_seconds": sum(content["wall_seconds"] for content in files),
        "earlier_seconds": {
            "configure": max(
                math.fsum(cost(run.outcome, run.cap, run.cap).charge for run in searched),
                charged.get("configure", 0.0) + charged.get("refine", 0.0),
            ),
            **{phase: charged[phase] for phase in ("select", "confirm") if phase in charged},
        },
        "earlier_winner": result.candidates[result.winner] if result and not legs else None,
    }
    job.store.write(LEGS, [*entries, entry])
    return Leg(len(entries) + 1, entry)


def charge_earlier(job: Job, leg: Leg) -> None:
    for phase, seconds in leg.entry["earlier_seconds"].items():
        job.cpu_seconds[phase] = max(seconds, job.cpu_seconds.get(phase, 0.0))


def leg_budget(job: Job, leg: Leg) -> Budget:
    """What is left for it. Of a total budget, the race keeps a share of what this leg adds."""
    whole, entry = _limits(job), leg.entry
    seconds = whole.cpu_seconds - job.cpu_seconds["configure"]
    if job.settings.total_budget is not None:
        left = max(0.0, unspent(job))
        seconds = left - min(CLIMB_RACE_SHARE * left, job.settings.validation_budget or math.inf)
    wall_seconds = whole.wall_seconds - entry["earlier_wall_seconds"]
    return Budget(seconds, wall_seconds, whole.runs - entry["earlier_runs"])


def earlier_runs(job: Job, leg: Leg) -> list[tuple[Config, Record]]:
    """In an order that no timing decides. A race's are left out, since workers run some ahead."""
    records = [*job.store.records("calibrate"), *_searched(job, leg.number)]
    records.sort(key=lambda run: (run.scope, run.instance, run.seed, run.config_id, run.cap))
    wanted, space = {run.config_id for run in records}, job.problem.space
    configs = {key: restored(space, each) for key, each in job.store.each_config() if key in wanted}
    return [(configs[run.config_id], run) for run in records]


def _searched(job: Job, before: int) -> list[Record]:
    records = (run for scope in ("configure", "refine") for run in job.store.records(scope))
    return [
        r for r in records if not r.scope.startswith(SCOPE) or int(r.scope[len(SCOPE) :]) < before
    ]


def _limits(job: Job) -> Budget:
    settings = job.settings
    if settings.total_budget is not None:
        return Budget(wall_seconds=wall_seconds_to_search(settings))
    return shared_budget(settings, job.pool.size())
