"""The default against the winner, on each instance set and family."""

from __future__ import annotations

from collections.abc import Iterator

from smac_racing.job.result import DEFAULT
from smac_racing.job.split import named_families
from smac_racing.report.axes import number
from smac_racing.report.blocks import Block, Plots, Table, Text
from smac_racing.report.pairing import Mean, PairedMeans, Pairing, cost_name
from smac_racing.report.plot import Axis, Plot, Point

MOST_FAMILIES = 20
STYLES = {"test": 0, "intermediate": 1, "easy": 2}


def comparison(pairing: Pairing) -> Iterator[Block]:
    job = pairing.job
    if not pairing.winner:
        return
    cost = cost_name(job.objective)
    columns = cost, "runs solved", "timed out or failed"
    sides = [f"{role}: {column}" for column in columns for role in ("Default", "Winner")]
    yield Table(["Set", "Instances", pairing.gain_name, *sides], list(_rows(pairing)), range(1, 9))
    text = (
        "Only instances that both have run are compared. The winner was found and chosen on the "
        "easy and intermediate ones, which flatters it there."
    )
    if any(paired.mark == "bound" for pairings in pairing.winner.values() for paired in pairings):
        text += " A mean with ≥ includes runs that were stopped early, at the time they had taken."
    yield Text(text)
    yield Plots([_scatter(pairing), _distribution(pairing)])


def _rows(pairing: Pairing) -> Iterator[tuple[str, ...]]:
    job = pairing.job
    for name, pairings in reversed(pairing.winner.items()):
        whole = PairedMeans.over(name, pairings)
        if name == "test" and job.result:
            whole = _as_judged(whole, pairing)
        yield _row(whole, f"{len(pairings)} of {len(job.sets[name].instances)}")
        by_name = {paired.name: paired for paired in pairings}
        families = named_families(list(by_name))
        for family, members in families.items() if len(families) <= MOST_FAMILIES else ():
            part = PairedMeans.over(f"\u2003{family}", [by_name[each] for each in members])
            yield _row(part, str(len(members)))


def _as_judged(paired: PairedMeans, pairing: Pairing) -> PairedMeans:
    """The result knows of wrong answers that the stored runs do not show."""
    assert pairing.job.result is not None
    test = pairing.job.result.test
    if test.default is None or test.winner is None:
        return paired
    default = paired.default._replace(cost=test.default, solved=test.solved["default"])
    winner = paired.rival._replace(cost=test.winner, solved=test.solved["winner"])
    return PairedMeans(paired.name, default, winner, paired.ratios)


def _row(paired: PairedMeans, count: str) -> tuple[str, ...]:
    sides = paired.default, paired.rival
    solved = (f"{side.solved} of {side.runs}" for side in sides)
    failed = (str(side.failed) for side in sides)
    return paired.name, count, paired.gain_text, *map(str, sides), *solved, *failed


def _scatter(pairing: Pairing) -> Plot:
    job = pairing.job
    timed = job.objective.is_time
    unit = "runtime (s)" if timed else cost_name(job.objective).lower()
    plot = Plot(
        "Instance by instance",
        Axis(f"Default: {unit}", log=pairing.ratios),
        Axis(f"Winner: {unit}", log=pairing.ratios),
        "Below the diagonal the winner is better.",
        diagonal=True,
    )
    means = [
        m for pairings in pairing.winner.values() for d in pairings for m in (d.default, d.rival)
    ]
    priced = [mean.cost for mean in means if not unpriced(mean, pairing)] or [1.0]
    edge = 2 * max(priced) if pairing.ratios else max(priced) + (max(priced) - min(priced)) / 10

    def place(mean: Mean, cutoff: float) -> float:
        if unpriced(mean, pairing):
            return edge
        return min(mean.cost, cutoff) if timed else mean.cost

    for name, pairings in pairing.winner.items():
        cutoff = job.sets[name].cutoff
        points = [
            Point(place(d.default, cutoff), place(d.rival, cutoff), paired_label(d), d.mark)
            for d in pairings
        ]
        plot.points(name, points, STYLES[name])
    if any(mean.failed for mean in means):
        plot.note += " A failure is drawn at its set's cutoff, or else past all other points."
    return plot


def unpriced(mean: Mean, pairing: Pairing) -> bool:
    """Whether it includes the cost of a crash, which would dwarf everything else in a plot."""
    return bool(mean.failed) and mean.cost * mean.runs >= pairing.job.objective.crash_cost / 2


def paired_label(paired: PairedMeans) -> str:
    sides = (
        f"{role} {mean}" + f" ({mean.failed} of {mean.runs} runs unsolved)" * bool(mean.failed)
        for role, mean in (("default", paired.default), ("winner", paired.rival))
    )
    return f"{paired.name}: {', '.join(sides)}"


def _distribution(pairing: Pairing) -> Plot:
    job = pairing.job
    name = list(pairing.winner)[-1]
    shared = [paired.name for paired in pairing.winner[name]]
    timed = job.objective.is_time
    plot = Plot(
        f"Runs {'solved within a time' if timed else 'within a cost'}: {name} instances",
        Axis("Runtime (s)" if timed else cost_name(job.objective), log=pairing.ratios),
        Axis("Share of runs", cover=(0, 100), unit="%"),
        "Higher is better. Failed and capped runs never count.",
    )
    failure = job.objective.failure(job.sets[name].cutoff)
    curves = {}
    for who in (str(job.winner), DEFAULT):
        costs = pairing.costs(who, job.sets[name])
        runs = [(cost, instance) for instance in shared for cost in costs[instance].values()]
        done = sorted((c.value, at) for c, at in runs if not c.capped and c.value != failure)
        curves[who] = [
            Point(value, 100 * count / len(runs), f"{who} on {instance}: {number(value, 4)}")
            for count, (value, instance) in enumerate(done, 1)
        ]
    xs = [point.x for points in curves.values() for point in points] or [1.0]
    for style, (who, points) in enumerate(curves.items()):
        start, end = points[0].x if points else min(xs), points[-1].y if points else 0.0
        plot.line(who, [Point(start, 0), *points, Point(max(xs), end)], style, steps=True)
    return plot
