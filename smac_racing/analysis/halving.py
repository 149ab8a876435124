"""The race of an ablation step: successive halving (Karnin, Koren and Somekh, ICML 2013).

Most changes do nothing, and no test tells equals apart, so the field is halved on schedule. A
change may matter on hard instances alone, so every stretch of the race spans all difficulties.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from smac_racing.arrays import Floats, Indices
from smac_racing.race.board import Batch, Board, lowest
from smac_racing.race.capped import GOLDEN_RATIO
from smac_racing.race.protocols import Validation

FIRST_CUT, EARLIEST_CUT = 0.07, 4  # a share of the instances, and a stage; then at each doubling
FIRST_TEST, CLEARLY_BEHIND = 8, 3.0  # a stage, and a paired t statistic
SLACK = 2.0  # a cap, in the instance's difficulty; and what a capped run scores, in caps
LEAST_DIFFICULTY = 0.05  # as a share of the mean


class HalvingRule:
    """Difficulty is the runtime of the configuration that the candidates are changes to."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self._order = ((np.arange(len(board.order)) * GOLDEN_RATIO + 0.5) % 1).argsort()
        self._scores = np.zeros(board.costs.shape)  # a column per stage
        self._next_cut = max(EARLIEST_CUT, FIRST_CUT * len(board.order))
        self._slack = SLACK if board.objective.cappable else math.inf
        self._difficulty = np.maximum(board.difficulty, LEAST_DIFFICULTY * board.difficulty.mean())

    def batches(self) -> Iterator[Batch]:
        board = self.board
        failure = board.objective.failure(board.cutoff)
        for stage, column in enumerate(self._order.tolist(), 1):
            if len(alive := board.alive) == 1:
                return
            yield Batch.of(alive, column, self._caps(np.array([column])))
            costs, capped = board.costs[alive, column], board.capped[alive, column]
            self._scores[alive, stage - 1] = np.where(
                capped, np.minimum(SLACK * costs, failure), costs
            )
            if capped.all():
                self._slack *= 2
            scores = self._scores[alive, :stage]
            leader = lowest(scores.sum(axis=1))
            dropped = {alive.item(row): why for row, why in self._losers(scores, leader).items()}
            board.drop(dropped)
            board.close_stage(column, alive.item(leader), dropped)

    def upcoming(self, limit: int) -> Batch:
        alive = self.board.alive
        columns = self._order[len(self.board.stages) + 1 :][: math.ceil(limit / len(alive))]
        return Batch.of(alive, columns[:, None], self._caps(columns)[:, None])[:limit]

    def _caps(self, columns: Indices) -> Floats:
        return np.asarray(np.fmin(self._slack * self._difficulty[columns], self.board.cutoff))

    def _losers(self, scores: Floats, leader: int) -> dict[int, str]:
        field, stage = scores.shape
        losers: dict[int, str] = {}
        if stage >= self._next_cut:
            self._next_cut *= 2
            worse = scores.sum(axis=1).argsort(kind="stable")[max(2, math.ceil(field / 2)) :]
            losers |= dict.fromkeys(worse.tolist(), "in the worse half")
        if stage >= FIRST_TEST:
            lags = scores - scores[leader]
            behind = lags.mean(axis=1) > CLEARLY_BEHIND * lags.std(axis=1, ddof=1) / stage**0.5
            losers |= dict.fromkeys(np.flatnonzero(behind).tolist(), "clearly behind")
        losers.pop(leader, None)
        return losers


HALVING = Validation(name="halving", rule=HalvingRule)
