"""Ties an output folder to its inputs, so that results of different problems never mix."""

from __future__ import annotations

import logging
import math
import platform
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from smac_racing.errors import InputError
from smac_racing.job.task import TuningTask
from smac_racing.problem import Problem, Settings
from smac_racing.runs import Config, config_key
from smac_racing.space import Space
from smac_racing.store.folder import FORMAT, Store
from smac_racing.store.journal import digest

log = logging.getLogger(__name__)

LIBRARIES = ("smac-racing", "smac", "ConfigSpace", "numpy", "scipy", "numba", "distributed")


def fingerprints(task: TuningTask, seed: int) -> dict[str, Any]:
    """Everything that stored runs and sets depend on, under the name that a user knows it by."""
    problem, features = task.problem, task.problem.features
    lists = {
        f"the {name} instances": digest(
            repr([(i.name, i.specifics, i.seeds) for i in instances]).encode()
        )
        for name in ("training", "intermediate", "test")
        for instances in [getattr(problem, name)]
    }
    return {
        "seed": seed,
        "the parameter space": digest(config_key(problem.space.to_json()).encode()),
        **lists,
        "the features": features
        and digest(repr((features.names, features.instances)).encode() + features.values.tobytes()),
        "cutoff_time": str(float(problem.cutoff)),
        "run_obj": problem.objective.name,
        "overall_obj": float(problem.objective.penalty),
        "cost_for_crash": float(problem.objective.crash_cost),
        "startup_time": problem.objective.startup_seconds or None,
        "deterministic": problem.deterministic,
        "initial_incumbent": problem.initial and config_key(problem.initial),
        "answer_tolerance": problem.answer_tolerance,
        **task.inputs,
    }


def stored_job(store: Store) -> Any:
    """The job that the folder holds. One without a single run binds the folder to nothing."""
    job = store.job()
    return job if job is not None and next(store.records(), None) is not None else None


def resumed(task: TuningTask, settings: Settings, store: Store, kind: str | None) -> Settings:
    """The settings with the folder's own seed and runs. Refuses any other job's folder."""
    store.refuse_foreign_files()
    stored = stored_job(store) or {}
    seed = stored.get("seed", 0) if settings.seed is None else settings.seed
    if stored:
        _refuse_changes(store, stored, fingerprints(task, seed), kind)
        if settings.refine is None and not stored.get("may_refine"):  # begun by version 0.1
            settings = replace(settings, refine=False)
    return replace(settings, seed=seed, runs=settings.runs or (store.job() or {}).get("runs"))


def _refuse_changes(
    store: Store, stored: Mapping[str, Any], now: Mapping[str, Any], kind: str | None
) -> None:
    if kind and stored["kind"] not in (None, kind):
        cause = f"this folder holds a job of `{stored['kind']}`, not of `{kind}`"
        raise InputError(cause, store.folder, remedy="Choose another --output-dir")
    before, outputs = stored["inputs"], stored.get("outputs") or ()
    changed = [n for n in {**now, **before} if now.get(n) != before.get(n) and n not in outputs]
    if changed:
        raise InputError(
            f"the job stored here was run with other inputs. Changed: {', '.join(changed)}",
            store.folder,
            remedy="Undo the change to resume it, or choose another --output-dir",
        )


def record_outputs(store: Store, task: TuningTask) -> None:
    """A file that the command names and the first runs write to must not prevent resuming."""
    job = store.job()
    if job.get("outputs") is None:
        outputs = task.written_files()
        store.write("job.json", job | {"outputs": outputs})
        for label in outputs:
            log.warning(f"{label} changed during the first runs, so it is no input of this job")


def record_job(store: Store, task: TuningTask, **facts: Any) -> None:
    """Write job.json, from which a report can be made without the scenario."""
    problem = task.problem
    store.write(
        "job.json",
        {
            "format": FORMAT,
            "started": time.time(),
            **facts,
            "origin": task.origin,
            "objective": {k: finite_or_none(v) for k, v in asdict(problem.objective).items()},
            "cutoff": finite_or_none(problem.cutoff),
            "deterministic": problem.deterministic,
            "space": problem.space.to_json(),
            "default": problem.space.default,
            "initial": problem.initial,
            "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
            "machine": {"host": platform.node(), "system": platform.platform()},
        },
    )
    _record_features(store, problem)


def finite_or_none(value: Any) -> Any:
    """JSON has no infinity, so no limit is null."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def restored(space: Space, values: Config) -> dict[str, Any]:
    """A configuration that was stored as JSON, with the space's own objects as its choices."""
    config = dict(values)
    for name, value in values.items():
        if (choices := space[name].choices) and not isinstance(value, int | float):
            stored = config_key({name: value})
            config[name] = next(each for each in choices if config_key({name: each}) == stored)
    return config


def _record_features(store: Store, problem: Problem) -> None:
    if (features := problem.features) and not (store.folder / "features.npz").exists():
        with store.replacing("features.npz") as draft:
            np.savez(
                draft, names=features.names, instances=features.instances, values=features.values
            )
