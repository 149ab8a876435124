"""How far a job has come, kept in its folder so that any process can tell."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Unpack, cast

from smac_racing.store.documents import (
    STATUS,
    Document,
    PhaseFacts,
    SearchFile,
    StageEntry,
    StatusFile,
)
from smac_racing.store.folder import Store

WRITE_SECONDS = 1.0


class Progress:
    """The writer of status.json."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._facts: PhaseFacts = {}
        self._phase, self._began, self._written = "", time.time(), 0.0

    def begin(self, phase: str, /, done: float = 0.0, **facts: Unpack[PhaseFacts]) -> None:
        self._phase, self._began = phase, time.time()
        self._facts |= facts
        self._write(done)

    def advance(self, done: float, /, **facts: Unpack[PhaseFacts]) -> None:
        self._facts |= facts
        if time.monotonic() - self._written > WRITE_SECONDS:
            self._write(done)

    def _write(self, done: float) -> None:
        times = {"began": self._began, "updated": time.time()}
        status = {"phase": self._phase, "done": done, **times, **self._facts}
        self._store.write(STATUS, cast("StatusFile", status))
        self._written = time.monotonic()


@dataclass(frozen=True)
class Snapshot:
    phase: str
    began: float
    updated: float
    done: float  # share of the phase
    seconds_left: float | None  # in the phase; for a race, if nobody else is dropped
    searches: list[SearchFile]  # the files of those that have started
    stages: list[StageEntry]


def searches_of(store: Store) -> list[SearchFile]:
    """The files of the latest job's configurator runs, as far as they have started."""
    files = (store.read(STATUS) or PhaseFacts()).get("searches", [])
    return [search for file in files if (search := store.read(Document[SearchFile](file)))]


def snapshot(store: Store) -> Snapshot | None:
    status = store.read(STATUS)
    if status is None:
        return None
    searches = searches_of(store)
    done, updated = status["done"], status["updated"]
    fresh = done
    if status["phase"] == "configure":
        done = sum(search["done"] for search in searches) / len(status["searches"])
        fresh = done - status["done"]  # what an earlier command did took none of our time
        updated = max([updated, *(search["updated"] for search in searches)])
    left = (updated - status["began"]) * (1 - done) / fresh if fresh > 0.01 else None
    stages = status.get("stages", [])
    return Snapshot(status["phase"], status["began"], updated, done, left, searches, stages)
