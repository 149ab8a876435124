"""Record real runs, shard by shard. The shards on disk say where to go on."""

from __future__ import annotations

import platform
import re
import sys
import time
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks.arenas.families import Family
from benchmarks.arenas.guided import planned
from benchmarks.arenas.live import live_solver, solver_version
from benchmarks.arenas.recording import Instance, Recording, Run, Shard, digest
from smac_racing import Config, Outcome, Target

REFERENCE_EVERY_SECONDS = 3.0
REFERENCE_SECONDS = 0.04
REFERENCE_CUTOFF = 10.0


class Tape:
    """A target that keeps its runs in a shard, and times the reference run between them."""

    def __init__(self, solver: Target, recording: Recording, source: str) -> None:
        self.shard = Shard(source, _processor())
        self._solver, self._default = solver, recording.space.default
        self._reference = _reference(recording.shards[0]) if recording.shards else None
        self._due = 0.0

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        if self._reference and time.monotonic() > self._due:
            self._time(self._reference)
        outcome = self._solver.run(config, instance, seed, cutoff)
        seconds, facts = round(outcome.runtime, 6), (outcome.runlength, outcome.answer)
        run = Run(dict(config), int(instance), seed, cutoff, outcome.status, seconds, *facts)
        self.shard.runs.append(run)
        return outcome

    def finish(self) -> Shard:
        for _ in range(max(1, 9 - len(self.shard.reference_seconds))):
            self._time(self._reference or _reference(self.shard))
        return self.shard

    def _time(self, run: Run) -> None:
        outcome = self._solver.run(self._default, str(run.instance), run.seed, REFERENCE_CUTOFF)
        self.shard.reference_seconds.append(round(outcome.runtime, 6))
        self._due = time.monotonic() + REFERENCE_EVERY_SECONDS


def _reference(defaults: Shard) -> Run:
    return min(defaults.runs, key=lambda run: abs(run.seconds - REFERENCE_SECONDS))


def _processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()


def open_recording(family: Family, folder: Path) -> Recording:
    """The first call fixes the space, the instances and the solver's version for good."""
    if (folder / "instances.json").exists():
        return Recording(folder)
    version, instances = solver_version(family), []
    for index, size in enumerate(family.sizes):
        text = family.text(index)
        specifics = family.specifics(text) if family.specifics else ""
        instances.append(Instance(size, digest(text.encode()), specifics))
    package, file = family.pcs
    return Recording.create(folder, (files(package) / file).read_text(), version, instances)


def _adopt_checks(recording: Recording) -> None:
    """The next model needs a check of its own, so it may learn from this one's."""
    checks = sorted(recording.folder.glob("checks/*.json.xz"))
    if shards := [recording.read(file) for file in checks]:
        runs = [run for shard in shards for run in shard.runs]
        references = [seconds for shard in shards for seconds in shard.reference_seconds]
        recording.add(Shard("check", shards[0].processor, runs, references))
    for file in checks:
        file.unlink()


def record(family: Family, folder: Path, runs: int) -> None:
    """Add shards until the recording has at least so many runs."""
    recording = open_recording(family, folder)
    if len(recording.runs()) < runs:
        _adopt_checks(recording)
    with live_solver(family, recording) as solver:
        while (total := sum(len(shard.runs) for shard in recording.shards)) < runs:
            number, started = len(recording.shards), time.monotonic()
            source = planned(number)
            tape = Tape(solver, recording, source.name)
            source.play(recording, tape, np.random.default_rng([number, *family.name.encode()]))
            recording.add(shard := tape.finish())
            endings = dict(Counter(run.status.value for run in shard.runs))
            print(
                f"{family.name}: {total + len(shard.runs)} runs after {source.name}, {endings}"
                f" in {time.monotonic() - started:.0f} s",
                file=sys.stderr,
            )
