"""The one race loop: it asks for batches of runs and is told their costs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from smac_racing.arrays import Floats
from smac_racing.errors import InputError
from smac_racing.objective import NEARLY, Cost, Objective
from smac_racing.race.board import Batch, Board, Stage
from smac_racing.race.protocols import Validation
from smac_racing.settings import check_setting

__all__ = ["BUDGET", "LAST_INSTANCE", "ONE_SURVIVOR", "Batch", "Race", "Stage"]

ONE_SURVIVOR = "one survivor"
LAST_INSTANCE = "last instance"
BUDGET = "budget"


class Race:
    """A race of `candidates` over instances, where `difficulty` is the default's runtime on each.

    Equal difficulties keep their order. Call `ask` and `tell` in turn until `ask` returns None.
    Runs are charged to `budget_seconds`. The race never exceeds it.
    """

    def __init__(
        self,
        validation: Validation,
        candidates: int,
        difficulty: Sequence[float] | Floats,
        *,
        cutoff: float,
        objective: Objective = Objective(),  # noqa: B008 (frozen)
        seed: int = 0,
        alpha: float | None = None,
        budget_seconds: float | None = None,
    ) -> None:
        if candidates < 1:
            raise InputError("a race needs at least one candidate")
        if not cutoff > 0:
            raise InputError(f"the cutoff must be positive, not {cutoff}")
        check_setting("alpha", alpha)
        check_setting("validation_budget", budget_seconds)
        runtimes = np.asarray(difficulty, dtype=float)
        order = runtimes.argsort(kind="stable")
        self.board = Board(
            costs=np.full((candidates, len(order)), np.nan),
            capped=np.zeros((candidates, len(order)), dtype=bool),
            difficulty=runtimes[order],
            order=order,
            alive=np.arange(candidates),
            cutoff=float(cutoff),
            objective=objective,
            alpha=validation.alpha if alpha is None else alpha,
            seed=seed,
        )
        self.budget_seconds = math.inf if budget_seconds is None else budget_seconds
        self.spent_seconds = 0.0
        self._runs = 0
        self.stopped = ""  # why, once the race is over
        self._rule = validation.rule(self.board)
        self._batches = self._rule.batches() if candidates > 1 else iter(())
        self._pending: Batch | None = None
        self._deferred: Batch | None = None  # the rest of a batch that might overrun the budget
        self._shortened = False  # the budget, not the rule, set the pending run's cap

    @property
    def stages(self) -> list[Stage]:
        return self.board.stages

    @property
    def winner(self) -> int:
        """The leader over the complete stages; the first candidate before there is one."""
        return self.stages[-1].leader if self.stages else 0

    @property
    def eliminated(self) -> dict[int, int]:
        """The stage at which each dropped candidate fell."""
        return {candidate: stage.number for stage in self.stages for candidate in stage.dropped}

    def ask(self) -> Batch | None:
        """The runs needed next: the same ones until `tell`, and None once the race is over."""
        if self._pending is None and not self.stopped:
            self._advance()
        return None if self._pending is None else self._for_caller(self._pending)

    def tell(self, costs: ArrayLike, capped: ArrayLike, seconds: ArrayLike) -> None:
        """Give the pending batch's costs in its order, and the `seconds` that each is charged."""
        batch = self._pending
        if batch is None:
            raise RuntimeError("no batch is pending: call ask() before tell()")
        values = np.asarray(costs, dtype=float)
        if values.shape != batch.caps.shape or not math.isfinite(sum(values.tolist())):
            raise ValueError(f"expected {len(batch)} finite costs, not {values}")
        self._pending, self._runs = None, self._runs + len(batch)
        self.spent_seconds += sum(np.asarray(seconds).tolist())
        if self._shortened and (np.any(capped) or self._ran_out(batch, seconds)):
            self.stopped = BUDGET
            return
        self.board.costs[batch.candidates, batch.instances] = values
        self.board.capped[batch.candidates, batch.instances] = capped
        self._advance()

    def tell_costs(self, costs: Sequence[Cost]) -> None:
        self.tell(*zip(*((cost.value, cost.capped, cost.charge) for cost in costs), strict=True))

    def upcoming(self, limit: int) -> Batch:
        """Up to `limit` runs likely to follow the pending batch, likeliest first."""
        if self._pending is None or limit < 1:
            return Batch.of()
        batch = (self._deferred or Batch.of()) + self._rule.upcoming(limit)
        batch = self._for_caller(batch[:limit])
        if self.board.objective.cappable:
            batch.caps = np.minimum(batch.caps, self.budget_seconds - self.spent_seconds)
        return batch

    def _for_caller(self, batch: Batch) -> Batch:
        return Batch(batch.candidates, self.board.order[batch.instances], batch.caps)

    def _advance(self) -> None:
        batch = self._deferred or next(filter(len, self._batches), None)
        if batch is None:
            self.stopped = ONE_SURVIVOR if len(self.board.alive) == 1 else LAST_INSTANCE
        elif self.spent_seconds + self._least_charge() >= self.budget_seconds:
            self.stopped = BUDGET
        elif self.budget_seconds == math.inf:
            self._pending = batch
        else:
            self._afford(batch)

    def _ran_out(self, batch: Batch, seconds: ArrayLike) -> bool:
        """A run that cannot be capped says nothing if the budget's end came near."""
        near = np.asarray(seconds).sum() >= NEARLY * batch.caps[0]
        return bool(near) and not self.board.objective.cappable

    def _least_charge(self) -> float:
        """A run that cannot be capped is expected to take as long as the others."""
        objective = self.board.objective
        return objective.startup if objective.cappable else self.spent_seconds / max(1, self._runs)

    def _afford(self, batch: Batch) -> None:
        """Ask for as many runs as the budget covers even if each takes its whole cap."""
        left, startup = (
            self.budget_seconds - self.spent_seconds,
            self.board.objective.startup,
        )
        covered = int(np.searchsorted((batch.caps + startup).cumsum(), left, side="right"))
        self._pending, self._deferred = batch[: max(covered, 1)], batch[max(covered, 1) :]
        self._shortened = covered == 0
        if self._shortened:
            self._pending.caps = np.array([left - startup])
