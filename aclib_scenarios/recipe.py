"""What the shipped scenarios share: three generated instance sets and a scenario file."""

from __future__ import annotations

import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from random import Random
from string import Template

from smac_racing import InputError, registry


@dataclass(frozen=True)
class InstanceSet:
    """`count` instances whose sizes run evenly from `smallest` to `largest`."""

    count: int
    smallest: int
    largest: int

    def sizes(self) -> list[int]:
        step = (self.largest - self.smallest) / max(1, self.count - 1)
        return [round(self.smallest + step * index) for index in range(self.count)]


@dataclass(frozen=True, kw_only=True)
class Scale:
    """One size of a scenario. Times are CPU seconds; the budget is that of a configurator run."""

    training: InstanceSet
    intermediate: InstanceSet
    test: InstanceSet
    cutoff: float
    validation_cutoff: float
    test_cutoff: float
    budget: float
    validation_budget: float
    runs: int


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A package's `params.pcs`, `solver.txt` and `wrapper.py`, with a generator of instances.

    For a named solver, which brings its own space and call, `solver.txt` is enough.
    """

    package: str
    solver: str  # a named solver; or a Python module if there is a wrapper, else a program
    install: str = ""  # the command that installs it, unless it is a named solver
    generate: Callable[[Random, int], str]  # an instance of a given size
    file_name: str  # with a {} for the instance's label
    scales: Mapping[str, Scale]
    # The answer that all instances share, if any; or how the solver finds it from their text.
    specifics: str | Callable[[str], str] = ""

    def write(self, folder: Path, size: str, seed: int) -> list[str]:
        """Fill `folder`, and return what the user should know before running it."""
        scale, source = self.scales[size], files(self.package)
        installed, install = self._availability()
        if callable(self.specifics) and not installed:
            cause = f"these instances cannot be prepared without {self.solver}"
            raise InputError(cause, remedy=f"To install it: {install}")
        (folder / "instances").mkdir(parents=True)
        for role in ("training", "intermediate", "test"):
            self._write_instances(folder, role, getattr(scale, role), seed)
        for name in ("params.pcs", "wrapper.py"):
            if (source / name).is_file():
                (folder / name).write_bytes((source / name).read_bytes())
        template = (source / "solver.txt").read_text() + _PLAN
        values = vars(scale) | {"python": shlex.quote(sys.executable), "install": install}
        values["paramfile"] = "paramfile = params.pcs\n" * (source / "params.pcs").is_file()
        (folder / "scenario.txt").write_text(Template(template).substitute(values), "utf-8")
        return [] if installed else [f"{self.solver} is not installed. To install it: {install}"]

    def _availability(self) -> tuple[bool, str]:
        """Whether the solver is installed, and how to install it."""
        if not self.install:
            named = registry.solver(self.solver)
            return named.installed, named.install
        find = find_spec if (files(self.package) / "wrapper.py").is_file() else shutil.which
        return bool(find(self.solver)), self.install

    def _write_instances(self, folder: Path, role: str, members: InstanceSet, seed: int) -> None:
        lines = []
        for index, size in enumerate(members.sizes()):
            # One folder for all: in a merged list, separate folders would read as families.
            name = "instances/" + self.file_name.format(f"{role}-{index:03d}-n{size}")
            text = self.generate(Random(f"{seed} {role} {index}"), size)
            (folder / name).write_text(text)
            specifics = self.specifics(text) if callable(self.specifics) else self.specifics
            lines.append(f"{name} {specifics}".rstrip() + "\n")
        (folder / f"{role}.txt").write_text("".join(lines))


_PLAN = """
relative_to = scenario
execdir = .
${paramfile}run_obj = runtime
overall_obj = mean10

# Tune on easy instances, race on intermediate ones, test on hard ones.
instance_file = training.txt
intermediate_instance_file = intermediate.txt
test_instance_file = test.txt

# CPU seconds for one run of the solver on each of those sets.
cutoff_time = $cutoff
validation_cutoff_time = $validation_cutoff
test_cutoff_time = $test_cutoff

# Configurator runs, the CPU seconds of each, and the most that the race may spend.
runs = $runs
tunerTimeout = $budget
validation_budget = $validation_budget
"""
