"""The rule of one iteration's race: new candidates against the elites of the last one.

After Pérez Cáceres, López-Ibáñez, Hoos and Stützle, "An Experimental Study of Adaptive Capping in
irace", LION 2017.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from statistics import median

import numpy as np

from smac_racing.arrays import Floats, Indices
from smac_racing.race.board import Batch, Board, lowest
from smac_racing.race.staged import FriedmanRule

# A newcomer may cost this much more than the median elite at stage 1, and ever less after that.
SLACK = 0.3
CAP_MARGIN_SECONDS = 0.001


class ElitistRule(FriedmanRule):
    """An F-race whose first `elites` candidates stay for at least `required` stages.

    With a runtime objective a newcomer also goes once it has cost more than the median elite,
    and its runs are capped there. The race ends when at most `keep` candidates are left.
    """

    def __init__(self, board: Board, *, elites: int, required: int, keep: int) -> None:
        super().__init__(board)
        self.elites, self.required, self.keep = elites, required, keep

    def batches(self) -> Iterator[Batch]:
        board = self.board
        totals = np.zeros(len(board.costs))
        for column in range(len(board.order)):
            stage = column + 1
            if stage > self.required and len(board.alive) <= self.keep:
                return
            dropped = yield from self._run_stage(column, totals)
            board.drop(dropped)
            leader = board.alive.item(lowest(totals[board.alive]))
            dropped |= self._outranked(stage, leader)
            board.drop(dropped)
            board.close_stage(column, leader, dropped)

    def _run_stage(self, column: int, totals: Floats) -> Generator[Batch, None, dict[int, str]]:
        """Run the elites, then the newcomers, and return those that the elites dominate."""
        board = self.board
        elites, newcomers = np.split(board.alive, [board.alive.searchsorted(self.elites)])
        yield _batch(elites, column, np.full(len(elites), board.cutoff))
        totals[elites] += board.costs[elites, column]
        bound = np.inf
        if board.objective.cappable and len(elites):
            bound = median(totals[elites].tolist()) * (1 + SLACK / math.sqrt(column + 1))
        left = np.maximum(bound - totals[newcomers], 0) + CAP_MARGIN_SECONDS
        yield _batch(newcomers, column, np.minimum(left, board.cutoff))
        totals[newcomers] += board.costs[newcomers, column]
        beaten = (totals[newcomers] > bound) | board.capped[newcomers, column]
        return dict.fromkeys(newcomers[beaten].tolist(), "dominated by the elites")

    def _outranked(self, stage: int, leader: int) -> dict[int, str]:
        alive = self.board.alive
        protected = self.elites if stage < self.required else 0
        if len(alive) == 1 or alive[-1] < protected:
            return {}
        # Ranks ignore how long a timeout is, so they never overrule the mean.
        verdicts = self.judge(stage, leader).items()
        return {each: why for each, why in verdicts if each != leader and each >= protected}


def _batch(candidates: Indices, column: int, caps: Floats) -> Batch:
    return Batch(candidates, np.full(len(candidates), column), caps)
