"""The wrapper's side of a classic AClib call. Every run imports it, so it imports little."""

from __future__ import annotations

import json
import math
import os
import sys
import threading
import time
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import NoReturn


class Call:
    """One run, from `INSTANCE SPECIFICS CUTOFF RUNLENGTH SEED -name value ...`."""

    def __init__(self, words: list[str]) -> None:
        if len(words) < 5 or len(words) % 2 == 0:
            sys.exit("usage: wrapper.py INSTANCE SPECIFICS CUTOFF RUNLENGTH SEED [-name value]...")
        self.instance = Path(words[0])
        self.specifics = words[1]
        self.cutoff = float(words[2])
        self.seed = max(0, int(words[4]))
        self.parameters = {words[at][1:]: words[at + 1] for at in range(5, len(words), 2)}
        self._started = time.process_time()
        self._runtime: float | None = None
        self._reporting = threading.Lock()

    def import_solver(self, name: str) -> ModuleType:
        """Import a module without its package's `__init__`, whose imports can outlast a run."""
        package = name.partition(".")[0]
        spec = find_spec(package)
        if spec is None:
            self.report("ABORT", misc=f"{package} is not installed. Run: pip install {package}")
        if package != name:
            sys.modules[package] = module_from_spec(spec)
        return import_module(name)

    def start_clock(self) -> None:
        """Report a timeout after `cutoff` CPU seconds. The solver must release the GIL.

        The solvers' own limits are coarse, and count wall time, which depends on the load.
        """
        self._started = time.process_time()
        threading.Thread(target=self._await_cutoff, daemon=True).start()

    def stop_clock(self) -> None:
        """Fix the runtime, so that checking the answer is not timed."""
        self._runtime = time.process_time() - self._started

    def report_optimum(self, claimed: float, checked: float | None, **fields: object) -> NoReturn:
        """Report a minimum, given the cost of its solution (None if that is infeasible)."""
        if checked is None:
            self.report("WRONG", misc="the solution breaks a constraint")
        if not math.isclose(claimed, checked, rel_tol=1e-5, abs_tol=1e-5):
            self.report("WRONG", misc=f"the solution costs {checked}, not {claimed}")
        self.report("SUCCESS", optimum=checked, checked=True, **fields)

    def report(self, status: str, **fields: object) -> NoReturn:
        """Print the result line and end the process, without waiting for the solver's clean-up."""
        self._reporting.acquire()  # the clock and the solver can finish together
        runtime = time.process_time() - self._started if self._runtime is None else self._runtime
        result = {"status": status, "runtime": round(runtime, 6), **fields}
        print(f"Result of this algorithm run: {json.dumps(result)}", flush=True)
        os._exit(0)

    def _await_cutoff(self) -> None:
        # One thread cannot use more CPU time than passes, so this sleep is never too long.
        while (left := self._started + self.cutoff - time.process_time()) > 0:
            time.sleep(min(max(left, 0.0005), 60))
        if self._runtime is None:
            self.report("TIMEOUT")
