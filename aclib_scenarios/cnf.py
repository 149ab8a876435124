"""Formulas in the DIMACS format that SAT solvers read."""

from __future__ import annotations

from collections.abc import Sequence


def cnf_text(variables: int, clauses: Sequence[Sequence[int]]) -> str:
    lines = (" ".join(map(str, [*clause, 0])) for clause in clauses)
    return "\n".join([f"p cnf {variables} {len(clauses)}", *lines, ""])
