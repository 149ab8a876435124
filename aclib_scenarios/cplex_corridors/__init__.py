"""The CPLEX MIP solver on wildlife corridors."""

from __future__ import annotations

from pathlib import Path

from aclib_scenarios.cplex_corridors.generator import corridor
from aclib_scenarios.recipe import InstanceSet, Recipe, Scale

RECIPE = Recipe(
    package=__name__,
    solver="cplex",
    generate=corridor,
    file_name="corridor-{}.lp",
    scales={
        "quick": Scale(
            training=InstanceSet(30, 34, 44),
            intermediate=InstanceSet(20, 48, 56),
            test=InstanceSet(8, 62, 68),
            cutoff=1,
            validation_cutoff=5,
            test_cutoff=20,
            budget=20,
            validation_budget=60,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(100, 36, 48),
            intermediate=InstanceSet(50, 52, 62),
            test=InstanceSet(30, 68, 80),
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
    """The CPLEX MIP solver on wildlife corridors."""
    return RECIPE.write(folder, size, seed)
