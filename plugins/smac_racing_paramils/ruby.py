"""Drive the user's own copy of the original ParamILS, and make the runs that it asks for."""

from __future__ import annotations

import math
import os
import shutil
import subprocess
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from smac_racing.configurators.known_costs import KnownCosts
from smac_racing.errors import InputError, JobError
from smac_racing.execution.helper import helper_process
from smac_racing.search import Search
from smac_racing.space import Space
from smac_racing_paramils.grid import Grid, Point
from smac_racing_paramils.ruby_files import REQUEST, TRAJECTORY_FILES, read_places, write_inputs
from smac_racing_paramils.settings import Settings, describe_plan, own_options, read_search

SCRIPT = "param_ils_2_3_run.rb"
CAP_PRECISION_SECONDS = 2e-5  # Ruby rounds each cap down, the cutoff too
IDLE_LIMIT = 500  # iterations in a row that need no run; Ruby itself would go on for ever
SHOWN_LINES = 8
MAX_PARAMETERS = 1000  # it copies every parameter for every neighbour, at every step


class RubyParamILS:
    """Your own copy of ParamILS 2.3 in Ruby, named by --option paramils.path=FOLDER."""

    path_options = ("paramils.path",)

    def prepare(self, space: Space, options: Mapping[str, str]) -> list[str]:
        if len(space.names) > MAX_PARAMETERS:
            raise InputError(
                f"Ruby ParamILS is too slow for more than {MAX_PARAMETERS:,} parameters",
                remedy="Use --configurator paramils",
            )
        return [*describe_plan(space, options), f"the original: {_program(options)[-1]}"]

    def __call__(self, search: Search, /) -> None:
        grid, settings = read_search(search)
        command = _program(search.options) + _arguments(settings, search.seed)
        with _work_folder(search) as folder:
            Dialogue(search, grid, settings, folder).hold(command)


paramils_ruby = RubyParamILS()


def _program(options: Mapping[str, str]) -> list[str]:
    given = own_options(options).values.get("path")
    if not given:
        raise InputError(
            "paramils-ruby needs your copy of ParamILS 2.3",
            remedy=f"Add --option paramils.path=FOLDER, the folder of {SCRIPT}, "
            "or use --configurator paramils, which needs none",
        )
    path = Path(given).resolve()
    script = path / SCRIPT if path.is_dir() else path
    if not script.is_file() or script.suffix != ".rb":
        raise InputError(
            "there is no Ruby ParamILS here", path, remedy=f"Give the folder that holds {SCRIPT}"
        )
    if (ruby := shutil.which("ruby")) is None:
        raise InputError(
            "paramils-ruby needs the program ruby",
            remedy="Install it, or use --configurator paramils, which needs none",
        )
    return [ruby, str(script)]


def _arguments(settings: Settings, seed: int) -> list[str]:
    values = {
        "scenariofile": "scenario.txt",
        "numRun": seed,
        "validN": 0,
        "output_level": 0,
        "temporary_output_dir": "./",
        "approach": settings.approach,
        "N": settings.max_runs,
        "R": settings.random_starts,
        "ps": settings.perturbation,
        "rw_prob": settings.restart_probability,
        "pruning": int(settings.capping != "none"),
        "bm": settings.bound_multiplier if settings.capping == "aggressive" else 10**12,
    }
    return [word for name, value in values.items() for word in (f"-{name}", str(value))]


@contextmanager
def _work_folder(search: Search) -> Iterator[Path]:
    if search.folder is None:
        with TemporaryDirectory(prefix="paramils-") as folder:
            yield Path(folder)
    else:
        kept = search.folder / "paramils-ruby"
        shutil.rmtree(kept, ignore_errors=True)  # a replay writes it all again
        kept.mkdir(parents=True, exist_ok=True)
        yield kept


class Dialogue:
    """One run of the original: it prints requests among its chatter, and we answer them."""

    def __init__(self, search: Search, grid: Grid, settings: Settings, folder: Path) -> None:
        self.search, self.grid, self.folder = search, grid, folder
        self.costs = KnownCosts(search, settings.max_runs)
        self.last_lines: deque[bytes] = deque(maxlen=SHOWN_LINES)
        self.trajectory_read = 0  # bytes
        self.trajectory: Path | None = None

    def hold(self, command: list[str]) -> None:
        search, start = self.search, self.grid.start
        # The original's first step has a dummy cost. It will ask for this same run first.
        first = self.costs.cost(start, self.grid.config(start), 0, math.inf)
        search.report(self.grid.config(start), first.value)
        if all(len(self.grid.values[name]) == 1 for name in self.grid.config(start)):
            return  # there is one configuration, and Ruby would crash
        write_inputs(self.folder, search, self.grid, (seed for _, seed in self.costs.pairs))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with helper_process(command, cwd=self.folder, **pipes) as ruby:
            assert ruby.stdin and ruby.stdout
            if self.serve(ruby.stdout, ruby.stdin) and (code := ruby.wait()):
                tail = b"".join(self.last_lines).decode(errors="replace")
                raise JobError(f"Ruby ParamILS failed with exit code {code}:\n{tail}")
            self.read_trajectory()
        if self.trajectory is None:
            raise JobError(f"{command[1]} wrote no trajectory. Is it ParamILS 2.3?")

    def serve(self, requests: IO[bytes], answers: IO[bytes]) -> bool:
        """Answer until Ruby ends, and return True, or has nothing left to try."""
        idle, marker = 0, REQUEST.encode()
        for line in requests:
            if line.startswith(marker):
                runs = self.search.runs
                self.read_trajectory()
                answer = self.answer(line.removeprefix(marker).decode())
                with suppress(BrokenPipeError):  # its exit code will say why
                    os.write(answers.fileno(), f"{answer}\n".encode())
                idle *= self.search.runs == runs
            elif line.startswith(b"iteration ") and (idle := idle + 1) > IDLE_LIMIT:
                return False
            else:
                self.last_lines.append(line)
        return True

    def answer(self, call: str) -> str:
        """The result line's fields: status, runtime, runlength, quality and seed."""
        search = self.search
        pair, asked, _, seed, *parameters = call.split()
        point = self.point(" ".join(parameters))
        if point is None:
            value, capped = search.objective.failure(search.cutoff), False
        else:
            cap = max(float(asked), CAP_PRECISION_SECONDS)
            if cap > search.cutoff - CAP_PRECISION_SECONDS:
                cap = search.cutoff
            value, capped, *_ = self.costs.cost(point, self.grid.config(point), int(pair), cap)
        runtime = value if search.objective.cappable else 0
        return f"{'TIMEOUT' if capped else 'SAT'}, {runtime}, 0, {0 if runtime else value}, {seed}"

    def point(self, text: str) -> Point | None:
        """The point that Ruby means, unless it is forbidden."""
        return next(iter(self.grid.legal(read_places(self.grid, text)[None])), None)

    def read_trajectory(self) -> None:
        """Report the incumbents that it has written since the last look."""
        self.trajectory = self.trajectory or next(self.folder.glob(TRAJECTORY_FILES), None)
        if self.trajectory is None:
            return
        with self.trajectory.open("rb") as file:
            file.seek(self.trajectory_read)
            rows = [row for row in file if row.endswith(b"\n")]
        self.trajectory_read += sum(map(len, rows))
        for row in rows:
            if not row.startswith(b'"') and (point := self.point(row.decode())) is not None:
                self.search.report(self.grid.config(point), float(row.split(b",")[1]))
