"""A job's output folder. docs/dev/store-format.md describes the files."""

from __future__ import annotations

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from smac_racing.errors import InputError
from smac_racing.runs import Config, plain_value
from smac_racing.store.journal import Journal, Record, read_configs, read_records, writing

FORMAT = 1
LOCK_PATIENCE_SECONDS = 0.5  # `in_use` holds the lock for a moment
OUR_NAMES = (
    *("result.json", "runs.csv", "configurations.csv", "report.html", "importance.json"),
    *("split.json", "plan.json", "status.json", "features.npz", "journals", "trajectories"),
    "refinements",
)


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

    def job(self) -> Any:
        """What job.json holds, or None in a new folder."""
        job = self.read("job.json")
        if job is not None and (not isinstance(job, dict) or job.get("format") != FORMAT):
            raise InputError(
                f"this is not a job of store format {FORMAT}, which this version reads",
                self.folder / "job.json",
                remedy="Upgrade smac-racing, or choose another output folder",
            )
        return job

    def refuse_foreign_files(self) -> None:
        """A new job may share a folder with the user's files, but not overwrite any."""
        if self.job() is None and (taken := [n for n in OUR_NAMES if (self.folder / n).exists()]):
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

    def read(self, name: str) -> Any:
        """A JSON file's content, or None if it has not been written."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError as error:
            remedy = "Restore it, or choose another output folder"
            raise InputError(f"this file is damaged: {error}", path, remedy=remedy) from None

    def write(self, name: str, content: Any) -> None:
        with self.replacing(name) as draft:
            draft.write_text(json.dumps(content, indent=1, default=plain_value) + "\n")

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """Yield a path to write; readers see the old file or the whole new one."""
        path = self.folder / name
        draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def discard(self, *names: str) -> None:
        for path in (self.folder / name for name in names):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def journal(self, scope: str) -> Journal:
        return Journal(self.folder / "journals" / scope)

    def records(self, scope: str = "") -> Iterator[Record]:
        """The finished runs of a scope and those below it; all of them by default."""
        journals = self.folder / "journals"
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
        return sorted((self.folder / "journals" / scope).rglob("*.jsonl"))
