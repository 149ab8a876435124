"""Finds a timeout of the script's own that is shorter than the cutoff we asked for.

Scripts often keep their training timeout. On harder instances every candidate then times out
alike, and a race would pick its winner by chance.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.runs import Status
from smac_racing.store import Record, Store

EARLY = 0.8  # a run that ends before this share of its cap was not stopped by it
SHORTEST_SECONDS = 0.1  # below this, equal times may be a clock's resolution
WALL_TOLERANCE = 0.01
STRAGGLERS = 1.25  # on a busy machine, a few runs take this much longer to be stopped
FEWEST_RUNS, FEWEST_INSTANCES = 5, 3
_TIMED_OUT = re.compile(r"^[\w.]*Timeout\w*(:|$)", re.MULTILINE)


def refuse_own_timeout(store: Store, objective: Objective) -> None:
    judged = (run for scope in ("calibrate", "select", "test") for run in store.records(scope))
    if objective.cappable and (seconds := own_timeout(judged, objective.penalty)) is not None:
        raise InputError(
            f"the target seems to stop by itself after {seconds:.3g} s, before our cutoff, so the "
            "race cannot tell slow configurations apart",
            remedy="Give the target a `cutoff` argument and use that as its timeout, or remove the "
            "timeout. If it has none, pass check_timeout=False",
        )


def own_timeout(records: Iterable[Record], penalty: float) -> float | None:
    """The script's timeout in seconds, if the runs betray one."""
    runs = list(records)
    for run in runs:
        outcome, wall = run.outcome, run.outcome.wall_seconds or 0.0
        raised = outcome.status is Status.CRASHED and _TIMED_OUT.search(outcome.output or "")
        declared = outcome.status is Status.TIMEOUT and outcome.runtime < EARLY * run.cap
        if (raised and wall < EARLY * run.cap) or declared:
            return wall if raised else outcome.runtime
    walls = [run.outcome.wall_seconds or 0.0 for run in runs]
    reported = [run.outcome.runtime for run in runs]
    worst = max(reported, default=0.0)
    penalised = all(time == worst or time < worst / penalty for time in reported)
    ours = any(EARLY * run.cap <= worst <= STRAGGLERS * run.cap for run in runs)
    if penalised and not ours and any(worst > run.cap for run in runs):
        reported = [min(time, worst / penalty) for time in reported]
    return _ceiling(runs, walls, WALL_TOLERANCE) or _ceiling(runs, reported, 0.0)


def _ceiling(runs: Sequence[Record], times: Sequence[float], tolerance: float) -> float | None:
    """The longest time, if unlike runs share it although the cutoff would have let them go on."""
    longest = max(times, default=0.0)
    if longest < SHORTEST_SECONDS:
        return None
    near = sorted(time for time in times if time * (STRAGGLERS if tolerance else 1) >= longest)
    level = near[len(near) // 2]
    top = [run for run, t in zip(runs, times, strict=True) if abs(t - level) <= tolerance * level]
    many = len(top) >= max(FEWEST_RUNS, len(near) / 2)
    instances, configs = {run.instance for run in top}, {run.config_id for run in top}
    varies = sum(run.config_id in configs for run in runs) > len(top)
    unlike = len(instances) >= FEWEST_INSTANCES and (len(configs) > 1 or varies)
    return level if many and unlike and level < EARLY * min(run.cap for run in top) else None
