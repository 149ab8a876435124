"""Repeat a run until it ends in a way that can be blamed on the solver."""

from __future__ import annotations

import logging
import signal
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from smac_racing.errors import JobError
from smac_racing.execution.supervision.monitor.messages import Limits, Report
from smac_racing.execution.supervision.monitor.watch import SHUTDOWN_SIGNALS
from smac_racing.execution.supervision.supervisor import Interrupted, confirm_undisturbed, pause
from smac_racing.runs import Outcome, Status

REPEATS = 3
SHUTDOWN_SECONDS = 2.0  # before a repeat: time for a signal to the whole job to end us too
SIGNAL_SPREAD_SECONDS = 0.02  # the same signal reaches a job's processes one after another
LONG_RUN_SECONDS = 20.0  # that wait is then negligible, so even a success gets it
FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 60.0
PATIENCE_SECONDS = 12 * 3600.0

_OUTSIDE_SIGNALS = (SHUTDOWN_SIGNALS - {signal.SIGXCPU}) | {signal.SIGKILL}

_log = logging.getLogger(__name__)


class Attempt(NamedTuple):
    outcome: Outcome
    report: Report
    try_later: bool = False


def settle(
    attempt: Callable[[], Attempt],
    cutoff: float,
    *,
    wall_time: bool = False,
    patience_seconds: float = PATIENCE_SECONDS,
) -> Outcome:
    """The outcome of the first attempt that was not disturbed and did not ask to be retried."""
    losses = suspensions = 0
    killed_before = False
    waited = 0.0
    while True:
        try:
            outcome, report, try_later = attempt()
            if _ended_early(outcome, report, cutoff) or report.wall_seconds > LONG_RUN_SECONDS:
                confirm_undisturbed(SIGNAL_SPREAD_SECONDS)
        except Interrupted:
            if (losses := losses + 1) > REPEATS:
                raise JobError("something keeps killing the solver's supervisor") from None
            pause(SHUTDOWN_SECONDS)
            continue
        if try_later:
            if waited >= patience_seconds:
                note = f"after {waited:.0f} s the solver still says to try again later"
                return replace(outcome, status=Status.ABORT, output=noted(report.tail, note))
            delay = min(waited + FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
            if waited < LONGEST_RETRY_SECONDS <= waited + delay:
                _log.warning("the solver says to try again later; waiting:\n%s", report.tail)
            pause(delay)
            waited += delay
        elif _killed_from_outside(outcome, report) and not killed_before:
            killed_before = True  # a second time, it is the solver's own doing
            pause(SHUTDOWN_SECONDS)
        elif _spoilt_by_suspension(outcome, report, cutoff, wall_time) and suspensions < REPEATS:
            suspensions += 1
        else:
            return outcome


def _ended_early(outcome: Outcome, report: Report, cutoff: float) -> bool:
    if report.exceeded or outcome.status is Status.SOLVED:
        return False
    return not (outcome.status is Status.TIMEOUT and outcome.runtime >= 0.9 * cutoff)


def _killed_from_outside(outcome: Outcome, report: Report) -> bool:
    code = report.exit_code
    number = -code if code < 0 else code - 128  # as shells and Java pass it on
    return outcome.status is Status.CRASHED and number in _OUTSIDE_SIGNALS


def _spoilt_by_suspension(outcome: Outcome, report: Report, cutoff: float, wall_time: bool) -> bool:
    """Our clocks stop during a suspension, but a solver's or a wrapper's own may not."""
    if not report.suspended or report.exceeded in ("cpu", "memory"):
        return False
    plausible = outcome.runtime < min(cutoff, max(report.cpu_seconds, report.wall_seconds) + 0.5)
    return wall_time or outcome.status is not Status.SOLVED or not plausible


def explain(report: Report, limits: Limits) -> str:
    """Why a run ended, in words."""
    match report.exceeded:
        case "cpu":
            return f"stopped at its limit of {limits.cpu_seconds:.3g} CPU seconds"
        case "wall":
            return f"stopped at its limit of {limits.wall_seconds:.3g} seconds"
        case "idle":
            return f"stopped after sleeping or waiting for {limits.idle_seconds:.3g} seconds"
        case "memory":
            return f"stopped at its memory_limit of {limits.memory_bytes / 2**20:.0f} MB"
    if report.exit_code < 0:
        return f"ended by signal {-report.exit_code} ({signal.strsignal(-report.exit_code)})"
    return f"exited with code {report.exit_code}"


def noted(tail: str, note: str) -> str:
    """A run's last output, followed by our remark on it."""
    return f"{tail.rstrip()}\n[{note}]".lstrip()
