"""Uniform random 3-SAT."""

from __future__ import annotations

from random import Random

from aclib_scenarios.cnf import cnf_text

CLAUSES_A_VARIABLE = 4.35  # just past the threshold, so that most formulas are unsatisfiable


def random_formula(rng: Random, variables: int) -> str:
    clauses = [
        [rng.choice((-1, 1)) * variable for variable in rng.sample(range(1, variables + 1), 3)]
        for _ in range(round(CLAUSES_A_VARIABLE * variables))
    ]
    return cnf_text(variables, clauses)
