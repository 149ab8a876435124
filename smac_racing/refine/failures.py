"""Which levels go with crashes and wrong answers. A model of log runtime makes light of those."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from smac_racing.refine.effect import Floats, Levels

    Flags = NDArray[np.bool_]

CONVICTION = 3.0  # a log likelihood ratio


def blame(runs: Levels, failed: Flags, width: int) -> tuple[Flags, Floats]:
    """The levels to give up, and the evidence left against the others; a row per parameter."""
    barred = np.zeros((runs.shape[1], width), dtype=np.bool_)
    cells = runs + width * np.arange(runs.shape[1])
    while failed.any():
        evidence = _evidence(cells, failed, barred.size).reshape(barred.shape)
        evidence[:, 0] = 0.0  # the start has won a race
        if evidence.max() < CONVICTION:
            return barred, evidence
        barred.flat[evidence.argmax()] = True
        others = (cells != evidence.argmax()).all(axis=1)
        cells, failed = cells[others], failed[others]
    return barred, np.zeros(barred.shape)


def _evidence(cells: NDArray[np.intp], failed: Flags, size: int) -> Floats:
    """A one-sided G-test of each level's share of the failures against its share of the runs."""
    expected = np.bincount(cells.ravel(), minlength=size) * failed.mean()
    seen, total = np.bincount(cells[failed].ravel(), minlength=size), failed.sum()
    terms = (
        count * np.log(np.maximum(count, 1e-9) / np.maximum(due, 1e-9))
        for count, due in ((seen, expected), (total - seen, total - expected))
    )
    return np.where(seen > expected, sum(terms), 0.0)
