"""Makes the three sets from the lists, and makes them anew when a budget has outgrown them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

from smac_racing.job.cutoffs import timing_cutoff
from smac_racing.job.hold_out import as_the_defaults, choose_probes
from smac_racing.job.sampling import (
    EASY_SAMPLE,
    FEWEST_TIMED,
    SampleLimits,
    affordable_cutoff,
    sample_limits,
    time_sample,
)
from smac_racing.job.split import (
    EASY_SHARE,
    ENOUGH,
    MOST_INTERMEDIATE,
    Split,
    held_out_count,
    split,
)
from smac_racing.job.state import Job
from smac_racing.store.documents import SplitFile, finite_or_none, or_infinite

PROBE_SHARE, EASY_SAMPLE_SHARE = 0.65, 0.4  # of what calibration may spend
GROWTH = 1.9  # of that, before the sets are made anew
MILD_SPREAD = 3  # a sample's mean runtime over its easy part's, up to which untimed ones are easy
FEWEST_TO_DIVIDE = 3


def outgrown(job: Job, stored: SplitFile, listed: int, runtimes: Mapping[str, float]) -> bool:
    """Whether calibration could now time more instances, or those that it had to stop."""
    limits, timed = sample_limits(job.problem, job.settings), len(stored["sample"])
    if _only_climbs(job):
        return False
    if not stored["sets"]["intermediate"]:  # a climb needed none
        return True
    if not set(stored["sets"]["held_out"]).isdisjoint(stored["sets"]["intermediate"]):
        return False
    most, seconds = stored.get("allowed", (timed, job.cpu_seconds["calibrate"]))
    larger = limits.most > GROWTH * most and job.settings.total_budget is None
    if not (larger or limits.seconds > GROWTH * or_infinite(seconds)):
        return False
    untimed = min(limits.most, listed) - timed - len(stored["sets"]["held_out"])
    cutoff = affordable_cutoff(job.problem, job.settings, timing_cutoff(job.problem, job.settings))
    stopped = math.inf in runtimes.values() and cutoff > float(stored["cutoff"])
    return untimed > 0 or (stopped and "allowed" in stored)


def divide(job: Job, training: list[str], listed: list[str], held: Sequence[str]) -> SplitFile:
    """`listed` is the list to time, in random order. Instances that were `held` out stay so."""
    problem, limits = job.problem, sample_limits(job.problem, job.settings)
    cutoff = affordable_cutoff(problem, job.settings, timing_cutoff(problem, job.settings))
    easy_cutoff = affordable_cutoff(problem, job.settings, problem.cutoff)
    allowed, easy_sample = (limits.most, finite_or_none(limits.seconds)), []
    job.cpu_seconds["calibrate"] = 0.0
    if problem.intermediate and not _only_climbs(job):
        few = limits.share(EASY_SAMPLE_SHARE)._replace(least=EASY_SAMPLE, most=EASY_SAMPLE)
        easy_sample = list(time_sample(job, training, easy_cutoff, few))

    order, probed, held_out = _without(listed, held), {}, list(held)
    holding = not problem.test and len(listed) >= FEWEST_TO_DIVIDE
    if holding and (probes := choose_probes(job, order, cutoff)):
        probed = time_sample(job, order, cutoff, _left(job, limits).share(PROBE_SHARE), probes)
    seen = _trained_on(job) if held else set()
    if len(unseen := {n: t for n, t in probed.items() if n not in seen}) >= FEWEST_TO_DIVIDE:
        held_out += split(unseen, budget_seconds=math.inf, hold_out=True).held_out
    ranked = len(held_out)
    if holding:
        wanted = min(ENOUGH, held_out_count(len(listed)))
        spare = _without(order, [*probed, *seen])[::-1]  # a larger sample would reach these last
        held_out += spare[: max(0, wanted - ranked)]
    order = _without(order, held_out)
    limits = _left(job, limits)._replace(most=max(1, limits.most - len(held_out)))
    if _only_climbs(job):
        limits = limits._replace(most=min(limits.most, FEWEST_TIMED))
    timed = time_sample(job, order, cutoff, limits)
    runtimes = as_the_defaults(probed, timed)
    slowest = max((runtimes.get(name, math.inf) for name in held_out), default=0.0)

    runtimes = {name: runtimes[name] for name in order if name in runtimes}
    if problem.intermediate:
        sets = _given_sets(job, order)
    else:
        sets = Split(order, []) if _only_climbs(job) else _split_sets(job, order, runtimes)
    if held_out:
        sets.held_out = held_out
        sets.reasons.append(_held_out_reason(ranked, len(held_out) - ranked))
    elif not problem.test:
        sets.held_out = sets.intermediate or sets.easy
        sets.reasons.append("There are too few instances to hold any out for the test.")
    return {
        "sample": list(timed),
        "cutoff": str(cutoff),
        "sets": asdict(sets),
        "easy_sample": easy_sample,
        "easy_cutoff": str(easy_cutoff),
        "slowest_held_out": finite_or_none(slowest),
        "allowed": allowed,
        "cpu_seconds": job.cpu_seconds["calibrate"],
    }


def _only_climbs(job: Job) -> bool:
    return job.settings.climbs(job.problem.objective) and not job.settings.names_configurators


def _left(job: Job, limits: SampleLimits) -> SampleLimits:
    spent = job.cpu_seconds["calibrate"]
    return limits._replace(seconds=limits.seconds - spent, most_seconds=limits.most_seconds - spent)


def _without(names: Sequence[str], others: Iterable[str]) -> list[str]:
    excluded = set(others)
    return [name for name in names if name not in excluded]


def _trained_on(job: Job) -> set[str]:
    return {run.instance for run in job.store.records() if run.scope not in ("calibrate", "test")}


def _given_sets(job: Job, order: Sequence[str]) -> Split:
    chosen = set(order[:MOST_INTERMEDIATE])
    given = [each.name for each in job.problem.intermediate if each.name in chosen]
    sets = Split([each.name for each in job.problem.training], given)
    if len(given) < len(order):
        sets.reasons.append(f"A sample of {len(given)} of the intermediate instances is used.")
    return sets


def _split_sets(job: Job, order: Sequence[str], runtimes: Mapping[str, float]) -> Split:
    """Untimed instances join the easy set if the sample suggests that they are affordable."""
    budget, untimed = job.settings.budget, _without(order, runtimes)
    seconds = min(budget.cpu_seconds, budget.wall_seconds)
    if len(runtimes) < FEWEST_TO_DIVIDE and untimed:
        sets = Split(list(runtimes), [])
    else:
        sets = split(runtimes, budget_seconds=seconds, hold_out=False)
    if not untimed:
        return sets
    short = min(ENOUGH, math.ceil((1 - EASY_SHARE) * len(order))) - len(sets.intermediate)
    mild = fmean(runtimes.values()) <= MILD_SPREAD * fmean(runtimes[name] for name in sets.easy)
    racing = max(0, short) if mild else max(short, len(sets.intermediate))
    racing = min(racing, len(untimed), MOST_INTERMEDIATE - len(sets.intermediate))
    easy = untimed[racing:] if mild else untimed[racing:][: max(0, ENOUGH - len(sets.easy))]
    sets.intermediate, sets.easy = sets.intermediate + untimed[:racing], sets.easy + easy
    unused = len(untimed) - racing - len(easy)
    sets.reasons.append(
        f"To bound its cost, calibration timed {len(runtimes)} of the {len(order)} training "
        f"instances. Of the others, {len(easy)} count as easy and {racing} as intermediate."
        + " The rest may be too hard, and wait for a larger budget."
        * bool(unused)
    )
    return sets


def _held_out_reason(ranked: int, others: int) -> str:
    parts = [f"{ranked} hard instances"] * bool(ranked) + [f"{others} random ones"] * bool(others)
    return f"With no test list, {' and '.join(parts)} are held out for the test."
