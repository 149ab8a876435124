"""Which parameters mattered."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from smac_racing.analysis.ablation import Ablation
from smac_racing.analysis.importance import Importance
from smac_racing.analysis.stored import StoredJob
from smac_racing.report.axes import number
from smac_racing.report.blocks import Block, Code, Folded, Heading, Plots, Table, Text
from smac_racing.report.pairing import cost_name
from smac_racing.report.plot import Axis, Plot, Point
from smac_racing.store.documents import ABLATION

if TYPE_CHECKING:
    from smac_racing.analysis.fanova import Curve
    from smac_racing.analysis.model import Accuracy

MOST_BARS, MOST_PAIRS, MOST_CHOICES, OPEN_CURVES = 12, 8, 24, 4


def parameters(job: StoredJob, found: Importance) -> Iterator[Block]:
    if measured := job.store.read(ABLATION):
        yield from _measured_ablation(job, measured)
    if found.accuracy is None:
        yield Text("There is no model of the parameters until two configurations have been run.")
        return
    yield from _accuracy(job, found.accuracy)
    if found.ablation and found.ablation.steps:
        yield Heading("From the default to the winner, on the model")
        yield Text(f"{found.ablation.conclusion} The ablate command checks this by real runs.")
        yield from _ablation(job, found.ablation, "predicted")
    elif found.ablation is None and job.winner is not None:
        yield Text("The winner differs from the default in too many parameters for an ablation.")
    yield Heading("Over the whole space")
    yield from _fanova(job, found)


def _accuracy(job: StoredJob, accuracy: Accuracy) -> Iterator[Text]:
    learnt = job.trained_set or job.raced_set
    text = (
        f"The model is a random forest with an additive trend, fitted to {accuracy.runs:,} runs "
        f"({accuracy.capped_runs:,} of them capped) of {accuracy.configurations:,} configurations "
        f"on the {learnt.name if learnt else ''} instances."
    )
    if accuracy.concordance is not None:
        text += (
            " Given two held-out configurations on one instance, it picks the better in "
            f"{accuracy.concordance:.0%} of cases; guessing gets 50%."
        )
    if accuracy.r2 is not None:
        text += f" Its held-out R² is {accuracy.r2:.2f}."
    yield Text(text)
    if accuracy.doubt:
        yield Text(f"Too little data to trust the model: {accuracy.doubt}.", True)


def _measured_ablation(job: StoredJob, content: dict[str, Any]) -> Iterator[Block]:
    ablation = Ablation.from_dict(content["ablation"])
    yield Heading(f"From {content['source']} to {content['target']}, by real runs")
    if job.winner is not None and content["target_values"] != job.candidates[job.winner]:
        yield Text("This ablation leads to another configuration than the present winner.", True)
    yield Text(
        f"{ablation.conclusion} Each cost is the mean of {content['runs']} runs on the "
        f"{content['instances']} instances, on which the changes were also chosen."
    )
    if content["arguments"]:
        yield Code("The configuration with only those changes", content["arguments"])
    yield from _ablation(job, ablation, "measured")
    yield Heading("The model")


def _ablation(job: StoredJob, ablation: Ablation, kind: str) -> Iterator[Block]:
    cost = f"{cost_name(job.objective)}, {kind}"
    rows = [(0, "the start", number(ablation.source_cost, 4), "")]
    for count, step in enumerate(ablation.steps, 1):
        gain = "" if step.gain is None else f"{step.gain:.0%}"
        rows.append((count, step.describe(), number(step.cost, 4), gain))
    steps = ablation.steps[:MOST_BARS]
    names = ["the start", *(f"+ {', '.join(step.changes)}" for step in steps)]
    plot = Plot(
        f"Ablation, {kind}",
        Axis(cost, cover=[0] if job.objective.has_ratios else []),
        Axis(categories=names),
        "Each row adds the change that helps most to those above it.",
    )
    costs = [ablation.source_cost, *(step.cost for step in steps)]
    points = [Point(x, row, "{1}: {2}".format(*rows[row])) for row, x in enumerate(costs)]
    plot.line(kind, points)
    header, shown = ("Step", "Change", cost, "Gain"), 1 + min(ablation.enough or 6, 6)
    yield Plots([plot, Table(header, rows[:shown], [0, 2, 3])])
    if rows[shown:]:
        yield Folded("The other steps", [Table(header, rows[shown:], [0, 2, 3])])


def _fanova(job: StoredJob, found: Importance) -> Iterator[Block]:
    scale = "the logarithm of the cost" if found.log else "the cost"
    text = f"fANOVA shares out the variance of {scale} over random configurations."
    if found.better_share is not None:
        text += f" The model expects {found.better_share:.1%} of them to beat the default"
        text += "." if found.better_than_default else ", too few to study that part by itself."
    yield Text(text)
    plots = [_main_effects(found), _pairs(found), _forward(found)]
    yield Plots([plot for plot in plots if plot.y.categories])
    curves = [_marginal(job, name, curve, found) for name, curve in found.marginals.items()]
    if curves:
        yield Heading("One parameter at a time")
        yield Text(
            f"The predicted {'geometric ' * found.log}mean over instances and all other "
            "parameters. Shading or whiskers show one standard deviation among the trees; "
            "the true doubt is greater, above all where most runs were capped."
        )
        yield Plots(curves[:OPEN_CURVES])
    if curves[OPEN_CURVES:]:
        yield Folded("More parameters", [Plots(curves[OPEN_CURVES:])])


def _share_axis(label: str = "Share of variance") -> Axis:
    return Axis(label, cover=[0], unit="%")


def _share_bars(shares: dict[str, float]) -> list[Point]:
    return [
        Point(100 * share, row, f"{name}: {share:.1%}")
        for row, (name, share) in enumerate(shares.items())
    ]


def _main_effects(found: Importance) -> Plot:
    better = found.better_than_default.main if found.better_than_default else {}
    largest = {name: max(share, better.get(name, 0.0)) for name, share in found.fanova.items()}
    shown = sorted(largest, key=lambda name: -largest[name])[:MOST_BARS]
    names = [name for name in found.fanova if name in shown]
    plot = Plot("Main effects", _share_axis(), Axis(categories=names))
    plot.bars("whole space", _share_bars({name: found.fanova[name] for name in names}), 0)
    if better:
        plot.bars("better than the default", _share_bars({name: better[name] for name in names}), 1)
    return plot


def _pairs(found: Importance) -> Plot:
    shares = {f"{one}\n& {other}": share for one, other, share in found.pairs[:MOST_PAIRS]}
    note = "What two parameters explain together, beyond their main effects."
    plot = Plot("Pairwise effects", _share_axis(), Axis(categories=list(shares)), note)
    plot.bars("whole space", _share_bars(shares))
    return plot


def _forward(found: Importance) -> Plot:
    errors = {
        f"+ {each.name}" + " (feature)" * (each.kind == "feature"): each.error
        for each in found.forward_selection
    }
    shares = errors and {"nothing": 1.0} | errors
    note = "Each row adds the parameter or instance feature that best improves prediction."
    plot = Plot("Forward selection", _share_axis("Error left"), Axis(categories=list(shares)), note)
    plot.bars("held-out error", _share_bars(shares))
    return plot


def _marginal(job: StoredJob, name: str, curve: Curve, found: Importance) -> Plot:
    parameter, title = job.space[name], f"{name} ({found.fanova[name]:.1%})"
    cost = Axis(f"Predicted {cost_name(job.objective)}")
    note = f"The default is {parameter.default}."
    if job.winner is not None:
        note += f" The winner has {job.candidates[job.winner].get(name, 'it inactive')}."
    if not parameter.choices:
        xs = [float(value) for value in curve.values]
        plot = Plot(title, Axis(name, log=parameter.log), cost, note)
        plot.band(xs, curve.lows, curve.highs)
        labels = (f"{number(x)}: {number(y)}" for x, y in zip(xs, curve.costs, strict=True))
        plot.line(name, list(map(Point, xs, curve.costs, labels)))
        return plot
    places = sorted(sorted(range(len(curve.costs)), key=curve.costs.__getitem__)[:MOST_CHOICES])
    note += f" These are its best {MOST_CHOICES} values." * (len(places) < len(curve.costs))
    plot = Plot(title, cost, Axis(categories=[str(curve.values[at]) for at in places]), note)
    for row, at in enumerate(places):
        label = f"{curve.values[at]}: {number(curve.costs[at])}"
        ends = Point(curve.lows[at], row), Point(curve.highs[at], row)
        plot.line(name, [ends[0], Point(curve.costs[at], row, label), ends[1]])
    return plot
