"""Where a scenario's relative paths lead. The old tools never made that a property of the file."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

from smac_racing.aclib.entries import Entries
from smac_racing.aclib.instances import exists_in


class Paths:
    """Looks in the launch folder, then in the scenario's folder and its parents."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self.launch = Path.cwd() / _expanded(entries.get("experiment_dir", ""))
        self.home = self.launch if entries.file is None else Path(entries.file).absolute().parent

    def _anchored(self, name: str) -> bool:
        entry = self._entries.given.get(name)
        flag = entry is not None and entry.line is None
        return self._entries.get("relative_to") == "scenario" and not flag

    def bases(self, name: str) -> list[Path]:
        """The folders that this key's path may start from, the likeliest first."""
        if self._anchored(name):
            return [self.home]
        real = self.home.resolve()
        parents = Path(os.path.normpath(self.home)).parents
        return list(dict.fromkeys([self.launch, self.home, *parents, *real.parents, Path.cwd()]))

    def find(self, name: str) -> Path:
        """The existing file or folder that a key names."""
        text = self._entries.get(name).replace("<numRun>", str(self._entries.get("seed", 0)))
        path = _expanded(text)
        bases = self.bases(name) if self._anchored(name) else [*self.bases(name), self.execdir]
        for base in bases:
            if exists_in(base, str(path)):
                return _short(base / path)
        for start in range(1, len(path.parts)):  # a copy of a scenario, with its files beside it
            if exists_in(self.home, tail := str(Path(*path.parts[start:]))):
                self._entries.warn(name, f"{text} does not exist, so {self.home / tail} is used")
                return _short(self.home / tail)
        raise self._entries.error(name, f"{text} does not exist", self._remedy(name, path))

    def _remedy(self, name: str, path: Path) -> str | None:
        if "\\" in str(path):
            return "Write paths with forward slashes"
        if path.is_absolute():
            return None
        if self._anchored(name):
            return f"It was sought in {self.home}"
        return "It was sought in the launch folder, the scenario's folder and its parents"

    def destination(self, name: str) -> Path | None:
        """A folder to write to, which need not exist."""
        if name not in self._entries:
            return None
        path = _expanded(self._entries.get(name))
        return self.home / path if self._anchored(name) else path

    @cached_property
    def execdir(self) -> Path:
        """Of the folders that `execdir` may mean, the first that has most of the command's files.

        With no such file, it is the one from which the scenario's other paths lead somewhere.
        """
        entries = self._entries
        stated = _expanded(entries.get("execdir", "."))
        bases = [base for base in self.bases("execdir") if exists_in(base, str(stated))]
        if not bases:
            entries.problems.add(
                entries.error(
                    "execdir", f"{stated} does not exist", self._remedy("execdir", stated)
                )
            )
            return self.launch / stated
        words = [word.rpartition("=")[2] for word in entries.get("algo", ())]
        files = [entries.get(name, "") for name in ("paramfile", "instance_file")]

        def evidence(base: Path) -> tuple[int, int]:
            named = sum(os.path.isfile(base / stated / word) for word in words)  # noqa: PTH113
            return named, sum(exists_in(base, file) for file in files)

        return (max(bases, key=evidence) / stated).resolve()


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises for an unknown user)


def _short(path: Path) -> Path:
    """As messages should show it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
