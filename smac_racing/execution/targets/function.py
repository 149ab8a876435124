"""The target that calls a Python function, written as for SMAC."""

from __future__ import annotations

import inspect
import math
import resource
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from smac_racing.errors import InputError, JobError
from smac_racing.execution.supervision.attempts import Attempt, explain, noted, settle
from smac_racing.execution.supervision.limits import MEGABYTE, Grace, memory_bytes, run_limits
from smac_racing.execution.supervision.monitor.output import TAIL_BYTES
from smac_racing.execution.supervision.supervisor import Cancelled, raise_if_cancelled
from smac_racing.objective import Objective
from smac_racing.runs import Config, Outcome, Status
from smac_racing.space import Space

if TYPE_CHECKING:
    from ConfigSpace import ConfigurationSpace

FORK_SECONDS = 0.005  # what a fork uses before the function starts
ADDRESS_SPACE_SLACK = 2048 * MEGABYTE  # threads and libraries reserve much that they never touch

_ARGUMENTS = ("instance", "seed", "cutoff")


class FunctionTarget:
    """Calls `function(config, ...)` with whichever of instance, seed and cutoff it names.

    It returns a cost, `(cost, info)`, an Outcome, or None to be timed. It runs in this process
    unless a limit must be enforced: a finite cutoff that it does not take, `memory_limit` (MB) or
    `wall_limit` (seconds). With `space`, the config is a ConfigSpace Configuration.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        objective: Objective,
        space: Space | ConfigurationSpace | None = None,
        memory_limit: float | None = None,
        wall_limit: float | None = None,
        wall_time: bool = False,
        slots: int = 1,
    ) -> None:
        self.function, self.objective, self.space = function, objective, space
        self.memory_limit, self.wall_time, self.slots = memory_limit, wall_time, slots
        self.wall_limit = wall_limit
        self._arguments = _arguments_of(function)
        self._grace = Grace()

    def __getstate__(self) -> bytes:
        return bytes(cloudpickle.dumps(vars(self)))  # plain pickle refuses closures

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def require_instances(self, count: int) -> None:
        """Runs that differ only in a name which the function never sees are no evidence."""
        if count > 1 and "instance" not in self._arguments:
            cause = f"there are {count} instances, but the target function does not take `instance`"
            raise InputError(cause, remedy="Add that argument, or give no instances")

    def run(self, config: Config, instance: str, seed: int, cutoff: float) -> Outcome:
        raise_if_cancelled()
        # A deterministic job's seed is -1, which NumPy and scikit-learn would refuse.
        given = dict(zip(_ARGUMENTS, (instance, max(seed, 0), cutoff), strict=True))
        keywords = {name: given[name] for name in self._arguments}
        call = partial(self.function, self._configuration(config), **keywords)
        enforced = math.inf if "cutoff" in keywords else float(cutoff)
        if math.isinf(enforced) and self.memory_limit is None and self.wall_limit is None:
            return self._timed(call)[0]
        attempt = partial(self._attempt, call, instance, float(cutoff))
        return settle(attempt, cutoff, wall_time=self.wall_time)

    @cached_property
    def _configspace(self) -> Any:
        convert = getattr(self.space, "to_configspace", None)
        return convert() if convert else self.space

    def _configuration(self, config: Config) -> Any:
        if self.space is None:
            return dict(config)
        from ConfigSpace import Configuration

        return Configuration(self._configspace, values=dict(config))

    def _attempt(self, call: Callable[[], Any], instance: str, cutoff: float) -> Attempt:
        from smac_racing.execution.supervision.forked import call_forked

        if "cutoff" in self._arguments:  # it stops itself, as a wrapper does
            grace = self._grace.seconds(instance, cutoff)
        else:
            grace = FORK_SECONDS + 2 * self._grace.largest_overhead
        memory = memory_bytes(self.memory_limit, self.slots)
        limits = run_limits(cutoff, memory, grace, self.wall_time)
        if self.wall_limit is not None:
            wall = min(limits.wall_seconds, self.wall_limit + FORK_SECONDS)
            limits = limits._replace(wall_seconds=wall)
        prepare = None if self.memory_limit is None else _address_space_limit(call, memory)
        result, report = call_forked(partial(self._timed, call, prepare), limits)
        if report.error is not None:
            raise JobError(f"cannot run the target function: {report.error}")
        outcome, ours = result or (Outcome(Status.CRASHED, report.cpu_seconds), False)
        if ours and not self.wall_time:
            outcome = replace(outcome, runtime=outcome.runtime + report.orphan_cpu_seconds)
        # A large fork takes a while to exit, and may pass the limit only then.
        in_time = ours and outcome.runtime < cutoff and report.exceeded != "idle"
        if report.exceeded == "memory":
            outcome = Outcome(Status.MEMOUT, report.cpu_seconds)
        elif report.exceeded and not in_time:
            outcome = Outcome(Status.TIMEOUT, cutoff, outcome.quality)
        elif not ours and outcome.status is Status.SOLVED:
            measured = report.wall_seconds if self.wall_time else report.cpu_seconds
            self._grace.learn(instance, outcome.runtime, measured, report.wall_seconds)
        if outcome.status in (Status.CRASHED, Status.MEMOUT) or report.exceeded == "idle":
            why = noted(report.tail, explain(report, limits))
            outcome = replace(outcome, output=outcome.output or why)
        outcome = replace(outcome, cpu_seconds=report.cpu_seconds, wall_seconds=report.wall_seconds)
        return Attempt(outcome, report)

    def _timed(
        self, call: Callable[[], Any], prepare: Callable[[], None] | None = None
    ) -> tuple[Outcome, bool]:
        """The call's outcome, and whether its runtime is our measurement."""
        if prepare:
            prepare()
        cpu_before, wall_before = _cpu_seconds(), time.perf_counter()
        try:
            outcome, ours = _read(call(), self.objective)
        except (Cancelled, JobError):
            raise
        except Exception as error:
            status = Status.MEMOUT if isinstance(error, MemoryError) else Status.CRASHED
            outcome, ours = Outcome(status, 0.0, output=traceback.format_exc()[-TAIL_BYTES:]), True
        cpu, wall = _cpu_seconds() - cpu_before, time.perf_counter() - wall_before
        runtime = (wall if self.wall_time else cpu) if ours else outcome.runtime
        if outcome.cpu_seconds is None:
            outcome = replace(outcome, cpu_seconds=cpu, wall_seconds=wall)
        return replace(outcome, runtime=runtime), ours


