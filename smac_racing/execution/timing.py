"""Whether the runtimes that a wrapper reports can be believed."""

from __future__ import annotations

from collections.abc import Iterable

from smac_racing.runs import Outcome, Status

DOUBTED_RATIO = 2.0
DOUBTED_SECONDS = 0.5  # more than a wrapper needs to start
DOUBTED_SHARE = 0.05  # of a job's solved runs


def unlike(reported: float, measured: float) -> bool:
    low, high = sorted((reported, measured))
    return high > DOUBTED_RATIO * low and high - low > DOUBTED_SECONDS


def timing_doubt(outcomes: Iterable[Outcome], *, wall_time: bool) -> str | None:
    """A sentence for the user, if many reported runtimes are far from the measured ones."""
    solved = [
        (outcome.runtime, measured)
        for outcome in outcomes
        if outcome.status is Status.SOLVED
        and (measured := outcome.wall_seconds if wall_time else outcome.cpu_seconds) is not None
    ]
    doubted = [times for times in solved if unlike(*times)]
    if len(doubted) <= DOUBTED_SHARE * len(solved):
        return None
    reported, measured = (sum(column) for column in zip(*doubted, strict=True))
    return (
        f"In {len(doubted)} of {len(solved)} solved runs the reported runtime is far from the one "
        f"we measured: {reported:.3g} s against {measured:.3g} s in all. Costs go by what is "
        "reported, so check the wrapper's clock unless it is a surrogate."
    )
