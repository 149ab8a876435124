"""The limits and the environment that a run gets."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from smac_racing.execution.supervision.allocation import granted_cores
from smac_racing.execution.supervision.control_groups import MOUNT, memory_limits, own_groups
from smac_racing.execution.supervision.monitor.messages import Limits

MEGABYTE = 2**20
MEMORY_SHARE = 0.8  # of the machine, for all its solvers together
IDLE_SECONDS = 2.0  # beyond the cutoff, for a slow disk or a licence server
FIRST_GRACE_SECONDS = 5.0

_THREAD_VARIABLES = (
    b"OMP_NUM_THREADS",
    b"OPENBLAS_NUM_THREADS",
    b"MKL_NUM_THREADS",
    b"BLIS_NUM_THREADS",
    b"NUMEXPR_NUM_THREADS",
    b"NUMBA_NUM_THREADS",
    b"RAYON_NUM_THREADS",
)
_slot_bytes: ContextVar[float | None] = ContextVar("slot_bytes", default=None)


def run_limits(
    cutoff: float, memory_bytes: float, grace: float = 0.0, wall_time: bool = False
) -> Limits:
    seconds, memory_bytes = float(cutoff + grace), float(memory_bytes)  # marshal takes no NumPy
    if wall_time:
        return Limits(wall_seconds=seconds, memory_bytes=memory_bytes)
    return Limits(seconds, math.inf, max(seconds, float(cutoff) + IDLE_SECONDS), memory_bytes)


def memory_bytes(limit_megabytes: float | None, slots: int = 1) -> float:
    """A run's memory limit: the stated one, or else an equal share of what the job may use."""
    if limit_megabytes is not None:
        return limit_megabytes * MEGABYTE
    return MEMORY_SHARE * (_slot_bytes.get() or machine_bytes() / slots)


@contextmanager
def memory_of_slot(size: float | None) -> Iterator[None]:
    """Inside, this thread's default limit comes from `size`: a worker knows its host best."""
    token = _slot_bytes.set(size)
    try:
        yield
    finally:
        _slot_bytes.reset(token)


@cache
def machine_bytes() -> int:
    """Physical memory, or less if a container or batch system confines us."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *memory_limits(own_groups(), MOUNT)])


def solver_environment(threads: int) -> dict[bytes, bytes]:
    """Ours, with numeric libraries held to `threads` unless the user has set them."""
    return dict(os.environb) | thread_variables(threads)


def thread_variables(threads: int) -> dict[bytes, bytes]:
    # A batch system may set them to the whole job's cores, which all its solvers must share.
    whole_job = {b"%d" % cores for cores in granted_cores()}
    given = {name: os.environb.get(name) for name in _THREAD_VARIABLES}
    stated = {name: text for name, text in given.items() if text and text not in whole_job}
    # The libraries fall back on OMP_NUM_THREADS, so the user's value for it speaks for them all.
    count = stated.get(b"OMP_NUM_THREADS", b"").partition(b",")[0] or b"%d" % threads
    return dict.fromkeys(_THREAD_VARIABLES, count) | stated


class _Seen(NamedTuple):
    fastest: float  # the cheapest whole call, which bounds the wrapper's fixed cost
    overhead: float  # the most that a call took beyond the runtime it reported


class Grace:
    """How long a wrapper may go on past its cutoff, learnt from the runs that it solved.

    A fixed grace long enough for any wrapper would let one that rounds its cutoff up to a second
    spend twenty times a 50 ms cap. Start-up and clean-up depend on the instance, so each has one.
    """

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}
        self.largest_overhead = 0.0

    def learn(self, instance: str, reported: float, measured: float, wall_seconds: float) -> None:
        # A time that no clock can have shown is a surrogate's, and its whole call is overhead.
        real = 0 <= reported <= max(measured, wall_seconds)
        overhead = max(0.0, measured - reported) if real else measured
        seen = self._seen.get(instance, _Seen(measured, overhead))
        self._seen[instance] = _Seen(min(seen.fastest, measured), max(seen.overhead, overhead))
        self.largest_overhead = max(self.largest_overhead, overhead)

    def seconds(self, instance: str, cutoff: float) -> float:
        if (seen := self._seen.get(instance)) is None:
            return 0.1 * cutoff + max(FIRST_GRACE_SECONDS, 2 * self.largest_overhead)
        fixed = min(2 * seen.fastest + 0.1, FIRST_GRACE_SECONDS)
        return 0.1 * cutoff + max(fixed, 2 * seen.overhead + 0.1)
