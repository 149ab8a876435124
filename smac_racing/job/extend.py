"""Spends what the race has left of a total budget on longer searches, and races their finds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from smac_racing.evaluation.selection import Candidate, Selection
from smac_racing.job.budgets import TOLERANCE, beyond_total, unspent
from smac_racing.job.configure import SearchResult, configure, gather_candidates
from smac_racing.job.plan import Plan
from smac_racing.job.search_task import SearchSpec
from smac_racing.job.select import select
from smac_racing.job.state import Job
from smac_racing.race.loop import BUDGET
from smac_racing.race.protocols import Validation

MOST_EXTENSIONS = 5


class Standing(NamedTuple):
    searches: list[SearchResult]
    candidates: list[Candidate]
    selection: Selection


def spend_the_rest(job: Job, plan: Plan, validation: Validation, now: Standing) -> Standing:
    """A race's cost is known only afterwards, so the searches' share has to be too small."""
    if (total := job.settings.total_budget) is None or job.settings.total_walltime:
        return now
    share = max(search.spec.share for search in now.searches)
    stopped = {search.spec.name for search in now.searches if search.spec.share < share}
    for _ in range(MOST_EXTENSIONS):
        going = [each for each in now.searches if not (each.exhausted or each.spec.name in stopped)]
        if (left := unspent(job)) <= (TOLERANCE - 1) * total or not going:
            break
        # The next race mostly repeats runs that are paid for.
        specs = _longer(going, max(left / 2, left - job.cpu_seconds.get("select", 0.0)))
        if not (specs := specs or _longer(going, left)):
            break
        longer = {search.spec.name: search for search in configure(job, specs)}
        searches = [longer.get(search.spec.name, search) for search in now.searches]
        now = _race_again(job, plan, validation, now, searches)
    if (left := unspent(job)) > (TOLERANCE - 1) * total:
        why = "its next runs would take longer" if going else "nothing is left to try"
        job.note(f"The job leaves {left / total:.0%} of its total budget unspent, since {why}.")
    return now


def _longer(searches: Sequence[SearchResult], seconds: float) -> list[SearchSpec]:
    """Each begins its last run anew if that was cut short, so its part must pay for more."""
    going = sorted(searches, key=lambda search: search.cut_seconds)
    while going and going[-1].cut_seconds >= seconds / len(going):
        going.pop()
    ends = [each.cpu_seconds - each.cut_seconds + seconds / len(going) for each in going]
    return [
        replace(each.spec, share=end / each.spec.budget.cpu_seconds)
        for each, end in zip(going, ends, strict=True)
    ]


def _race_again(
    job: Job,
    plan: Plan,
    validation: Validation,
    now: Standing,
    searches: list[SearchResult],
) -> Standing:
    earlier = job.settings.earlier_incumbents
    known = {each.id for each in gather_candidates(job, now.searches, earlier)}
    candidates = gather_candidates(job, searches, earlier)
    if all(each.id in known for each in candidates):
        return now._replace(searches=searches)
    # The standing winner goes first, so that it wins a race which is too short to tell.
    winner = now.selection.winner
    candidates.sort(key=lambda each: winner is None or each.id != winner.id)
    budget = min(beyond_total(job), job.settings.validation_budget or math.inf)
    selection = select(job, plan, validation, candidates, max(0.0, budget))
    if selection.stopped == BUDGET and len(selection.stages) < max(1, len(now.selection.stages)):
        configs = {each.name: each.config for each in now.candidates}
        job.progress.advance(1.0, candidates=configs, stages=now.selection.stages)
        return now._replace(searches=searches)
    return Standing(searches, candidates, selection)
