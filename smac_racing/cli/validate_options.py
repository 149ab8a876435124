"""The flags of `validate`, in our spelling and in those of SMAC2's and SMAC3's smac-validate."""

from __future__ import annotations

import argparse
import logging
import math
from collections.abc import Sequence
from pathlib import Path

from smac_racing.aclib.keys import folded
from smac_racing.cli import revisit
from smac_racing.cli.scenario_options import command_parser, normalise_flags
from smac_racing.errors import InputError
from smac_racing.values import seconds_or_zero, truth

log = logging.getLogger(__name__)

CHOICES = "def", "inc", "def+inc", "cpu_time", "wallclock_time", "all"
# Each flag that a scenario lacks or means otherwise, with its other spellings.
SPELLINGS = {
    "--instances": "",
    "--configuration": "",
    "--candidates": "configuration-list",
    "--trajectory": "trajectory-file trajectory-files",
    "--random-configurations": "random",
    "--min-timestamp": "",
    "--max-timestamp": "",
    "--mult-factor": "",
    "--num-validation-runs": "numberOfValidationRuns",
    "--num-test-instances": "numberOfTestInstances",
    "--num-seeds-per-test-instance": "numberOfSeedsPerTestInstance",
    "--validate-all": "",
    "--validate-only-last-incumbent": "",
    "--validate-by-wallclock-time": "",
    "--validate-test-instances": "",
    "--workers": "n-jobs validation-cores",
    "--seed": "validation-seed",
}


def parse(argv: Sequence[str], description: str | None) -> argparse.Namespace:
    usages = "DIR [options]", "--scenario-file FILE [options]"
    parser = command_parser("validate", description, *usages)
    revisit.add_options(parser, "test")
    parser.add_argument("--output", type=Path, metavar="FILE", help="also write the JSON here")
    _add_configurations(parser)
    _add_old_flags(parser)
    revisit.add_last_options(parser)
    argv = revisit.attach_values(argv, "--configuration")
    args = parser.parse_args(normalise_flags(_respelt(argv), keep=SPELLINGS))
    if args.epm:
        remedy = "Leave it out for real runs; `smac-racing report` shows a model's predictions"
        raise InputError("--epm cannot be honoured", remedy=remedy)
    if args.runhistory:
        log.warning("--runhistory is not read: only runs in the output folder are reused")
    if not (1 < args.mult_factor < math.inf and 0 <= args.min_timestamp < math.inf):
        raise InputError("--mult-factor must be above 1, and --min-timestamp at least 0")
    args.max_timestamp = args.max_timestamp if args.max_timestamp >= 0 else math.inf
    args.workers = None if args.workers == -1 else args.workers
    if not args.validate_test_instances:
        args.instances = args.instances or "train"
    if args.validate_all:
        args.configs = "all"
    elif not args.validate_only_last_incumbent:
        args.configs = "wallclock_time" if args.validate_by_wallclock_time else "cpu_time"
    return args


def _add_configurations(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("configurations (default: def+inc)").add_argument
    add(
        "--configuration",
        action="append",
        default=[],
        metavar="WHICH",
        help="default, winner, random, a candidate's name or '-name value ...'; may be repeated",
    )
    for flag, meaning in (
        ("--candidates", "lists of configurations, or folders to search for them"),
        ("--trajectory", "files, or the job's configurator runs by name"),
    ):
        add(flag, nargs="+", action="extend", default=[], metavar="PATH", help=meaning)
    add(
        "--configs",
        choices=CHOICES,
        help="the default, a trajectory's last incumbent, those over time, or all of them",
    )
    add(
        "--min-timestamp",
        type=seconds_or_zero,
        default=0.0,
        metavar="SECONDS",
        help="the first time",
    )
    add("--max-timestamp", type=_last_time, default=-1.0, metavar="SECONDS", help="the last time")
    add("--mult-factor", type=float, default=2.0, metavar="F", help="between times (default: 2)")
    add("--random-configurations", type=revisit.count, default=0, metavar="N")


def _add_old_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("as in smac-validate").add_argument
    for name, meaning in (
        ("num-validation-runs", "at least so many runs of each configuration"),
        ("num-test-instances", "only the first so many instances"),
        ("num-seeds-per-test-instance", "at most so many seeds for an instance"),
    ):
        kind = revisit.count if name == "num-validation-runs" else _limit
        add(f"--{name}", type=kind, metavar="N", help=meaning)
    for name, default, meaning in (
        ("all", False, "true is --configs all"),
        ("only-last-incumbent", True, "false is --configs cpu_time"),
        ("by-wallclock-time", False, "true makes that --configs wallclock_time"),
        ("test-instances", True, "false is --instances train"),
    ):
        flag = f"--validate-{name}"
        add(
            flag,
            type=_boolean,
            nargs="?",
            const=True,
            default=default,
            metavar="BOOL",
            help=meaning,
        )
    add("--epm", action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS)
    add("--runhistory", nargs="*", help=argparse.SUPPRESS)


def _limit(text: str) -> int:
    """The old tools write the largest 32-bit number for no limit."""
    return revisit.count(str(min(int(text), 1_000_000)))


def _boolean(text: str) -> bool:
    if (value := truth(text)) is None:
        raise argparse.ArgumentTypeError(f"must be true or false, not {text}")
    return value


def _respelt(argv: Sequence[str]) -> list[str]:
    ours = {
        folded(name): flag for flag, more in SPELLINGS.items() for name in (flag, *more.split())
    }
    words = []
    for word in argv:
        flag, sign, value = word.partition("=")
        words.append(ours.get(folded(flag), flag) + sign + value if flag[:2] == "--" else word)
    return words


def _last_time(text: str) -> float:
    """SMAC2 writes -1 for the end."""
    return float(text) if text.startswith("-") else seconds_or_zero(text)