def _arguments_of(function: Callable[..., Any]) -> list[str]:
    try:
        signature = inspect.signature(function)
        names = [name for name in list(signature.parameters)[1:] if name in _ARGUMENTS]
        if any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
            names = list(dict.fromkeys([*names, "instance", "seed"]))  # it might ignore a cutoff
        signature.bind(None, **dict.fromkeys(names))
    except (TypeError, ValueError) as error:
        remedy = "It takes a configuration, then any of instance, seed and cutoff, by those names"
        raise InputError(f"the target function cannot be called: {error}", remedy=remedy) from error
    return names


def _read(value: Any, objective: Objective) -> tuple[Outcome, bool]:
    """What the function returned, and whether the runtime is left for us to fill in."""
    if isinstance(value, tuple) and len(value) == 2:
        value = value[0]
    if isinstance(value, Outcome):
        return value, False
    if value is None and objective.is_time:
        return Outcome(Status.SOLVED, 0.0), True
    numbers = np.ravel(list(value.values()) if isinstance(value, Mapping) else value)
    if numbers.size != 1 or value is None or math.isnan(cost := float(numbers[0])):
        raise ValueError(f"the target function returned {value!r:.200}, where one cost is needed")
    return objective.outcome_of(cost), not objective.is_time


def _cpu_seconds() -> float:
    """Off the main thread, the process's clock would also count the other workers."""
    alone = threading.current_thread() is threading.main_thread()
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (time.process_time() if alone else time.thread_time()) + sum(children[:2])


def _address_space_limit(call: Callable[[], Any], limit_bytes: float) -> Callable[[], None]:
    """Has pynisher make a huge allocation fail at once, before the supervisor could see it.

    That is the one limit it can enforce here: its times are whole seconds, for each process.
    """
    import psutil
    from pynisher.limiters.linux import LimiterLinux

    limiter = LimiterLinux(call, output=None)  # type: ignore[arg-type]  # it is not to send a result

    def apply() -> None:
        allowed = psutil.Process().memory_info().vms + 2 * limit_bytes + ADDRESS_SPACE_SLACK
        with suppress(ValueError, OverflowError):  # a lower limit holds already, or there is none
            limiter.limit_memory(int(allowed))

    return apply
