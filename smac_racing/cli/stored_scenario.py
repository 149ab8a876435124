"""The scenario of a stored job, for commands that add runs to its folder."""

from __future__ import annotations

import argparse
from contextlib import chdir
from pathlib import Path

from smac_racing.aclib.scenario import Scenario, read_scenario
from smac_racing.cli.scenario_options import overrides_from, scenario_from
from smac_racing.errors import InputError
from smac_racing.store.folder import Store


def stored_scenario(folder: Path, args: argparse.Namespace) -> Scenario:
    """As the job was given it, with the flags in `args`; or the one that `args` names."""
    origin = (job := Store.open(folder).job()) and job["origin"]
    if args.scenario_file:
        return scenario_from(args)
    if not origin:
        raise InputError(
            "this job was started from Python, so a command cannot run its target", folder
        )
    launch, file = Path(origin["launch_folder"]), origin["scenario_file"]
    if file and not Path(file).exists():
        raise InputError("the job's scenario is gone", file, remedy="Name it with --scenario-file")
    with chdir(launch if launch.is_dir() else Path.cwd()):
        return read_scenario(file, origin["values"] | overrides_from(args))
