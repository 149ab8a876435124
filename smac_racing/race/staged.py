"""The paper's races: every survivor runs on one instance a stage, easiest first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from smac_racing.arrays import Floats, Indices
from smac_racing.race.board import Batch, Board, lowest

FIRST_FRIEDMAN_STAGE = 5


class StagedRule:
    """Drops nobody. A subclass makes a race of it by overriding `judge`."""

    def __init__(self, board: Board) -> None:
        self.board = board

    def judge(self, stage: int, leader: int) -> Mapping[int, str]:
        """Name the candidates to drop, each with a reason, leaving at least one.

        The evidence is `self.board.costs[self.board.alive, :stage]`.
        """
        return {}

    def batches(self) -> Iterator[Batch]:
        board = self.board
        candidates, columns = board.costs.shape
        totals, caps = np.zeros(candidates), np.full(candidates, board.cutoff)
        zeros = np.zeros(candidates, dtype=np.intp)
        for column in range(columns):
            alive = board.alive
            if len(alive) == 1:
                return
            yield Batch(alive, zeros[: len(alive)] + column, caps[: len(alive)])
            totals += board.costs[:, column]
            leader = alive.item(lowest(totals[alive]))
            dropped = self.judge(column + 1, leader)
            board.drop(dropped)
            if leader in dropped:
                leader = board.alive.item(lowest(totals[board.alive]))
            board.close_stage(column, leader, dropped)

    def upcoming(self, limit: int) -> Batch:
        board = self.board
        done = len(board.stages)
        likeliest = board.alive[board.costs[board.alive, :done].sum(axis=1).argsort(kind="stable")]
        columns = np.arange(done + 1, len(board.order))[: -(-limit // len(likeliest))]
        return Batch.of(likeliest, columns[:, None], board.cutoff)[:limit]


class PermutationRule(StagedRule):
    """te-pri: drop a challenger whose p against the leader is at most alpha / (survivors - 1)."""

    def judge(self, stage: int, leader: int) -> Mapping[int, str]:
        alive = self.board.alive
        level = self.board.alpha / (len(alive) - 1) * (1 + 1e-12)
        if 0.5**stage > level:
            return {}
        p_values = self.p_values(alive, leader, stage, level).tolist()
        return {
            candidate: f"p = {p:.2g}"
            for candidate, p in zip(alive.tolist(), p_values, strict=True)
            if p <= level
        }

    def p_values(self, candidates: Indices, leader: int, stage: int, level: float) -> Floats:
        """Each candidate's p against the leader, exact where it is at most `level`."""
        from smac_racing.race.permutation import permutation_test

        costs = self.board.costs[:, :stage]
        return permutation_test(costs[candidates], costs[leader], seed=self.board.seed, level=level)


class FriedmanRule(StagedRule):
    """te-fri: Friedman's test with Conover's post-test, or Wilcoxon's at two survivors."""

    def __init__(self, board: Board) -> None:
        from smac_racing.race import friedman

        super().__init__(board)
        self._tests = friedman
        self._ranks = friedman.RankSums(len(board.alive))

    def judge(self, stage: int, leader: int) -> Mapping[int, str]:
        if stage < FIRST_FRIEDMAN_STAGE:
            return {}
        alive, costs, alpha = self.board.alive, self.board.costs, self.board.alpha
        if len(alive) == 2:
            p, worse = self._tests.wilcoxon_test(
                costs[alive[0], :stage], costs[alive[1], :stage], alpha
            )
        else:
            if len(self._ranks.sums) != len(alive):
                self._ranks = self._tests.RankSums(len(alive))
            self._ranks.add(costs[:, self._ranks.instances : stage][alive])
            p, worse = self._ranks.test(alpha)
        return {alive.item(row): f"p = {p:.2g}" for row in worse}
