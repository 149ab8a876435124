"""BasicILS and FocusedILS: iterated local search over the grid."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from smac_racing.search import Search
from smac_racing.space import Space
from smac_racing_paramils.comparison import Judge, Record
from smac_racing_paramils.grid import Grid, Point
from smac_racing_paramils.settings import Settings, describe_plan, read_search

# Iterations in a row that learn nothing: first we restart each time, then the grid is used up.
IDLE_BEFORE_RESTART = 20
IDLE_LIMIT = 200


class ParamILS:
    """FocusedILS or BasicILS: iterated local search on a grid, with adaptive capping."""

    def prepare(self, space: Space, options: Mapping[str, str]) -> list[str]:
        return describe_plan(space, options)

    def __call__(self, search: Search, /) -> None:
        LocalSearch(search, *read_search(search)).run()


paramils = ParamILS()


class LocalSearch:
    def __init__(self, search: Search, grid: Grid, settings: Settings) -> None:
        self.grid, self.settings = grid, settings
        self.rng = np.random.default_rng([search.seed, 1])
        self.judge = Judge(search, grid, settings)
        self.records = {grid.start: self.judge.incumbent}

    def record(self, point: Point) -> Record:
        if point not in self.records:
            self.records[point] = Record(point)
        return self.records[point]

    def run(self) -> None:
        optimum = self.descend(self.best_start())
        idle = 0
        while idle < IDLE_LIMIT:
            promotions = self.judge.promotions
            perturbed = self.grid.walk(optimum, self.settings.perturbation, self.rng)
            found = self.descend(self.visit(perturbed))
            if self.judge.dominates(self.record(found), self.record(optimum)):
                optimum = found
            if self.rng.random() < self.settings.restart_probability or idle > IDLE_BEFORE_RESTART:
                optimum = self.visit(self.grid.random(self.rng))
            idle = idle + 1 if self.judge.promotions == promotions else 0

    def visit(self, point: Point) -> Point:
        self.judge.promote(self.record(point))
        return point

    def best_start(self) -> Point:
        best = self.visit(self.grid.start)
        for _ in range(self.settings.random_starts):
            point = self.grid.random(self.rng)
            if point != best and self.judge.better(self.record(point), self.record(best)):
                best = point
        self.judge.bonus = 0
        return best

    def descend(self, point: Point) -> Point:
        """Move to the first neighbour that is no worse, until there is none."""
        tried = {point}
        while (step := self.first_improvement(point, tried)) is not None:
            point = step
            self.judge.reward(self.record(point))
        self.judge.reward(self.record(point))
        self.judge.dominates(self.record(point), self.judge.incumbent)
        return point

    def first_improvement(self, point: Point, tried: set[Point]) -> Point | None:
        for neighbour in self.grid.neighbours(point, self.rng):
            if neighbour not in tried:
                tried.add(neighbour)
                if self.judge.better(self.record(neighbour), self.record(point)):
                    return neighbour
        return None
