"""The SCIP MIP solver on weighted set covering."""

from __future__ import annotations

from pathlib import Path
from random import Random

from aclib_scenarios.binary_programs import lp_text
from aclib_scenarios.recipe import InstanceSet, Recipe, Scale


def set_covering(rng: Random, sets: int) -> str:
    """Cover three times as many elements as there are sets. Each element lies in 3 to 8 sets."""
    rows = [sorted(rng.sample(range(sets), rng.randint(3, 8))) for _ in range(3 * sets)]
    return lp_text([rng.randint(50, 100) for _ in range(sets)], rows, ">=")


RECIPE = Recipe(
    package=__name__,
    solver="pyscipopt",
    install="pip install pyscipopt",
    generate=set_covering,
    file_name="covering-{}.lp",
    scales={
        "quick": Scale(
            training=InstanceSet(30, 35, 50),
            intermediate=InstanceSet(20, 58, 72),
            test=InstanceSet(8, 80, 88),
            cutoff=1,
            validation_cutoff=5,
            test_cutoff=20,
            budget=20,
            validation_budget=50,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(100, 35, 55),
            intermediate=InstanceSet(50, 65, 90),
            test=InstanceSet(30, 100, 115),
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
    """The SCIP MIP solver on weighted set covering."""
    return RECIPE.write(folder, size, seed)
