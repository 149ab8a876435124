"""Race given candidates: live on a scenario's solver, or on a table of recorded runtimes."""

from __future__ import annotations

import argparse
from pathlib import Path

from smac_racing.cli import job_options
from smac_racing.cli.progress import showing_progress
from smac_racing.cli.scenario_options import (
    add_scenario_options,
    command_parser,
    normalise_flags,
    scenario_from,
    settings_from,
    table_terms,
)
from smac_racing.errors import InputError

USAGES = (
    "--scenario-file FILE --candidates PATH... [options]",
    "--table FILE --cutoff SECONDS [--default ROW] [options]",
)


def main(argv: list[str]) -> int:
    parser = command_parser("race", __doc__, *USAGES)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--candidates",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="lists, trajectories, or folders to search for them",
    )
    source.add_argument(
        "--table", metavar="FILE", help="a CSV with a row per candidate and a column per instance"
    )
    parser.add_argument(
        "--default", metavar="ROW", help="the row that orders the instances and is judged against"
    )
    job_options.add_job_options(parser)
    add_scenario_options(parser)
    args = parser.parse_args(normalise_flags(argv, keep=("--default", "--table", "--candidates")))
    if args.table is None and args.default is not None:
        raise InputError("--default names a row of a --table", remedy="Leave it out")
    return _live(args) if args.table is None else _on_table(args)


def _live(args: argparse.Namespace) -> int:
    from smac_racing.aclib.candidates import read_candidates
    from smac_racing.job.run import merged, preview, race_job, race_validation

    scenario = scenario_from(args)
    race_validation(scenario.settings)
    configs = read_candidates(args.candidates, scenario.problem.space)
    workers = job_options.workers_from(args, scenario)
    task = job_options.task_from(scenario, workers)
    folder = job_options.output_folder(args, scenario, "race")
    if args.dry_run:
        job_options.show_plan(
            preview(task, scenario.settings, folder, workers, len(merged(configs))), args
        )
        return 0
    with showing_progress(folder):
        result = race_job(task, scenario.settings, configs, folder, workers)
    return job_options.finish(result, folder, args)


def _on_table(args: argparse.Namespace) -> int:
    from smac_racing.aclib.table import read_table
    from smac_racing.job.direct import race_table, row_number
    from smac_racing.job.run import race_validation
    from smac_racing.store.folder import Store

    (cutoff, objective), settings = table_terms(args), settings_from(args)
    race_validation(settings)
    table = read_table(args.table)
    if args.default is not None:
        row_number(table, args.default)
    job_options.show_plan([f"{len(table.rows)} rows, {len(table.instances)} instances"], args)
    if args.dry_run:
        return 0
    result = race_table(table, args.default, cutoff=cutoff, objective=objective, settings=settings)
    if args.output_dir:
        store = Store(Path(args.output_dir))
        with store.locked():
            if store.job() is not None:
                remedy = "Choose another --output-dir"
                raise InputError("a job's results are stored here", store.folder, remedy=remedy)
            result.write(store)
    return job_options.finish(result, None, args)
