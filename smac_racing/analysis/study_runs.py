"""A study's evidence from real configurator runs, completed with real solver runs."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from smac_racing.aclib.text import parse_json, read_text
from smac_racing.aclib.trajectory import SMAC3_STATE, is_empty_smac3_run, read_trajectory
from smac_racing.analysis.study import Evidence, Recorded, Sample
from smac_racing.errors import InputError
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.formatting import duration
from smac_racing.job.calibrate import FEWEST_TEST_RUNS
from smac_racing.job.cutoffs import longest_cutoff
from smac_racing.job.plan import Plan
from smac_racing.job.search_task import stored_trajectory, trained_on
from smac_racing.job.select import FEWEST_STAGES
from smac_racing.job.state import Job
from smac_racing.job.task import all_instances
from smac_racing.objective import Cost
from smac_racing.problem import Problem
from smac_racing.race.protocols import SetName, Validation
from smac_racing.runs import Config, Pair, config_id
from smac_racing.settings import Settings
from smac_racing.space import Space
from smac_racing.store.documents import TRAJECTORIES, Document, SearchFile
from smac_racing.store.folder import Store

log = logging.getLogger(__name__)

TRAINING_SETS: tuple[SetName, ...] = ("easy", "intermediate")


class FinishedRun(NamedTuple):
    """An independent configurator run."""

    trains_on: SetName
    incumbent: Config
    seconds: float


def stored_runs(store: Store, space: Space) -> list[FinishedRun]:
    """A job's finished runs, each at the largest budget that it has had."""
    files = sorted((store.folder / TRAJECTORIES).glob("[!.]*.json"))
    contents = (store.read(Document[SearchFile](file)) for file in files)
    finished = sorted((c for c in contents if c and c["finished"]), key=lambda each: each["runs"])
    return [
        FinishedRun(name, _last_sound(content, space), content["cpu_seconds"])
        for _, content in sorted({each["scope"]: each for each in finished}.items())
        for name in TRAINING_SETS
        if name == trained_on(content)
    ]


def _last_sound(content: SearchFile, space: Space) -> Config:
    configs = (step.config for step in reversed(stored_trajectory(space, content)))
    return next((c for c in configs if config_id(c) not in content["offences"]), space.default)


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
        self._blocks = {"test": _Block(everyone, plan.test_pairs, plan.test_cutoff)}
        for name in TRAINING_SETS:
            configs = _by_id([r.incumbent for r in runs if (r.trains_on, name) in self._wanted])
            _, instances, cutoff = plan.sets[name]
            if configs and instances:
                pairs = job.pairs("select", instances, FEWEST_STAGES)
                self._blocks[name] = _Block(configs, pairs, cutoff)

    def bill(self) -> list[str]:
        """What is missing, and what it will cost."""
        lines = []
        for name, block in self._blocks.items():
            with self._evaluator(block) as evaluator:
                missing = evaluator.missing(block.configs.values(), block.pairs)
            needed = len(block.configs) * len(block.pairs)
            line = f"{name}: {len(missing)} of {needed} runs are missing"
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

    @contextmanager
    def _evaluator(self, block: _Block) -> Iterator[Evaluator]:
        with self._job.evaluator("study", block.cutoff) as evaluator:
            for scope in "select", "test":
                evaluator.scheduler.reuse(scope)
            yield evaluator

    def _complete(self, name: str, block: _Block) -> dict[str, list[Cost]]:
        log.info(f"Completing the runs on the {name} instances")
        with self._evaluator(block) as evaluator:
            return evaluator.side_by_side(block.configs, block.pairs)

    def _sample(self, runs: list[FinishedRun], costs: dict[str, dict[str, list[Cost]]]) -> Sample:
        ids, incumbents = np.unique([config_id(run.incumbent) for run in runs], return_inverse=True)
        sets = {}
        for name in TRAINING_SETS:
            if name in costs and (runs[0].trains_on, name) in self._wanted:
                block, table = self._blocks[name], [costs[name][key] for key in ids]
                sets[name] = Recorded(
                    np.array([[cost.value for cost in row] for row in table]),
                    np.array([[cost.charge for cost in row] for row in table]),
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
