"""What paired test runs say of the winner against the default."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.objective import Cost

CONFIDENCE = 0.95
RESAMPLES = 10_000
FEWEST_UNITS = 5  # with fewer, even a clean sweep is likelier than 5% by chance
RESAMPLED_CELLS = 100_000  # at a time, to bound memory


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


def compare(
    costs: Mapping[str, Sequence[Cost]], instances: Sequence[str], seed: int, source: str
) -> Comparison:
    """Judge the costs of "default" and "winner", which are paired and one per `instances`."""
    values = {role: np.array([cost.value for cost in runs]) for role, runs in costs.items()}
    means = {role: float(runs.mean()) for role, runs in values.items()}
    positive = means["default"] > 0 and means["winner"] > 0
    interval, verdict = None, "inconclusive"
    if (resampled := _resample(values["default"], values["winner"], instances, seed)) is not None:
        default, winner, tails = resampled
        low, high = np.quantile(default - winner, tails, method="nearest")
        verdict = "better" if low > 0 else "worse" if high < 0 else verdict
        if positive and default.min() > 0 and winner.min() > 0:
            low, high = np.quantile(default / winner, tails, method="nearest")
            interval = float(low), float(high)
    return Comparison(
        default=means["default"],
        winner=means["winner"],
        speedup=means["default"] / means["winner"] if positive else None,
        interval=interval,
        verdict=verdict,
        initial=means.get("initial"),
        solved={role: sum(cost.solved for cost in runs) for role, runs in costs.items()},
        runs=len(instances),
        instances=len(set(instances)),
        source=source,
    )


def _resample(
    default: Floats, winner: Floats, instances: Sequence[str], seed: int
) -> tuple[Floats, Floats, list[float]] | None:
    """A paired bootstrap over instances, or over runs if instances are few.

    The percentiles are widened as Student's t widens the normal interval, since the plain ones
    are too narrow for a small sample.
    """
    from scipy.special import stdtrit

    units = np.unique(instances, return_inverse=True)[1]
    if units.max() + 1 < FEWEST_UNITS:
        units = np.arange(len(instances))
    count = int(units.max()) + 1
    if count < FEWEST_UNITS:
        return None
    totals = np.array([np.bincount(units, default), np.bincount(units, winner)])
    rng = np.random.default_rng(seed)
    block = max(1, RESAMPLED_CELLS // count)
    sums = np.hstack(
        [
            totals.take(rng.integers(count, size=(min(block, RESAMPLES - at), count)), 1).sum(2)
            for at in range(0, RESAMPLES, block)
        ]
    )
    width = float(stdtrit(count - 1, (1 - CONFIDENCE) / 2)) * (count / (count - 1)) ** 0.5
    tail = NormalDist().cdf(width)
    return sums[0], sums[1], [tail, 1 - tail]
