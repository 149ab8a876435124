"""Tables of recorded runtimes: a row per configuration and a column per instance."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from smac_racing.aclib.sheet import read_matrix
from smac_racing.aclib.text import File, excerpt
from smac_racing.arrays import Floats
from smac_racing.errors import InputError

_RUNTIME = re.compile(r"[0-9]+([.,][0-9]+)?|inf", re.IGNORECASE)


class Table(NamedTuple):
    rows: tuple[str, ...]
    instances: tuple[str, ...]
    runtimes: Floats  # inf is a failed run


def read_table(path: File) -> Table:
    matrix = read_matrix(path)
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
