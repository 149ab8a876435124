"""MiniSat on the ordering principle, called through a command template."""

from __future__ import annotations

from itertools import combinations, permutations
from pathlib import Path
from random import Random

from aclib_scenarios.cnf import cnf_text
from aclib_scenarios.recipe import InstanceSet, Recipe, Scale


def ordering_principle(rng: Random, elements: int) -> str:
    """A shuffled CNF that asks for a finite partial order with no minimum. It is unsatisfiable."""
    members = range(elements)
    pairs = list(permutations(members, 2))
    variables = rng.sample(range(1, len(pairs) + 1), len(pairs))
    below = {pair: rng.choice((-1, 1)) * name for pair, name in zip(pairs, variables, strict=True)}
    clauses = [[-below[a, b], -below[b, a]] for a, b in combinations(members, 2)]
    clauses += [[-below[a, b], -below[b, c], below[a, c]] for a, b, c in permutations(members, 3)]
    clauses += [[below[a, b] for a in members if a != b] for b in members]
    rng.shuffle(clauses)
    return cnf_text(len(pairs), clauses)


RECIPE = Recipe(
    package=__name__,
    solver="minisat",
    install="sudo apt install minisat",
    generate=ordering_principle,
    file_name="ordering-{}.cnf",
    specifics="UNSAT",
    scales={
        "quick": Scale(
            training=InstanceSet(60, 14, 16),
            intermediate=InstanceSet(20, 17, 18),
            test=InstanceSet(8, 19, 20),
            cutoff=1,
            validation_cutoff=4,
            test_cutoff=10,
            budget=12,
            validation_budget=30,
            runs=2,
        ),
        "full": Scale(
            training=InstanceSet(200, 14, 16),
            intermediate=InstanceSet(50, 17, 19),
            test=InstanceSet(30, 24, 32),
            cutoff=2,
            validation_cutoff=10,
            test_cutoff=30,
            budget=60,
            validation_budget=120,
            runs=8,
        ),
    },
)


def create(folder: Path, *, size: str, seed: int) -> list[str]:
    """The MiniSat SAT solver on the ordering principle, with no wrapper script."""
    return RECIPE.write(folder, size, seed)
