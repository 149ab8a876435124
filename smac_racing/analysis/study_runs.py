"""A study's evidence from real configurator runs, completed with real solver runs."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import filterfalse
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from smac_racing.aclib.text import parse_json, read_text
from smac_racing.aclib.trajectory import SMAC3_STATE, is_empty_smac3_run, read_trajectory
from smac_racing.analysis.study import Evidence, Recorded, Sample
from smac_racing.errors import InputError
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import RunRequest
from smac_racing.job.calibrate import Plan, longest_cutoff
from smac_racing.job.cost_estimate import FEWEST_TEST_RUNS, duration
from smac_racing.job.fingerprint import restored
from smac_racing.job.select import FEWEST_STAGES
from smac_racing.job.state import Job, Pair
from smac_racing.job.task import all_instances
from smac_racing.objective import Cost
from smac_racing.problem import Problem, Settings
from smac_racing.race.protocols import InstanceSet, Validation
from smac_racing.runs import Config
from smac_racing.space import Space
from smac_racing.store.folder import Store
from smac_racing.store.journal import config_id

log = logging.getLogger(__name__)

TRAINING_SETS: tuple[InstanceSet, ...] = ("easy", "intermediate")


class FinishedRun(NamedTuple):
    """An independent configurator run."""

    trains_on: InstanceSet
    incumbent: Config
    seconds: float


def stored_runs(store: Store, space: Space) -> list[FinishedRun]:
    """A job's finished runs, each at the largest budget that it has had."""
    files = sorted((store.folder / "trajectories").glob("[!.]*.json"))
    contents = [store.read(f"trajectories/{file.name}") for file in files]
    finished = sorted(
        (each for each in contents if each["finished"]), key=lambda each: each["runs"]
    )
    return [
        FinishedRun(name, _last_sound(content, space), content["cpu_seconds"])
        for scope, content in sorted({each["scope"]: each for each in finished}.items())
        for name in TRAINING_SETS
        if scope.startswith(f"configure/{name}-")
    ]


def _last_sound(content: dict[str, Any], space: Space) -> Config:
    configs = (restored(space, step["config"]) for step in reversed(content["trajectory"]))
    sound = (config for config in configs if config_id(config) not in content["offences"])
    return next(sound, space.default)


def stored_plan(store: Store) -> Plan:
    content = store.read("plan.json")
    if content is None:
        raise InputError("this job has not got past calibration", store.folder, remedy="Resume it")
    values = {field.name: content[field.name] for field in fields(Plan)}
    values["runtimes"] = {name: _or_infinite(time) for name, time in values["runtimes"].items()}
    return Plan(**{name: _or_infinite(value) for name, value in values.items()})


def _or_infinite(value: Any) -> Any:
    return math.inf if value is None else value


def foreign_runs(paths: Sequence[Path], space: Space) -> list[FinishedRun]:
    """The SMAC3 runs below each folder; a file is the trajectory of one SMAC or ParamILS run."""
    files: dict[Path, Path] = {}
    for path in paths:
        states = filterfalse(is_empty_smac3_run, path.rglob(SMAC3_STATE))
        found = sorted(states) if path.is_dir() else [path]
        if not found:
            remedy = "Give a job's output folder, SMAC3's, or trajectory files"
            raise InputError("the folder holds no configurator run", path, remedy=remedy)
        files |= {file.resolve(): file for file in found}
    runs = []
    for file in files.values():
        last = read_trajectory(file, space)[-1]
        seconds = _smac3_seconds(file) if file.name == SMAC3_STATE else last.cpu_seconds
        runs.append(FinishedRun("easy", last.config, seconds))
    return runs


def _smac3_seconds(state: Path) -> float:
    """SMAC3's CPU figure leaves out a target's child processes, so its wall time may say more."""
    file = state.with_name("optimization.json")
    content = parse_json(read_text(file, megabytes=1), file)
    try:
        wall = content["used_target_function_walltime"]
        return max(float(wall), float(content.get("used_target_function_cputime", 0.0)))
    except (LookupError, TypeError, ValueError):
        raise InputError("this is not as SMAC3 writes it", file) from None


def ceiling(problem: Problem, settings: Settings, runs: int) -> str:
    """The most that a study can cost, as far as is known before calibration."""
    count = (runs + 2) * (len(all_instances(problem)) + 2 * FEWEST_STAGES + FEWEST_TEST_RUNS)
    cutoffs = settings.validation_cutoff, settings.test_cutoff
    longest = max(problem.cutoff, *(cutoff or longest_cutoff(problem) for cutoff in cutoffs))
    return (
        f"{runs} configurator runs need at most {count} solver runs of at most {longest:g} s. "
        "The exact cost is stated after calibration."
    )


