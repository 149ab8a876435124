"""What `validate` and `ablate` share: a job or a scenario, its instances and its configurations."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from smac_racing.aclib.assignments import parse_assignments
from smac_racing.aclib.entries import read_overrides
from smac_racing.aclib.scenario import Scenario
from smac_racing.analysis.stored import StoredJob
from smac_racing.analysis.trials import SET_NAMES, named_set, named_sets
from smac_racing.cli import job_options
from smac_racing.cli.scenario_options import add_scenario_options, scenario_from
from smac_racing.cli.stored_scenario import stored_scenario
from smac_racing.errors import InputError
from smac_racing.job.control_run import examine_solver
from smac_racing.job.plan import InstanceSet
from smac_racing.job.state import Job, new_answer_checker, open_job
from smac_racing.job.task import all_instances
from smac_racing.runs import Config, Instance
from smac_racing.store.documents import PLAN, SOLVER
from smac_racing.store.folder import Store

OTHER_LISTS = "intermediate_instance_file", "test_instance_file", "feature_file"


def add_options(parser: argparse.ArgumentParser, instances: str) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", type=Path, help="a job's folder")
    parser.add_argument(
        "--instances",
        metavar="SET",
        help=f"test, intermediate, easy, train, or a list's path (default: {instances})",
    )
    parser.add_argument("--repetitions", type=count, metavar="N", help="seeds for each instance")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--dry-run", action="store_true", help="state the cost and stop")


def add_last_options(parser: argparse.ArgumentParser) -> None:
    job_options.add_worker_options(parser)
    add_scenario_options(parser)


def attach_values(argv: Sequence[str], *flags: str) -> list[str]:
    """Join each flag to its value, or argparse would take '-heuristic greedy' for -h."""
    words: list[str] = []
    for word in argv:
        words.append(f"{words.pop()}={word}" if words and words[-1] in flags else word)
    return words


def count(text: str) -> int:
    if not 0 < (number := int(text)) <= 1_000_000:
        raise argparse.ArgumentTypeError(f"must be from 1 to 1000000, not {text}")
    return number


@dataclass
class Visit:
    """An open job, and what its folder held before."""

    job: Job
    stored: StoredJob
    sets: list[InstanceSet]  # those that --instances names
    seed: int | None

    def configuration(self, text: str) -> tuple[str, Config]:
        """The name and values of `default`, `winner`, a candidate, or values on a line."""
        space, stored, word = self.job.problem.space, self.stored, text.strip()
        refinement = stored.result and stored.result.refinement
        named = (refinement["heat"] if refinement else {}) | stored.candidates
        if word in named:
            return word, space.configuration(named[word])
        if word.lower() == "default":
            return "default", space.default
        if word.lower() == "winner":
            if stored.result is None or stored.winner is None:
                remedy = "Finish its job, or name a configuration"
                raise InputError("there is no winner here", stored.store.folder, remedy=remedy)
            return self.configuration(stored.winner)
        if word[:1] != "-" and "=" not in word:
            remedy = "Give default, winner, a candidate's name, or values such as '-name value'"
            raise InputError(f"there is no configuration named {word!r}", remedy=remedy)
        return word, space.configuration(parse_assignments(word, space))


@contextmanager
def visiting(args: argparse.Namespace, command: str) -> Iterator[Visit]:
    """With a job's folder, `--seed` and `--cutoff` apply to this command's runs alone."""
    scenario = _scenario(args, **({"cutoff_time": None} if args.folder else {}))
    folder = args.folder or job_options.output_folder(args, scenario, command)
    names = args.instances.lower().split("+") if args.instances else []
    listed = () if set(names) <= set(SET_NAMES) else _listed(args)
    workers = job_options.workers_from(args, scenario)
    # The target must know the listed instances, but the folder stays tied to the scenario's.
    wider = replace(scenario.problem, test=scenario.problem.test + listed)
    task = job_options.task_from(replace(scenario, problem=wider), workers)
    stored, problem = Store(folder).job(), scenario.problem
    settings = replace(scenario.settings, seed=stored["seed"]) if stored else scenario.settings
    with open_job(replace(task, problem=scenario.problem), settings, folder, workers) as job:
        if job.store.read(SOLVER) or workers.parallel:  # else there is nothing to learn
            first = [each.name for each in all_instances(problem)]
            examine_solver(job, first, problem.cutoff, at_once=False)
        if listed:
            hard = named_set(job, "test" if job.store.read(PLAN) else "train").cutoff
            cutoff = settings.test_cutoff or hard
            sets = [InstanceSet(args.instances, [each.name for each in listed], cutoff)]
            job.task, job.answers = task, new_answer_checker(wider)
        else:
            sets = [named_set(job, name) for name in dict.fromkeys(names)]
        visit = Visit(job, StoredJob(folder), sets or [_usual_set(job, command)], None)
        if args.seed is not None:
            visit.seed = scenario.settings.seed
        if args.cutoff_time is not None:
            cutoff = read_overrides({"cutoff_time": args.cutoff_time}).get("cutoff_time")
            visit.sets = [each._replace(cutoff=cutoff) for each in visit.sets]
        yield visit


def _usual_set(job: Job, command: str) -> InstanceSet:
    """Ablation chooses changes, so it must not see the test instances."""
    if command == "validate":
        return named_set(job, "test")
    return named_set(job, "intermediate" if "intermediate" in named_sets(job) else "easy")


def _scenario(args: argparse.Namespace, **changes: str | None) -> Scenario:
    flags = argparse.Namespace(**vars(args) | changes)
    return stored_scenario(args.folder, flags) if args.folder else scenario_from(flags)


def _listed(args: argparse.Namespace) -> tuple[Instance, ...]:
    """A list is read as the scenario's own are, so that its names lead from the same folder."""
    if not os.path.exists(args.instances):  # noqa: PTH110 (pathlib raises for a long name)
        remedy = "Give test, intermediate, easy, train, train+test, or the path of a list"
        raise InputError(f"there is no instance set {args.instances!r}", remedy=remedy)
    path = str(Path(args.instances).absolute())
    return _scenario(args, instance_file=path, **dict.fromkeys(OTHER_LISTS, "")).problem.training
