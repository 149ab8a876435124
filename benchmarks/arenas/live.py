"""The real solver of a family, as a target whose start-up costs next to nothing."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from aclib_scenarios.own_solver.check import satisfies
from benchmarks.arenas.families import Family, SatProgram, Wrapper
from benchmarks.arenas.recording import Recording, digest
from smac_racing import Config, InputError, JobError, Outcome, Status

STATUSES = {"SUCCESS": Status.SOLVED, "TIMEOUT": Status.TIMEOUT, "WRONG": Status.WRONG}
SAT_EXIT_CODES = {10: "SAT", 20: "UNSAT"}
OPTIMUM_TOLERANCE = 2e-4  # MIP solvers stop at a gap of 1e-4


def solver_version(family: Family) -> str:
    solver = family.solver
    if isinstance(solver, Wrapper):
        if find_spec(solver.distribution) is None:
            raise InputError(f"{family.name} needs the Python package {solver.distribution}")
        return version(solver.distribution)
    if shutil.which(solver.words[0]) is None:
        raise InputError(f"{family.name} needs the program {solver.words[0]} on the PATH")
    return subprocess.check_output([solver.words[0], "--version"], text=True).strip()


@contextmanager
def live_solver(family: Family, recording: Recording) -> Iterator[LiveSolver]:
    if (installed := solver_version(family)) != recording.version:
        raise InputError(f"{family.name} was recorded with {recording.version}, not {installed}")
    solver = family.solver
    modules = [solver.imports, solver.module] if isinstance(solver, Wrapper) else []
    with (
        TemporaryDirectory(prefix="arena-") as folder,
        subprocess.Popen(
            [sys.executable, "-m", "benchmarks.arenas.launcher", *modules],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as launcher,
    ):
        yield LiveSolver(family, recording, Path(folder), launcher)


class LiveSolver:
    """An answer that contradicts the first one given for its instance counts as wrong."""

    def __init__(
        self, family: Family, recording: Recording, folder: Path, launcher: subprocess.Popen[str]
    ) -> None:
        self._family, self._recording = family, recording
        self._folder, self._launcher = folder, launcher
        self._answers = recording.answers()

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        solver, values = self._family.solver, self._recording.space.spell(config)
        file = self._file(int(instance))
        if isinstance(solver, SatProgram):
            options = [f"--{name}={value}" for name, value in (values | {"seed": seed}).items()]
            outcome = self._run_program(solver, options, file, cutoff)
        else:
            specifics = self._recording.instances[int(instance)].specifics or "0"
            words = [solver.module, str(file), specifics, str(cutoff), "0", str(seed)]
            words += [word for name, value in values.items() for word in (f"-{name}", value)]
            outcome = self._run_wrapper(words, cutoff)
        if outcome.runtime >= cutoff:
            return Outcome(Status.TIMEOUT, cutoff)
        if outcome.answer is not None:
            known = self._answers.setdefault(int(instance), outcome.answer)
            if not _agree(known, outcome.answer):
                return Outcome(Status.WRONG, outcome.runtime, answer=outcome.answer)
        return outcome

    def _run_wrapper(self, words: list[str], cutoff: float) -> Outcome:
        _, seconds, output = self._launch(words, cutoff)
        line = re.search(r"Result of this algorithm run: (.*)", output)
        if line is None:
            return Outcome(Status.CRASHED, seconds, output=output[-500:])
        result = json.loads(line[1])
        if result["status"] == "ABORT":
            raise JobError(f"{self._family.name}: {result['misc']}")
        return Outcome(
            STATUSES.get(result["status"], Status.CRASHED),
            result["runtime"],
            runlength=result.get("runlength"),
            answer=result.get("optimum"),
            output=result.get("misc"),
        )

    def _run_program(
        self, solver: SatProgram, options: list[str], file: Path, cutoff: float
    ) -> Outcome:
        # The timer counts whole ticks, and must not end a run before its cutoff.
        code, seconds, output = self._launch([*solver.words, *options, str(file)], cutoff + 0.005)
        answer = SAT_EXIT_CODES.get(code)
        if answer is None:
            status = Status.TIMEOUT if code == -signal.SIGPROF else Status.CRASHED
            return Outcome(status, seconds, output=output[-500:])
        if answer == "SAT" and not satisfies(file.read_text(), output):
            return Outcome(Status.WRONG, seconds)
        work = re.search(solver.work_pattern, output, re.MULTILINE)
        return Outcome(Status.SOLVED, seconds, runlength=work and int(work[1]), answer=answer)

    def _launch(self, words: list[str], seconds: float) -> tuple[int, float, str]:
        assert self._launcher.stdin and self._launcher.stdout
        print(json.dumps([words, seconds]), file=self._launcher.stdin, flush=True)
        code, used, output = json.loads(self._launcher.stdout.readline())
        return code, used, output

    def _file(self, index: int) -> Path:
        file = self._folder / f"{index}{self._family.suffix}"
        if not file.exists():
            text = self._family.text(index)
            if digest(text.encode()) != self._recording.instances[index].digest:
                raise InputError(f"the generator of {self._family.name} has changed")
            file.write_text(text)
        return file


def _agree(one: str | float, other: str | float) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return math.isclose(one, other, rel_tol=OPTIMUM_TOLERANCE)
