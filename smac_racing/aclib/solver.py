"""How a scenario says that its solver is called."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Solver:
    """Each field is the scenario key of the same name."""

    algo: tuple[str, ...]  # split into words; no shell ever sees them
    execdir: Path  # absolute
    call_form: Literal["classic", "aclib2", "template"] = "classic"
    install_hint: str | None = None  # shown when the program is missing
    cutoff_length: float = math.inf
    wall_time: bool = False  # from `run_obj = walltime`
    memory_limit: float | None = None  # MB; None is a share of the machine's memory
    wrapper_grace: float | None = None  # seconds beyond the cutoff for start-up and clean-up
    solver_threads: int = 1
    max_parallel_solvers: int | None = None
    retry_exit_codes: tuple[int, ...] = ()
    retry_pattern: str | None = None
    checker: tuple[str, ...] = ()  # a command template
    unpack_instances: bool = False
    unpack_cache_size: float = 2048.0  # MB

    # For `call_form = template` only.
    parameter_format: str = "-{name} {value}"
    solved_exit_codes: tuple[int, ...] = ()
    sat_exit_codes: tuple[int, ...] = ()
    unsat_exit_codes: tuple[int, ...] = ()
    solved_pattern: str | None = None
    sat_pattern: str | None = None
    unsat_pattern: str | None = None
    quality_pattern: str | None = None  # its first group is the number
    optimum_pattern: str | None = None
