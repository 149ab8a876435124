"""Ablation (Fawcett and Hoos, Journal of Heuristics 2016): from one configuration to another,
always by the change that helps most. What judges the changes is the caller's affair.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from smac_racing.arrays import Flags, Floats
from smac_racing.runs import Config
from smac_racing.space import Space
from smac_racing.space.expression import names_in

MOST_OF_THE_GAIN = 0.9


class Move(NamedTuple):
    """A legal configuration on the way."""

    switched: Flags  # the parameters that have the target's value
    vector: Floats


Judge = Callable[[Sequence[Move]], tuple[Move, float] | None]
"""Returns the best of some moves and its cost, or None to end the path."""


@dataclass(frozen=True)
class Step:
    changes: dict[str, tuple[Any, Any]]  # from and to; from None if it was inactive
    cost: float
    gain: float | None  # the share of the target's gain reached so far; None if it has none
    from_none: list[str] = field(default_factory=list)  # those whose old value is the choice None

    def describe(self) -> str:
        return ", ".join(
            f"{name}: {'inactive' if old is None and name not in self.from_none else old} to {new}"
            for name, (old, new) in self.changes.items()
        )


@dataclass(frozen=True, kw_only=True)
class Ablation:
    source_cost: float
    target_cost: float
    steps: list[Step] = field(default_factory=list)
    enough: int | None = None  # the fewest steps that keep most of the gain
    essential: dict[str, Any] | None = None  # what those steps set

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Ablation:
        return replace(cls(**content), steps=[Step(**step) for step in content["steps"]])

    @property
    def conclusion(self) -> str:
        if not self.target_cost < self.source_cost:
            return "The end of the path is no better than its start, so there is no gain to keep."
        if self.enough is None or self.essential is None:
            return f"The path was cut short before it had {MOST_OF_THE_GAIN:.0%} of the gain."
        count, gain = len(self.essential), self.steps[self.enough - 1].gain
        changes = ", ".join(f"{name} = {value}" for name, value in self.essential.items())
        task = "One change keeps" if count == 1 else f"{count} changes keep"
        return f"{task} {gain:.0%} of the gain: {changes}."


class Route:
    """The configurations between a source and a target.

    A parameter that a change activates takes the target's value in the same step, and
    parameters that a forbidden clause ties together change together.
    """

    def __init__(self, space: Space, source: Config, target: Config) -> None:
        self._space, self.source, self.target = space, source, target
        defaults = {parameter.name: parameter.default for parameter in space.parameters}
        self._old, self._new = {**defaults, **target, **source}, {**defaults, **source, **target}
        self._from, self._to = space.encode(self._old), space.encode(self._new)
        self.differing = self._from != self._to
        self.start, self.end = self._move(np.zeros_like(self.differing)), self._move(self.differing)

    def config(self, move: Move) -> Config:
        entries = zip(self._space.names, move.switched.tolist(), move.vector.tolist(), strict=True)
        return {
            name: (self._new if switched else self._old)[name]
            for name, switched, entry in entries
            if not math.isnan(entry)
        }

    def ablate(
        self,
        judge: Judge,
        source_cost: float,
        target_cost: float,
        *,
        log: bool,
        whole: bool = True,
    ) -> Ablation:
        """With `log`, gains are ratios. Unless `whole`, it ends once most of the gain is kept."""
        steps: list[Step] = []
        enough, essential, before = None, None, self.source
        for move, cost in self._path(judge):
            config = self.config(move)
            changes = {name: (before.get(name), new) for name, new in _changed(before, config)}
            gain = _share(source_cost, cost, target_cost, log)
            from_none = [name for name in changes if before.get(name, "inactive") is None]
            steps.append(Step(changes, cost, gain, from_none))
            before = config
            if enough is None and gain is not None and gain >= MOST_OF_THE_GAIN:
                enough = len(steps)
                essential = {n: config[n] for step in steps for n in step.changes if n in config}
                if not whole:
                    break
        return Ablation(
            source_cost=source_cost,
            target_cost=target_cost,
            steps=steps,
            enough=enough,
            essential=essential,
        )

    def _path(self, judge: Judge) -> Iterator[tuple[Move, float]]:
        here = self.start
        while (moves := self._moves(here)) and (best := judge(moves)):
            yield best
            here = best[0]

    def _moves(self, here: Move) -> list[Move]:
        if np.array_equal(here.vector, self.end.vector, equal_nan=True):
            return []
        columns = np.flatnonzero(self.differing & ~here.switched & ~np.isnan(here.vector))
        switches = here.switched | (columns[:, None] == np.arange(len(here.switched)))
        vectors = self._vectors(switches)
        found = (
            Move(switched, vector) if fine else self._legal(switched)
            for switched, vector, fine in zip(
                switches, vectors, self._space.allowed(vectors), strict=True
            )
        )
        moves = {move.switched.tobytes(): move for move in found if move}
        return list(moves.values()) or [self.end]

    def _legal(self, switched: Flags) -> Move | None:
        space = self._space
        while not space.allowed((move := self._move(switched)).vector)[0]:
            clause = space.clauses[int(space.violations(move.vector[None])[:, 0].argmax())]
            tied = np.isin(space.names, list(names_in(clause))) & self.differing & ~switched
            if not tied.any():
                return None
            switched = switched | tied
        return move

    def _move(self, switched: Flags) -> Move:
        return Move(switched, self._vectors(switched[None])[0])

    def _vectors(self, switches: Flags) -> Floats:
        vectors = np.where(switches, self._to, self._from)
        self._space.deactivate(vectors)
        return vectors


def _changed(old: Config, new: Config) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in new.items() if name not in old or old[name] != value)


def _share(source: float, cost: float, target: float, log: bool) -> float | None:
    if not target < source:
        return None
    if log and min(cost, target) > 0:
        return math.log(source / cost) / math.log(source / target)
    return (source - cost) / (source - target)
