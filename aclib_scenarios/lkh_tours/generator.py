"""Euclidean travelling salesman problems in TSPLIB's format."""

from __future__ import annotations

from importlib import import_module
from random import Random

from smac_racing_solvers.wrappers.lkh import solve, tour_length

SIDE = 100_000


def cities(rng: Random, count: int) -> str:
    """Some cities lie in towns and the others anywhere, as in the DIMACS challenge's two kinds."""
    towns = [(rng.uniform(0, SIDE), rng.uniform(0, SIDE)) for _ in range(max(2, count // 40))]
    urban, spread = rng.uniform(0, 0.6), SIDE / count**0.5
    lines = ["TYPE : TSP", f"DIMENSION : {count}", "EDGE_WEIGHT_TYPE : EUC_2D"]
    lines.append("NODE_COORD_SECTION")
    for city in range(1, count + 1):
        if rng.random() < urban:
            x, y = (rng.gauss(centre, spread) for centre in rng.choice(towns))
        else:
            x, y = rng.uniform(0, SIDE), rng.uniform(0, SIDE)
        lines.append(f"{city} {round(x)} {round(y)}")
    return "\n".join([*lines, "EOF", ""])


def target(problem: str) -> str:
    """The length to reach: the best of two full runs of LKH, which is seldom above the optimum."""
    tour = solve(import_module("elkai._elkai"), problem, {"RUNS": 2})
    return f"target={tour_length(problem, tour)}"
