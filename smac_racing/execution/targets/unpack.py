"""Compressed instances, unpacked into a bounded cache that a user's jobs on one machine share."""

from __future__ import annotations

import bz2
import fcntl
import gzip
import hashlib
import lzma
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path

from smac_racing.errors import InputError, JobError
from smac_racing.execution.supervision.supervisor import raise_if_cancelled

_OPENERS: dict[str, Callable[[Path], BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".lzma": lzma.LZMAFile,
}


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


@contextmanager
def unpacked(path: Path, cache_bytes: float) -> Iterator[Path]:
    """A plain copy, named as the file less its last suffix, that stays while the block lasts."""
    with ExitStack() as in_use:
        try:
            cache = _cache_folder()
            source = path.stat()
            identity = (
                f"{path.resolve()}:{source.st_size}:{source.st_mtime_ns}:{source.st_ctime_ns}"
            )
            entry = cache / hashlib.sha256(os.fsencode(identity)).hexdigest()[:24]
            copy = entry / path.stem
            with _locked(cache, fcntl.LOCK_EX):
                entry.mkdir(exist_ok=True)
                os.utime(entry)
                in_use.enter_context(_locked(entry, fcntl.LOCK_SH))
                if not copy.exists():
                    _unpack(path, copy, cache_bytes)
        except OSError as error:
            raise JobError(f"cannot unpack {path}: {error}") from error
        yield copy


def _cache_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"smac-racing-instances-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise JobError(f"{folder} is not a private folder of yours. Remove it, or set TMPDIR")
    return folder


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def _unpack(path: Path, copy: Path, cache_bytes: float) -> None:
    others = sorted(set(copy.parent.parent.iterdir()) - {copy.parent}, key=os.path.getmtime)
    sizes = {entry: sum(file.stat().st_size for file in entry.iterdir()) for entry in others}
    partial = copy.with_name(copy.name + ".part")
    try:
        with partial.open("wb") as file:
            for block in _blocks(path):
                raise_if_cancelled()
                if (size := file.tell() + len(block)) > cache_bytes:
                    remedy = "Raise unpack_cache_size"
                    raise InputError("too large for the cache when unpacked", path, remedy=remedy)
                _evict(sizes, cache_bytes - size)
                file.write(block)
        partial.chmod(0o400)  # a solver must not spoil it for the next
        partial.replace(copy)
    finally:
        partial.unlink(missing_ok=True)


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with _OPENERS[path.suffix.lower()](path) as file:
            while block := file.read(1 << 20):
                yield block
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot be unpacked: {error}", path) from error


def _evict(sizes: dict[Path, int], room_bytes: float) -> None:
    """Remove the entries used longest ago until the rest fit. Those in use stay."""
    excess = sum(sizes.values()) - room_bytes
    for entry in list(sizes):
        if excess <= 0:
            return
        try:
            with _locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(entry)
        except BlockingIOError:
            continue
        excess -= sizes.pop(entry)
