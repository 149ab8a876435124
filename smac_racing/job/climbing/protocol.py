"""A job that climbs, up to its test: any named configurators, the climb, and a short race."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from smac_racing.climb.grid import runs_wanted
from smac_racing.evaluation.selection import Candidate, Selection
from smac_racing.job.budgets import (
    CLIMB_RACE_SHARE,
    TOLERANCE,
    allot,
    beyond_total,
    unspent,
)
from smac_racing.job.climbing.legs import Leg, charge_earlier, current_leg
from smac_racing.job.climbing.search import climb_leg
from smac_racing.job.configure import (
    Searched,
    SearchResult,
    Stored,
    configure,
    gather_candidates,
    search_specs,
)
from smac_racing.job.cutoffs import cutoffs
from smac_racing.job.fingerprint import restored
from smac_racing.job.interleave import interleave
from smac_racing.job.plan import Plan
from smac_racing.job.result import DEFAULT
from smac_racing.job.search_task import stored_trajectory
from smac_racing.job.select import select
from smac_racing.job.split import ENOUGH
from smac_racing.job.state import Job, adopt_answers
from smac_racing.race.protocols import Validation
from smac_racing.store.documents import ClimbFile

CONFIGURATORS_SHARE = 0.5  # of each run's own limits, where there is no total budget
MOST_RIVALS = 3  # of the configurators' incumbents, in the race
FEWEST_STAGES, FEWEST_RACED = 5, 4  # that the race must afford; and its instances


class Climbed(NamedTuple):
    plan: Plan  # with the sets and cutoffs as the climb has found them
    searches: list[Searched[Stored]]
    candidates: list[Candidate]
    selection: Selection


def climb_and_race(job: Job, plan: Plan, validation: Validation) -> Climbed:
    searches = _configure(job, plan) if job.settings.names_configurators else []
    leg = current_leg(job)
    charge_earlier(job, leg)
    content = climb_leg(job, plan, leg)
    adopt_answers(job.answers, content)
    job.quick_answers = [(name, seed) for name, seed in content["quick_answers"]]
    job.charge("configure", content["cpu_seconds"])
    candidates, seconds = _candidates(job, leg, content, searches), _race_seconds(job, content)
    raced = _raced(plan, content, seconds / (FEWEST_STAGES * max(1, len(candidates))))
    plan = _as_climbed(job, plan, content, raced)
    plan.write(job.store)
    cutoff = plan.cutoff if raced.keys() <= set(plan.easy) else plan.validation_cutoff
    race = replace(plan, intermediate=list(raced), runtimes=raced, validation_cutoff=cutoff)
    selection = select(job, race, validation, candidates, seconds)
    _note_budget(job, leg, content)
    trajectory = stored_trajectory(job.problem.space, content)
    spent = content["runs"], content["cpu_seconds"], content["own_cpu_seconds"]
    own = Searched(leg, trajectory, *spent, 0.0, content["exhausted"])
    return Climbed(plan, [*searches, own], candidates, selection)


def _configure(job: Job, plan: Plan) -> list[SearchResult]:
    allowance, stated = allot(job, plan), job.settings.total_budget is None
    specs = search_specs(job, plan.sets["easy"], allowance.runs, allowance.budget)
    if stated:
        specs = [replace(spec, share=CONFIGURATORS_SHARE) for spec in specs]
    return interleave(job, plan, specs) if job.settings.interleave else configure(job, specs)


def _candidates(
    job: Job, leg: Leg, content: ClimbFile, searches: list[SearchResult]
) -> list[Candidate]:
    """The likeliest first, since that one wins a race which is too short to tell."""
    problem, found = job.problem, dict[str, Candidate]()
    others = {"initial": problem.initial, "earlier winner": leg.entry["earlier_winner"]}
    for name, values in (content["finalists"] | others).items():
        if values is not None:
            candidate = Candidate(name, restored(problem.space, values))
            if name == DEFAULT or candidate.config != problem.space.default:
                origin = {"run": leg.name} if name in content["finalists"] else {"given_as": name}
                found.setdefault(candidate.id, candidate).origins.append(origin)
    for rival in gather_candidates(job, searches, earlier=False)[:MOST_RIVALS]:
        found.setdefault(rival.id, rival)
    listed = [each for each in found.values() if not job.answers.wrong_answer(each.id)]
    return listed if any(each.name != DEFAULT for each in listed) else []


def _race_seconds(job: Job, content: ClimbFile) -> float:
    stated = job.settings.validation_budget
    if job.settings.total_budget is None:
        return CLIMB_RACE_SHARE * job.cpu_seconds["configure"] if stated is None else stated
    least = min(CLIMB_RACE_SHARE * content["cpu_seconds"] / 2, beyond_total(job))
    return min(max(unspent(job), least, 0.0), math.inf if stated is None else stated)


def _raced(plan: Plan, content: ClimbFile, affordable: float) -> dict[str, float]:
    """One list's hardest instances on which a run is `affordable`, with the incumbent's times."""
    seconds = content["seconds"]
    if not seconds:
        return dict.fromkeys(plan.intermediate or plan.easy, plan.cutoff)
    # A race on easy instances would undo what the climb has learnt on harder ones.
    names = [name for name in plan.intermediate if name in seconds] or list(seconds)
    affordable = max(affordable, sorted(seconds[name][0] for name in names)[:FEWEST_RACED][-1])
    names = [name for name in names if seconds[name][0] <= affordable]
    hardest = sorted(names, key=lambda name: -max(seconds[name]))[:ENOUGH]
    return {name: seconds[name][0] for name in hardest}


def _as_climbed(job: Job, plan: Plan, content: ClimbFile, raced: Collection[str]) -> Plan:
    """The default's times are the model's, where calibration has not measured them."""
    estimates = {name: default for name, (_, default) in content["seconds"].items()}
    longest = max(plan.cutoff, plan.validation_cutoff)
    runtimes = {name: min(t, longest) for name, t in estimates.items()} | plan.runtimes
    race, test = cutoffs(job.problem, job.settings, max(estimates.values(), default=math.inf), 0.0)
    if not plan.intermediate:
        easiest = min(estimates.get(name, 0.0) for name in raced)
        harder = [name for name in plan.easy if estimates.get(name, -1.0) >= easiest]
        easy = [name for name in estimates if estimates[name] < easiest]
        plan = replace(plan, easy=easy or harder or plan.easy, intermediate=harder or plan.easy)
    race, test = max(race, plan.validation_cutoff), max(test, plan.test_cutoff)
    return replace(plan, runtimes=runtimes, validation_cutoff=race, test_cutoff=test)


def _note_budget(job: Job, leg: Leg, content: ClimbFile) -> None:
    runs, wanted = leg.entry["earlier_runs"] + content["runs"], runs_wanted(job.problem.space)
    if runs < wanted and not content["exhausted"]:
        job.note(
            f"The budget paid for {runs} runs, and a space of this size wants {wanted} or more. "
            "Repeat the command with a larger one: the search goes on from these runs."
        )
    total = job.settings.total_budget
    if total and not job.settings.total_walltime and unspent(job) > (TOLERANCE - 1) * total:
        why = (
            "nothing is left to try" if content["exhausted"] else "its next runs would take longer"
        )
        job.note(
            f"The job leaves {unspent(job) / total:.0%} of its total budget unspent, since {why}."
        )
