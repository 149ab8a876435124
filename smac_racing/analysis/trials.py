"""The instances and seeds on which to run more configurations, so that stored runs are reused."""

from __future__ import annotations

from smac_racing.errors import InputError
from smac_racing.job.calibrate import names
from smac_racing.job.plan import InstanceSet, Plan
from smac_racing.job.state import Job
from smac_racing.runs import Pair

# Under these names a job draws the seeds of its own runs.
PURPOSES = {"test": "test", "intermediate": "select", "easy": "calibrate", "train": "calibrate"}
SET_NAMES = tuple(PURPOSES)


def pairs_of(job: Job, chosen: InstanceSet, at_least: int, seed: int | None) -> list[Pair]:
    """With the job's own seeds, unless another `seed` asks for fresh ones."""
    purpose = PURPOSES.get(chosen.name, "validate")
    fresh = seed is not None and seed != job.seed
    return job.pairs(f"validate-{seed}" if fresh else purpose, chosen.instances, at_least)


def named_sets(job: Job) -> dict[str, InstanceSet]:
    """The sets that have instances: as the job has split them, or else as they are listed."""
    problem, settings = job.problem, job.settings
    cutoff, plan = problem.cutoff, Plan.read(job.store)
    listed = [
        InstanceSet("test", names(problem.test), settings.test_cutoff or cutoff),
        InstanceSet(
            "intermediate", names(problem.intermediate), settings.validation_cutoff or cutoff
        ),
        *(InstanceSet(name, names(problem.training), cutoff) for name in ("easy", "train")),
    ]
    sets = {each.name: each for each in listed} | (plan.sets if plan else {})
    return {name: each for name, each in sets.items() if each.instances}


def named_set(job: Job, name: str) -> InstanceSet:
    sets = named_sets(job)
    if name not in sets:
        remedy = f"Choose {', '.join(sets)} or a list's path with --instances"
        raise InputError(f"there are no {name} instances", remedy=remedy)
    return sets[name]
