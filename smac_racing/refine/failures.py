"""Which levels go with crashes and wrong answers. A model of log runtime makes light of those."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from smac_racing.arrays import Flags, Floats
from smac_racing.refine.effect import Levels

ENOUGH_EVIDENCE = 3.0  # a log likelihood ratio


def blame(levels: Levels, failed: Flags, trusted: Levels, width: int) -> tuple[Flags, Floats]:
    """The levels to give up, and the evidence left against the others; a row per parameter.

    `levels` and `failed` have a row per block. A `trusted` level is never blamed.
    """
    columns = np.arange(len(trusted))
    barred = np.zeros((len(trusted), width), dtype=np.bool_)
    cells = levels + width * columns
    counted = np.ones_like(failed)
    while True:
        evidence = _evidence(cells, failed & counted, counted, barred.size).reshape(barred.shape)
        evidence[columns, trusted] = 0.0
        if evidence.max() < ENOUGH_EVIDENCE:
            return barred, evidence
        barred.flat[evidence.argmax()] = True
        counted &= (cells != evidence.argmax()).all(axis=2)


def _evidence(cells: NDArray[np.intp], failed: Flags, counted: Flags, size: int) -> Floats:
    """A one-sided G-test of a level's failures against those that its blocks make likely."""
    rates = counted * (failed.sum(axis=1) / np.maximum(counted.sum(axis=1), 1))[:, None]
    expected = np.bincount(cells.ravel(), np.repeat(rates, cells.shape[2]), size)
    seen, total = np.bincount(cells[failed].ravel(), minlength=size), failed.sum()
    terms = (
        count * np.log(np.maximum(count, 1e-9) / np.maximum(due, 1e-9))
        for count, due in ((seen, expected), (total - seen, total - expected))
    )
    # A level that every run has is the likeliest one to be tested next.
    return np.where(seen > expected - 1e-9, sum(terms) + 1e-6 * seen, 0.0)
