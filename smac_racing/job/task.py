"""A problem together with the target that runs it."""

from __future__ import annotations

import hashlib
import os
import shlex
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smac_racing.aclib import wrapper
from smac_racing.aclib.instances import path_in
from smac_racing.errors import InputError
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.execution.targets.function import FunctionTarget
from smac_racing.execution.targets.programs import called_programs
from smac_racing.execution.targets.python_code import code_digest, function_digests
from smac_racing.problem import Problem
from smac_racing.runs import Config, Instance, Outcome, Target

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace

    from smac_racing.aclib.scenario import Scenario

SAMPLED_BYTES, LEAST_SAMPLED_BYTES, PIECES = 2**30, 2**13, 4  # of all instance files, and of one

# They decide how runs are carried out, not how they end, and so may change on resume.
LOGISTICS = {
    "execdir",
    "install_hint",
    "max_parallel_solvers",
    "retry_exit_codes",
    "retry_pattern",
    "unpack_cache_size",
}


@dataclass(frozen=True)
class TuningTask:
    """`inputs` name and fingerprint the target; `origin` says how to find it again."""

    problem: Problem
    target: Target
    inputs: Mapping[str, Any] = field(default_factory=dict)
    origin: Mapping[str, Any] = field(default_factory=dict)
    python: Any = None  # the function or the object that the user gave
    assumes_runtime: bool = False  # nobody has said what the function's number means

    @classmethod
    def of_scenario(cls, scenario: Scenario, slots: int = 1) -> TuningTask:
        problem, solver = scenario.problem, scenario.solver
        target = CommandTarget(
            solver,
            problem.space,
            all_instances(problem),
            slots=slots,
            objective=problem.objective,
        )
        # Keys at their default are left out, so that a later version can add keys.
        inputs = {
            key.name: str(value)
            for key in fields(solver)
            if key.name not in LOGISTICS and (value := getattr(solver, key.name)) != key.default
        }
        inputs |= _file_digests(target)
        origin = {
            "scenario_file": scenario.path and str(scenario.path.absolute()),
            "launch_folder": str(Path.cwd()),
            "values": dict(scenario.values),
        }
        return cls(problem, target, inputs, origin)

    @classmethod
    def of_python(
        cls,
        target: Callable[..., Any] | Target,
        problem: Problem,
        *,
        originals: Mapping[str, Any] | None = None,
        configspace: ConfigurationSpace | None = None,
        memory_limit: float | None = None,
        wall_limit: float | None = None,
        slots: int = 1,
    ) -> TuningTask:
        """For a Target or a function. It is given `originals[name]` as the instance."""
        inputs, given = {"the target": code_digest(target), "memory_limit": memory_limit}, target
        if hasattr(target, "run"):
            if memory_limit is not None:
                raise InputError("memory_limit is for a function; an object's run() limits itself")
        else:
            target = FunctionTarget(
                target,
                objective=problem.objective,
                space=configspace,
                memory_limit=memory_limit,
                wall_limit=wall_limit,
                slots=slots,
            )
            target.require_instances(0 if problem.repetitions else len(all_instances(problem)))
        return cls(
            problem, _Renaming(target, originals) if originals else target, inputs, {}, given
        )

    @property
    def command(self) -> CommandTarget | None:
        """The target, unless it is Python's."""
        return self.target if isinstance(self.target, CommandTarget) else None

    def arguments(self, config: Config) -> str:
        """A configuration as the solver gets it, ready to paste into a shell."""
        space = self.problem.space
        if self.command:
            return shlex.join(wrapper.arguments(self.command.solver, space, config))
        spelt = space.spell(config).items()
        return shlex.join(word for name, value in spelt for word in (f"-{name}", value))

    def command_line(self, config: Config, instance: str, seed: int, cutoff: float) -> str | None:
        return self.command.command_line(config, instance, seed, cutoff) if self.command else None

    def written_files(self) -> list[str]:
        """Which `inputs` have changed or appeared since they were read, as a wrapper's log does."""
        now = _file_digests(self.command) if self.command else {}
        return [label for label, content in now.items() if content != self.inputs.get(label)]

    @cached_property
    def first_contents(self) -> dict[str, str]:
        return self.contents()

    def build_times(self) -> dict[str, int]:
        """Of the programs among the contents. A wrapper may compile one in each run."""
        called = called_programs(self.command.solver) if self.command else {}
        return {f"the program {word}": path.stat().st_mtime_ns for word, path in called.items()}

    def contents(self) -> dict[str, str]:
        """Digests of what the solver consists of now, and of the instance files, by label."""
        folder, names = Path(), [each.name for each in all_instances(self.problem)]
        if self.command is None:
            found = function_digests(self.python)
        else:
            folder, called = self.command.solver.execdir, called_programs(self.command.solver)
            found = _file_digests(self.command)
            found |= {f"the program {word}": _sampled_digest(path) for word, path in called.items()}
        most_bytes = max(LEAST_SAMPLED_BYTES, SAMPLED_BYTES // max(1, len(names)))
        for name in names:
            found[f"the instance {name}"] = _sampled_digest(path_in(folder, name), most_bytes)
        return {label: content for label, content in found.items() if content}

    def lacks(self) -> Callable[[Target], list[str]]:
        """A function that says what its host is missing of what this host has."""
        if not self.command:
            return lambda _: []
        folder = self.command.solver.execdir
        paths = [folder / instance.name for instance in all_instances(self.problem)]
        files = map(str, (*self.command.named_files(), *paths))
        return partial(_lacks, list(filter(os.path.exists, files)))


@dataclass(frozen=True)
class _Renaming:
    target: Target
    originals: Mapping[str, Any]

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        return self.target.run(config, self.originals[instance], seed, cutoff)


def all_instances(problem: Problem) -> tuple[Instance, ...]:
    return problem.training + problem.intermediate + problem.test


def _lacks(files: list[str], target: Any) -> list[str]:
    lacks: list[str] = target.missing(())
    if absent := list(filterfalse(os.path.exists, files)):
        more = f" and {len(absent) - 1} more" * (len(absent) > 1)
        lacks.append(f"cannot find {absent[0]}{more}")
    return lacks


def _sampled_digest(path: str | Path, most_bytes: int = SAMPLED_BYTES) -> str:
    """Of a file's size and content, or of evenly spread pieces if it is large. Empty for none."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((facts := os.stat(path)).st_mode):  # noqa: PTH116 (many, so be quick)
            size, content = facts.st_size, hashlib.sha256(b"%d" % facts.st_size)
            piece = max(1, min(size, most_bytes // PIECES, 2**20))
            step = piece if size <= most_bytes else size // max(PIECES, most_bytes // piece)
            with open(path, "rb") as file:  # noqa: PTH123
                for start in range(0, size, step):
                    content.update(os.pread(file.fileno(), piece, start))
            return content.hexdigest()[:16]
    return ""


def _file_digests(target: CommandTarget) -> dict[str, str]:
    digests: dict[str, str] = {}
    for position, path in enumerate(target.named_files()):
        label = f"the file {path.name}"
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        digests[f"{label} ({position})" if label in digests else label] = content
    return digests
