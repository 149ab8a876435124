"""Tables of recorded runtimes: a row per configuration and a column per instance."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from smac_racing.aclib.sheet import Matrix, read_matrix
from smac_racing.aclib.summaries import summaries
from smac_racing.aclib.text import File, excerpt
from smac_racing.arrays import Floats
from smac_racing.errors import InputError

log = logging.getLogger(__name__)

_RUNTIME = re.compile(r"[0-9]+([.,][0-9]+)?|inf", re.IGNORECASE)


class Table(NamedTuple):
    rows: tuple[str, ...]
    instances: tuple[str, ...]
    runtimes: Floats  # inf is a failed run


def read_table(path: File) -> Table:
    matrix = _without_summaries(read_matrix(path), path)
    if not matrix.columns:
        raise InputError(
            "the table has no column of runtimes",
            path,
            remedy="Give a header of instances, then a name and its runtimes on each row",
        )
    if all(_RUNTIME.fullmatch(name) for name in matrix.rows) and not "".join(matrix.rows).isdigit():
        raise InputError(
            "the first column holds runtimes, but it must name the rows",
            path,
            matrix.lines[0],
            remedy="Add a first column with names such as c1, c2",
        )
    for kind, names, lines in (
        ("instance", matrix.columns, (matrix.header_line,) * len(matrix.columns)),
        ("row", matrix.rows, matrix.lines),
    ):
        counts = Counter(names)
        for name, line in zip(names, lines, strict=True):
            if not name:
                raise InputError(f"one {kind} has no name", path, line)
            if counts[name] > 1:
                raise InputError(f"the {kind} name {excerpt(name)} occurs twice", path, line)
    if (faults := np.argwhere(~(matrix.values >= 0))).size:
        row, column = faults[0]
        fault = "negative" if matrix.values[row, column] < 0 else "missing"
        raise InputError(
            f"the runtime of {matrix.rows[row]} on {matrix.columns[column]} is {fault}",
            path,
            matrix.lines[row],
            remedy="Write inf for a failed run",
        )
    return Table(matrix.rows, matrix.columns, matrix.values)


def _without_summaries(matrix: Matrix, path: File) -> Matrix:
    """A total would race as an instance, and a row of minima would win."""
    columns = summaries(matrix.columns, matrix.values.T)
    rows = summaries(matrix.rows, np.delete(matrix.values, columns, axis=1))
    columns = (
        summaries(matrix.columns, np.delete(matrix.values, rows, axis=0).T) if rows else columns
    )
    if not (rows or columns):
        return matrix
    names = [*(matrix.columns[at] for at in columns), *(matrix.rows[at] for at in rows)]
    log.warning(
        f"{path}: left out as summaries of the rest: {', '.join(map(excerpt, names))}. "
        "If one holds runs, rename it or move it up"
    )

    def kept(items: Sequence[Any], dropped: list[int]) -> tuple[Any, ...]:
        return tuple(item for at, item in enumerate(items) if at not in dropped)

    values = np.delete(np.delete(matrix.values, rows, axis=0), columns, axis=1)
    labels = kept(matrix.columns, columns), kept(matrix.rows, rows)
    return Matrix(*labels, values, matrix.header_line, kept(matrix.lines, rows))