@dataclass
class _Block:
    """Some configurations on all pairs of one set of instances."""

    configs: dict[str, Config]
    pairs: list[Pair]
    cutoff: float


class Completion:
    """The solver runs that a study of these protocols needs. The job's stored ones are reused."""

    def __init__(
        self, job: Job, plan: Plan, runs: Sequence[FinishedRun], protocols: Sequence[Validation]
    ) -> None:
        self._job, self._plan, self._runs = job, plan, runs
        self._wanted = {(each.trains_on, each.selects_on) for each in protocols}
        everyone = _by_id([job.problem.space.default, *(run.incumbent for run in runs)])
        test_pairs = job.pairs("test", plan.test, FEWEST_TEST_RUNS)
        self._blocks = {"test": _Block(everyone, test_pairs, plan.test_cutoff)}
        for name in TRAINING_SETS:
            configs = _by_id([r.incumbent for r in runs if (r.trains_on, name) in self._wanted])
            if configs and plan.instances(name):
                pairs = job.pairs("select", plan.instances(name), FEWEST_STAGES)
                self._blocks[name] = _Block(configs, pairs, plan.cutoff_on(name))

    def bill(self) -> list[str]:
        """What is missing, and what it will cost."""
        lines = []
        for name, block in self._blocks.items():
            with self._job.evaluator("study", block.cutoff) as evaluator:
                requests = self._requests(evaluator, block)
                missing = [each for each in requests if evaluator.cache.answer(each) is None]
            line = f"{name}: {len(missing)} of {len(requests)} runs are missing"
            if missing and block.cutoff < math.inf:
                line += f", at most {duration(len(missing) * block.cutoff)} of CPU"
            if missing and all(each.instance in self._plan.runtimes for each in missing):
                expected = sum(self._plan.runtimes[each.instance] for each in missing)
                line += f"; {duration(expected)} at the default's speed"
            lines.append(line)
        return lines

    def evidence(self) -> Evidence:
        """Do the missing runs."""
        costs = {name: self._complete(name, block) for name, block in self._blocks.items()}
        job, notes = self._job, list(self._job.notes)
        sound = [
            run for run in self._runs if not job.answers.wrong_answer(config_id(run.incumbent))
        ]
        if wrong := len(self._runs) - len(sound):
            notes.append(f"{wrong} run(s) are left out, since their incumbents answered wrongly.")
        samples = {
            name: self._sample(runs, costs)
            for name in TRAINING_SETS
            if (runs := [run for run in sound if run.trains_on == name])
        }
        default = costs["test"][config_id(job.problem.space.default)]
        return Evidence(
            samples=samples,
            default_test_cost=_mean(default),
            objective=job.problem.objective,
            notes=tuple(notes),
        )

    def _requests(self, evaluator: Evaluator, block: _Block) -> list[RunRequest]:
        """Rivals run side by side, so that a machine's changing load falls on all of them."""
        for scope in "select", "test":
            evaluator.reuse(scope)
        return [
            evaluator.request(each, *pair)
            for pair in block.pairs
            for each in block.configs.values()
        ]

    def _complete(self, name: str, block: _Block) -> dict[str, list[Cost]]:
        log.info(f"Completing the runs on the {name} instances")
        with self._job.evaluator("study", block.cutoff) as evaluator:
            costs = evaluator.costs(self._requests(evaluator, block))
        return {key: costs[row :: len(block.configs)] for row, key in enumerate(block.configs)}

    def _sample(self, runs: list[FinishedRun], costs: dict[str, dict[str, list[Cost]]]) -> Sample:
        ids, incumbents = np.unique([config_id(run.incumbent) for run in runs], return_inverse=True)
        sets = {}
        for name in TRAINING_SETS:
            if name in costs and (runs[0].trains_on, name) in self._wanted:
                block, table = self._blocks[name], [costs[name][key] for key in ids]
                sets[name] = Recorded(
                    np.array([[cost.value for cost in row] for row in table]),
                    np.array([[cost.seconds for cost in row] for row in table]),
                    np.array(self._plan.difficulty(block.pairs)),
                    block.cutoff,
                )
        return Sample(
            incumbents=incumbents,
            run_seconds=np.array([run.seconds for run in runs]),
            sets=sets,
            test_costs=np.array([_mean(costs["test"][key]) for key in ids]),
        )


def _by_id(configs: Sequence[Config]) -> dict[str, Config]:
    return {config_id(config): config for config in configs}


def _mean(costs: Sequence[Cost]) -> float:
    return fmean(cost.value for cost in costs)
