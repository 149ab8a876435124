"""Whether the gain lasts as instances get harder."""

from __future__ import annotations

from collections.abc import Iterator

from smac_racing.aclib.text import some
from smac_racing.job.result import DEFAULT
from smac_racing.report.blocks import Block, Plots, Text
from smac_racing.report.comparison import STYLES, paired_label, unpriced
from smac_racing.report.pairing import PairedMeans, Pairing
from smac_racing.report.plot import Axis, Plot, Point

# A speedup scales poorly if half of its excess over 1 goes, and that is no trifle.
KEPT, TRIFLE = 0.5, 1.2
FEWEST_INSTANCES = 3  # for a set to support a finding


def scaling(pairing: Pairing) -> Iterator[Block]:
    if not pairing.winner:
        return
    both = _on_both_sets(pairing)
    yield from _trend(pairing)
    yield from _over_tuning(pairing, both)
    yield Plots([_by_difficulty(pairing), *([_candidates(pairing, both)] if both else [])])


def _trend(pairing: Pairing) -> Iterator[Text]:
    sets = sorted(
        (
            PairedMeans.over(name, pairings)
            for name, pairings in pairing.winner.items()
            if len(pairings) >= FEWEST_INSTANCES
        ),
        key=lambda paired: paired.default.seconds,
    )
    if len(sets) < 2:
        yield Text("Too few instances of different sets were run to show how the winner scales.")
        return
    easiest, hardest = sets[0], sets[-1]
    figures = ", ".join(f"{paired.gain_text} on the {paired.name} instances" for paired in sets)
    figures = f"{pairing.gain_name}, from the default's quickest set to its slowest: {figures}."
    lost = hardest.most < pairing.even < easiest.least
    before, after = easiest.least, hardest.most
    shrunk = before > TRIFLE * after and after - 1 < KEPT * (before - 1)
    if lost or (pairing.ratios and before > 1 and shrunk):
        outcome = "turns into a loss" if lost else "shrinks"
        yield Text(
            f"Poor scaling: the winner's gain {outcome} on harder instances. {figures}", True
        )
    else:
        yield Text(figures)
    if pairing.ratios and (hardest.default.failed or hardest.rival.failed):
        yield Text(
            f"Some runs on the {hardest.name} instances were not solved, so the figure there "
            "depends on the cutoff and on the penalty for a timeout."
        )


def _on_both_sets(pairing: Pairing) -> dict[str, tuple[PairedMeans, PairedMeans]]:
    """Each candidate against the default, on the easy and on the intermediate instances."""
    job, both = pairing.job, {}
    if not {"easy", "intermediate"} <= job.sets.keys():
        return {}
    for name in job.candidates:
        easy, harder = (pairing.pairings(name, job.sets[each]) for each in ("easy", "intermediate"))
        if name != DEFAULT and min(len(easy), len(harder)) >= FEWEST_INSTANCES:
            both[name] = PairedMeans.over(name, easy), PairedMeans.over(name, harder)
    return both


def _over_tuning(
    pairing: Pairing, both: dict[str, tuple[PairedMeans, PairedMeans]]
) -> Iterator[Text]:
    even, winner = pairing.even, pairing.job.winner
    if names := [name for name, (easy, hard) in both.items() if hard.most < even < easy.least]:
        yield Text(
            f"Over-tuning: {some(names)} beat the default on the easy instances, "
            "but lost to it on the intermediate ones.",
            True,
        )
    favourite = max(both, key=lambda name: both[name][0].least, default=winner)
    if favourite != winner and favourite is not None and winner in both:
        easy, harder = both[favourite]
        yield Text(
            f"The easy instances alone would have chosen {favourite} ({easy.gain_text}). On the "
            f"intermediate instances that it ran, it has {harder.gain_text}; the winner has "
            f"{both[winner][1].gain_text} on its own."
        )


def _drawable(paired: PairedMeans, pairing: Pairing) -> bool:
    crashed = unpriced(paired.default, pairing) or unpriced(paired.rival, pairing)
    return paired.gain is not None and not crashed


def _gain_axis(label: str, pairing: Pairing) -> Axis:
    return Axis(label, log=pairing.ratios, cover=[pairing.even], unit="x" * pairing.ratios)


def _by_difficulty(pairing: Pairing) -> Plot:
    plot = Plot(
        f"{pairing.gain_name} against difficulty",
        Axis("The default's runtime (s)", log=True),
        _gain_axis(pairing.gain_name, pairing),
        "Points that sink towards the right mean poor scaling.",
    )
    plot.rule(pairing.even, "as good as the default")
    for name, pairings in pairing.winner.items():
        points = [
            Point(paired.default.seconds, paired.gain or 0.0, paired_label(paired), paired.mark)
            for paired in pairings
            if _drawable(paired, pairing)
        ]
        plot.points(name, points, STYLES[name])
    return plot


def _candidates(pairing: Pairing, both: dict[str, tuple[PairedMeans, PairedMeans]]) -> Plot:
    plot = Plot(
        "Candidates, easy against intermediate",
        _gain_axis(f"{pairing.gain_name} on easy instances", pairing),
        _gain_axis(f"{pairing.gain_name} on intermediate ones", pairing),
        "Each on the instances it ran. Far below the line is over-tuned.",
        diagonal=True,
    )
    points = {
        name: Point(
            easy.gain or 0.0,
            harder.gain or 0.0,
            f"{name}: {easy.gain_text} on easy, {harder.gain_text} on intermediate instances",
            "bound" if "bound" in (easy.mark, harder.mark) else "exact",
        )
        for name, (easy, harder) in both.items()
        if _drawable(easy, pairing) and _drawable(harder, pairing)
    }
    winner = points.pop(str(pairing.job.winner), None)
    plot.points("other candidates", list(points.values()), 0)
    plot.points("winner", [winner] if winner else [], 1)
    return plot
