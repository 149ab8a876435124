"""A SMAC3 scenario and its target as a tuning task."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from smac import Scenario

from smac_racing.api import Result, TuningTask, run_job, workers_of
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.problem import Features, Problem
from smac_racing.runs import Instance
from smac_racing.settings import Settings
from smac_racing.space import Space
from smac_racing_smac3.scenarios import (
    at_full_budget,
    budget_of,
    cutoff_of,
    make_plain,
    megabytes_of,
)

if TYPE_CHECKING:
    from distributed import Client


ONE_BY_ONE = "Optimize a facade for each seed, and give them to validate()"
SEEDS_RACED = 20  # where there are no instances


def protocol_of(
    scenario: Scenario,
    target: Callable[..., Any] | None,
    intermediate: Iterable[Any] | None,
    test: Iterable[Any] | None,
    objective: Objective,
    earlier: list[Path],
    client: Client | None,
    **choices: Any,
) -> Callable[[Path], Result]:
    """The whole protocol as a function of its folder. `choices` are fields of `Settings`."""
    if target is None or not scenario.instances:
        cause = "the whole protocol needs a Python function and a scenario with instances"
        raise InputError(cause, remedy=ONE_BY_ONE)
    if np.isfinite(scenario.termination_cost_threshold).any():
        cause = "the whole protocol cannot stop at a termination_cost_threshold"
        raise InputError(cause, remedy="Leave it out, and limit n_trials or cputime_limit")
    if len(earlier) > 1:
        remedy = "Give one folder that holds them all"
        raise InputError("the whole protocol takes one warm_start folder", remedy=remedy)
    if earlier and scenario.output_directory.resolve().is_relative_to(earlier[0].resolve()):
        remedy = "Name an earlier run's own folder, or choose another output_directory"
        raise InputError("warm_start holds this job's output", earlier[0], remedy=remedy)
    lists = [() if each is None else each for each in (intermediate, test)]
    cutoff, count = cutoff_of(scenario), scenario.n_workers
    limits: dict[str, Any] = {"cutoff": cutoff, "wall_limit": scenario.trial_walltime_limit}
    task = task_of(scenario, target, *lists, objective=objective, workers=count, **limits)
    options = {"smac.warm_start": str(earlier[0])} if earlier else {}
    if scenario.adaptive_capping_slackfactor is not None:
        options["smac.slack"] = str(scenario.adaptive_capping_slackfactor)
    settings = Settings(options=options, seed=scenario.seed, budget=budget_of(scenario), **choices)
    return lambda folder: run_job(task, settings, folder, workers_of(count, client))


def task_of(
    scenario: Scenario,
    target: Callable[..., Any],
    intermediate: Iterable[Any],
    test: Iterable[Any],
    *,
    objective: Objective,
    cutoff: float,
    workers: int,
    wall_limit: float | None = None,
) -> TuningTask:
    """As in SMAC3, the target gets each instance as a string."""
    make_plain(scenario)
    sets = [names_of(each) for each in (scenario.instances or (), intermediate, test)]
    if repetitions := not sets[0] and not sets[1]:
        if "instance" in inspect.signature(target).parameters:
            remedy = "Give intermediate instances"
            raise InputError("there are no instances to race on", remedy=remedy)
        count = 1 if scenario.deterministic else SEEDS_RACED
        sets[0] = [f"repetition-{number + 1}" for number in range(count)]  # each gets its own seed
    if leaked := set(sets[2]) & {*sets[0], *sets[1]}:
        cause = f"the test instance {min(leaked)} is also a training or intermediate one"
        raise InputError(cause, remedy="The verdict needs instances that nothing earlier has seen")
    rows = scenario.instance_features if scenario.count_instance_features() else None
    training, racing, testing = (tuple(map(Instance, names)) for names in sets)
    problem = Problem(
        space=Space.from_configspace(scenario.configspace),
        training=training,
        intermediate=racing,
        test=testing,
        cutoff=cutoff,
        objective=objective,
        deterministic=scenario.deterministic,
        repetitions=repetitions,
        features=Features.of_rows(rows) if rows else None,
    )
    return TuningTask.of_python(
        at_full_budget(scenario, target),
        problem,
        configspace=scenario.configspace,
        memory_limit=megabytes_of(scenario),
        wall_limit=wall_limit,
        slots=workers,
    )


def names_of(instances: Iterable[Any]) -> list[str]:
    if isinstance(instances, str):
        raise InputError(f"instances must be a list, not the text {instances!r:.200}")
    return list(dict.fromkeys(map(str, instances)))
