"""Stored tunings: a file for each arena and tuner, which grows by a line for each."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple


class Tuning(NamedTuple):
    model: str  # the arena's fingerprint: a tuning on another model says nothing about this one
    setting: str
    budget: float  # in units of B, as is `spent`
    seed: int
    spent: float
    own_seconds: float  # the CPU that the tuner itself took, which is not charged
    changes: dict[str, Any]  # the winner's values that differ from the default


def append(file: Path, tunings: Iterable[Tuning]) -> None:
    """In one write, so that several processes can share a file."""
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(each._asdict(), separators=(",", ":")) + "\n" for each in tunings)
    with file.open("ab", buffering=0) as stream:
        stream.write("".join(lines).encode())


def lines(file: Path) -> list[Tuning]:
    texts = file.read_text().splitlines() if file.exists() else []
    return [Tuning(**json.loads(text)) for text in texts]


def read(file: Path, model: str) -> dict[tuple[str, float, int], Tuning]:
    """By setting, budget and seed. The first of two stays, so a stored figure never changes."""
    return {(t.setting, t.budget, t.seed): t for t in reversed(lines(file)) if t.model == model}
