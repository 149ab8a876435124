"""The paired, one-sided permutation test of te-pri.

Flipping the signs of some differences leaves their sum at least as large exactly when the flipped
ones sum to at most zero. A draw is therefore a subset of the instances, stored as one byte for
each block of eight, and its sum takes one table lookup a block.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smac_racing.arrays import Floats
from smac_racing.kernels import kernel

Subsets = NDArray[np.uint8]  # a row per block of instances, a column per draw

DRAWS = 100_000
ENUMERATED_INSTANCES = 16  # the most whose subsets number no more than DRAWS
CHUNK = 256  # draws between two looks at the count
SCREENED_CHALLENGERS = 150  # from here on, finding the likeliest draws pays for itself
SCREEN_DRAWS = 4096
EPSILON = float(np.finfo(float).eps)


def permutation_test(
    challengers: ArrayLike, leader: ArrayLike, *, seed: int = 0, level: float = 1.0
) -> Floats:
    """For each row of costs, the share of sign flips of `row - leader` with a sum at least its own.

    Up to 16 instances all flips are enumerated. Beyond that p = (hits + 1) / (DRAWS + 1), and the
    flips depend only on the seed. Counting stops once p exceeds `level`, so a result above
    `level` is only a lower bound.
    """
    rows = np.ascontiguousarray(np.atleast_2d(challengers), dtype=float)
    best = np.ascontiguousarray(leader, dtype=float)
    if best.shape != rows.shape[1:]:
        raise ValueError(f"costs of shape {rows.shape} cannot be paired with {best.shape}")
    if len(best) <= ENUMERATED_INSTANCES:
        subsets, observed = _all_subsets(len(best)), 0
    else:
        subsets, observed = _random_subsets(seed, -(-len(best) // 8)), 1
    total = subsets.shape[1] + observed
    enough = math.floor(level * total) + 2 - observed
    hits = np.zeros(len(rows), dtype=np.int64)
    if observed and len(rows) >= SCREENED_CHALLENGERS and enough * 16 < SCREEN_DRAWS:
        _count_hits(rows, best, _worst_for_leader(rows, best, subsets), enough, hits)
    _count_hits(rows, best, subsets, enough, hits)
    return np.asarray((hits + observed) / total, dtype=float)


@lru_cache(maxsize=ENUMERATED_INSTANCES + 1)
def _all_subsets(instances: int) -> Subsets:
    numbers = np.arange(2**instances)
    return np.array([numbers & 255, numbers >> 8], dtype=np.uint8)


@lru_cache(maxsize=2)
def _random_blocks(seed: int, blocks: int) -> Subsets:
    # More blocks extend the same stream, so a stage keeps the flips of the stages before it.
    words = np.random.PCG64(seed % 2**64).random_raw(blocks * DRAWS // 8)
    return words.astype("<u8", copy=False).view(np.uint8).reshape(blocks, DRAWS)


def _random_subsets(seed: int, blocks: int) -> Subsets:
    return _random_blocks(seed, -(-blocks // 32) * 32)[:blocks]


def _worst_for_leader(rows: Floats, leader: Floats, subsets: Subsets) -> Subsets:
    """The draws in which the leader does worst against the field, where most hits are."""
    tables, sums = np.empty((len(subsets), 256)), np.empty(DRAWS)
    _fill_tables(rows.mean(axis=0) - leader, tables)
    _sum_subsets(tables, subsets, 0, sums)
    worst = np.argpartition(sums, SCREEN_DRAWS)[:SCREEN_DRAWS]
    return subsets.take(worst[sums[worst].argsort()], axis=1)


@kernel
def _fill_tables(differences: Floats, tables: Floats) -> None:
    for block in range(len(tables)):
        table = tables[block]
        table[0] = 0.0
        for bit in range(8):
            instance, size = 8 * block + bit, 1 << bit
            difference = differences[instance] if instance < len(differences) else 0.0
            without, including = table[:size], table[size : 2 * size]
            for byte in range(size):
                including[byte] = without[byte] + difference


@kernel
def _sum_subsets(tables: Floats, subsets: Subsets, start: int, sums: Floats) -> None:
    sums[:] = 0.0
    drawn, single = slice(start, start + len(sums)), len(tables) % 4
    for block in range(single):
        table, chosen = tables[block], subsets[block, drawn]
        for draw in range(len(sums)):
            sums[draw] += table[chosen[draw]]
    for block in range(single, len(tables), 4):  # four at a time, to touch `sums` less often
        t0, t1, t2, t3 = tables[block], tables[block + 1], tables[block + 2], tables[block + 3]
        s0, s1 = subsets[block, drawn], subsets[block + 1, drawn]
        s2, s3 = subsets[block + 2, drawn], subsets[block + 3, drawn]
        for draw in range(len(sums)):
            sums[draw] += (t0[s0[draw]] + t1[s1[draw]]) + (t2[s2[draw]] + t3[s3[draw]])


@kernel
def _count_hits(
    rows: Floats, leader: Floats, subsets: Subsets, enough: int, hits: NDArray[np.int64]
) -> None:
    """For rows short of `enough` hits, count anew the subsets that sum to at most zero."""
    blocks, draws = subsets.shape
    differences, tables = np.empty(len(leader)), np.empty((blocks, 256))
    sums = np.empty(min(CHUNK, draws))
    for row in range(len(rows)):
        if hits[row] >= enough:
            continue
        for instance in range(len(leader)):
            own, rival = rows[row, instance], leader[instance]
            # Leaning each difference by its worst rounding error keeps a tie a tie.
            error = EPSILON * (abs(own) + abs(rival) + (8 + blocks) * abs(own - rival))
            differences[instance] = 0.0 if own == rival else own - rival - error
        _fill_tables(differences, tables)
        count = 0
        for start in range(0, draws, CHUNK):
            chunk = sums[: draws - start]
            _sum_subsets(tables, subsets, start, chunk)
            for total in chunk:
                count += total <= 0.0
            if count >= enough:
                break
        hits[row] = count
