"""The Lingeling SAT solver on random 3-SAT."""

from __future__ import annotations

from pathlib import Path

from aclib_scenarios.lingeling_random.generator import random_formula
from aclib_scenarios.recipe import InstanceSet, Recipe, Scale

RECIPE = Recipe(
    package=__name__,
    solver="lingeling",
    generate=random_formula,
    file_name="random-{}.cnf",
    scales={
        "quick": Scale(
            training=InstanceSet(30, 150, 180),
            intermediate=InstanceSet(20, 200, 220),
            test=InstanceSet(8, 245, 255),
            cutoff=1,
            validation_cutoff=5,
            test_cutoff=20,
            budget=20,
            validation_budget=60,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(100, 160, 190),
            intermediate=InstanceSet(50, 210, 235),
            test=InstanceSet(30, 260, 280),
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
    """The Lingeling SAT solver on random 3-SAT."""
    return RECIPE.write(folder, size, seed)
