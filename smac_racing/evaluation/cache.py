"""Which stored run answers a request."""

from __future__ import annotations

import gc
from bisect import insort
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from smac_racing.objective import Objective
from smac_racing.runs import RunKey, RunRequest, Status
from smac_racing.store.journal import Record


class RunCache:
    """Finished runs, by configuration, instance and seed.

    The oldest run that can answer a request does, so a replay sees what the first pass saw.
    """

    def __init__(self, objective: Objective) -> None:
        self._needs_equal_cap = objective.depends_on_cutoff
        self._runs: dict[RunKey, list[Record]] = {}

    def __iter__(self) -> Iterator[Record]:
        return (record for records in self._runs.values() for record in records)

    def add(self, records: Iterable[Record]) -> None:
        with _collector_paused():
            for record in records:
                known = self._runs.setdefault(record.key, [])
                if not known:
                    known.append(record)
                elif all((other.ended, other.cap) != (record.ended, record.cap) for other in known):
                    insort(known, record, key=lambda other: other.ended)

    def answer(self, request: RunRequest) -> Record | None:
        for record in self._runs.get(request.key, ()):
            if record.cap == request.cap:
                return record
            if not self._needs_equal_cap and (request.cap < record.cap or _ran_to_its_end(record)):
                return record
        return None


def _ran_to_its_end(record: Record) -> bool:
    # A wrapper may call it a crash, or even a success, when its solver stops at the cap.
    return record.outcome.status is not Status.TIMEOUT and not record.outcome.runtime >= record.cap


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records have no cycles, and looking for some would double the time to load a million."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
