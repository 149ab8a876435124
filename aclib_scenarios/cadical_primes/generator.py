"""Primality as unsatisfiability: a multiplier circuit whose output is fixed to a prime."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import count, product
from random import Random

from aclib_scenarios.cnf import cnf_text


def factoring(rng: Random, bits: int) -> str:
    """Ask for two factors of a random prime. Both are shorter than it, so neither can be 1."""
    prime = _prime(rng, bits)
    circuit = _Circuit()
    long = [circuit.wire() for _ in range(bits - 1)]
    short = [circuit.wire() for _ in range((bits + 1) // 2)]
    columns: list[list[int]] = [[] for _ in range(bits + 1)]
    for (i, a), (j, b) in product(enumerate(long), enumerate(short)):
        columns[min(i + j, bits)].append(circuit.gate(all, a, b))
    for place, column in enumerate(columns[:-1]):
        while len(column) > 1:
            addends, column = column[:3], column[3:]
            column.append(circuit.gate(lambda values: sum(values) % 2 == 1, *addends))
            columns[place + 1].append(circuit.gate(lambda values: sum(values) > 1, *addends))
        circuit.clauses.append([column[0] if prime >> place & 1 else -column[0]])
    circuit.clauses += [[-overflow] for overflow in columns[-1]]
    return cnf_text(circuit.wires, circuit.clauses)


class _Circuit:
    def __init__(self) -> None:
        self.wires = 0
        self.clauses: list[list[int]] = []

    def wire(self) -> int:
        self.wires += 1
        return self.wires

    def gate(self, function: Callable[[tuple[bool, ...]], bool], *inputs: int) -> int:
        """A new wire, with a clause for each row of the function's truth table."""
        output = self.wire()
        for values in product((False, True), repeat=len(inputs)):
            others = [-wire if value else wire for wire, value in zip(inputs, values, strict=True)]
            self.clauses.append([*others, output if function(values) else -output])
        return output


def _prime(rng: Random, bits: int) -> int:
    start = rng.randrange(2 ** (bits - 1), 2**bits - 2 ** (bits - 3)) | 1
    return next(n for n in count(start, 2) if all(n % d for d in range(3, math.isqrt(n) + 1, 2)))
