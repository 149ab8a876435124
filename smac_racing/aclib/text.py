"""What every reader shares: bounded UTF-8 text, its lines, and errors gathered by line."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from smac_racing.errors import InputError

File = str | PathLike[str]

MEGABYTE = 2**20
UNDECODABLE = "\N{REPLACEMENT CHARACTER}"
SAVE_AS_UTF8 = "Save the file as UTF-8"
_MOST_PROBLEMS = 20


def read_text(path: File, megabytes: int, *, comments: bool = False) -> str:
    """A file's text with plain newlines; a name in `.gz` is unpacked.

    With `comments`, bytes that are not UTF-8 are left for `content_lines` to judge.
    """
    limit = megabytes * MEGABYTE
    too_large = InputError(f"the file is larger than the limit of {megabytes} MB", path)
    try:
        if Path(path).stat().st_size > limit:
            raise too_large
        if packed := Path(path).suffix.lower() == ".gz":
            with gzip.open(path) as unpacked:  # a seek holds nothing in memory
                if unpacked.seek(limit + 1) > limit:
                    raise too_large
        opener = gzip.open if packed else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"cannot be read: {getattr(error, 'strerror', 0) or error}", path
        ) from None
    if len(text) > limit:
        raise too_large
    if "\0" in text:
        raise InputError("this is not UTF-8 text", path, remedy=SAVE_AS_UTF8)
    if not comments and UNDECODABLE in text:
        line = text.count("\n", 0, text.index(UNDECODABLE)) + 1
        raise InputError("a character is not UTF-8", path, line, remedy=SAVE_AS_UTF8)
    return text


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """The number and stripped text of each line that is neither blank nor a comment."""
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if line and line[0] != "#":
            yield number, line


def require_decoded(text: str) -> str:
    if UNDECODABLE in text:
        raise InputError("a character is not UTF-8", remedy=SAVE_AS_UTF8)
    return text


def excerpt(text: str) -> str:
    """Users' text, quoted and short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def some(names: Sequence[str]) -> str:
    """The first few of many names."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def placed(error: InputError, file: File | None, line: int | None = None) -> InputError:
    """The error with a file and line, unless it has its own."""
    if error.file is not None or len(error.problems) > 1:
        return error
    return InputError(error.cause, file, line, remedy=error.remedy)


class Problems:
    """Gathers input errors, so that the user learns of them all at once."""

    def __init__(self) -> None:
        self.errors: list[InputError] = []

    def add(self, error: InputError) -> None:
        self.errors.append(error)

    @contextmanager
    def at(self, file: File | None = None, line: int | None = None) -> Iterator[None]:
        """Note an input error in the block, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.add(placed(error, file, line))

    @contextmanager
    def at_line(self, file: File | None, line: int | None) -> Iterator[None]:
        """As `at`, but give up on a file in which everything is wrong."""
        with self.at(file, line):
            yield
        if len(self.errors) >= _MOST_PROBLEMS:
            self.add(InputError("there may be more problems past this line", file, line))
            self.raise_any()

    def raise_any(self) -> None:
        if self.errors:
            raise self.errors[0] if len(self.errors) == 1 else InputError.joining(self.errors)


def parse_json(text: str, file: File, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not JSON: {error.msg}", file, line or error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError("the JSON is nested too deeply or has a huge number", file, line) from None
