"""Finds out why the incumbent fails on an instance. Its variants would all fail there alike.

The default runs as a control. If that solves the instance, the incumbent gets a long cap, and if it
fails again, crossovers of the two show which value is at fault.
"""

from __future__ import annotations

import math

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.climb.evidence import Role, Run, rounded
from smac_racing.climb.grid import Grid
from smac_racing.objective import Cost

SHARE = 0.08  # of the seconds spent, beyond which no new diagnosis begins
SURPRISE = 3  # times the hardest instance in use; a probe that stops sooner met just a harder one
FAR_SLOWER, SLOWER = 8, 3  # times the control's time: the long cap, and a crossover's
CROSSOVERS = 16


class Diagnosis:
    def __init__(self, grid: Grid, cutoffs: Floats, rng: np.random.Generator) -> None:
        self._grid, self._cutoffs, self._rng = grid, cutoffs, rng
        self._cases: dict[int, tuple[Run, bool]] = {}  # by instance: the run, and if it was stopped
        self._control_seconds: dict[int, float] = {}
        self._default_failed_at: dict[int, float] = {}  # a cap
        self._wanted: list[Run] = []
        self._seconds = 0.0

    def take(self) -> list[Run]:
        wanted, self._wanted = self._wanted, []
        return wanted

    def hear(self, run: Run, cost: Cost, spent_seconds: float, hardest_seconds: float) -> None:
        """`hardest_seconds` is the incumbent's time on the hardest instance in use."""
        stopped = cost.runtime >= run.cap or cost.capped
        if run.role in (Role.CONTROL, Role.REPEAT, Role.CROSSOVER):
            self._seconds += cost.charge
        if not cost.solved and (run.levels == self._grid.default).all():
            self._default_failed_at[run.instance] = run.cap
        if run.role is Role.CONTROL:
            self._after_control(run, cost, hardest_seconds)
        elif run.role is Role.REPEAT:
            self._close(run.instance, guilty=not cost.solved)
        elif run.role in (Role.REFERENCE, Role.PROBE) and not cost.solved:
            expected = run.role is Role.PROBE and stopped and run.cap < SURPRISE * hardest_seconds
            idle = run.instance not in self._cases and self._seconds <= SHARE * spent_seconds
            failed_at = self._default_failed_at.get(run.instance, 0.0)
            futile = failed_at >= min(max(run.cap, hardest_seconds), self._cutoffs[run.instance])
            futile |= bool((run.levels == self._grid.default).all())
            if idle and not (expected or futile):
                self._cases[run.instance] = run, stopped
                cap = max(run.cap, min(rounded(SURPRISE * hardest_seconds), FAR_SLOWER * run.cap))
                cap = min(cap, self._cutoffs.item(run.instance))
                control = run._replace(levels=self._grid.default, cap=cap, role=Role.CONTROL)
                self._wanted.append(control)

    def _after_control(self, control: Run, cost: Cost, hardest_seconds: float) -> None:
        failing, stopped = self._cases[control.instance]
        self._control_seconds[control.instance] = cost.runtime
        # On a quick instance, a far slower run may still be of no account.
        long_cap = rounded(max(FAR_SLOWER * cost.runtime, SURPRISE * hardest_seconds))
        long_cap = min(long_cap, self._cutoffs.item(control.instance))
        if cost.solved and stopped and failing.cap < long_cap < math.inf:
            self._wanted.append(failing._replace(cap=long_cap, role=Role.REPEAT))
        else:
            self._close(control.instance, guilty=cost.solved)

    def _close(self, instance: int, *, guilty: bool) -> None:
        failing, _ = self._cases.pop(instance)
        seconds, grid = self._control_seconds.pop(instance), self._grid
        if guilty:
            chosen = self._rng.random((CROSSOVERS, len(grid.default))) < 0.5
            rows = np.where(chosen, failing.levels, grid.default)
            rows = np.unique(grid.canonical(rows[grid.allowed(rows)]), axis=0)
            cap = min(rounded(SLOWER * seconds), self._cutoffs.item(instance))
            self._wanted += [
                Run(row, instance, failing.seed, cap, Role.CROSSOVER, seconds) for row in rows
            ]
