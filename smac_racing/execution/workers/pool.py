"""Where tasks run: the interface, and the pool that is just this thread."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from smac_racing.errors import JobError
from smac_racing.execution.outage import failure_details
from smac_racing.execution.workers.safeguards import Safeguards
from smac_racing.runs import Outcome, RunRequest, Status, Target
from smac_racing.store.folder import Store
from smac_racing.store.journal import Journal, Record

HOST = socket.gethostname()
T = TypeVar("T")


@dataclass
class RunContext:
    """What a task finds where it runs. Its `run` is the one path to a solver."""

    target: Target
    store: Store | None = None
    shared: Any = None  # data for every task, sent to a worker once
    journals: dict[str, Journal] = field(default_factory=dict)
    default_id: str | None = None  # of the configuration that the others are judged against
    safeguards: Safeguards | None = None  # a job's

    def run(self, scope: str, request: RunRequest, *, early: bool = False) -> Record:
        outcome = self.attempt(request)
        record = Record(scope, *request.key, request.cap, outcome, HOST, time.time(), early)
        if self.store is not None:
            if scope not in self.journals:
                self.journals[scope] = self.store.journal(scope)
            self.journals[scope].append(record, request.config)
        return record

    def attempt(self, request: RunRequest) -> Outcome:
        """A run that is not stored."""
        if self.safeguards is None:
            return self._checked(request)
        return self.safeguards.run(self._checked, request)

    def _checked(self, request: RunRequest) -> Outcome:
        outcome = self.execute(request)
        if not isinstance(outcome, Outcome):
            raise TypeError(f"a target's run() must return an Outcome, not {outcome!r}")
        if outcome.status is Status.ABORT:
            raise JobError(
                f"the target reported ABORT on {request.instance}. Mend the cause and repeat the "
                f"command to resume{failure_details(outcome)}"
            )
        return outcome

    def execute(self, request: RunRequest) -> Outcome:
        return self.target.run(dict(request.config), request.instance, request.seed, request.cap)


class Slot(NamedTuple):
    """Room for one solver."""

    worker: str
    speed_class: str  # equal for hosts whose times can be compared


class Ended(NamedTuple):
    task: int
    value: Any
    lost: bool = False  # its worker went away: start it again


class Pool(Protocol):
    """Runs `function(context, *arguments)`, one task to a slot."""

    @property
    def store(self) -> Store | None: ...

    def size(self) -> int:
        """How many slots to plan for. If only the workers can tell, it waits for them."""

    def slots(self) -> Sequence[Slot]:
        """Those there are now, which may be none."""

    def idle(self) -> Sequence[Slot]: ...

    def speed_class(self, host: str) -> str: ...

    def start(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> int: ...

    def wait(self) -> list[Ended]:
        """The tasks that have ended. Returns none if, after a moment, none has."""

    def cancel(self, task: int) -> float:
        """End a task and its solver, and return for how many seconds it had run."""


def call(pool: Pool, function: Callable[..., T], *arguments: Any) -> T:
    """Run one task in a pool that has no other, again if its worker is lost."""
    started = False
    while True:
        if not started and (idle := pool.idle()):
            pool.start(idle[0], function, *arguments)
            started = True
        for _, value, lost in pool.wait():
            if not lost:
                return cast("T", value)
            started = False


class InlinePool:
    """One slot, in the calling thread: a task runs while it is waited for."""

    def __init__(self, context: RunContext) -> None:
        self.store = context.store
        self._context = context
        self._call: tuple[Callable[..., Any], tuple[Any, ...]] | None = None

    def size(self) -> int:
        return 1

    def slots(self) -> Sequence[Slot]:
        return [Slot(HOST, HOST)]

    def idle(self) -> Sequence[Slot]:
        return [] if self._call else self.slots()

    def speed_class(self, host: str) -> str:
        return HOST

    def start(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> int:
        self._call = function, arguments
        return 0

    def wait(self) -> list[Ended]:
        assert self._call, "nothing was started"
        (function, arguments), self._call = self._call, None
        return [Ended(0, function(self._context, *arguments))]

    def cancel(self, task: int) -> float:
        self._call = None
        return 0.0
