"""The pairs of solver and instance family that are recorded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np

from aclib_scenarios.cadical_primes.generator import factoring
from aclib_scenarios.clingo_domination import dominating_set
from aclib_scenarios.cplex_corridors.generator import corridor
from aclib_scenarios.highs_auctions import auction
from aclib_scenarios.lingeling_random.generator import random_formula
from aclib_scenarios.lkh_tours.generator import cities, target

INSTANCES = 100


@dataclass(frozen=True)
class Wrapper:
    """A Python solver behind a module whose `main` answers a classic AClib call."""

    module: str
    distribution: str
    imports: str  # what is loaded once, before any run


@dataclass(frozen=True)
class SatProgram:
    """A program that takes `--name=value` and follows the SAT competition's conventions."""

    words: tuple[str, ...]
    work_pattern: str  # its first group is the run's deterministic work


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    solver: Wrapper | SatProgram
    pcs: tuple[str, str]  # a package and a file in it, read only when a recording starts
    generate: Callable[[Random, int], str]
    sizes: tuple[int, ...]
    suffix: str
    specifics: Callable[[str], str] | None = None  # from an instance's text
    set_aside: bool = False  # for final figures only, so that no method is fitted to it

    def text(self, index: int) -> str:
        return self.generate(Random(f"{self.name} {index}"), self.sizes[index])


def _sizes(spacing: Callable[..., np.ndarray], smallest: float, largest: float) -> tuple[int, ...]:
    return tuple(round(size) for size in spacing(smallest, largest, INSTANCES))


_FAMILIES = (
    Family(
        name="clingo-domination",
        solver=Wrapper("aclib_scenarios.clingo_domination.wrapper", "clingo", "clingo"),
        pcs=("aclib_scenarios.clingo_domination", "params.pcs"),
        generate=dominating_set,
        sizes=_sizes(np.linspace, 37, 58),
        suffix=".lp",
    ),
    Family(
        name="cplex-corridors",
        solver=Wrapper("smac_racing_solvers.wrappers.cplex", "cplex", "cplex"),
        pcs=("smac_racing_solvers", "spaces/cplex.pcs"),
        generate=corridor,
        sizes=_sizes(np.linspace, 32, 70),
        suffix=".lp",
    ),
    Family(
        name="lkh-tours",
        solver=Wrapper("smac_racing_solvers.wrappers.lkh", "elkai", "elkai._elkai"),
        pcs=("smac_racing_solvers", "spaces/lkh.pcs"),
        generate=cities,
        sizes=_sizes(np.geomspace, 80, 700),
        suffix=".tsp",
        specifics=target,
    ),
    Family(
        name="lingeling-random",
        solver=SatProgram(("lingeling",), r"^c +(\d+) propagations,"),
        pcs=("smac_racing_solvers", "spaces/lingeling.pcs"),
        generate=random_formula,
        sizes=_sizes(np.linspace, 110, 260),
        suffix=".cnf",
    ),
    Family(
        name="cadical-primes",
        solver=SatProgram(("cadical", "--stats"), r"^c ticks: +(\d+)"),
        pcs=("smac_racing_solvers", "spaces/cadical.pcs"),
        generate=factoring,
        sizes=_sizes(np.linspace, 15.6, 29.4),
        suffix=".cnf",
        set_aside=True,
    ),
    Family(
        name="highs-auctions",
        solver=Wrapper("aclib_scenarios.highs_auctions.wrapper", "highspy", "highspy._core"),
        pcs=("aclib_scenarios.highs_auctions", "params.pcs"),
        generate=auction,
        sizes=_sizes(np.geomspace, 48, 200),
        suffix=".lp",
        set_aside=True,
    ),
)
FAMILIES = {family.name: family for family in _FAMILIES}
