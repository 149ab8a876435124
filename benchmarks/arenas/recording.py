"""A family's folder in benchmarks/recorded/: its space, its instances and shards of runs.

A shard is written once and never changed, so a recording grows by new files alone.
"""

from __future__ import annotations

import hashlib
import json
import lzma
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from smac_racing import Config, Status
from smac_racing.aclib.pcs import read_pcs
from smac_racing.space import Space

RECORDED = Path(__file__).parents[1] / "recorded"


class Instance(NamedTuple):
    size: int
    digest: str
    specifics: str


class Run(NamedTuple):
    config: Config
    instance: int
    seed: int
    cap: float
    status: Status
    seconds: float  # a lower bound, if the status is a timeout
    work: float | None  # the solver's own deterministic measure
    answer: str | float | None


@dataclass
class Shard:
    source: str  # what chose its configurations
    processor: str
    runs: list[Run] = field(default_factory=list)
    reference_seconds: list[float] = field(default_factory=list)  # of one fixed run, now and then


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def changes(space: Space, config: Config) -> dict[str, Any]:
    """The short form of a configuration, which `space.configuration` undoes."""
    return {name: value for name, value in config.items() if value != space[name].default}


def write_atomically(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.draft")
    draft.write_bytes(content)
    draft.replace(file)


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.space = read_pcs(folder / "space.pcs")
        manifest = json.loads((folder / "instances.json").read_text())
        self.version: str = manifest["solver_version"]
        self.instances = [Instance(*row) for row in manifest["instances"]]

    @classmethod
    def create(
        cls, folder: Path, pcs: str, version: str, instances: Sequence[Instance]
    ) -> Recording:
        write_atomically(folder / "space.pcs", pcs.encode())
        manifest = {"solver_version": version, "instances": instances}
        write_atomically(folder / "instances.json", json.dumps(manifest).encode() + b"\n")
        return cls(folder)

    @cached_property
    def shards(self) -> list[Shard]:
        return [self.read(file) for file in sorted(self.folder.glob("runs/*.json.xz"))]

    def add(self, shard: Shard) -> None:
        self.write(self.folder / f"runs/{len(self.shards):03d}-{shard.source}.json.xz", shard)
        self.shards.append(shard)

    def write(self, file: Path, shard: Shard) -> None:
        places: dict[str, int] = {}
        rows = [
            [places.setdefault(json.dumps(changes(self.space, run.config)), len(places)), *run[1:]]
            for run in shard.runs
        ]
        content = vars(shard) | {"configs": [json.loads(text) for text in places], "runs": rows}
        write_atomically(file, lzma.compress(json.dumps(content, separators=(",", ":")).encode()))

    def read(self, file: Path) -> Shard:
        content = json.loads(lzma.decompress(file.read_bytes()))
        configs = [self.space.configuration(each) for each in content.pop("configs")]
        content["runs"] = [
            Run(configs[place], instance, seed, cap, Status(status), *rest)
            for place, instance, seed, cap, status, *rest in content["runs"]
        ]
        return Shard(**content)

    def on_one_scale(self, shard: Shard) -> list[Run]:
        """A shard's runs, as if the machine had been as fast as for the recording's first."""
        factor = median(self.shards[0].reference_seconds) / median(shard.reference_seconds)
        return [
            run._replace(seconds=run.seconds * factor, cap=run.cap * factor) for run in shard.runs
        ]

    def runs(self) -> list[Run]:
        return [run for shard in self.shards for run in self.on_one_scale(shard)]

    def answers(self) -> dict[int, str | float]:
        solved = [run for shard in self.shards for run in shard.runs if run.status is Status.SOLVED]
        return {run.instance: run.answer for run in reversed(solved) if run.answer is not None}

    def hardness(self) -> list[float]:
        """The default's typical seconds on each instance, from the first shard."""
        runs = self.shards[0].runs
        return [
            geometric_mean(run.seconds for run in runs if run.instance == index)
            for index in range(len(self.instances))
        ]
