"""Runs a facade's target function through our supervision."""

from __future__ import annotations

import functools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ConfigSpace import Configuration
from distributed import Client
from smac import Scenario
from smac.runhistory import StatusType, TrialInfo, TrialValue
from smac.runner import AbstractRunner
from smac.runner.abstract_serial_runner import AbstractSerialRunner

from smac_racing.api import FunctionTarget, OutageGuard, open_evaluator, workers_of
from smac_racing.errors import JobError
from smac_racing.objective import Objective
from smac_racing.runs import Config, Outcome, RunRequest, Status, digest
from smac_racing_smac3.scenarios import cutoff_of, megabytes_of, objective_of
from smac_racing_smac3.scoring import SMAC_STATUSES, STATUSES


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
            wall_limit=scenario.trial_walltime_limit,
            wall_time=not objective.cappable,
            slots=scenario.n_workers,
        )
        self.outages, self.error = OutageGuard(), list[JobError]()
        self.target.require_instances(len(scenario.instances or ()))

    def run(
        self,
        config: Configuration,
        instance: str | None = None,
        budget: float | None = None,
        seed: int | None = None,
        additional_info: dict[str, Any] | None = None,
    ) -> tuple[StatusType, float, float, float, dict[str, Any]]:
        cap = (additional_info or {}).get("cutoff", self.cutoff)
        request: Any = digest(config.get_array().tobytes()), instance, seed, cap, {"config": config}
        try:
            outcome = self.outages.run(self._execute, RunRequest(*request))
        except JobError as error:
            self.error.append(error)
            raise
        cost = self.objective.cost(outcome, cap, self.cutoff)
        info = dict(getattr(outcome, "info", {}))
        if outcome.output:
            info["traceback"] = outcome.output
        status = SMAC_STATUSES.get(outcome.status, StatusType.CRASHED)
        if not self.objective.cappable and not math.isfinite(outcome.quality or 0):
            status = StatusType.CRASHED
        cpu = max(outcome.cpu_seconds or 0.0, cost.charge if self.objective.cappable else 0.0)
        return status, cost.value, outcome.wall_seconds or 0.0, cpu, info

    def run_wrapper(self, trial_info: TrialInfo, **more: Any) -> tuple[TrialInfo, TrialValue]:
        """SMAC3 would store an error that stops the job as one more crash."""
        result = super().run_wrapper(trial_info, **more)
        if self.error:
            raise self.error.pop()
        return result

    def _execute(self, request: RunRequest) -> Outcome:
        # A copy, since the function may change it; building one from values takes far longer.
        config = request.config["config"]
        own = Configuration(config.config_space, vector=config.get_array().copy())
        own.origin, own.config_id = config.origin, config.config_id
        return self.target.run({"config": own}, request.instance, request.seed, request.cap)


class ParallelRunner(AbstractRunner):
    """Has our evaluator run trials, inside `workers()`: on a dask client, or on local workers.

    SMAC3's own would serve a dashboard to the network, and need a `__main__` guard.
    """

    def __init__(self, scenario: Scenario, serial: AbstractRunner, client: Client | None) -> None:
        super().__init__(scenario)
        self.scenario, self.serial, self.client = scenario, serial, client
        self.pending: list[RunRequest] = []
        self.results: deque[tuple[TrialInfo, TrialValue]] = deque()
        self._numbers = count()

    @property
    def meta(self) -> dict[str, Any]:
        return self.serial.meta  # so that a run can resume with other workers

    @contextmanager
    def workers(self) -> Iterator[None]:
        scenario, target = self.scenario, _TrialTarget(self.serial)
        terms = (
            objective_of(scenario),
            cutoff_of(scenario),
            workers_of(scenario.n_workers, self.client),
        )
        with (
            TemporaryDirectory(dir=scenario.output_directory, ignore_cleanup_errors=True) as folder,
            open_evaluator(target, *terms, Path(folder)) as self._evaluator,
        ):
            try:
                yield
            finally:
                self.pending.clear()
                self.results.clear()

    def submit_trial(self, trial_info: TrialInfo) -> None:
        """Returns when a worker is free, so that the next trial is chosen on the latest results."""
        config = {"trial": trial_info, "number": next(self._numbers)}  # SMAC3 may want it again
        cap = trial_info.additional_info.get("cutoff", math.inf)
        request = self._evaluator.request(
            config, trial_info.instance or "", trial_info.seed or 0, cap
        )
        self.pending.append(request)
        self._evaluator.scheduler.poll(self.pending, wait=False)
        while self.pending and self.count_available_workers() <= 0:
            self.wait()

    def wait(self) -> None:
        done = self._evaluator.scheduler.poll(self.pending, wait=True) if self.pending else []
        for request, outcome in zip(done, self._evaluator.outcomes(done), strict=True):
            self.pending.remove(request)
            lost = TrialValue(
                math.inf, status=StatusType.CRASHED, additional_info={"traceback": outcome.output}
            )
            value = outcome.value if isinstance(outcome, _Tried) else lost
            self.results.append((request.config["trial"], value))

    def iter_results(self) -> Iterator[tuple[TrialInfo, TrialValue]]:
        while self.results:
            yield self.results.popleft()

    def is_running(self) -> bool:
        return bool(self.pending)

    def count_available_workers(self) -> int:
        return len(self._evaluator.pool.slots()) - len(self.pending)

    def run(self, *arguments: Any, **keywords: Any) -> Any:
        return self.serial.run(*arguments, **keywords)


@dataclass(frozen=True)
class _TrialTarget:
    runner: AbstractRunner

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        _, value = self.runner.run_wrapper(config["trial"])
        return _Tried(STATUSES.get(value.status, Status.CRASHED), value.time, value=value)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Tried(Outcome):
    value: TrialValue


@dataclass(frozen=True, slots=True)
class _Informed(Outcome):
    info: dict[str, Any] = field(default_factory=dict)


def _keeping_info(function: Callable[..., Any], objective: Objective) -> Callable[..., Any]:
    """Carries the second half of `(cost, info)` back, even from another process."""

    @functools.wraps(function)
    def call(boxed: dict[str, Configuration], **arguments: Any) -> Any:
        began = time.perf_counter()
        match value := function(boxed["config"], **arguments):
            case (costs, dict() as info) if isinstance(cost := _only(costs), Real):
                seconds = float(cost) if objective.cappable else time.perf_counter() - began
                return _Informed(Status.SOLVED, seconds, float(cost), info=info)
        return value

    return call


def _only(costs: Any) -> Any:
    """SMAC3 takes one objective's cost bare, in a list, or by its name."""
    listed = np.ravel(list(costs.values()) if isinstance(costs, Mapping) else costs)
    return listed[0] if listed.size == 1 else None
