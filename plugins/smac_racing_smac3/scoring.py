"""A SMAC3 trial's value as one of our costs."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from smac.runhistory import StatusType, TrialInfo, TrialValue

from smac_racing.runs import Outcome, Status
from smac_racing.search import Search

STATUSES = {
    StatusType.SUCCESS: Status.SOLVED,
    StatusType.TIMEOUT: Status.TIMEOUT,
    StatusType.MEMORYOUT: Status.MEMOUT,
    StatusType.CRASHED: Status.CRASHED,
}
SMAC_STATUSES = {ours: theirs for theirs, ours in STATUSES.items()}


def scored(search: Search, info: TrialInfo, value: TrialValue) -> TrialValue:
    """The trial with its finite cost. A capped one is a TIMEOUT, marked as `capped`."""
    if was_capped(value) or value.status == StatusType.RUNNING:
        return value
    objective, cutoff = search.objective, search.cutoff
    cap = info.additional_info.get("cutoff", cutoff)
    reported = cost_of(value)
    status = STATUSES[value.status]
    if status is Status.SOLVED and not math.isfinite(reported):
        status = Status.TIMEOUT if reported > 0 and objective.cappable else Status.CRASHED
    timed = objective.cappable and status is Status.SOLVED
    cost = objective.cost(Outcome(status, reported if timed else 0, reported), cap, cutoff)
    if timed and not cost.solved:
        status = Status.TIMEOUT if reported >= cap else Status.CRASHED
    marks = {"cutoff": cap, "capped": cost.capped} if cap < cutoff else {}
    return replace(
        value,
        cost=cost.value,
        status=SMAC_STATUSES[status],
        additional_info=value.additional_info | marks,
    )


def was_capped(value: TrialValue) -> bool:
    """Whether `scored` marked it. A target's own information may use the same word."""
    marks = value.additional_info
    return value.status == StatusType.TIMEOUT and "cutoff" in marks and marks.get("capped") is True


def cost_of(value: TrialValue) -> float:
    """SMAC3 takes one objective's cost bare or in a list. None becomes NaN."""
    return float(np.array(value.cost, dtype=float).item())
