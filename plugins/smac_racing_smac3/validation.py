"""After `optimize()`: race the incumbents of finished runs, and judge the winner."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smac import Scenario
from smac.facade.abstract_facade import AbstractFacade

from smac_racing import registry
from smac_racing.aclib.candidates import read_candidates
from smac_racing.aclib.instances import read_instances
from smac_racing.api import Result, job_folder, race_job, workers_of
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.runs import Config
from smac_racing.settings import DEFAULT_VALIDATION, Settings, seconds
from smac_racing.space import Space
from smac_racing.store import Store
from smac_racing_smac3.facade import RacingFacade
from smac_racing_smac3.jobs import task_of
from smac_racing_smac3.own_timeout import refuse_own_timeout
from smac_racing_smac3.scenarios import cutoff_of, objective_of

if TYPE_CHECKING:
    from distributed import Client

Finished = AbstractFacade | str | os.PathLike[str]


def validate(
    runs: Finished | Iterable[Finished],
    target: Callable[..., Any],
    instances: Iterable[Any] = (),
    *,
    test_instances: Iterable[Any] = (),
    validation: str = DEFAULT_VALIDATION,
    cutoff: float | None = None,
    test_cutoff: float | None = None,
    objective: str | None = None,
    penalty: float = 10.0,
    alpha: float | None = None,
    budget_seconds: float | None = None,
    seed: int = 0,
    workers: int = 1,
    client: Client | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    check_timeout: bool = True,
) -> Result:
    """Race the incumbents of `runs` on intermediate `instances`; use `result.best` afterwards.

    `runs` are facades, or folders that hold SMAC3 output at any depth. The cost is a runtime if
    there is a `cutoff` here or in the scenario, unless `objective` says otherwise.
    With an `output_dir` the race is stored and resumes, and gets a report.
    """
    sources = [runs] if isinstance(runs, AbstractFacade | str | os.PathLike) else list(runs)
    if not sources:
        raise InputError("there are no runs to validate")
    scenario = _scenario_of(sources[0])
    costs = objective_of(scenario, penalty)
    name = objective or ("runtime" if cutoff is not None else costs.name)
    costs = Objective(name, penalty, costs.crash_cost)
    settings = Settings(
        validation=validation,
        alpha=alpha,
        seed=seed,
        validation_cutoff=cutoff,
        test_cutoff=test_cutoff,
        validation_budget=budget_seconds,
    )
    shortest = min(cutoff_of(scenario), cutoff or float("inf"))
    task = task_of(
        scenario,
        target,
        instances,
        test_instances,
        objective=costs,
        cutoff=shortest,
        workers=workers,
    )
    candidates = _candidates(sources, task.problem.space)
    with job_folder(output_dir, client) as folder:
        result = race_job(task, settings, candidates, folder, workers_of(workers, client))
        if check_timeout:
            refuse_own_timeout(Store(folder), costs)
    return result


def add_validation_options(parser: argparse.ArgumentParser) -> None:
    """Add `--validation` and its companions. `validation_options` reads them back."""
    add = parser.add_argument_group("validation by racing").add_argument
    protocols = list(registry.installed("protocols"))
    add("--validation", type=str.lower, choices=protocols, help="the protocol of the race")
    add("--intermediate-instance-file", metavar="FILE", help="instances to race on, one a line")
    add("--test-instance-file", metavar="FILE", help="instances for the verdict, one a line")
    add("--validation-cutoff-time", type=seconds, metavar="SECONDS", help="of a run in the race")
    add("--test-cutoff-time", type=seconds, metavar="SECONDS", help="of a run for the verdict")
    add("--validation-budget", type=seconds, metavar="SECONDS", help="CPU of the whole race")
    add("--validation-alpha", type=float, metavar="ALPHA", help="the level of the race's test")
    add("--validation-workers", type=int, metavar="N", help="runs at a time")
    add("--validation-output-dir", metavar="DIR", help="keep the race here, with its report")


def validation_options(args: argparse.Namespace, **defaults: Any) -> dict[str, Any]:
    """Keywords for `validate`: the flags that were given, and else the script's `defaults`."""

    def listed(file: str | None) -> list[str] | None:
        return None if file is None else [each.name for each in read_instances(Path(file))]

    given = {
        "validation": args.validation,
        "instances": listed(args.intermediate_instance_file),
        "test_instances": listed(args.test_instance_file),
        "cutoff": args.validation_cutoff_time,
        "test_cutoff": args.test_cutoff_time,
        "budget_seconds": args.validation_budget,
        "alpha": args.validation_alpha,
        "workers": args.validation_workers,
        "output_dir": args.validation_output_dir,
    }
    return defaults | {name: value for name, value in given.items() if value is not None}


def _scenario_of(source: Finished) -> Scenario:
    if isinstance(source, AbstractFacade):
        return source.scenario
    file = min(Path(source).rglob("scenario.json"), default=None)
    if file is None:
        remedy = "Give a folder that holds scenario.json, or one above it"
        raise InputError("no SMAC3 run is stored here", source, remedy=remedy)
    try:
        return Scenario.load(file.parent)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"SMAC3 cannot load this run: {error!r}", file.parent) from None


def _candidates(sources: list[Finished], space: Space) -> dict[str, Config]:
    folders = [Path(each) for each in sources if not isinstance(each, AbstractFacade)]
    found: dict[str, Config] = read_candidates(folders, space) if folders else {}
    for number, facade in enumerate(sources, 1):
        if isinstance(facade, RacingFacade) and facade.result:
            for name, config in facade.result.candidates.items():
                found[f"facade-{number}:{name}"] = config
        elif isinstance(facade, AbstractFacade):
            if (incumbent := facade.intensifier.get_incumbent()) is None:
                raise InputError(
                    f"facade {number} has no incumbent", remedy="Call optimize() first"
                )
            found[f"facade-{number}"] = space.configuration(incumbent)
    return found
