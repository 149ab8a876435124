"""Read any amount of output in bounded memory, and keep what is needed of it."""

from __future__ import annotations

import os
import re
from collections import deque

TAIL_BYTES = 2000
LINES_KEPT = 20  # for each pattern
LINE_BYTES = 1 << 16  # a longer line is read as several
SAVED_BYTES = 1 << 30

_OVERLAP_BYTES = 1024


class Stream:
    """One pipe. `tail` is shared by a run's streams, so that it reads as on a terminal."""

    def __init__(self, patterns: tuple[str, ...], tail: bytearray, file: int | None = None) -> None:
        self._patterns = [re.compile(pattern, re.MULTILINE) for pattern in patterns]
        self._matches = [deque[str](maxlen=LINES_KEPT) for _ in patterns]
        self._tail, self._file, self._room = tail, file, SAVED_BYTES
        self._unfinished = b""

    @property
    def saved(self) -> bool:
        return self._file is not None and self._room >= 0

    def feed(self, data: bytes) -> None:
        self._tail += data[-TAIL_BYTES:]
        del self._tail[:-TAIL_BYTES]
        self._save(data)
        if not self._patterns:
            return
        lines, _, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        self._scan(lines)
        if len(self._unfinished) > LINE_BYTES:
            self._scan(self._unfinished)
            self._unfinished = self._unfinished[-_OVERLAP_BYTES:]

    def finish(self) -> tuple[list[str], ...]:
        self._scan(self._unfinished)
        return tuple(map(list, self._matches))

    def _save(self, data: bytes) -> None:
        self._room -= len(data)
        while self._file is not None and self._room >= 0 and data:
            data = data[os.write(self._file, data) :]

    def _scan(self, lines: bytes) -> None:
        if not lines:
            return
        text = lines.decode(errors="replace").replace("\r", "\n")
        for pattern, matches in zip(self._patterns, self._matches, strict=True):
            end = -1
            while end < len(text) and (match := pattern.search(text, end + 1)):
                start = text.rfind("\n", 0, match.start()) + 1
                end = text.find("\n", match.start())
                end = len(text) if end < 0 else end
                if match.end() <= end or pattern.search(text, start, end):  # within one line
                    matches.append(text[start:end])


def printable(tail: bytearray) -> str:
    """The tail as text that is safe to show on a terminal."""
    text = tail.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
