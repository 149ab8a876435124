"""Packing and covering problems over 0/1 variables, in the LP format that MIP solvers read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

INTEGRALITY_TOLERANCE = 1e-5


def lp_text(costs: Sequence[int], rows: Iterable[Iterable[int]], sense: str) -> str:
    """Minimise the chosen variables' costs, with each row's sum `sense` ("<=" or ">=") 1."""
    lines = ["Minimize", *(f" {cost:+d} x{column}" for column, cost in enumerate(costs))]
    lines.append("Subject To")
    for number, row in enumerate(rows):
        lines.append(f" r{number}: {' + '.join(f'x{column}' for column in row)} {sense} 1")
    lines += ["Binary", *(f" x{column}" for column in range(len(costs))), "End", ""]
    return "\n".join(lines)


def solution_cost(text: str, values: Mapping[str, float]) -> int | None:
    """What a solution costs in a program written by `lp_text`, or None if it is infeasible."""
    if any(min(abs(value), abs(value - 1)) > INTEGRALITY_TOLERANCE for value in values.values()):
        return None
    chosen = {name for name, value in values.items() if value > 0.5}
    objective, _, rest = text.partition("Subject To\n")
    for row in rest.partition("Binary\n")[0].splitlines():
        _, *terms, sense, _ = row.split()
        total = len(chosen.intersection(terms))
        if total > 1 if sense == "<=" else total < 1:
            return None
    terms = objective.split()[1:]
    costs = dict(zip(terms[1::2], terms[::2], strict=True))
    return sum(int(costs[name]) for name in chosen)
