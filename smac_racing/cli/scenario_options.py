"""Scenario keys as flags, in our spelling and in those of SMAC2, SMAC3 1.x and ParamILS."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from smac_racing import values
from smac_racing.aclib import legacy
from smac_racing.aclib.keys import GROUPS, KEYS, SPELLINGS, folded
from smac_racing.errors import InputError

if TYPE_CHECKING:
    from smac_racing.aclib.scenario import Scenario
    from smac_racing.objective import Objective
    from smac_racing.settings import Settings

_SCENARIO_FILE = ("scenariofile", "scenario")
_SHORT_FLAGS = {"-p": "--paramfile", "-i": "--instance-file", "-e": "--experiment-dir"}
_REPEATABLE = {"option": "\n", "configurator": ","}


def command_parser(name: str, description: str | None, *usages: str) -> argparse.ArgumentParser:
    """No flag may be abbreviated, since the old tools' spellings are read before it parses."""
    usage = "\n       ".join(f"%(prog)s {each}" for each in usages)
    return argparse.ArgumentParser(f"smac-racing {name}", usage, description, allow_abbrev=False)


def add_scenario_options(parser: argparse.ArgumentParser) -> None:
    """Add `--scenario-file`, and a flag for every key. Parse what `normalise_flags` returns."""
    parser.add_argument("--scenario-file", metavar="FILE", help="the scenario; flags override it")
    for title, keys in GROUPS.items():
        group = parser.add_argument_group(f"scenario keys: {title}")
        for key in keys:
            flags = [_flag(key.name), *(["--cutoff"] if key.name == "cutoff_time" else [])]
            action = "append" if key.name in _REPEATABLE else "store"
            group.add_argument(*flags, action=action, metavar=key.shape, help=key.help)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def normalise_flags(argv: Sequence[str], keep: Collection[str] = ()) -> list[str]:
    """Respell the old tools' flags as ours, and refuse by name those that we cannot honour.

    Flags that no scenario has, and those in `keep`, pass through as they are.
    """
    words, implied, result, errors = list(argv)[::-1], [], [], []
    while words:
        word = words.pop()
        if word == "--":
            result += [word, *reversed(words)]
            break
        flag, sign, value = word.partition("=")
        spelling = _SHORT_FLAGS.get(flag, flag)
        name = folded(spelling)
        if flag[:1] != "-" or flag in keep or not (name in legacy.KNOWN or name in _SCENARIO_FILE):
            result.append(word)
            continue
        try:
            value = value if sign else _take_value(flag, words)
            if name in _SCENARIO_FILE:
                result.append(f"--scenario-file={value}")
                implied += _implied_by(flag)
            else:
                result += [f"{_flag(k)}={text}" for k, text in legacy.translate(spelling, value)]
        except InputError as error:
            errors.append(error)
    if errors:
        raise InputError.joining(errors)
    given = {word.partition("=")[0] for word in result}
    return [word for word in implied if word.partition("=")[0] not in given] + result


def _take_value(flag: str, words: list[str]) -> str:
    """The next word. A switch may do without one."""
    key = KEYS.get(SPELLINGS.get(folded(flag), ""))
    following = words[-1] if words else "--"
    if key and key.read is values.boolean:
        return words.pop() if values.truth(following) is not None else "true"
    if not following.startswith("--") or " " in following:
        return words.pop()
    if key or folded(flag) in _SCENARIO_FILE:
        raise InputError(f"{flag} needs a value")
    return "true"


def _implied_by(flag: str) -> list[str]:
    """Each old tool has its own spelling of the scenario flag, and AClib calls it with that."""
    return {
        "--scenario_file": ["--trajectory-dir=smac3-output"],
        "-scenariofile": ["--configurator=paramils"],
    }.get(flag, [])


def overrides_from(args: argparse.Namespace) -> dict[str, str]:
    """The text of each key that a flag gave."""
    given = {name: getattr(args, name, None) for name in KEYS}
    return {
        name: _REPEATABLE[name].join(value) if name in _REPEATABLE else str(value)
        for name, value in given.items()
        if value is not None
    }


def settings_from(args: argparse.Namespace) -> Settings:
    """The settings that the flags give by themselves."""
    from smac_racing.aclib.entries import read_overrides

    return read_overrides(overrides_from(args)).settings()


def table_terms(args: argparse.Namespace) -> tuple[float, Objective]:
    """The cutoff and the objective of the runs in a `--table`."""
    from smac_racing.aclib.entries import read_overrides
    from smac_racing.aclib.scenario import objective_of

    entries = read_overrides(overrides_from(args))
    objective = objective_of(entries)
    if args.scenario_file or not objective.is_time:
        raise InputError("--table holds runtimes, and takes no scenario or other objective")
    if "cutoff_time" not in entries:
        raise InputError("--table needs --cutoff", remedy="Give the cutoff of the recorded runs")
    return entries.get("cutoff_time"), objective


def scenario_from(args: argparse.Namespace) -> Scenario:
    from smac_racing.aclib.scenario import read_scenario

    overrides = overrides_from(args)
    if args.scenario_file is None and not overrides.keys() & {"algo", "solver"}:
        raise InputError("no scenario is given", remedy="Name one with --scenario-file")
    return read_scenario(args.scenario_file, overrides)
