"""Tells a configuration's failure from an outage, such as a licence server that is down."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from smac_racing.errors import JobError
from smac_racing.execution.supervision.supervisor import pause
from smac_racing.runs import Outcome, RunRequest, Status

CONTROL_ATTEMPTS = 8  # so many in a row do not fail by chance
FIRST_PAUSE_SECONDS = 0.02  # it doubles
EARLY = 0.5  # of its cap: a timeout that ends sooner is a failure by another name
SURVIVAL, LEAST_SECONDS = 3, 0.05  # a control has worked once it so outlasts the failure
CONTROL_SHARE, MOST_UNCHECKED = 0.01, 15  # of the solver's time; familiar failures in a row
MOST_REPEATS = 5

Execute = Callable[[RunRequest], Outcome]

_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded")
_UNAVAILABLE = re.compile(
    r"licen[cs]e (server|manager|checkout)|(no|unable to|cannot|could not|failed to) .{0,30}"
    r"(licen[cs]e|connect)|connection (refused|reset|timed out)|temporarily unavailable"
    r"|stale file handle|input/output error|no space left",
    re.IGNORECASE,
)


class Control(NamedTuple):
    """A run that has worked before."""

    request: RunRequest
    seconds: float
    solved: bool = True  # else it has timed out, and may do so again


class _Attempt(NamedTuple):
    outcome: Outcome
    seconds: float
    failed: bool


class OutageGuard:
    """Believes a failure only if a control still works.

    Controls are runs of the first configuration that worked, since another may fail by chance.
    """

    def __init__(self) -> None:
        self.real_clock = False  # whether the solver's runtimes take real time
        self._quickest: Control | None = None
        self._longest: Control | None = None
        self._working: set[str] = set()  # configurations
        self._familiar: set[tuple[bool, Status, str]] = set()  # failures while a control worked
        self._failed: set[str] = set()
        self._unchecked, self._spare_seconds = 0, 0.0
        self._least_seconds = LEAST_SECONDS

    def learn(self, control: Control) -> None:
        self._working.add(owner := control.request.config_id)
        quickest, longest = self._quickest, self._longest
        if quickest is None or longest is None or (control.solved and not quickest.solved):
            self._quickest = self._longest = control
        elif owner == quickest.request.config_id:
            self._quickest = control if control.seconds < quickest.seconds else quickest
            self._longest = control if control.seconds > longest.seconds else longest

    def is_first_failure(self, config_id: str) -> bool:
        first = config_id not in self._failed
        self._failed.add(config_id)
        return first

    def recall(self) -> None:
        """Learn of controls that were run elsewhere."""

    def run(self, execute: Execute, request: RunRequest) -> Outcome:
        """Raises JobError in an outage, so that none of its failures is stored."""
        run = self._attempt(execute, request)
        for repeat in range(MOST_REPEATS):
            if not (run.failed and self._may_be_outage(execute, request, run, repeat > 0)):
                break
            run = self._attempt(execute, request)
        self._spare_seconds += CONTROL_SHARE * run.seconds
        if not run.failed:
            self._unchecked = 0
        if run.outcome.status is Status.SOLVED:
            self.learn(Control(request, run.seconds))
        return run.outcome

    def _attempt(self, execute: Execute, request: RunRequest) -> _Attempt:
        began = time.perf_counter()
        outcome = execute(request)
        took, soon = time.perf_counter() - began, EARLY * request.cap
        seconds = max(took, min(outcome.runtime, request.cap))
        if outcome.status is not Status.TIMEOUT:
            return _Attempt(outcome, seconds, outcome.status not in (Status.SOLVED, Status.ABORT))
        early = took < soon and (self.real_clock or outcome.runtime < soon)
        has_result = outcome.quality or outcome.runlength
        # Only a run that hung has an output to explain its timeout.
        return _Attempt(outcome, seconds, outcome.output is not None or (early and not has_result))

    def _may_be_outage(
        self, execute: Execute, request: RunRequest, failure: _Attempt, repeated: bool
    ) -> bool:
        self.recall()
        if self._quickest is None or self._longest is None:
            return False
        outcome, own = failure.outcome, request.config_id == self._quickest.request.config_id
        if own and _FULL_DISK.search(outcome.output or ""):
            raise _outage(f"a disk was full during a run on {request.instance}", outcome)
        kind = own, outcome.status, re.sub(r"[0-9.]+", "", end := (outcome.output or "")[-200:])
        usual = kind in self._familiar and request.config_id not in self._working
        if usual and self._spare_seconds < 0 and self._unchecked < MOST_UNCHECKED:
            self._unchecked += 1
            return False
        # A full disk may spare small runs, and the default's failures flatter every rival.
        control = self._longest if own and kind not in self._familiar else self._quickest
        brief = outcome.status is Status.CRASHED and control is self._quickest
        cap = SURVIVAL * failure.seconds + self._least_seconds if brief else math.inf
        self._unchecked = 0
        if self._await(execute, control, cap):
            return True
        # A brief outage may have ended before the control began. To repeat every failure would
        # hide that a configuration crashes now and then.
        doubted = not (repeated or usual or outcome.status is Status.WRONG)
        if doubted and (_UNAVAILABLE.search(end) or self.is_first_failure(request.config_id)):
            return True
        self._familiar.add(kind)
        return False

    def _await(self, execute: Execute, control: Control, cap: float) -> bool:
        """Whether it failed before it worked. It is first tried for at most `cap` seconds."""

        def fails(cap: float) -> Outcome | None:
            run = self._attempt(execute, control.request._replace(cap=cap))
            self._spare_seconds -= run.seconds
            as_before = not control.solved and run.outcome.status is Status.TIMEOUT
            return run.outcome if run.failed and not as_before else None

        if shortened := cap < control.seconds:
            if not fails(cap):
                return False
            self._least_seconds *= 10  # in case the solver cannot bear so short a cutoff
        for attempt in range(CONTROL_ATTEMPTS):
            if (outcome := fails(control.request.cap)) is None:
                return shortened or attempt > 0
            pause(FIRST_PAUSE_SECONDS * 2**attempt * (attempt + 1 < CONTROL_ATTEMPTS))
        assert outcome is not None
        cause = f"a run that worked before has now failed {CONTROL_ATTEMPTS} times"
        raise _outage(f"{cause}, on {control.request.instance}", outcome)


def _outage(cause: str, outcome: Outcome) -> JobError:
    return JobError(
        f"{cause}, so the fault is not a configuration's. None of these failures is stored: mend "
        f"the cause and repeat the command to resume{failure_details(outcome)}"
    )


def failure_details(outcome: Outcome) -> str:
    """Lines that let the user see and repeat a failed run."""
    command = f"\nCommand: {outcome.command}" if outcome.command else ""
    return command + (f"\nOutput:\n{outcome.output.rstrip()}" if outcome.output else "")
