"""What a plugin declares so that a scenario can name its solver with the key `solver`."""

from __future__ import annotations

import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from typing import NamedTuple

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.errors import InputError
from smac_racing.space import Parameter, Space
from smac_racing.space.expression import Expression, Operation, Relation, Variable

LISTING_SECONDS = 30


class Option(NamedTuple):
    """A numeric option as the installed solver lists it."""

    default: float
    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class NamedSolver:
    """Register one under the entry-point group `smac_racing.solvers`."""

    summary: str
    install: str  # the command that installs it, or where to get it
    program: str | None = None  # what must be on the PATH
    module: str | None = None  # or what Python must find
    keys: Mapping[str, str]  # defaults for other scenario keys: its call, and its checker
    pcs: Traversable
    options: Callable[[], Mapping[str, Option]] | None = None  # asks the installed solver

    @property
    def installed(self) -> bool:
        found = self.program is None or shutil.which(self.program) is not None
        return found and (self.module is None or find_spec(self.module) is not None)

    def space(self) -> Space:
        """The declared space, matched against the installed version if that lists its options."""
        declared = parse_pcs(self.pcs.read_text(), str(self.pcs))
        if self.options is None or not self.installed:
            return declared
        return matched(declared, self.options())


def python_command(module: str) -> str:
    """For `algo` or `checker`. No file in the working folder can stand in for an import."""
    return shlex.join([sys.executable, "-P", "-m", module])


def output_of(*words: str) -> str:
    """What a solver prints when it is asked for its options."""
    try:
        return subprocess.check_output(
            words, stdin=subprocess.DEVNULL, text=True, errors="replace", timeout=LISTING_SECONDS
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"{words[0]} does not list its options: {error}") from None


def matched(space: Space, options: Mapping[str, Option]) -> Space:
    """With the solver's defaults, within its ranges, and without the options that it lacks.

    A condition goes if it names a parameter or a value that has gone. So does a forbidden clause.
    """
    kept = {p.name: _fitted(p, options[p.name]) for p in space.parameters if p.name in options}
    if not kept:
        raise InputError("the installed solver lists none of the options that were expected")

    def holds(rule: Expression) -> bool:
        if isinstance(rule, Operation):
            return all(map(holds, rule.operands))
        if isinstance(rule, Relation) and rule.name in kept and kept[rule.name].choices:
            return set(rule.values) <= set(kept[rule.name].choices)
        return not isinstance(rule, Relation | Variable) or rule.name in kept

    conditions = {name: r for name, r in space.conditions.items() if name in kept and holds(r)}
    return Space(kept.values(), conditions, filter(holds, space.forbidden))


def _fitted(parameter: Parameter, option: Option) -> Parameter:
    default = int(option.default) if option.default == int(option.default) else option.default
    if parameter.numeric:
        lower = min(max(parameter.lower, option.lower), default)
        upper = max(min(parameter.upper, option.upper), default)
        log = parameter.log and lower > 0
        return replace(parameter, lower=lower, upper=upper, log=log, default=default, spelling=None)
    choices = {
        number: choice
        for number, choice in zip(parameter.numbers, parameter.choices, strict=True)
        if number is not None and option.lower <= number <= option.upper
    }
    choices.setdefault(default, str(default))
    ordered = tuple(choices[number] for number in sorted(choices))
    return replace(parameter, choices=ordered, default=choices[default])
