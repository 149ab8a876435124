"""The rank tests of te-fri: Friedman's with Conover's post-test, and Wilcoxon's."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, stdtrit

from smac_racing.arrays import Floats
from smac_racing.kernels import kernel

EXACT_WILCOXON_BELOW = 50


class Verdict(NamedTuple):
    p: float
    worse: list[int]  # the rows that the test rejects


class RankSums:
    """Candidates' ranks within each instance, summed as instances are added."""

    def __init__(self, candidates: int) -> None:
        self.sums = np.zeros(candidates)
        self.squares = 0.0
        self.instances = 0

    def add(self, costs: Floats) -> None:
        """Add instances: a row per candidate and a column for each."""
        self.squares += _add_ranks(np.ascontiguousarray(costs.T), self.sums)
        self.instances += costs.shape[1]

    def test(self, alpha: float) -> Verdict:
        """Friedman's p with ties; below alpha, Conover's post-test against the best rank sum."""
        k, n = len(self.sums), self.instances
        tied = n * k * (k + 1) ** 2 / 4  # the squares if all ranks were equal
        if self.squares <= tied:
            return Verdict(1.0, [])
        squared_sums = float(self.sums @ self.sums)
        p = float(chdtrc(k - 1, (k - 1) * (squared_sums - n * tied) / (self.squares - tied)))
        if not p < alpha or n < 2:
            return Verdict(p, [])
        freedom = (n - 1) * (k - 1)
        spread = math.sqrt(2 * (n * self.squares - squared_sums) / freedom)
        gap = stdtrit(freedom, 1 - alpha / 2) * spread
        return Verdict(p, np.flatnonzero(self.sums - self.sums.min() > gap).tolist())


def wilcoxon_test(first: ArrayLike, second: ArrayLike, alpha: float) -> Verdict:
    """The two-sided signed-rank test, without the instances on which the two are equal.

    It is exact below 50 instances without ties or zeros, else normal with continuity correction.
    Below alpha, the sign of the differences' pseudomedian names the worse row, 0 or 1.
    """
    differences = np.subtract(first, second, dtype=float)
    n, positive, squares = _signed_ranks(differences)
    if n == 0:
        return Verdict(1.0, [])
    smaller = min(positive, n * (n + 1) / 2 - positive)
    untied = squares == n * (n + 1) * (2 * n + 1) / 6
    if untied and n == len(differences) < EXACT_WILCOXON_BELOW:
        p = min(1.0, 2 * _signed_rank_cdf(n).item(int(smaller)))
    else:
        p = math.erfc(max(n * (n + 1) / 4 - smaller - 0.5, 0.0) / math.sqrt(squares / 2))
    if not p < alpha:
        return Verdict(p, [])
    walsh_sums = np.add.outer(differences, differences)[np.tri(len(differences), dtype=bool)]
    return Verdict(p, [0 if np.median(walsh_sums) > 0 else 1])


@cache
def _signed_rank_cdf(n: int) -> Floats:
    ways = np.zeros(n * (n + 1) // 2 + 1)
    ways[0] = 1.0
    for rank in range(1, n + 1):
        ways[rank:] = ways[rank:] + ways[:-rank]
    return np.asarray(ways.cumsum() * 0.5**n, dtype=float)


@kernel
def _ranks(values: Floats) -> Floats:
    """Ranks from 1, averaged over ties."""
    order, ranks = np.argsort(values), np.empty(len(values))
    start = 0
    for end in range(1, len(values) + 1):
        if end == len(values) or values[order[end]] != values[order[start]]:
            for position in range(start, end):
                ranks[order[position]] = (start + end + 1) / 2
            start = end
    return ranks


@kernel
def _add_ranks(instances: Floats, sums: Floats) -> float:
    squares = 0.0
    for instance in range(len(instances)):
        for candidate, rank in enumerate(_ranks(instances[instance])):
            sums[candidate] += rank
            squares += rank * rank
    return squares


@kernel
def _signed_ranks(differences: Floats) -> tuple[int, float, float]:
    """Of the nonzero differences: their number, the positive ones' rank sum, the squared ranks."""
    nonzero = differences[differences != 0]
    positive = squares = 0.0
    for position, rank in enumerate(_ranks(np.abs(nonzero))):
        positive += rank * (nonzero[position] > 0)
        squares += rank * rank
    return len(nonzero), positive, squares
