"""The CaDiCaL SAT solver on proofs that a number has no factors."""

from __future__ import annotations

from pathlib import Path

from aclib_scenarios.cadical_primes.generator import factoring
from aclib_scenarios.recipe import InstanceSet, Recipe, Scale

RECIPE = Recipe(
    package=__name__,
    solver="cadical",
    generate=factoring,
    file_name="prime-{}.cnf",
    specifics="UNSAT",
    scales={
        "quick": Scale(
            training=InstanceSet(30, 20, 23),
            intermediate=InstanceSet(20, 25, 27),
            test=InstanceSet(8, 29, 30),
            cutoff=1,
            validation_cutoff=5,
            test_cutoff=20,
            budget=20,
            validation_budget=60,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(100, 21, 24),
            intermediate=InstanceSet(50, 26, 28),
            test=InstanceSet(30, 30, 32),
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
    """The CaDiCaL SAT solver on proofs that a number has no factors."""
    return RECIPE.write(folder, size, seed)
