"""A verdict in words, with what it does not show and what would settle it."""

from __future__ import annotations

import math

from smac_racing.job.split import ENOUGH, FEWEST_TESTED
from smac_racing.job.verdict import Comparison
from smac_racing.objective import Objective

FOLDER = "DIR"  # stands for the output folder, on which a result must not depend
NEGLIGIBLE = 1.05  # a speedup
MOST_NAMED = 3  # families


def verdict_sentence(winner: str, test: Comparison, objective: Objective) -> str:
    assert test.default is not None and test.winner is not None
    if test.out_of_reach:
        text = "inconclusive: the test was out of reach, since neither solved any of its instances."
        if test.fallback and not (easier := Comparison(**test.fallback)).out_of_reach:
            figure = _figure(easier, objective)
            text += f" On the {easier.source}, which flatter it, {winner} has {figure}."
        return text
    better, worse = ("faster", "slower") if objective.is_time else ("better", "worse")
    claim = {
        "better": f"{winner} is {better} than the default",
        "worse": f"{winner} is {worse} than the default",
    }.get(test.verdict, f"inconclusive: {winner} is not clearly {better} than the default")
    return " ".join([f"{claim} ({_figure(test, objective)}).", *caveats(test, objective)])


def _figure(test: Comparison, objective: Objective) -> str:
    if test.speedup is None or not objective.has_ratios:
        return f"mean cost {test.winner:.6g} against {test.default:.6g}"
    if test.interval is None:
        return f"speedup {test.speedup:.2f}x, too few instances for an interval"
    return "speedup {:.2f}x, 95% interval {:.2f}x to {:.2f}x".format(test.speedup, *test.interval)


def caveats(test: Comparison, objective: Objective) -> list[str]:
    """What a reader of the speedup alone would get wrong."""
    sentences, worse = [], "slower" if objective.is_time else "worse"
    if test.mostly_penalty:
        without = f"without it, {test.runtime_speedup:.2f}x"
        sentences.append(f"That is mostly the penalty for unsolved runs: {without}.")
    losses = []
    for each in test.worse_on[:MOST_NAMED]:
        times = f"{each['times']:.1f}x " if each["times"] else ""
        where = f"{each['instances']} of the {test.instances} instances"
        where = f"the family {each['family']} ({where})" if each["family"] else where
        losses.append(f"{times}{worse} on {where}")
    if more := len(test.worse_on) - len(losses):
        losses.append(f"and {worse} on {more} more")
    if losses:
        sentences.append(f"It is {', '.join(losses)}.")
    if test.unconfirmed:
        sentences.append(
            f"That assumes that its answers on {len(test.unconfirmed)} instance(s), such as "
            f"{test.unconfirmed[0]}, are right: the default did not solve them."
        )
    return sentences


def unseen_failures(test: Comparison, objective: Objective, cutoff: float) -> str | None:
    """A rare failure can outweigh a gain, and a test that met none cannot rule that out."""
    if test.verdict != "better" or test.solved["winner"] < test.runs or not objective.has_ratios:
        return None
    assert test.default is not None and test.winner is not None
    failure, possible = objective.failure(cutoff), 1 - 0.05 ** (1 / test.runs)
    if failure == objective.crash_cost or failure <= test.winner:
        return None
    if (enough := (test.default - test.winner) / (failure - test.winner)) >= possible:
        return None
    return (
        f"The winner finished all {test.runs} test runs, and the interval is for runs like those. "
        f"So few cannot rule out failures on {possible:.0%} of runs, and failures on "
        f"{100 * enough:.2g}% would cancel its gain."
    )


def advice(test: Comparison, cutoff: float, *, seeds_matter: bool, command: bool) -> str | None:
    """What would settle an inconclusive verdict. `command` says whether `validate` can run."""
    if test.verdict != "inconclusive":
        return None
    validate = f"smac-racing validate {FOLDER}"
    if test.out_of_reach:
        longer = f"{10 * cutoff:g}"
        how = f"{validate} --cutoff {longer}" if command else f"test_cutoff={longer}"
        return f"Test with a longer cutoff, or on easier instances: {how}"
    if test.interval and test.interval[0] > 1 / NEGLIGIBLE and test.interval[1] < NEGLIGIBLE:
        return "Any difference is under 5%. Keep the default, or tune with a larger budget."
    count = _instances_needed(test)
    more = f"{validate} --instances MORE.txt" if command else "give them as the test set"
    text = f"Test on about {count} new instances: {more}"
    if command and seeds_matter and test.instances >= FEWEST_TESTED:
        text += f" (or, if runs vary with the seed: {validate} --repetitions 5 --seed 12345)"
    return text


def _instances_needed(test: Comparison) -> int:
    """Enough to shrink the interval to two thirds of the difference that was seen."""
    if not (test.interval and test.speedup) or test.speedup == 1:
        return max(ENOUGH, 4 * test.instances)
    width = math.log(test.interval[1] / test.interval[0]) / 2
    times = min(max((1.5 * width / math.log(test.speedup)) ** 2, 2), 20)
    return 10 * math.ceil(times * test.instances / 10)
