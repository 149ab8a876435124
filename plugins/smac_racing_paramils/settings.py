"""The options of both ParamILS configurators, with the original's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from smac_racing.configurators.options import Options
from smac_racing.search import Search
from smac_racing.space import Space
from smac_racing_paramils.grid import Grid, describe_grid, grid_values

OPTIONS = (
    "approach",
    "capping",
    "bound_multiplier",
    "max_runs",
    "random_starts",
    "perturbation",
    "restart_probability",
    "grid",
    "grid.",
    "path",
)
DEFAULT_MAX_RUNS = {"focused": 2000, "basic": 100}


@dataclass(frozen=True, kw_only=True)
class Settings:
    approach: str
    capping: str
    bound_multiplier: float
    max_runs: int  # of one configuration
    random_starts: int
    perturbation: int
    restart_probability: float

    @classmethod
    def read(cls, options: Options) -> Settings:
        approach = options.choice("approach", ("focused", "basic"))
        return cls(
            approach=approach,
            capping=options.choice("capping", ("aggressive", "preserving", "none")),
            bound_multiplier=options.number("bound_multiplier", 2, 1, 1000),
            max_runs=options.integer("max_runs", DEFAULT_MAX_RUNS[approach], 1, 100_000),
            random_starts=options.integer("random_starts", 10, 0, 100_000),
            perturbation=options.integer("perturbation", 3, 1, 1000),
            restart_probability=options.number("restart_probability", 0.01, 0, 1),
        )

    def describe(self) -> str:
        capping = {"preserving": "trajectory-preserving", "none": "no"}.get(
            self.capping, self.capping
        )
        return (
            f"{self.approach.capitalize()}ILS with {capping} capping, "
            f"at most {self.max_runs:,} runs a configuration"
        )


def own_options(options: Mapping[str, str]) -> Options:
    return Options(options, "paramils", OPTIONS)


def read_search(search: Search) -> tuple[Grid, Settings]:
    options = own_options(search.options)
    values = grid_values(search.space, options, search.initial)
    return Grid(search.space, values, search.initial), Settings.read(options)


def describe_plan(space: Space, options: Mapping[str, str]) -> list[str]:
    own = own_options(options)
    return [Settings.read(own).describe(), *describe_grid(space, grid_values(space, own))]
