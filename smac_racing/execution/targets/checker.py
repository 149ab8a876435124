"""Have the scenario's checker judge a solved run."""

from __future__ import annotations

import shlex
from dataclasses import replace

from smac_racing.execution.supervision.attempts import Attempt, explain, noted, settle
from smac_racing.execution.supervision.limits import run_limits
from smac_racing.execution.supervision.monitor.messages import Command, Report
from smac_racing.execution.supervision.supervisor import supervise
from smac_racing.runs import Outcome, Status

REFUTED = 1
CANNOT_TELL = 77  # as test harnesses spell "skipped"
LEAST_SECONDS = 600.0

# Python and Java also exit with 1 on an uncaught exception, which refutes nothing.
_EXCEPTION = r"^(Traceback \(most recent call last\)|Exception in thread )"


def check(outcome: Outcome, request: Command, cutoff: float, memory_bytes: float) -> Outcome:
    """The outcome, marked as checked, or else as wrong or crashed with the checker's reasons."""
    limits = run_limits(max(LEAST_SECONDS, 10 * cutoff), memory_bytes)

    def attempt() -> Attempt:
        report = supervise(request._replace(patterns=(_EXCEPTION,)), limits)
        status = _status(report)
        if status is Status.SOLVED:
            return Attempt(
                replace(outcome, checked=outcome.checked or not report.exit_code), report
            )
        verdict = "refuted the answer" if status is Status.WRONG else "failed"
        reason = report.error or explain(report, limits)
        note = f"the checker {verdict} ({reason}): {shlex.join(request.words)}"
        output = noted(report.tail, note)
        return Attempt(replace(outcome, status=status, checked=False, output=output), report)

    return settle(attempt, limits.cpu_seconds)


def _status(report: Report) -> Status:
    if report.error is not None:
        return Status.ABORT
    if report.exceeded:
        return Status.CRASHED
    if report.exit_code in (0, CANNOT_TELL):
        return Status.SOLVED
    refuted = report.exit_code == REFUTED and not report.stderr_lines[0]
    return Status.WRONG if refuted else Status.CRASHED
