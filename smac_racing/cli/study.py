"""Repeat the paper's evaluation on your own runs: what each protocol gains for its CPU."""

from __future__ import annotations

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from smac_racing import registry
from smac_racing.analysis import study_runs
from smac_racing.analysis.study import Evidence, check_runs, check_size, run_study
from smac_racing.analysis.study_tables import evidence_from_tables
from smac_racing.cli import job_options
from smac_racing.cli.scenario_options import (
    add_scenario_options,
    command_parser,
    normalise_flags,
    scenario_from,
    settings_from,
    table_terms,
)
from smac_racing.cli.stored_scenario import stored_scenario
from smac_racing.errors import InputError
from smac_racing.execution.workers.cluster import Workers
from smac_racing.job.calibrate import calibrate
from smac_racing.job.control_run import examine_solver
from smac_racing.job.plan import Plan
from smac_racing.job.state import open_job
from smac_racing.problem import Problem
from smac_racing.race.protocols import Validation
from smac_racing.report.study import study_json, study_text, write_study
from smac_racing.store.documents import JOB
from smac_racing.store.folder import Store
from smac_racing.values import seconds_or_zero

log = logging.getLogger(__name__)

USAGES = (
    "DIR [options]",
    "PATH... --scenario-file FILE [options]",
    "--table FILE... --cutoff SECONDS --default ROW [options]",
)


def main(argv: list[str]) -> int:
    args = _parse(argv)
    check_size(args.run_counts, args.resamples)
    protocols = _protocols(args)
    evidence, folder = _from_tables(args) if args.table else _from_runs(args, protocols)
    if evidence is not None and not args.dry_run:
        _study(evidence, protocols, folder, args)
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = command_parser("study", __doc__, *USAGES)
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="a job's folder; or SMAC3's, or trajectories",
    )
    add(
        "--table",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="[[easy] intermediate] test, or one to split",
    )
    add("--default", metavar="ROW", help="the default's row in the tables")
    add(
        "--run-seconds",
        type=seconds_or_zero,
        default=0.0,
        metavar="S",
        help="the CPU of a run behind a row",
    )
    add("--best-of", type=int, default=1, metavar="N", help="make each N rows one random search")
    add("--protocols", nargs="+", metavar="NAME", help="default: all that are installed")
    add("--run-counts", nargs="+", type=int, default=(), metavar="N", help="default: 1, 2, 4, ...")
    add("--resamples", type=int, default=1000, metavar="N", help="for each figure (default: 1000)")
    add("--json", action="store_true", help="print JSON, not tables")
    add("--dry-run", action="store_true", help="state the cost of the missing runs and stop")
    job_options.add_worker_options(parser)
    add_scenario_options(parser)
    args = parser.parse_args(normalise_flags(argv, keep=("--default", "--table")))
    if bool(args.paths) == bool(args.table):
        parser.error("give either folders of runs or --table")
    if args.paths and (args.default or args.run_seconds or args.best_of != 1):
        parser.error("--default, --run-seconds and --best-of describe a --table")
    if args.runs:
        parser.error("a study starts no configurator; for the sizes of its sets, use --run-counts")
    return args


def _protocols(args: argparse.Namespace) -> list[Validation]:
    settings = settings_from(args)
    names = args.protocols or ([settings.validation] if settings.validation else None)
    found = {registry.validation(name): None for name in names or registry.installed("protocols")}
    return [replace(each, alpha=settings.alpha or each.alpha) for each in found]


def _from_tables(args: argparse.Namespace) -> tuple[Evidence, Path]:
    cutoff, objective = table_terms(args)
    if args.default is None:
        raise InputError("--table needs --default", remedy="Name the default's row")
    evidence = evidence_from_tables(
        args.table,
        default=args.default,
        cutoff=cutoff,
        objective=objective,
        run_seconds=args.run_seconds,
        best_of=args.best_of,
        seed=settings_from(args).seed or 0,
    )
    check_runs(evidence.runs)
    if args.dry_run:
        job_options.show_plan([f"{evidence.runs} runs; tables need no solver runs"], args)
    return evidence, Path(args.output_dir or job_options.DEFAULT_OUTPUT / "study")


def _from_runs(
    args: argparse.Namespace, protocols: list[Validation]
) -> tuple[Evidence | None, Path]:
    ours = [path for path in args.paths if (path / JOB).is_file()]
    if ours and len(args.paths) > 1:
        raise InputError("a job's folder is studied by itself", ours[0], remedy="Give only that")
    scenario = stored_scenario(ours[0], args) if ours else scenario_from(args)
    space, settings = scenario.problem.space, scenario.settings
    if ours:
        folder, settings = ours[0], replace(settings, seed=None)  # --seed is for resampling
        runs = study_runs.stored_runs(Store(folder), space)
    else:
        folder = job_options.output_folder(args, scenario, "study")
        runs = study_runs.foreign_runs(args.paths, space)
    check_runs(max(sum(run.trains_on == name for run in runs) for name in study_runs.TRAINING_SETS))
    if args.dry_run and not ours:
        job_options.show_plan([study_runs.ceiling(scenario.problem, settings, len(runs))], args)
        return None, folder
    workers = Workers(count=1) if args.dry_run else job_options.workers_from(args, scenario)
    with open_job(job_options.task_from(scenario, workers), settings, folder, workers) as job:
        if not (plan := Plan.read(job.store) if ours else calibrate(job)):
            raise InputError("this job has not got past calibration", folder, remedy="Resume it")
        if ours:
            examine_solver(job, plan.easy or plan.intermediate, plan.cutoff)
        if not ours and (caution := _overlap(scenario.problem)):
            job.note(caution)
        completion = study_runs.Completion(job, plan, runs, protocols)
        job_options.show_plan([f"{len(runs)} configurator runs", *completion.bill()], args)
        evidence = None if args.dry_run else completion.evidence()
    return evidence, Path(args.output_dir) if ours and args.output_dir else folder


def _overlap(problem: Problem) -> str | None:
    if problem.intermediate and problem.test:
        return None
    return (
        "The scenario lacks an intermediate or a test list, so that set was split off. Runs that "
        "trained on its instances are flattered."
    )


def _study(
    evidence: Evidence, protocols: list[Validation], folder: Path, args: argparse.Namespace
) -> None:
    study = run_study(
        evidence,
        protocols,
        run_counts=args.run_counts,
        resamples=args.resamples,
        seed=settings_from(args).seed or 0,
        progress=lambda steps: tqdm(steps, desc="replaying", leave=False, disable=None),
    )
    print(study_json(study) if args.json else study_text(study), flush=True)
    log.info("Wrote {} and {}".format(*write_study(study, folder)))
