"""Feature files: a CSV with a row of numbers per instance."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from smac_racing.aclib.sheet import read_matrix
from smac_racing.aclib.text import File
from smac_racing.errors import InputError
from smac_racing.problem import Features
from smac_racing.space.parameter import as_number


def read_features(path: File, warnings: list[str] | None = None) -> Features:
    """Every row of the file. A missing or infinite number becomes the mean of its feature."""
    matrix = read_matrix(path)
    counting = [str(number) for number in range(len(matrix.columns) + 1)]
    numbered = len(counting) > 2 and list(matrix.columns) in (counting[1:], counting[:-1])
    if matrix.columns and not numbered and None not in map(as_number, matrix.columns):
        raise InputError(
            "the first row holds numbers, so the header is missing",
            path,
            matrix.header_line,
            remedy="Start the file with a row such as instance,variables,clauses",
        )
    values = matrix.values
    first_rows: dict[str, int] = {}
    for row, name in enumerate(matrix.rows):
        first = first_rows.setdefault(name, row)
        if first != row and not np.array_equal(values[first], values[row], equal_nan=True):
            cause = f"instance {name} has other features on line {matrix.lines[first]}"
            raise InputError(cause, path, matrix.lines[row])
    present = np.isfinite(values)
    if not present.all():
        means = np.sum(values, axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
        values = np.where(present, values, means)
        if warnings is not None:
            warnings.append(
                f"{path}:{matrix.lines[present.all(axis=1).argmin()]}: "
                f"{np.count_nonzero(~present)} missing or infinite values "
                "were replaced by the means of their features"
            )
    return Features(matrix.columns, matrix.rows, values)


def rows_for(features: Features, listed: Mapping[str, str], execdir: Path) -> Features:
    """The rows that belong to instances, which `listed` maps to their spelling in the list.

    A row may spell the same path differently, or give only the file's name if that is unique.
    """
    exact = {name: row for row, name in enumerate(features.instances)}
    found = {name: exact[spelt] for name, spelt in listed.items() if spelt in exact}
    keys: list[Callable[[str], str]] = [lambda n: os.path.normpath(execdir / n), os.path.basename]
    for key in keys:
        if len(found) == len(listed):
            break
        taken = set(found.values())
        spare = [(key(n), row) for n, row in exact.items() if row not in taken]
        if key is os.path.basename:
            spare = [(n, row) for n, row in spare if n == features.instances[row]]
        rows = dict(spare)
        wanted = {name: key(name) for name in listed if name not in found}
        uses = Counter(wanted.values())
        found |= {name: rows[k] for name, k in wanted.items() if k in rows and uses[k] == 1}
    return Features(features.names, tuple(found), features.values[list(found.values())])
