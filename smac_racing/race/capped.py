"""te-cri: a capped race that climbs to the hardest instances within a few stages.

A stage shares one CPU allowance among the survivors, so caps widen as the field narrows. A
candidate falls when it trails the leader by a margin that shrinks to nothing.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from smac_racing.arrays import Flags, Floats
from smac_racing.race.board import Batch, Board, lowest

UNFINISHED = 3.0  # what a run that does not solve its instance scores, in caps
# So many candidates last for so many stages, of which so many are on the hardest instances.
FINALISTS, FEWEST_STAGES, HARD_STAGES = 3, 6, 2
SHORTEST_HORIZON = 10  # the margin closes after half of the instances, but not before so many
LADDER_TOP = 0.9  # a quantile, so that one slow run of the default does not lift every rung
WINDOW = 0.25  # the share of the instances within which the descending order is mixed
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class CappedRule:
    """One te-cri race. Where a cap says nothing about the cost, every run gets the cutoff."""

    allowance = 4.0  # of a stage, in the default's longest runtimes
    margin = 3.0  # in standard deviations of one stage, at alpha 0.1

    def __init__(self, board: Board) -> None:
        self.board = board
        candidates, columns = board.costs.shape
        runtimes, longest = _hardness(board)
        ladder = _ladder(runtimes, self.allowance / 2 / candidates)
        self._queue = deque(ladder + _hardest_first(columns, set(ladder)))
        self._earliest_end = max(len(ladder) + HARD_STAGES, FEWEST_STAGES)
        self._horizon = max(columns / 2, min(columns, SHORTEST_HORIZON))
        self._least_allowance = self.allowance * longest if board.objective.cappable else math.inf
        self._allowance = self._least_allowance
        self._postponed: set[int] = set()
        self._scores = np.zeros((columns, candidates))  # a row for each stage that gave evidence
        self._totals = np.zeros(candidates)
        self._scored = 0
        self._variance_sum = 0.0
        self._freedom = 0

    def batches(self) -> Iterator[Batch]:
        board = self.board
        failure = board.objective.failure(board.cutoff)
        while self._queue and len(board.alive) > 1:
            column, alive = self._queue.popleft(), board.alive
            cap = self._cap(len(alive))
            yield Batch(alive, np.full(len(alive), column), np.full(len(alive), cap))
            costs, capped = board.costs[alive, column], board.capped[alive, column]
            solved = ~capped & (costs != failure)
            if solved.any():
                self._score(costs, solved, cap)
                self._allowance = max(self._allowance / 2, self._least_allowance)
            elif capped.any():
                self._allowance *= 2
                if not (self._scored and column in self._postponed):
                    self._postponed.add(column)
                    self._queue.append(column)
                    continue
            self._close_stage(column)

    def upcoming(self, limit: int) -> Batch:
        """Each survivor's runs for as long as it is expected to last, nearest stage first."""
        alive, lasts = self.board.alive, self._stages_left()
        ahead = np.arange(1, min(len(self._queue), limit) + 1)
        expected = ahead[:, None] < lasts
        steps, rows = np.nonzero(ahead[:, None] < lasts + 1)  # slots to spare go one stage further
        likeliest = np.lexsort((-lasts[rows], steps, ~expected[steps, rows]))[:limit]
        steps, rows = steps[likeliest], rows[likeliest]
        field = np.maximum(expected.sum(axis=1), 2)
        # Twice the expected cap: a run that ends sooner costs nothing more, a repeated run does.
        caps = np.minimum(2 * self._allowance / field, self.board.cutoff)
        return Batch.of(alive[rows], np.array(self._queue, dtype=np.intp)[steps], caps[steps])

    @property
    def _capping(self) -> bool:
        return self._least_allowance < math.inf

    def _cap(self, survivors: int) -> float:
        return min(self._allowance / survivors, self.board.cutoff)

    def _score(self, costs: Floats, solved: Flags, cap: float) -> None:
        if self._capping:
            failure = self.board.objective.failure(self.board.cutoff)
            costs = np.where(solved, costs, min(UNFINISHED * cap, failure)) / cap
        self._scores[self._scored, self.board.alive] = costs
        self._totals += self._scores[self._scored]
        self._scored += 1
        self._variance_sum += float(costs.var(ddof=1))
        self._freedom += len(costs) - 1

    def _deviation(self) -> float:
        """How much scores differ within one stage, rounded up while there are few of them."""
        variance, freedom = self._variance_sum / self._scored, self._freedom
        if not self._capping:
            # Uncapped costs are unbounded: one crash of a fallen candidate would drown the rest.
            scores = self._scores[: self._scored, self.board.alive]
            variance, freedom = scores.var(axis=1, ddof=1).mean(), scores.size - len(scores)
        return math.sqrt(variance) * (1 + 2 / freedom)

    def _standings(self) -> tuple[Floats, float]:
        """How far each survivor trails, and how far it may, both in standard deviations."""
        board = self.board
        totals = self._totals[board.alive]
        gaps = (totals - totals.min()) / (self._deviation() or 1.0)
        # A rounding error must not put the leader behind.
        gaps[lowest(totals)] = 0.0
        left = max(0.0, 1 - self._scored / self._horizon)
        return gaps, self.margin * -math.log10(board.alpha) * left

    def _close_stage(self, column: int) -> None:
        board = self.board
        leader = board.alive.item(lowest(self._totals[board.alive]))
        dropped = {}
        if self._scored > 1 and self._queue:
            gaps, allowed = self._standings()
            if self._scored < self._earliest_end:
                allowed = max(allowed, np.sort(gaps)[:FINALISTS].item(-1))
            dropped = {
                board.alive.item(row): f"{gaps[row]:.1f} deviations behind"
                for row in np.flatnonzero(gaps > allowed).tolist()
            }
        board.drop(dropped)
        board.close_stage(column, leader, dropped)

    def _stages_left(self) -> Floats:
        """How many more stages each survivor is expected to run, the pending one included."""
        if not self._scored:
            return np.full(len(self.board.alive), 2.0)
        gaps, allowed = self._standings()
        # A gap grows by its trend so far, or by chance, as the square root of the stages.
        room = np.maximum(allowed - gaps, 0.0)
        lasts = 1 + np.minimum(room * self._scored / np.maximum(gaps, 1e-9), room**2 / 2)
        lasts[gaps.argmin()] = np.partition(lasts, -2)[-2]
        finalists = gaps.argsort()[:FINALISTS]
        lasts[finalists] = np.maximum(lasts[finalists], self._earliest_end - self._scored)
        return np.asarray(lasts, dtype=float)


