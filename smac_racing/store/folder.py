"""A job's output folder. docs/dev/store-format.md describes the files."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from smac_racing.errors import InputError
from smac_racing.files import read_json, write_json
from smac_racing.runs import Config
from smac_racing.store.documents import (
    FORMAT,
    JOB,
    JOURNALS,
    WRITTEN_BY_A_JOB,
    Document,
    JobFile,
    T,
)
from smac_racing.store.journal import Journal, Record, read_configs, read_records

LOCK_PATIENCE_SECONDS = 0.5  # `in_use` holds the lock for a moment


class Store:
    """Reads and writes one output folder. No file in it holds the folder's own path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    @classmethod
    def open(cls, folder: Path) -> Store:
        """The store of a job that has started, finished or not."""
        store = cls(folder)
        if store.job() is None:
            remedy = "Give the output folder of a job, which holds job.json"
            raise InputError("no job is stored here", folder, remedy=remedy)
        return store

    def job(self) -> JobFile | None:
        """What job.json holds, or None in a new folder."""
        job = read_json(self.folder / JOB)
        if job is not None and (not isinstance(job, dict) or job.get("format") != FORMAT):
            raise InputError(
                f"this is not a job of store format {FORMAT}, which this version reads",
                self.folder / JOB,
                remedy="Upgrade smac-racing, or choose another output folder",
            )
        return self.read(JOB)

    def refuse_foreign_files(self) -> None:
        """A new job may share a folder with the user's files, but not overwrite any."""
        taken = [name for name in WRITTEN_BY_A_JOB if (self.folder / name).exists()]
        if self.job() is None and taken:
            cause = f"this folder holds no job, and a new one would overwrite {taken[0]}"
            raise InputError(cause, self.folder, remedy="Choose another --output-dir")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only job. The system frees the lock when we die."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / "lock", timeout=LOCK_PATIENCE_SECONDS)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            remedy = "Wait for it to end, or choose another --output-dir"
            raise InputError(
                "another job is using this folder", self.folder, remedy=remedy
            ) from None
        except OSError as error:
            cause = f"cannot use this as the output folder: {error.strerror}"
            raise InputError(cause, self.folder, remedy="Choose another --output-dir") from None
        try:
            yield
        finally:
            lock.release()

    def in_use(self) -> bool:
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.folder / "lock", blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only folder has no job writing to it
            return False

    def read(self, document: Document[T], shape: Any = None) -> T | None:
        """None if it has not been written. `shape` may say more than the document's type."""
        shape = shape or getattr(document, "shape", None)  # a plugin may give a plain name
        return cast("T | None", read_json(self.folder / document, shape))

    def write(self, document: Document[T], content: T) -> None:
        write_json(self.folder / document, content)

    def discard(self, *names: str) -> None:
        for path in (self.folder / name for name in names):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def journal(self, scope: str) -> Journal:
        return Journal(self.folder / JOURNALS / scope)

    def records(self, scope: str = "") -> Iterator[Record]:
        """The finished runs of a scope and those below it; all of them by default."""
        journals = self.folder / JOURNALS
        for path in self._journal_paths(scope):
            yield from read_records(path, path.parent.relative_to(journals).as_posix())

    def configs(self, scope: str = "") -> dict[str, Config]:
        """The configurations that `records` name, by id."""
        return dict(self.each_config(scope))

    def each_config(self, scope: str = "") -> Iterator[tuple[str, Config]]:
        """As `configs`, without holding them all in memory."""
        seen = set()
        for path in self._journal_paths(scope):
            for key, config in read_configs(path):
                if key not in seen:
                    seen.add(key)
                    yield key, config

    def _journal_paths(self, scope: str) -> list[Path]:
        return sorted((self.folder / JOURNALS / scope).rglob("*.jsonl"))
