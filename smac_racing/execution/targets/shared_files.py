"""Files that each run of a wrapper writes and reads back, which parallel runs must not share."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatch
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from smac_racing.files import writing
from smac_racing.store.documents import JOB

MOST_FOLDERS = 300  # that are watched, nearest first
MOST_ENTRIES = 100_000  # of a folder that is searched or linked
ENDING_BYTES, QUIET_MILLISECONDS = 4096, 600

_working_folder: ContextVar[Path | None] = ContextVar("working_folder", default=None)


@contextmanager
def watching(execdir: Path, beside: Path, others: Iterable[Path]) -> Iterator[set[str]]:
    """Afterwards, the set has the files that were written and then read or removed.

    It sees those below `execdir`, those in the folder `beside`, and the `others`. Names are
    relative to `execdir` if they can be.
    """
    from inotify_simple import INotify, flags

    wrote = flags.CLOSE_WRITE | flags.MOVED_TO | flags.CREATE
    used = flags.ACCESS | flags.CLOSE_NOWRITE | flags.DELETE | flags.MOVED_FROM
    below = [*_folders_below(execdir), Path(os.path.normpath(beside))]
    others, found = set(others), set[str]()
    with ExitStack() as stack:
        folders: dict[int, Path] = {}
        with suppress(OSError):  # the system limits how many watchers a user has
            watcher = stack.enter_context(INotify())
            for folder in (*below, *{path.parent for path in others}):
                with suppress(OSError):
                    folders.setdefault(watcher.add_watch(folder, wrote | used), folder)
        yield found
        seen = watcher.read(timeout=0) if folders else []
    events = [event for event in seen if event.name and event.wd in folders]
    written, read = (
        {folders[e.wd] / e.name for e in events if e.mask & kind} for kind in (wrote, used)
    )
    for path in written & read:
        if path.parent in below or path in others:
            found.add(str(path.relative_to(execdir) if path.is_relative_to(execdir) else path))


class Ending(NamedTuple):
    """Where a file ends now, by which to tell later whether it has only been appended to."""

    path: Path
    start: int
    text: bytes

    @classmethod
    def of(cls, path: Path) -> Ending:
        with suppress(OSError), path.open("rb") as file:
            return cls(path, file.seek(max(0, path.stat().st_size - ENDING_BYTES)), file.read())
        return cls(path, 0, b"")

    def appended(self) -> bytes:
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(self.start)
            if file.read(len(self.text)) == self.text:
                return file.read()
        return b""


def is_read_by_others(path: Path) -> bool:
    """For a moment in which no solver runs. A user may be following a log."""
    from inotify_simple import INotify, flags

    with suppress(OSError), INotify() as watcher:
        watcher.add_watch(path, flags.ACCESS | flags.CLOSE_NOWRITE)
        return bool(watcher.read(timeout=QUIET_MILLISECONDS))
    return False


def _folders_below(execdir: Path) -> list[Path]:
    """Without jobs' output folders, which others write to."""
    folders = [execdir]
    for folder in folders:
        children = (
            Path(entry)
            for entry in _entries(folder)
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "__"))
        )
        usable = (child for child in children if not os.access(child / JOB, os.F_OK))
        folders += islice(usable, MOST_FOLDERS - len(folders))
    return folders


class PrivateFolder:
    """A stand-in for `execdir` below `root`, made of links to all but the `shared` files.

    Those are copied. Their names are patterns, as in `logs/*.out`. The folders above are linked
    likewise, so that `..` leads where it did.
    """

    def __init__(self, execdir: Path, shared: Sequence[str], root: Path) -> None:
        self._execdir, self._root = execdir, root
        self._shared = [execdir / name for name in shared]
        self._own = {folder for file in (execdir / "any", *self._shared) for folder in file.parents}
        with writing(root):
            for folder in self._own:
                self._inside(folder).mkdir(parents=True, exist_ok=True)
                for path in map(Path, _entries(folder)):
                    if path not in self._own and not self._is_shared(path):
                        self._inside(path).symlink_to(path)
                    elif path.is_file():
                        shutil.copy2(path, self._inside(path))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, this thread's commands start here. Their other new files go where they belong.

        So does what they append to a shared file, which is a log.
        """
        copies = (self._inside(file.parent).glob(file.name) for file in self._shared)
        endings = [Ending.of(copy) for copy in chain(*copies)]
        token = _working_folder.set(self._inside(self._execdir))
        try:
            yield
        finally:
            _working_folder.reset(token)
        for ending in endings:
            if ending.text and (text := ending.appended()):
                path = "/" / ending.path.relative_to(self._root)
                with writing(path), path.open("ab") as file:
                    file.write(text)
        for folder in self._own:
            for made in (each for each in _entries(self._inside(folder)) if not each.is_symlink()):
                if (path := folder / made.name) not in self._own and not self._is_shared(path):
                    with writing(path):
                        _move(Path(made), path)

    def _inside(self, path: Path) -> Path:
        return self._root / path.relative_to("/")

    def _is_shared(self, path: Path) -> bool:
        return any(p.parent == path.parent and fnmatch(path.name, p.name) for p in self._shared)


def _move(source: Path, target: Path) -> None:
    """Leaves a link behind."""
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(source)
    else:
        shutil.move(source, target)
    source.symlink_to(target)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(islice(entries, MOST_ENTRIES))
    return []


def working_folder(execdir: Path) -> Path:
    return _working_folder.get() or execdir
