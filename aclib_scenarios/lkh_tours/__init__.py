"""The LKH heuristic on Euclidean travelling salesman problems."""

from __future__ import annotations

from pathlib import Path

from aclib_scenarios.lkh_tours.generator import cities, target
from aclib_scenarios.recipe import InstanceSet, Recipe, Scale

RECIPE = Recipe(
    package=__name__,
    solver="lkh",
    generate=cities,
    file_name="cities-{}.tsp",
    specifics=target,
    scales={
        "quick": Scale(
            training=InstanceSet(30, 100, 200),
            intermediate=InstanceSet(20, 250, 350),
            test=InstanceSet(8, 450, 550),
            cutoff=1,
            validation_cutoff=5,
            test_cutoff=20,
            budget=20,
            validation_budget=60,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(100, 120, 250),
            intermediate=InstanceSet(50, 300, 450),
            test=InstanceSet(30, 600, 900),
            cutoff=2,
            validation_cutoff=15,
            test_cutoff=60,
            budget=200,
            validation_budget=400,
            runs=8,
        ),
    },
)


def create(folder: Path, *, size: str, seed: int) -> list[str]:
    """The LKH heuristic on Euclidean travelling salesman problems."""
    return RECIPE.write(folder, size, seed)
