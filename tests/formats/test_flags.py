import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from smac_racing.aclib.trajectory import write_trajectories
from smac_racing.cli import scenario_options as options
from smac_racing.errors import InputError
from smac_racing.runs import Incumbent


def parse(line):
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers")
    parser.add_argument("--json", action="store_true")
    options.add_scenario_options(parser)
    return parser.parse_args(options.normalise_flags(shlex.split(line)))


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        (
            "--scenarioFile scenario.txt --seed 1 --validation false --rungroup aclib",
            "smac-output/aclib/traj-run*.txt",
        ),
        ("--scenario_file scenario.txt --seed 1", "smac3-output*/**/traj_old.csv"),
    ],
)
def test_aclib_finds_the_trajectory_of_its_own_call(scenario, line, pattern):
    scenario()
    read = options.scenario_from(parse(line))
    space = read.problem.space
    steps = [Incumbent(space.default, 1.5, 2.0, 3.0, 4)]
    write_trajectories(read.trajectory_dir, read.rungroup, read.settings.seed, space, steps)
    (found,) = Path().glob(pattern)
    assert float(found.read_text().splitlines()[1].split(",")[2]) == 3.0


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "--numRun 3 --cutoffTime=9 --tunerTimeout 5",
            {"seed": "3", "cutoff_time": "9", "cputime_limit": "5"},
        ),
        ("--initial-incumbent '-a 1' --workers 2 --json", {"initial_incumbent": "-a 1"}),
        ("--cost-for-crash -1e9 -p x.pcs", {"cost_for_crash": "-1e9", "paramfile": "x.pcs"}),
        (
            "--verbose-level DEBUG --cli-log-all-calls true --maxR 2000 --shared-model-mode false",
            {},
        ),
        ("--exec-mode ROAR --tae aclib", {"configurator": "roar", "call_form": "aclib2"}),
        ("--adaptive-capping false --option a.b=1", {"option": "smac.slack=inf\na.b=1"}),
        ("--interleave --deterministic 0", {"interleave": "true", "deterministic": "0"}),
        ("--configurator smac --configurator roar", {"configurator": "smac,roar"}),
        (
            "-scenariofile s -numRun 0 -validN 0 -approach basic",
            {"configurator": "paramils", "seed": "0", "option": "paramils.approach=basic"},
        ),
    ],
)
def test_old_flags_become_keys(line, expected):
    assert options.overrides_from(parse(line)) == expected


def test_what_cannot_be_honoured_is_refused_by_name():
    with pytest.raises(InputError) as caught:
        parse("--shared-model-mode true --restore-state old --mode Hydra --seed")
    flags = [problem.split()[0] for problem in caught.value.problems]
    assert flags == ["--shared-model-mode", "--restore-state", "--mode", "--seed"]


def test_other_words_pass_through():
    words = ["race", "--table", "t.csv", "--instances", "test", "--", "--numRun"]
    assert options.normalise_flags(words, keep=["--instances"]) == words


def test_settings_need_no_file():
    settings = options.settings_from(parse("--validation TRUE --alpha 0.2 --cutoff 3"))
    assert (settings.validation, settings.alpha, settings.seed) == ("true", 0.2, None)
    with pytest.raises(InputError, match=r"^--alpha must be a number between 0 and 1"):
        options.settings_from(parse("--alpha 2"))


def test_flags_alone_can_be_a_scenario(scenario):
    scenario()
    read = options.scenario_from(parse("--algo solve --pcs-file params.pcs --instances train.txt"))
    assert (read.path, len(read.problem.training)) == (None, 2)
    with pytest.raises(InputError, match="--scenario-file"):
        options.scenario_from(parse(""))


def test_help_needs_no_numpy():
    code = "import sys, smac_racing.cli.check; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
