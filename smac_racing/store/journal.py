"""Append-only files of runs. Each has one writer, which makes them safe on NFS."""

from __future__ import annotations

import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

from smac_racing.errors import InputError
from smac_racing.files import writing
from smac_racing.runs import Config, Outcome, RunKey, Status, plain_value

SYNC_SECONDS = 5.0
READ_BYTES = 2**16
CONFIG_LINE = b'{"values":'
OUTCOME_FIELDS = tuple(field.name for field in fields(Outcome))
STATUSES = {status.value: status for status in Status}


class Record(NamedTuple):
    """A finished run."""

    scope: str  # the part of the job that asked, such as "select" or "configure/easy-smac-1"
    config_id: str
    instance: str
    seed: int
    cap: float
    outcome: Outcome
    host: str
    ended: float  # Unix time
    early: bool  # started before anyone had asked for it

    @property
    def key(self) -> RunKey:
        return RunKey(self.config_id, self.instance, self.seed)


class Journal:
    """One writer's records of one scope."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._synced = time.monotonic()
        self._start_file()

    def _start_file(self) -> None:
        self._path = self._folder / f"{uuid.uuid4().hex}.jsonl"
        self._spelt_out: set[str] = set()

    def append(self, record: Record, config: Config) -> None:
        entry = {
            "config": record.config_id,
            "instance": record.instance,
            "seed": record.seed,
            "cap": record.cap,
            "host": record.host,
            "ended": record.ended,
            "early": record.early,
        }
        for name in OUTCOME_FIELDS:
            if (value := getattr(record.outcome, name)) is not None and value is not False:
                entry[name] = value
        if record.config_id in self._spelt_out:
            self._write(entry)
        else:
            self._write({"values": dict(config), "config": record.config_id}, entry)
            self._spelt_out.add(record.config_id)

    def _write(self, *entries: dict[str, Any]) -> None:
        lines = (json.dumps(entry, separators=(",", ":"), default=plain_value) for entry in entries)
        text = "".join(f"{line}\n" for line in lines)
        try:
            with writing(self._path):
                if not self._spelt_out:
                    self._folder.mkdir(parents=True, exist_ok=True)
                # NFS shows other hosts a write only once the file is closed.
                with self._path.open("ab") as file:
                    file.write(text.encode())
                    if time.monotonic() - self._synced > SYNC_SECONDS:
                        file.flush()
                        os.fsync(file.fileno())
                        self._synced = time.monotonic()
        except BaseException:
            self._start_file()  # a torn line must stay the last of its file
            raise


def read_records(path: Path, scope: str) -> Iterator[Record]:
    with _well_formed(path):
        for entry in _entries(path, configs=False):
            take = entry.pop
            asked = intern(take("config")), intern(take("instance")), take("seed"), take("cap")
            where = intern(take("host")), take("ended"), take("early")
            yield Record(scope, *asked, Outcome(STATUSES[take("status")], **entry), *where)


def read_configs(path: Path) -> Iterator[tuple[str, Config]]:
    with _well_formed(path):
        yield from ((entry["config"], entry["values"]) for entry in _entries(path, configs=True))


@contextmanager
def _well_formed(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError) as error:
        remedy = "Restore the file, or delete that line to have its run repeated"
        raise InputError(f"a line is no run: {error!r}", path, remedy=remedy) from None


def _entries(path: Path, *, configs: bool) -> Iterator[dict[str, Any]]:
    """Decodes many lines at a time, which is twice as fast as one by one."""
    with path.open("rb") as file:
        before = 0
        while lines := file.readlines(READ_BYTES):
            # A line with no end was torn by a kill or a full disk; its run is repeated.
            whole = lines if lines[-1].endswith(b"\n") else lines[:-1]
            wanted = [line for line in whole if line.startswith(CONFIG_LINE) == configs]
            try:
                yield from json.loads(b"[%b]" % b",".join(wanted))
            except ValueError:
                _refuse_damage(path, whole, before)
                raise
            before += len(lines)


def _refuse_damage(path: Path, lines: list[bytes], before: int) -> None:
    for number, line in enumerate(lines, before + 1):
        try:
            json.loads(line)
        except ValueError:
            remedy = "Restore the file, or delete the line to have its run repeated"
            raise InputError("this line is damaged", path, number, remedy=remedy) from None
