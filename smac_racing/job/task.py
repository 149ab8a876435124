"""A problem together with the target that runs it."""

from __future__ import annotations

import hashlib
import inspect
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from itertools import filterfalse
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smac_racing.aclib import wrapper
from smac_racing.errors import InputError
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.execution.targets.function import FunctionTarget
from smac_racing.problem import Problem
from smac_racing.runs import Config, Instance, Outcome, Target

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace

    from smac_racing.aclib.scenario import Scenario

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
        slots: int = 1,
    ) -> TuningTask:
        """For a Target or a function. It is given `originals[name]` as the instance."""
        inputs = {"the target": code_digest(target), "memory_limit": memory_limit}
        if hasattr(target, "run"):
            if memory_limit is not None:
                raise InputError("memory_limit is for a function; an object's run() limits itself")
        else:
            target = FunctionTarget(
                target,
                objective=problem.objective,
                space=configspace,
                memory_limit=memory_limit,
                slots=slots,
            )
            target.require_instances(0 if problem.repetitions else len(all_instances(problem)))
        return cls(problem, _Renaming(target, originals) if originals else target, inputs)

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


def code_digest(target: Any) -> str:
    """Of a function's or a class's source, or else its name, and of a partial's arguments."""
    code = target.func if isinstance(target, partial) else target
    code = code if inspect.isroutine(code) else type(code)
    try:
        text = inspect.getsource(code)
    except (OSError, TypeError):
        text = code.__qualname__
    if isinstance(target, partial):
        text += repr([*map(_constant, target.args)])
        text += repr(sorted((name, _constant(value)) for name, value in target.keywords.items()))
    return hashlib.sha256(text.encode()).hexdigest()


def _constant(value: Any) -> str:
    """The text of other objects may hold an address, or state that calls change."""
    if isinstance(value, tuple):
        return repr([*map(_constant, value)])
    return repr(value) if isinstance(value, str | Number | Path) else type(value).__name__


def _file_digests(target: CommandTarget) -> dict[str, str]:
    digests: dict[str, str] = {}
    for position, path in enumerate(target.named_files()):
        label = f"the file {path.name}"
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        digests[f"{label} ({position})" if label in digests else label] = content
    return digests
