"""Durations in words, and CSV files in which the user's text stays text."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def duration(seconds: float) -> str:
    if math.isinf(seconds):
        return "no limit"
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.3g} s"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(_inert, row) for row in chain([header], rows))


def _inert(cell: object) -> object:
    """A spreadsheet would evaluate text like `=1+1`, unless an apostrophe leads it."""
    if not (isinstance(cell, str) and cell.startswith(FORMULA_STARTS)):
        return cell
    try:
        float(cell)
    except ValueError:
        return f"'{cell}"
    return cell
