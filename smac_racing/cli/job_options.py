"""What the commands that run solvers share: workers, the output folder, and how they end."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from smac_racing.errors import InputError
from smac_racing.store.documents import RESULT

if TYPE_CHECKING:
    from smac_racing.aclib.scenario import Scenario
    from smac_racing.execution.workers.cluster import Workers
    from smac_racing.job.result import Result
    from smac_racing.job.task import TuningTask

log = logging.getLogger(__name__)

DEFAULT_OUTPUT = Path("smac-racing-output")


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("workers")
    group.add_argument(
        "--workers", type=int, metavar="N", help="solvers at once (default: one per usable core)"
    )
    source = group.add_mutually_exclusive_group()
    source.add_argument(
        "--scheduler", metavar="ADDRESS", help="a running dask scheduler, or its scheduler file"
    )
    source.add_argument(
        "--cluster",
        choices=("slurm", "pbs", "sge", "lsf"),
        type=str.lower,
        help="start workers as batch jobs, or on the nodes of this Slurm allocation",
    )
    group.add_argument(
        "--oversubscribe",
        action="store_true",
        help="allow more solvers than cores, for targets that wait for another machine",
    )


def add_job_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print result.json, not a summary")
    parser.add_argument("--dry-run", action="store_true", help="print the plan and stop")
    add_worker_options(parser)


def workers_from(args: argparse.Namespace, scenario: Scenario) -> Workers:
    from smac_racing.execution.workers.cluster import Workers

    return Workers(
        count=scenario.workers if args.workers is None else args.workers,
        scheduler=args.scheduler,
        batch_system=args.cluster,
        cores_a_solver=0 if args.oversubscribe else scenario.solver.solver_threads,
        most_solvers=scenario.solver.max_parallel_solvers,
    )


def task_from(scenario: Scenario, workers: Workers) -> TuningTask:
    """Also shows the scenario's warnings, and refuses a solver that is not there."""
    from smac_racing.job.task import TuningTask

    for warning in scenario.warnings:
        log.warning(warning)
    task = TuningTask.of_scenario(scenario, workers.local_slots())
    if workers.local and (lacks := task.lacks()(task.target)):
        raise InputError.joining([InputError(lack, scenario.path) for lack in lacks])
    return task


def output_folder(args: argparse.Namespace, scenario: Scenario, command: str = "") -> Path:
    """`--output-dir` itself; where jobs of several seeds would meet, a folder for each."""
    seed = f"seed-{scenario.settings.seed or 0}"
    if scenario.output_dir is None:
        path = (scenario.path or Path("scenario")).absolute()
        name = path.parent.name if path.stem == "scenario" else path.stem
        return DEFAULT_OUTPUT / "-".join(filter(None, [name, command, seed]))
    if scenario.rungroup:
        return scenario.output_dir / scenario.rungroup / f"{command or 'job'}-{seed}"
    if args.output_dir is None and (args.seed is not None or command):
        return scenario.output_dir / "-".join(filter(None, [command, seed]))
    return scenario.output_dir


def show_plan(lines: list[str], args: argparse.Namespace) -> None:
    """The plan is the result of a dry run, and progress otherwise."""
    import json

    if not args.dry_run:
        log.info("\n".join(lines))
    else:
        print(json.dumps({"plan": lines}) if args.json else "\n".join(lines))


def finish(result: Result, folder: Path | None, args: argparse.Namespace) -> int:
    """Print the result first: no trouble with the report may hide it."""
    from smac_racing.cli.summary import summary

    print(result.to_json() if args.json else summary(result, folder), flush=True)
    if folder is not None:
        from smac_racing.report.page import write_report

        log.info(f"Wrote {folder / RESULT}, runs.csv and {write_report(folder).name}")
    return 0
