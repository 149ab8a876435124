"""Finds the totals and other summaries that a spreadsheet adds to a table of runtimes."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from smac_racing.arrays import Floats

_AGGREGATE = re.compile(
    r"(grand |row |column )?(totals?|sum|mean|average|avg|median|geo ?mean|geometric mean"
    r"|std|st ?dev|sd|count|rank|par ?[0-9]+|solved|timeouts)( runtime| time| score| result)?"
)
# A solver or an instance may bear these names, so its values must fit too.
_LOWEST = re.compile(r"min|minimum|(virtual )?best( solver)?|fastest|vbs|oracle")
_HIGHEST = re.compile(r"max|maximum|(virtual )?worst( solver)?|slowest")
_ROUNDING = 0.006  # of a figure with two decimals
_FEWEST_PARTS = 3  # for an unnamed summary, since two lines add up to a third by chance
_MOST_UNNAMED = 4  # at a table's end


def summaries(names: Sequence[str], values: Floats) -> list[int]:
    """Which of the rows summarise the others."""
    words = [" ".join(re.findall(r"[a-z0-9]+", re.sub(r"\(.*\)", "", n.lower()))) for n in names]
    extreme = [at for at, w in enumerate(words) if _LOWEST.fullmatch(w) or _HIGHEST.fullmatch(w)]
    found = [at for at, word in enumerate(words) if _AGGREGATE.fullmatch(word)]
    data = sorted(set(range(len(names))) - {*extreme, *found})
    for count in range(min(_MOST_UNNAMED, len(data) - _FEWEST_PARTS), 0, -1):
        if all(_adds_up(values[at], values[data[:-count]]) for at in data[-count:]):
            found, data = found + data[-count:], data[:-count]
            break
    for at in extreme if len(data) > 1 else ():
        bound = np.fmin if _LOWEST.fullmatch(words[at]) else np.fmax
        found += [at] * _equal(values[at], bound.reduce(values[data]))
    return sorted(found) if data else []


def _adds_up(row: Floats, parts: Floats) -> bool:
    """Whether it is their sum or their mean, whatever it is called."""
    usable = np.isfinite(parts).all(axis=0) & np.isfinite(row)
    if usable.sum() < _FEWEST_PARTS:
        return False
    row, parts = row[usable], parts[:, usable]
    varied = np.ptp(parts, axis=0).min() > 10 * _ROUNDING
    return bool(varied) and (_equal(row, parts.sum(axis=0)) or _equal(row, parts.mean(axis=0)))


def _equal(row: Floats, expected: Floats) -> bool:
    stated = ~np.isnan(row)
    return bool(np.allclose(row[stated], expected[stated], rtol=1e-4, atol=_ROUNDING))
