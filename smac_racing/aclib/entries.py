"""The `key = value` lines of a scenario file, and the flags that override them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple

from smac_racing import registry, values
from smac_racing.aclib import legacy
from smac_racing.aclib.keys import KEYS, SPELLINGS, folded
from smac_racing.aclib.text import File, Problems, content_lines, excerpt, require_decoded
from smac_racing.errors import InputError
from smac_racing.settings import SETTING_KEYS, Budget, Settings

if TYPE_CHECKING:
    from smac_racing.named_solver import NamedSolver

MOST_LINES = 1000
LONGEST_VALUE = 100_000

_LINE = re.compile(r"-{0,2}([A-Za-z][\w.-]{0,99})(?:\s*[=:]|\s|$)\s*(.*)")
_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?<!\S)#""")
_FREE_TEXT = (values.words, values.plain, values.options, values.folder_name)
_RIVALS = (
    ("instance_file", "instance_seed_file"),
    ("test_instance_file", "test_instance_seed_file"),
)


class Entry(NamedTuple):
    text: str
    spelling: str
    line: int | None  # None for a flag
    implied: bool = False  # by a named solver


class Entries:
    """A scenario's values by canonical key. Faults go to `problems`, and their keys stay unset."""

    def __init__(self, file: File | None, problems: Problems, warnings: list[str]) -> None:
        self.file, self.problems, self.warnings = file, problems, warnings
        self.given: dict[str, Entry] = {}
        self.named_solver: NamedSolver | None = None
        self._values: dict[str, Any] = {}

    def load(self, text: str, overrides: Mapping[str, str]) -> None:
        lines = list(content_lines(text))
        if len(lines) > MOST_LINES:
            raise InputError(f"a scenario has at most {MOST_LINES} lines", self.file)
        for number, line in lines:
            with self.problems.at_line(self.file, number):
                self._add_line(line, number)
        for spelling, value in overrides.items():
            with self.problems.at():
                if folded(spelling) not in legacy.KNOWN:
                    raise InputError(_unknown(spelling))
                self._add(spelling, str(value), None)
        if named := self.given.get("solver"):
            with self.problems.at_line(self.file if named.line else None, named.line):
                self._add_defaults(registry.solver(values.plain(named.text)))
        for name, entry in self.given.items():
            try:
                self._values[name] = KEYS[name].read(entry.text)
            except values.WantedError as wanted:
                self.problems.add(self.error(name, f"must be {wanted}, not {excerpt(entry.text)}"))

    def _add_defaults(self, solver: NamedSolver) -> None:
        self.named_solver = solver
        for name, text in {
            "install_hint": f"To install it: {solver.install}",
            **solver.keys,
        }.items():
            self.given.setdefault(name, Entry(text, f"the solver's {name}", None, implied=True))

    def _add_line(self, line: str, number: int) -> None:
        if len(line) > LONGEST_VALUE:
            raise InputError(f"the line is longer than the limit of {LONGEST_VALUE} characters")
        comment = next((found for found in _COMMENT.finditer(line) if not found[1]), None)
        line = require_decoded(line[: comment.start()].rstrip() if comment else line)
        found = _LINE.fullmatch(line)
        if not found:
            raise InputError(f"{excerpt(line)} is not of the form key = value")
        spelling = "cli_cores" if folded(found[1]) == "workers" else found[1]
        if folded(spelling) not in legacy.KNOWN:
            self.warnings.append(f"{self.file}:{number}: {_unknown(spelling)}")
            return
        name = SPELLINGS.get(folded(spelling))
        free = name and KEYS[name].read in _FREE_TEXT
        value = found[2] if free else values.plain(found[2].partition("#")[0].rstrip())
        if value.endswith("\\") and name and not name.endswith("pattern"):
            raise InputError("a line cannot be continued", remedy="Put the value on one line")
        self._add(spelling, value, number)

    def _add(self, spelling: str, value: str, line: int | None) -> None:
        for name, text in legacy.translate(spelling, value):
            if name == "option" and name in self.given:
                text = f"{self.given[name].text}\n{text}".strip()
            for rival in next((group for group in _RIVALS if name in group), (name,)):
                self.given.pop(rival, None)
            if text not in ("", "None"):
                shown = spelling if line else f"--{name.replace('_', '-')}"
                self.given[name] = Entry(text, shown, line)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str, default: Any = None) -> Any:
        return self._values.get(name, default)

    def error(self, name: str, cause: str, remedy: str | None = None) -> InputError:
        """An error at the line or flag that gave this key; `cause` follows the key's name."""
        entry = self.given[name]
        file = self.file if entry.line else None
        return InputError(f"{entry.spelling} {cause}", file, entry.line, remedy=remedy)

    def warn(self, name: str, cause: str, remedy: str | None = None) -> None:
        self.warnings.append(str(self.error(name, cause, remedy)))

    def settings(self) -> Settings:
        limits = ("cputime_limit", "wallclock_limit", "runcount_limit")
        keys = {name: key.name for name, (_, key) in SETTING_KEYS.items() if key.name in self}
        given = {name: self.get(key) for name, key in keys.items()}
        return Settings(budget=Budget(*(self.get(name, math.inf) for name in limits)), **given)


def read_overrides(overrides: Mapping[str, str]) -> Entries:
    """Flags alone, with no scenario file."""
    entries = Entries(None, Problems(), [])
    entries.load("", overrides)
    entries.problems.raise_any()
    return entries


def _unknown(spelling: str) -> str:
    nearest = get_close_matches(folded(spelling), SPELLINGS, n=1, cutoff=0.5)
    hint = f". The nearest known key is {SPELLINGS[nearest[0]]}" if nearest else ""
    return f"the key {spelling} is unknown and has no effect{hint}"
