"""The Python calls: one race, or the whole protocol."""

from __future__ import annotations

import math
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smac_racing.aclib.sets import NO_INSTANCE
from smac_racing.errors import InputError
from smac_racing.evaluation.evaluator import open_evaluator
from smac_racing.execution.outage import OutageGuard
from smac_racing.execution.targets.function import FunctionTarget
from smac_racing.execution.targets.python_code import code_digest, function_digests
from smac_racing.execution.workers.cluster import Workers
from smac_racing.job.direct import race_directly
from smac_racing.job.result import Result
from smac_racing.job.run import race_job, run_job
from smac_racing.job.task import TuningTask
from smac_racing.objective import Objective
from smac_racing.problem import Features, Problem
from smac_racing.registry import with_absolute_paths
from smac_racing.runs import Config, Instance, Target
from smac_racing.settings import DEFAULT_VALIDATION, Budget, Settings, in_seconds
from smac_racing.space import Space

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace
    from distributed import Client

__all__ = ["Result", "race", "tune"]
# What a plugin needs to offer these calls in another tool's terms.
__all__ += ["TuningTask", "code_digest", "job_folder", "race_job", "run_job", "workers_of"]
__all__ += ["FunctionTarget", "OutageGuard", "function_digests", "open_evaluator"]


def race(
    candidates: Mapping[str, Config],
    instances: Mapping[str, float],
    target: Target,
    *,
    cutoff: float | str,
    validation: str = DEFAULT_VALIDATION,
    seed: int = 0,
    alpha: float | None = None,
    budget_seconds: float | None = None,
    objective: Objective | str = "runtime",
    workers: int = 1,
    client: Client | None = None,
) -> Result:
    """Race named configurations on instances, which map to the default's runtime on them.

    `target.run` is called in this process, unless there are several `workers` or a dask `client`.
    """
    _require(candidates, Mapping, "candidates must map names to parameter values")
    for config in candidates.values():
        _require(config, Mapping, "a candidate must map parameters to values")
    _require(instances, Mapping, "instances must map names to the default's runtime")
    if not hasattr(target, "run"):
        raise InputError("the target needs a method run(config, instance, seed, cutoff)")
    settings = Settings(
        validation=_validation(validation), seed=seed, alpha=alpha, validation_budget=budget_seconds
    )
    with ExitStack() as stack:
        alone = not client and workers == 1
        folder = None if alone else stack.enter_context(job_folder(None, client))
        terms = (
            _objective(objective),
            float(in_seconds("cutoff", cutoff)),
            workers_of(workers, client),
            folder,
        )
        evaluator = stack.enter_context(open_evaluator(target, *terms))
        return race_directly(candidates, instances, evaluator, settings)


def tune(
    target: Callable[..., Any] | Target,
    space: ConfigurationSpace | Space,
    instances: Iterable[Any] = (NO_INSTANCE.name,),
    *,
    cutoff: float | str = math.inf,
    intermediate: Iterable[Any] = (),
    test: Iterable[Any] = (),
    features: Mapping[Any, Sequence[float]] | None = None,
    objective: Objective | str | None = None,
    deterministic: bool = False,
    initial: Config | None = None,
    memory_limit: float | None = None,
    budget_seconds: float | str = math.inf,
    budget_wall_seconds: float | str = math.inf,
    budget_runs: float = math.inf,
    configurator: str | None = None,
    options: Mapping[str, object] | None = None,
    validation: str | bool | None = None,
    workers: int = 1,
    client: Client | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """Calibrate, configure, select and test; `result.best` is the configuration to use.

    `target(config, ...)` takes any of `instance`, `seed` and `cutoff` by name, and returns a cost,
    an Outcome, or None to be timed. The three `budget_` arguments limit each of the `runs`.
    `settings` are the other fields of `Settings`, such as `total_budget`, `runs` and `seed`.
    With an `output_dir` the job is stored, resumes and gets a report; otherwise it leaves no file.
    """
    sets = [_listed(each) for each in (instances, intermediate, test)]
    problem = Problem(
        space=_space(space),
        training=_instances(sets[0]),
        intermediate=_instances(sets[1]),
        test=_instances(sets[2]),
        cutoff=float(in_seconds("cutoff", cutoff)),
        objective=_objective(objective or "runtime"),
        deterministic=deterministic,
        features=_features(features, sets[0] + sets[1]),
    ).starting_at(initial)
    chosen = Settings(
        validation=None if validation is None else _validation(validation),
        configurators=tuple(map(str.strip, configurator.split(","))) if configurator else (),
        options={name: str(value) for name, value in (options or {}).items()},
        budget=Budget(
            in_seconds("budget_seconds", budget_seconds),
            in_seconds("budget_wall_seconds", budget_wall_seconds),
            budget_runs,
        ),
        **settings,
    )
    task = TuningTask.of_python(
        target,
        problem,
        originals=_by_name([each for instances in sets for each in instances]),
        configspace=None if isinstance(space, Space) else space,
        memory_limit=memory_limit,
        slots=workers,
    )
    task = replace(task, assumes_runtime=objective is None and not hasattr(target, "run"))
    with job_folder(output_dir, client) as folder:
        return run_job(task, with_absolute_paths(chosen), folder, workers_of(workers, client))


@contextmanager
def job_folder(
    output_dir: str | os.PathLike[str] | None, client: Client | None = None
) -> Iterator[Path]:
    """`output_dir`, which gets a report when the job has ended, or else a temporary folder.

    That is in the current one if other hosts must see it.
    """
    if output_dir is not None:
        from smac_racing.report.page import write_report

        yield Path(output_dir)
        write_report(output_dir)
        return
    with tempfile.TemporaryDirectory(
        prefix="smac-racing-", dir=Path.cwd() if client else None, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def _require(value: object, kind: type, rule: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{rule}, but this is of type {type(value).__name__}")


def _space(space: ConfigurationSpace | Space) -> Space:
    if isinstance(space, Space):
        return space
    from ConfigSpace import ConfigurationSpace

    _require(space, ConfigurationSpace, "space must be a ConfigurationSpace")
    return Space.from_configspace(space)


def _validation(validation: str | bool) -> str:
    return str(validation).lower() if isinstance(validation, bool) else validation


def _listed(instances: Iterable[Any]) -> list[Any]:
    if isinstance(instances, str | bytes | os.PathLike):
        raise InputError(f"a set must list its instances, and {instances!r:.200} is one name")
    return list(instances)


def workers_of(count: int, client: Client | None) -> Workers:
    return Workers(client=client) if client else Workers(count=count)


def _objective(objective: Objective | str) -> Objective:
    return objective if isinstance(objective, Objective) else Objective(objective)


def _instances(given: Sequence[Any]) -> tuple[Instance, ...]:
    return tuple(Instance(str(each)) for each in given)


def _by_name(instances: Sequence[Any]) -> dict[str, Any]:
    counts = Counter(map(str, instances))
    if repeated := [name for name, count in counts.items() if count > 1]:
        remedy = "The three sets must be disjoint, and str() must tell instances apart"
        raise InputError(f"the instance {repeated[0]!r:.200} is given twice", remedy=remedy)
    return {str(each): each for each in instances}


def _features(
    features: Mapping[Any, Sequence[float]] | None, needed: Sequence[Any]
) -> Features | None:
    if features is None or not len(features):
        return None
    _require(features, Mapping, "features must map instances to numbers")
    if missing := sorted(set(map(str, needed)) - set(map(str, features))):
        raise InputError(f"the instance {missing[0]!r} has no features")
    return Features.of_rows(features)
