"""How far a job has come, kept in its folder so that any process can tell."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Unpack

from smac_racing.store.documents import STATUS, Document, SearchFile, StageEntry, StatusFile
from smac_racing.store.folder import Store

WRITE_SECONDS = 1.0


class Progress:
    """The writer of status.json."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._status: StatusFile = {}
        self._written = 0.0

    def begin(self, phase: str, /, **facts: Unpack[StatusFile]) -> None:
        self._status |= {"phase": phase, "began": time.time(), "done": 0.0, **facts}
        self._write()

    def advance(self, done: float, /, **facts: Unpack[StatusFile]) -> None:
        self._status |= {"done": done, **facts}
        if time.monotonic() - self._written > WRITE_SECONDS:
            self._write()

    def _write(self) -> None:
        self._store.write(STATUS, self._status | {"updated": time.time()})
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
    files = (store.read(STATUS) or {}).get("searches", [])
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
