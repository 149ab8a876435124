"""Which levels go with crashes and wrong answers. A model of log runtime makes light of those."""

from __future__ import annotations

import math

import numpy as np

from smac_racing.arrays import Flags, Floats
from smac_racing.climb.evidence import Evidence
from smac_racing.climb.grid import Grid

ENOUGH_EVIDENCE = 4.0  # a log likelihood ratio, beside an allowance for the number of parameters
MOST_RUNS = 10_000  # the latest ones; a level that is forgiven and fails again is barred again


def barred_levels(grid: Grid, evidence: Evidence) -> Flags:
    """By parameter and level. A number is barred with all beyond it, and the default never is."""
    barred = np.isnan(grid.entries)
    troubled = np.bincount(evidence.instances, evidence.failed)[evidence.instances] > 0
    runs = np.flatnonzero(troubled & (evidence.failed | ~evidence.unsolved))[-MOST_RUNS:]
    if not len(runs):
        return barred
    ranges = _ranges(grid)
    while evidence.failed[runs].any():
        instances, failed = evidence.instances[runs], evidence.failed[runs]
        rates = np.bincount(instances, failed)[instances] / np.bincount(instances)[instances]
        cells = evidence.levels[runs] + barred.shape[1] * grid.columns
        seen, due, count = (
            np.einsum("plk,pk->pl", ranges, _tally(cells, each, barred))
            for each in (failed, rates, np.ones(len(runs)))
        )
        ratios = _log_ratios(seen, due, int(failed.sum()))
        ratios += _log_ratios(count - seen, count - due, int((~failed).sum()))
        ratios[seen <= due] = 0.0
        if ratios.max() < ENOUGH_EVIDENCE + math.log(len(barred)):
            break
        column, level = np.unravel_index(ratios.argmax(), ratios.shape)
        barred[column] |= ranges[column, level]
        runs = runs[~ranges[column, level, evidence.levels[runs, column]]]
    return barred


def _ranges(grid: Grid) -> Flags:
    """For each parameter and level, the levels that would be barred with it."""
    away = grid.entries - grid.entries[grid.columns, grid.default][:, None]
    own, other = away[:, :, None], away[:, None, :]
    beyond = (own * other > 0) & (np.abs(other) >= np.abs(own))
    return np.asarray(np.where(grid.ordered[:, None, None], beyond, (own == other) & (own != 0)))


def _tally(cells: np.ndarray, weights: np.ndarray, like: Flags) -> Floats:
    each = np.repeat(weights, cells.shape[1])
    return np.bincount(cells.ravel(), each, like.size).astype(float).reshape(like.shape)


def _log_ratios(seen: Floats, due: Floats, total: int) -> Floats:
    """Half of a G-test, against the counts that the instances' rates of failure make likely."""
    terms = (
        count * np.log(np.maximum(count, 1e-9) / np.maximum(expected, 1e-9))
        for count, expected in ((seen, due), (total - seen, total - due))
    )
    return np.asarray(sum(terms))
