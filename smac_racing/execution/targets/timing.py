"""Whether the runtimes that a wrapper reports can be believed."""

from __future__ import annotations

from dataclasses import dataclass

from smac_racing.runs import Outcome, Status

DOUBTED_RATIO = 2.0
DOUBTED_SECONDS = 0.5  # more than a wrapper needs to start
DOUBTED_SHARE = 0.05  # of a job's solved runs


def unlike(reported: float, measured: float) -> bool:
    low, high = sorted((reported, measured))
    return high > DOUBTED_RATIO * low and high - low > DOUBTED_SECONDS


@dataclass
class Tally:
    """Totals over a job's runs, which may be too many to hold in memory."""

    wall_time: bool = False
    runs: int = 0
    crashes: int = 0
    cpu_seconds: float = 0.0
    solved: int = 0
    doubted: int = 0
    doubted_reported_seconds: float = 0.0
    doubted_measured_seconds: float = 0.0

    def add(self, outcome: Outcome) -> None:
        self.runs += 1
        self.crashes += outcome.status in (Status.CRASHED, Status.MEMOUT)
        self.cpu_seconds += outcome.cpu_seconds or 0.0
        measured = outcome.wall_seconds if self.wall_time else outcome.cpu_seconds
        if outcome.status is Status.SOLVED and measured is not None:
            self.solved += 1
            if unlike(outcome.runtime, measured):
                self.doubted += 1
                self.doubted_reported_seconds += outcome.runtime
                self.doubted_measured_seconds += measured

    def doubt(self) -> str | None:
        """A sentence for the user, if many reported runtimes are far from the measured ones."""
        if self.doubted <= DOUBTED_SHARE * self.solved:
            return None
        return (
            f"In {self.doubted} of {self.solved} solved runs the reported runtime is far from the "
            f"one we measured: {self.doubted_reported_seconds:.3g} s against "
            f"{self.doubted_measured_seconds:.3g} s in all. Costs go by what is reported, so "
            "check that it is a time, unless the target is a surrogate."
        )
