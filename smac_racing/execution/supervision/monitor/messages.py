"""What a supervisor is asked and what it answers."""

from __future__ import annotations

import marshal
import math
import os
from typing import Any, NamedTuple


class Limits(NamedTuple):
    """Over the whole process tree. No clock runs while the job is suspended."""

    cpu_seconds: float = math.inf
    wall_seconds: float = math.inf
    idle_seconds: float = math.inf  # wall time spent neither on a core nor queueing for one
    memory_bytes: float = math.inf
    inherited_bytes: int = 0  # what a forked function starts with, and is not charged for


class Command(NamedTuple):
    words: list[str]
    folder: str
    environment: dict[bytes, bytes]
    patterns: tuple[str, ...] = ()  # the output lines to keep
    stdout_file: str | None = None


class Report(NamedTuple):
    exit_code: int = 0  # minus the signal, if one ended it
    exceeded: str | None = None  # "cpu", "wall", "idle" or "memory"
    cpu_seconds: float = 0.0
    orphan_cpu_seconds: float = 0.0  # the part that the first process did not wait for
    wall_seconds: float = 0.0
    suspended: bool = False
    tail: str = ""
    stdout_lines: tuple[list[str], ...] = ()  # for each pattern, the last lines that match
    stderr_lines: tuple[list[str], ...] = ()
    stdout_saved: bool = False  # in full
    error: str | None = None  # why the run could not be carried out


def send(connection: int, message: tuple[Any, ...]) -> None:
    body = marshal.dumps(message)
    data = len(body).to_bytes(4) + body
    while data:
        data = data[os.write(connection, data) :]


def receive(connection: int) -> Any:
    """The next message. Raises EOFError once the other end has gone."""
    return marshal.loads(_read(connection, int.from_bytes(_read(connection, 4))))


def _read(connection: int, size: int) -> bytes:
    data = b""
    while len(data) < size:
        try:
            part = os.read(connection, size - len(data))
        except ConnectionError:
            part = b""
        if not part:
            raise EOFError
        data += part
    return data
