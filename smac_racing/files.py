"""Writing files so that a kill or a full disk loses nothing, and reading our own JSON."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from smac_racing.errors import InputError, JobError
from smac_racing.runs import plain_value


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a lost file system into a clean stop."""
    try:
        yield
    except OSError as error:
        raise JobError(
            f"cannot write {path}: {error.strerror}. Finished runs are kept: "
            "mend this and repeat the command to resume"
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write; readers see the old file or the whole new one."""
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


def read_json(path: Path, shape: Any = None) -> Any:
    """None if the file has not been written. It must fit `shape`, a type, if that is given."""
    try:
        content = json.loads(path.read_bytes())
        if shape is not None:
            _check_shape(content, shape)
        return content
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        remedy = "Restore it, or choose another output folder"
        raise InputError(f"this file is damaged: {error}", path, remedy=remedy) from None


def _check_shape(content: Any, shape: Any) -> None:
    import msgspec

    try:
        msgspec.convert(content, shape)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1, default=plain_value) + "\n")
