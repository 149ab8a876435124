"""What paired test runs say of the winner against the default."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from smac_racing.arrays import Floats, Indices
from smac_racing.job.split import named_families
from smac_racing.objective import Cost, Objective

TAIL = 0.025  # of a 95% interval
DRAWS, MOST_DRAWS = 10_000, 200_000
DRAWN_CELLS = 1_000_000  # at a time, to bound memory
CLEARLY_SLOWER, MUCH_SLOWER = 1.25, 2.0  # on a family, and on an instance


@dataclass(frozen=True)
class Comparison:
    """Mean costs on the test instances. All is None where there was no test."""

    default: float | None = None
    winner: float | None = None
    speedup: float | None = None  # default / winner, if both are positive
    interval: tuple[float, float] | None = None  # of the speedup
    verdict: str = "untested"  # or "better", "worse", "inconclusive"
    initial: float | None = None  # the initial incumbent's mean cost, if there is one
    solved: dict[str, int] = field(default_factory=dict)
    runs: int = 0  # of each configuration
    instances: int = 0
    source: str | None = None
    out_of_reach: bool = False  # every run of both has failed
    fallback: dict[str, Any] | None = None  # then the same fields, from easier instances
    runtime_speedup: float | None = None  # with each failure at the cutoff, and no penalty
    worse_on: list[dict[str, Any]] = field(default_factory=list)  # families or instances
    unconfirmed: list[str] = field(default_factory=list)  # instances, for the winner's answer

    @property
    def mostly_penalty(self) -> bool:
        """Whether the penalty for failures makes over half of the speedup's logarithm."""
        if not (self.speedup and self.runtime_speedup) or self.speedup == 1:
            return False
        return math.log(self.runtime_speedup) / math.log(self.speedup) < 0.5


class Terms(NamedTuple):
    """How the runs came about, which limits what they can show."""

    objective: Objective = Objective()
    cutoff: float = math.inf
    only_instance: bool = False  # there are no others, so each seed is evidence by itself
    rivals: int = 1  # among which these very instances chose the winner
    earlier_failures: tuple[int, int] = (0, 0)  # the winner's unexpected ones, and its runs


def compare(
    costs: Mapping[str, Sequence[Cost]],
    instances: Sequence[str],
    seed: int,
    source: str,
    terms: Terms = Terms(),  # noqa: B008 (immutable)
) -> Comparison:
    """Judge the costs of "default" and "winner", which are paired and one per `instances`."""
    values = {role: np.array([cost.value for cost in runs]) for role, runs in costs.items()}
    means = {role: float(runs.mean()) for role, runs in values.items()}
    default, winner = values["default"], values["winner"]
    failure = terms.objective.failure(terms.cutoff)
    test = Comparison(
        default=means["default"],
        winner=means["winner"],
        verdict="inconclusive",
        initial=means.get("initial"),
        solved={role: sum(cost.solved for cost in runs) for role, runs in costs.items()},
        runs=len(instances),
        instances=len(set(instances)),
        source=source,
    )
    if (default == failure).all() and (winner == failure).all():
        return replace(test, out_of_reach=True)
    units = np.unique(instances, return_inverse=True)[1]
    units = np.arange(len(instances)) if terms.only_instance else units
    verdict, interval = _judged(default, winner, units, np.random.default_rng(seed), terms)
    positive = means["default"] > 0 and means["winner"] > 0
    capped = np.minimum(default, terms.cutoff).sum(), np.minimum(winner, terms.cutoff).sum()
    timed = positive and terms.objective.is_time
    return replace(
        test,
        speedup=means["default"] / means["winner"] if positive else None,
        interval=interval,
        verdict=verdict,
        runtime_speedup=float(capped[0] / capped[1]) if timed else None,
        worse_on=[] if verdict == "worse" else _worse_on(default, winner, instances, terms),
    )


def _judged(
    default: Floats, winner: Floats, units: Indices, rng: np.random.Generator, terms: Terms
) -> tuple[str, tuple[float, float] | None]:
    """The paired permutation test, and the speedups that it does not reject.

    Those lie between two order statistics of the speedups on random halves of the instances
    (Hartigan, JASA 64, 1969). Unlike a bootstrap's, its level holds for any sample.
    """
    totals = np.array([np.bincount(units, each) for each in (default, winner, None)], dtype=float)
    sums = _subset_sums(totals, min(MOST_DRAWS, DRAWS * math.ceil(terms.rivals / 10)), rng)
    if (rank := int(TAIL / terms.rivals * (sums.shape[1] + 1) + 1e-9)) < 1:
        return "inconclusive", None
    theirs, best = sums[:2] / sums[2]
    worst, (failures, runs) = best, terms.earlier_failures
    failure = terms.objective.failure(terms.cutoff)
    if failures and not (winner == failure).any():  # the test has merely met none
        chance = rng.beta(failures, runs + len(winner) - failures, len(best))
        worst = best + chance * (failure - best)

    def ends(lows: Floats, highs: Floats) -> tuple[float, float]:
        return float(np.sort(lows)[rank - 1]), float(np.sort(highs)[-rank])

    low, high = ends(theirs - worst, theirs - best)
    verdict = "better" if low > 0 else "worse" if high < 0 else "inconclusive"
    positive = theirs.min() > 0 and best.min() > 0
    return verdict, ends(theirs / worst, theirs / best) if positive else None


def _subset_sums(totals: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Each row's sum over every subset of the columns but the empty one, or over random ones."""
    count = totals.shape[1]
    if count < math.log2(draws):
        members = np.arange(1, 2**count)[:, None] >> np.arange(count) & 1
        return np.asarray(np.einsum("rc,sc->rs", totals, members))
    block, sums = max(1, DRAWN_CELLS // count), []
    for start in range(0, draws, block):
        drawn = rng.integers(2, size=(min(block, draws - start), count), dtype=np.int8)
        sums.append(np.einsum("rc,sc->rs", totals, drawn[drawn.any(axis=1)]))
    return np.hstack(sums)


def _worse_on(
    default: Floats, winner: Floats, instances: Sequence[str], terms: Terms
) -> list[dict[str, Any]]:
    """The families that lose, worst first; or else the instances that lose much, if many do."""
    names, units = np.unique(instances, return_inverse=True)
    theirs, ours = np.bincount(units, default), np.bincount(units, winner)
    ratios = terms.objective.has_ratios and theirs.min() > 0
    place = {name: at for at, name in enumerate(names.tolist())}

    def loss(family: str | None, rows: Sequence[int] | Indices) -> dict[str, Any]:
        times = float(ours[rows].sum() / theirs[rows].sum()) if ratios else None
        return {"family": family, "instances": len(rows), "times": times}

    found = []
    for family, members in named_families(list(place)).items():
        rows = [place[name] for name in members]
        lost = (ours[rows] > theirs[rows]).mean()
        if ours[rows].sum() > theirs[rows].sum() and lost > (0.5 if ratios else 0.75):
            found.append(loss(family, rows))
    found = [each for each in found if (each["times"] or math.inf) >= CLEARLY_SLOWER]
    better = ours.sum() * CLEARLY_SLOWER < theirs.sum()  # else they are no exception
    much = np.flatnonzero(ours >= MUCH_SLOWER * theirs)
    if ratios and better and not found and len(much) >= max(2, len(names) / 10):
        return [loss(None, much)]
    return sorted(found, key=lambda each: -(each["times"] or 0))
