"""The instances and seeds on which to run more configurations, so that stored runs are reused."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from smac_racing.analysis.stored import planned_sets
from smac_racing.errors import InputError
from smac_racing.job.state import Job, Pair

# Under these names a job draws the seeds of its own runs.
PURPOSES = {"test": "test", "intermediate": "select", "easy": "calibrate", "train": "calibrate"}
SET_NAMES = tuple(PURPOSES)


class Trials(NamedTuple):
    name: str
    instances: Sequence[str]
    cutoff: float

    def pairs(self, job: Job, at_least: int = 1, seed: int | None = None) -> list[Pair]:
        """With the job's own seeds, unless another `seed` asks for fresh ones."""
        purpose = PURPOSES.get(self.name, "validate")
        fresh = seed is not None and seed != job.seed
        return job.pairs(f"validate-{seed}" if fresh else purpose, self.instances, at_least)


def named_sets(job: Job) -> dict[str, Trials]:
    """The sets that have instances: as the job has split them, or else as they are listed."""
    problem, settings = job.problem, job.settings
    training = [each.name for each in problem.training]
    sets = {
        "test": ([each.name for each in problem.test], settings.test_cutoff),
        "intermediate": ([each.name for each in problem.intermediate], settings.validation_cutoff),
        "easy": (training, None),
        "train": (training, None),
    }
    planned = planned_sets(job.store.read("plan.json") or {})
    sets |= {name: (instances, cutoff) for name, instances, cutoff in planned}
    return {
        name: Trials(name, instances, cutoff or problem.cutoff)
        for name, (instances, cutoff) in sets.items()
        if instances
    }


def named_set(job: Job, name: str) -> Trials:
    sets = named_sets(job)
    if name not in sets:
        remedy = f"Choose {', '.join(sets)} or a list's path with --instances"
        raise InputError(f"there are no {name} instances", remedy=remedy)
    return sets[name]
