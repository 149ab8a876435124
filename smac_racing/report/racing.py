"""The race: who fell when and why, and what that saved."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import fmean

from smac_racing.analysis.stored import Costs, StoredJob
from smac_racing.formatting import duration
from smac_racing.job.plan import InstanceSet
from smac_racing.report.blocks import Block, Folded, Plots, Table, Text
from smac_racing.report.pairing import Mean, cost_name
from smac_racing.report.plot import Axis, Plot, Point

MOST_BARS = 25
ENDINGS = {
    "one survivor": "It ended when one candidate was left.",
    "last instance": "It ended at the last instance.",
    "budget": "It ended at its budget.",
}


def racing(job: StoredJob) -> Iterator[Block]:
    raced = job.raced_set
    if raced is None:
        if job.result:
            yield Text(f"No candidates were raced: {job.result.stopped}.")
        return
    if refinement := job.result and job.result.refinement:
        yield Text(
            f"A preliminary race among the configurators' {len(refinement['heat'])} candidate(s) "
            f"came first. Then {refinement['runs']:,} runs refined {refinement['start']}."
        )
    stopped = job.result.stopped if job.result else None
    ending = ENDINGS.get(stopped, f"It ended: {stopped}.") if stopped else "It may not be over."
    yield Text(
        f"{job.status['validation']} raced {len(job.candidates)} candidate(s) over "
        f"{len(job.stages)} of at most {len(job.status['pairs'])} stages, on the {raced.name} "
        f"instances. {ending}"
    )
    if not job.stages:
        return
    runs = _race_runs(job, raced)
    if job.result:
        yield _saving(job, raced, runs, job.result.cpu_seconds["select"])
    fates = _fates(job)
    yield Plots([_survivors(job), _timeline(job, fates)])
    cost = f"{cost_name(job.objective)} on its stages"
    rows = [
        (
            name,
            fate,
            *(_mean_cost(job, runs.get(who or "", {}), last) for who in (name, job.winner)),
        )
        for name, (last, fate) in fates.items()
    ]
    yield Table(("Candidate", "Outcome", cost, "The winner's on the same"), rows, [2, 3])
    stages = [
        (each["stage"], each["instance"], each["seed"], each["leader"], each["survivors"])
        for each in job.stages
    ]
    header = "Stage", "Instance", "Seed", "Leader", "Survivors"
    yield Folded("Every stage", [Table(header, stages, [0, 2, 4])])


def _race_runs(job: StoredJob, raced: InstanceSet) -> dict[str, Costs]:
    instances = set(raced.instances)
    return {
        name: job.costs(job.records_of.get(job.ids[name], []), instances, raced.cutoff)
        for name in job.candidates
    }


def _fates(job: StoredJob) -> dict[str, tuple[int, str]]:
    """Each candidate's last stage and its outcome in words; those that lasted longest first."""
    fates = dict.fromkeys(job.candidates, (len(job.stages), "survived"))
    for stage in job.stages:
        for name, reason in stage["dropped"].items():
            fates[name] = stage["stage"], f"fell at stage {stage['stage']}: {reason}"
    if job.winner is not None:
        fates[job.winner] = len(job.stages), "won" if job.result else "leads"
    for name in job.candidates:
        if wrong_answer := job.wrong_answers.get(job.ids[name]):
            last = len(job.stages) if name == job.winner else 0
            fates[name] = (
                last,
                f"disqualified: on {wrong_answer['instance']} {wrong_answer['reason']}",
            )
    return dict(sorted(fates.items(), key=lambda item: (item[0] != job.winner, -item[1][0])))


def _mean_cost(job: StoredJob, costs: Costs, last: int) -> str:
    found = (costs.get(stage["instance"], {}).get(stage["seed"]) for stage in job.stages[:last])
    runs = [cost for cost in found if cost is not None]
    return str(Mean.of_runs(runs)) if runs else ""


def _saving(job: StoredJob, raced: InstanceSet, runs: dict[str, Costs], spent: float) -> Text:
    """A run that was not made is taken to be as much slower than the default as the others."""
    pairs, known_times = job.status["pairs"], job.plan.runtimes if job.plan else {}
    runtimes = {name: time for name, time in known_times.items() if time < math.inf}
    timed = [runtimes[name] for name, _ in pairs if runtimes.get(name)]
    typical = fmean(timed) if timed else 1.0
    default = [runtimes.get(name) or typical for name, _ in pairs]
    full, guessed = 0.0, 0
    for costs in runs.values():
        known = [costs.get(name, {}).get(seed) for name, seed in pairs]
        made = [(cost.charge, time) for cost, time in zip(known, default, strict=True) if cost]
        pace = sum(own for own, _ in made) / sum(time for _, time in made) if made else 1.0
        for cost, time in zip(known, default, strict=True):
            if cost is None or cost.capped:
                guessed += 1
                full += max(min(pace * time, raced.cutoff), cost.charge if cost else 0.0)
            else:
                full += cost.charge
    text = f"It took {duration(spent)} of solver time. Running every candidate on every instance "
    if guessed:
        text += f"would take an estimated {duration(full)} ({guessed:,} of those runs are guessed)"
    else:
        text += f"takes {duration(full)}"
    return Text(text + (f", so the race cost {spent / full:.0%} of that." if full else "."))


def _survivors(job: StoredJob) -> Plot:
    plot = Plot(
        "Survivors",
        Axis("Stage", cover=(0, len(job.status["pairs"])), whole=True),
        Axis("Candidates left", cover=[0], whole=True),
        "A mark is a stage at which candidates fell.",
    )
    entered = job.stages[0]["survivors"] + len(job.stages[0]["dropped"])
    points = [Point(0, entered)]
    for stage in job.stages:
        fallen = ", ".join(f"{name} ({why})" for name, why in stage["dropped"].items())
        label = fallen and f"Stage {stage['stage']} on {stage['instance']}: {fallen}"
        points.append(Point(stage["stage"], stage["survivors"], label))
    plot.line("survivors", points, steps=True)
    return plot


def _timeline(job: StoredJob, fates: dict[str, tuple[int, str]]) -> Plot:
    names = list(fates)[:MOST_BARS]
    plot = Plot(
        "How long each candidate lasted",
        Axis("Stages", cover=[0], whole=True),
        Axis(categories=names),
        f"The {MOST_BARS} that lasted longest." * (len(fates) > MOST_BARS),
    )
    bars = [Point(fates[n][0], row, f"{n} {fates[n][1]}") for row, n in enumerate(names)]
    first = job.winner is not None
    plot.bars("winner" if job.result else "leader", bars[:first], 0)
    plot.bars("others", bars[first:], 1)
    return plot
