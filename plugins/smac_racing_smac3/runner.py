"""Runs a facade's target function through our supervision."""

from __future__ import annotations

import functools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from numbers import Real
from queue import Empty, SimpleQueue
from typing import Any

from ConfigSpace import Configuration
from distributed import Client, Future
from smac import Scenario
from smac.runhistory import StatusType, TrialInfo, TrialValue
from smac.runner import AbstractRunner
from smac.runner.abstract_serial_runner import AbstractSerialRunner

from smac_racing.execution.targets.function import FunctionTarget
from smac_racing.execution.workers.cluster import Workers, local_cluster
from smac_racing.objective import Objective
from smac_racing.runs import Outcome, Status
from smac_racing_smac3.scenarios import cutoff_of, megabytes_of
from smac_racing_smac3.scoring import SMAC_STATUSES


class SupervisedRunner(AbstractSerialRunner):
    """Enforces a cutoff that the function does not take, and books its child processes' CPU."""

    def __init__(
        self, scenario: Scenario, function: Callable[..., Any], objective: Objective
    ) -> None:
        super().__init__(scenario)
        self.objective, self.cutoff = objective, cutoff_of(scenario)
        self.target = FunctionTarget(
            _keeping_info(function, objective),
            objective=objective,
            memory_limit=megabytes_of(scenario),
            wall_time=not objective.cappable,
            slots=scenario.n_workers,
        )

    def run(
        self,
        config: Configuration,
        instance: str | None = None,
        budget: float | None = None,
        seed: int | None = None,
        additional_info: dict[str, Any] | None = None,
    ) -> tuple[StatusType, float, float, float, dict[str, Any]]:
        cap = (additional_info or {}).get("cutoff", self.cutoff)
        # A copy, since the function may change it; building one from values takes far longer.
        own = Configuration(config.config_space, vector=config.get_array().copy())
        own.origin, own.config_id = config.origin, config.config_id
        request: Any = {"config": own}, instance, seed, cap
        outcome = self.target.run(*request)
        cost = self.objective.cost(outcome, cap, self.cutoff)
        info = dict(getattr(outcome, "info", {}))
        if outcome.output:
            info["traceback"] = outcome.output
        status = SMAC_STATUSES.get(outcome.status, StatusType.CRASHED)
        if not self.objective.cappable and not math.isfinite(outcome.quality or 0):
            status = StatusType.CRASHED
        cpu = max(outcome.cpu_seconds or 0.0, cost.seconds if self.objective.cappable else 0.0)
        return status, cost.value, outcome.wall_seconds or 0.0, cpu, info


class ParallelRunner(AbstractRunner):
    """Runs trials on a dask client, and waits for workers that a batch system has yet to start.

    Without a client it has local workers inside `workers()`. SMAC3's own would serve a dashboard
    to the network, and need a `__main__` guard.
    """

    def __init__(self, scenario: Scenario, serial: AbstractRunner, client: Client | None) -> None:
        super().__init__(scenario)
        self.serial, self.client, self.count = serial, client, scenario.n_workers
        self.keep_alive: Callable[[], None] = lambda: None
        self.pending: set[Future[Any]] = set()
        self.ended: SimpleQueue[Future[Any]] = SimpleQueue()
        self.results: deque[tuple[TrialInfo, TrialValue]] = deque()

    @property
    def meta(self) -> dict[str, Any]:
        return self.serial.meta  # so that a run can resume with other workers

    @contextmanager
    def workers(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.client is None:
                cluster = local_cluster(Workers(count=self.count).local_slots())
                self.client, self.keep_alive = stack.enter_context(cluster)
                stack.callback(setattr, self, "client", None)
            try:
                yield
            finally:
                self.client.cancel(list(self.pending))
                self.pending.clear()
                self.results.clear()

    def submit_trial(self, trial_info: TrialInfo) -> None:
        """Returns when a worker is free, so that the next trial is chosen on the latest results."""
        assert self.client
        future = self.client.submit(self.serial.run_wrapper, trial_info, pure=False)
        self.pending.add(future)
        future.add_done_callback(self.ended.put)
        while self.pending and (not self.ended.empty() or self.count_available_workers() <= 0):
            self.wait()

    def wait(self) -> None:
        try:
            future = self.ended.get(timeout=0.5)
        except Empty:
            self.keep_alive()
            return
        if future in self.pending:
            self.pending.remove(future)
            self.results.append(future.result())

    def iter_results(self) -> Iterator[tuple[TrialInfo, TrialValue]]:
        while self.results:
            yield self.results.popleft()

    def is_running(self) -> bool:
        return bool(self.pending)

    def count_available_workers(self) -> int:
        assert self.client
        return int(sum(self.client.nthreads().values())) - len(self.pending)

    def run(self, *arguments: Any, **keywords: Any) -> Any:
        return self.serial.run(*arguments, **keywords)


@dataclass(frozen=True, slots=True)
class _Informed(Outcome):
    info: dict[str, Any] = field(default_factory=dict)


def _keeping_info(function: Callable[..., Any], objective: Objective) -> Callable[..., Any]:
    """Carries the second half of `(cost, info)` back, even from another process."""

    @functools.wraps(function)
    def call(boxed: dict[str, Configuration], **arguments: Any) -> Any:
        began = time.perf_counter()
        match value := function(boxed["config"], **arguments):
            case (Real() as cost, dict() as info):
                seconds = float(cost) if objective.cappable else time.perf_counter() - began
                return _Informed(Status.SOLVED, seconds, float(cost), info=info)
        return value

    return call