def _hardness(board: Board) -> tuple[Floats, float]:
    """The default's runtimes, or stand-ins for them, and its longest."""
    runtimes = np.clip(board.difficulty, 0.0, board.cutoff)
    finite = runtimes[np.isfinite(runtimes)]
    if len(finite) and finite[-1] > finite[0]:
        return np.fmin(runtimes, finite[-1]), finite.item(-1)
    # Without runtimes that differ, the caller's order is all that is known.
    return np.arange(1.0, len(runtimes) + 1), board.cutoff


def _ladder(runtimes: Floats, share: float) -> list[int]:
    """The hardest unused instance within each doubling of `share`, or else the easiest one."""
    unused, rungs = list(range(len(runtimes))), []
    while share < 1 and unused:
        top = runtimes[int(LADDER_TOP * (len(runtimes) - 1))]
        within = int(np.searchsorted(runtimes[unused], share * top, "right"))
        rungs.append(unused.pop(max(within - 1, 0)))
        share *= 2
    return rungs


def _hardest_first(columns: int, used: set[int]) -> list[int]:
    """Mixed a little, because the very hardest are often of one family."""
    position = np.arange(columns)
    mixed = (position * GOLDEN_RATIO + 0.5) % 1 * WINDOW - position / max(columns, 1)
    return [column for column in mixed.argsort().tolist() if column not in used]
