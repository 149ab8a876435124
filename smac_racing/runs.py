"""One run of a solver: what it is given and what comes back."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

Config = Mapping[str, Any]
"""The values of a configuration's active parameters, by name."""

Pair = tuple[str, int]
"""An instance and a seed."""


class Status(StrEnum):
    SOLVED = "solved"
    TIMEOUT = "timeout"
    MEMOUT = "memout"
    CRASHED = "crashed"
    WRONG = "wrong"  # the wrapper or a checker refuted the answer
    ABORT = "abort"  # stop the whole job, resumably


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a run ended. `runtime` is in seconds, as the target reports it."""

    status: Status
    runtime: float
    quality: float | None = None
    runlength: float | None = None
    answer: str | float | None = None  # "SAT", "UNSAT" or a proven optimum
    checked: bool = False  # a checker verified the solution behind `answer`
    cpu_seconds: float | None = None  # our own measurement, over the whole process tree
    wall_seconds: float | None = None
    command: str | None = None  # a shell line that repeats a failed run
    output: str | None = None  # the tail of a failed run's output

    def __post_init__(self) -> None:
        if not isinstance(self.status, Status):  # "solved" must not pass for a failure
            object.__setattr__(self, "status", Status(str(self.status).lower()))


class Target(Protocol):
    """A solver that can be run with a configuration."""

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome: ...


@dataclass(frozen=True, slots=True)
class Instance:
    """One distinct name of an instance list."""

    name: str
    specifics: str = ""
    seeds: tuple[int, ...] = ()  # those that a seed file lists for it, in order


class RunKey(NamedTuple):
    """What runs have in common that differ in their caps at most."""

    config_id: str
    instance: str
    seed: int

    @property
    def pair(self) -> Pair:
        return self.instance, self.seed


class RunRequest(NamedTuple):
    """A run that is asked for."""

    config_id: str
    instance: str
    seed: int
    cap: float
    config: Config

    @property
    def key(self) -> RunKey:
        return RunKey(self.config_id, self.instance, self.seed)


class Incumbent(NamedTuple):
    """A step of a trajectory, with what had been spent when it was taken."""

    config: Config
    cost: float
    cpu_seconds: float
    wall_seconds: float
    runs: int


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def config_id(config: Config) -> str:
    return digest(config_key(config).encode())


def config_key(config: Config) -> str:
    """Text that is equal for equal configurations, in every process."""
    return json.dumps(dict(config), sort_keys=True, separators=(",", ":"), default=plain_value)


def plain_value(value: Any) -> Any:
    """What JSON stores for a value that it has no type for."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)
