"""Ties an output folder to its inputs, so that results of different problems never mix."""

from __future__ import annotations

import logging
import platform
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from smac_racing.aclib.text import some
from smac_racing.errors import InputError
from smac_racing.files import replacing
from smac_racing.job.task import TuningTask
from smac_racing.problem import Features
from smac_racing.runs import Config, config_key, digest
from smac_racing.settings import Settings
from smac_racing.space import Space
from smac_racing.store.documents import (
    FEATURES,
    FORMAT,
    JOB,
    LEGS,
    RESULT,
    SOLVER,
    JobFile,
    finite_or_none,
)
from smac_racing.store.folder import Store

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


def stored_job(store: Store) -> JobFile | None:
    """The job that the folder holds. One without a single run binds the folder to nothing."""
    job = store.job()
    return job if job is not None and next(store.records(), None) is not None else None


def resumed(task: TuningTask, settings: Settings, store: Store, kind: str | None) -> Settings:
    """The settings with the folder's own seed and runs. Refuses any other job's folder."""
    store.refuse_foreign_files()
    started, stored = store.job(), stored_job(store)
    seed = settings.seed if settings.seed is not None else stored["seed"] if stored else 0
    if stored:
        _refuse_changes(store, stored, fingerprints(task, seed), kind)
        refuse_changed_solver(store, task.first_contents)
        if settings.refine is None and not _may_climb(store, stored, settings):
            settings = replace(settings, refine=False)
    return replace(
        settings, seed=seed, runs=settings.runs or (started["runs"] if started else None)
    )


def _may_climb(store: Store, stored: JobFile, settings: Settings) -> bool:
    """A job from before the climb goes on as it was, unless refinement was part of it."""
    if stored.get("may_climb") or store.read(LEGS):
        return True
    result = store.read(RESULT)
    refines = result.get("refinement") if result else settings.total_budget
    return bool(stored.get("may_refine") and refines)


def _refuse_changes(
    store: Store, stored: JobFile, now: Mapping[str, Any], kind: str | None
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


def refuse_changed_solver(store: Store, contents: Mapping[str, str]) -> None:
    solver = store.read(SOLVER)
    before = solver["contents"] if solver else {}
    if changed := [label for label, now in contents.items() if before.get(label, now) != now]:
        raise solver_changed(store, f"Changed: {some(changed)}")


def solver_changed(store: Store, evidence: str) -> InputError:
    return InputError(
        f"the solver or its instances are not those of the runs stored here. {evidence}",
        store.folder,
        remedy=f"Undo the change, or choose another --output-dir. If it cannot have altered any "
        f"run, delete {SOLVER} in this folder",
    )


def record_outputs(store: Store, task: TuningTask) -> None:
    """A file that the command names and the first runs write to must not prevent resuming."""
    job = store.job()
    if job and job.get("outputs") is None:
        outputs = job["outputs"] = task.written_files()
        store.write(JOB, job)
        for label in outputs:
            log.warning(f"{label} changed during the first runs, so it is no input of this job")


def record_job(store: Store, task: TuningTask, settings: Settings, kind: str | None) -> None:
    """Write job.json, from which a report can be made without the scenario."""
    problem, seed, stored = task.problem, settings.seed or 0, stored_job(store)
    content: JobFile = {
        "format": FORMAT,
        "started": time.time(),
        "kind": kind,
        "seed": seed,
        "runs": settings.runs,
        "may_refine": stored.get("may_refine", False) if stored else True,
        "may_climb": stored.get("may_climb", False) if stored else True,
        "inputs": stored["inputs"] if stored else fingerprints(task, seed),
        "outputs": stored.get("outputs") if stored else None,
        "origin": dict(task.origin),
        "objective": {k: finite_or_none(v) for k, v in asdict(problem.objective).items()},
        "cutoff": finite_or_none(problem.cutoff),
        "deterministic": problem.deterministic,
        "space": problem.space.to_json(),
        "default": problem.space.default,
        "initial": problem.initial,
        "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        "machine": {"host": platform.node(), "system": platform.platform()},
    }
    if stored and "measured_startup_seconds" in stored:
        content["measured_startup_seconds"] = stored["measured_startup_seconds"]
    store.write(JOB, content)
    if (features := problem.features) and not (store.folder / FEATURES).exists():
        with replacing(store.folder / FEATURES) as draft:
            np.savez(draft, **vars(features))


def stored_features(store: Store) -> Features | None:
    if not (store.folder / FEATURES).exists():
        return None
    with np.load(store.folder / FEATURES) as arrays:
        names, instances = (tuple(arrays[key].tolist()) for key in ("names", "instances"))
        return Features(names, instances, arrays["values"])


def restored(space: Space, values: Config) -> dict[str, Any]:
    """A configuration that was stored as JSON, with the space's own objects as its choices."""
    config = dict(values)
    for name, value in values.items():
        if (choices := space[name].choices) and not isinstance(value, int | float):
            stored = config_key({name: value})
            config[name] = next(each for each in choices if config_key({name: each}) == stored)
    return config
