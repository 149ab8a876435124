"""Tune a solver: calibrate, configure, select, test. Repeat the command to resume."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from smac_racing.cli import job_options
from smac_racing.cli.progress import showing_progress
from smac_racing.cli.scenario_options import (
    add_scenario_options,
    command_parser,
    normalise_flags,
    scenario_from,
)

if TYPE_CHECKING:
    from smac_racing.aclib.scenario import Scenario
    from smac_racing.job.result import Result


def main(argv: list[str]) -> int:
    parser = command_parser("[run]", __doc__, "--scenario-file FILE [options]")
    job_options.add_job_options(parser)
    add_scenario_options(parser)
    args = parser.parse_args(normalise_flags(argv))
    scenario = scenario_from(args)

    from smac_racing.job.run import preview, run_job

    workers = job_options.workers_from(args, scenario)
    task = job_options.task_from(scenario, workers)
    folder = job_options.output_folder(args, scenario)
    if args.dry_run:
        job_options.show_plan(preview(task, scenario.settings, folder, workers), args)
        return 0
    with showing_progress(folder):
        result = run_job(task, scenario.settings, folder, workers)
    _write_for_aclib(scenario, result, folder)
    return job_options.finish(result, folder, args)


def _write_for_aclib(scenario: Scenario, result: Result, folder: Path) -> None:
    """AClib takes a trajectory's last row within the wall-clock limit as the job's answer."""
    if scenario.trajectory_dir is None:
        return
    from smac_racing.aclib.trajectory import write_trajectories
    from smac_racing.files import writing
    from smac_racing.job.progress import searches_of
    from smac_racing.job.search_task import stored_trajectory
    from smac_racing.runs import Incumbent
    from smac_racing.settings import SMAC2_VALIDATIONS
    from smac_racing.store.folder import Store

    space = scenario.problem.space
    runs = [origin["run"] for origin in result.origins.get(result.winner, [])]
    searches = searches_of(Store(folder))
    search = next((each for each in searches if each["name"] in runs), searches[0])
    steps = stored_trajectory(space, search) or [Incumbent(space.default, 0.0, 0.0, 0.0, 0)]
    # After one SMAC2 run, the trajectory is that run's whatever the test says.
    single = result.validation in SMAC2_VALIDATIONS and result.winner not in result.disqualified
    answer = result.candidates[result.winner] if single else result.best or space.default
    if steps[-1].config != answer:
        steps.append(steps[-1]._replace(config=answer))
    limit = scenario.settings.budget.wall_seconds
    steps = [step._replace(wall_seconds=min(step.wall_seconds, limit)) for step in steps]
    with writing(scenario.trajectory_dir):
        write_trajectories(scenario.trajectory_dir, scenario.rungroup, result.seed, space, steps)
