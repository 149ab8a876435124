"""Races incumbents at checkpoints, and moves CPU from runs that are behind to the others."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smac_racing.evaluation.selection import Candidate
from smac_racing.job.configure import SearchResult, configure
from smac_racing.job.plan import Plan
from smac_racing.job.search_task import SearchSpec
from smac_racing.job.select import preliminary_race
from smac_racing.job.state import Job

log = logging.getLogger(__name__)

CHECKPOINTS = 0.25, 0.5  # shares of the configurator runs' whole budget
RACE_SHARE = 0.05  # of that budget, for each checkpoint's race
CLEARLY_BEHIND = 1.25  # times the leader's cost on the same instances


def interleave(job: Job, plan: Plan, wanted: Sequence[SearchSpec]) -> list[SearchResult]:
    """Like `configure`, and for the same CPU in all, the checkpoints' races included."""
    latest: dict[str, SearchResult] = {}
    active, share, spent = list(wanted), 0.0, 0.0  # `spent` is in budgets of one run
    for checkpoint in (*CHECKPOINTS, 1.0):
        step = max(0.0, checkpoint * len(wanted) - spent) / len(active)
        share, spent = share + step, spent + step * len(active)
        searches = configure(job, [replace(spec, share=share) for spec in active])
        latest |= {search.spec.name: search for search in searches}
        if checkpoint < 1 and len(active) > 1:
            budget_seconds = sum(each.cpu_seconds for each in searches) / (share * len(searches))
            before = job.cpu_seconds.get("select", 0.0)
            behind = _behind(job, plan, searches, RACE_SHARE * len(wanted) * budget_seconds)
            spent += (job.cpu_seconds.get("select", 0.0) - before) / max(budget_seconds, 1e-9)
            active = [spec for spec in active if spec.name not in behind]
            log.info(f"Checkpoint at {checkpoint:.0%}: stopping {', '.join(behind) or 'no run'}")
    return list(latest.values())


def _behind(job: Job, plan: Plan, searches: Sequence[SearchResult], seconds: float) -> list[str]:
    """The runs whose incumbent is clearly worse than the leader; at most half of them."""
    incumbents = [
        Candidate(search.spec.name, search.trajectory[-1].config)
        for search in searches
        if search.trajectory
    ]
    selection = preliminary_race(job, plan, incumbents, seconds, "select")
    if selection.winner is None:
        return []
    leader = np.array(selection.costs[selection.winner.name])
    lags = {}
    for name, costs in selection.costs.items():
        shared = ~np.isnan(leader + costs)
        best, own = leader[shared].sum(), np.array(costs)[shared].sum()
        if own - best > (CLEARLY_BEHIND - 1) * abs(best):
            lags[name] = (own - best) / max(abs(best), 1e-12)
    return sorted(lags, key=lambda name: -lags[name])[: len(searches) // 2]
