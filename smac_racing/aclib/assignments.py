"""A configuration on one line: `-name value ...` or `name='value', ...`."""

from __future__ import annotations

import re
import shlex

from smac_racing.aclib.text import excerpt
from smac_racing.errors import InputError
from smac_racing.space import Space

LONGEST_LINE = 2**20

_NAME = r"""[^\s=,;'"]++"""
# SMAC3 1.x doubles the quotes of a string, and a quoted value may hold commas and spaces.
_PAIR = re.compile(
    rf"""[\s,;"]*+({_NAME})\s*=\s*(''[^']+''|'[^']*'|"[^"]*"|[^\s,;'"]*)(?=[\s,;"]|$)"""
)


def parse_assignments(line: str, space: Space) -> dict[str, str]:
    if len(line) > LONGEST_LINE:
        raise InputError(f"the line is longer than the limit of {LONGEST_LINE} characters")
    if line.startswith("-") and line.partition("=")[0].strip() not in space.columns:
        return _parse_flags(line, space)
    values, end = leading_pairs(line, 0)
    if rest := line[end:].strip(' \t,;"'):
        raise InputError(f"{excerpt(rest)} is neither -name value nor name=value")
    return values


def leading_pairs(line: str, start: int) -> tuple[dict[str, str], int]:
    """The `name=value` pairs that follow each other from `start`, and where they end."""
    values: dict[str, str] = {}
    while pair := _PAIR.match(line, start):
        _assign(values, pair[1], pair[2])
        start = pair.end()
    return values, start


def _parse_flags(line: str, space: Space) -> dict[str, str]:
    try:
        words = shlex.split(line)[::-1]
    except ValueError:
        raise InputError("a quote is not closed") from None
    values: dict[str, str] = {}
    while words:
        word = words.pop()
        if word.startswith("#"):
            break
        if not word.startswith("-"):
            raise InputError(
                f"expected -name at {excerpt(word)}", remedy="Quote a value that holds spaces"
            )
        flag, sign, value = word.partition("=")
        spellings = (flag[1:], flag.removeprefix("--"), flag)
        name = next((name for name in spellings if name in space.columns), flag.lstrip("-"))
        if not sign and not words:
            raise InputError(f"parameter {name} has no value")
        _assign(values, name, value if sign else words.pop())
    return values


def _assign(values: dict[str, str], name: str, value: str) -> None:
    if values.setdefault(name, value) != value:
        raise InputError(f"parameter {name} is given twice")
