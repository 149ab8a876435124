"""A stand-in for your solver: local search for SAT. It exits with 10 once it has a model."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from random import Random


def walk(clauses: list[list[int]], options: argparse.Namespace, rng: Random) -> set[int] | None:
    """The true literals of a model, or None after `options.restart` flips."""
    holding = defaultdict(list)
    for number, clause in enumerate(clauses):
        for literal in clause:
            holding[literal].append(number)
    true = {rng.choice((-1, 1)) * name for name in {abs(literal) for literal in holding}}
    support = [len(true.intersection(clause)) for clause in clauses]
    broken = [number for number, count in enumerate(support) if not count]
    for _ in range(options.restart):
        if not broken:
            return true
        clause = clauses[rng.choice(broken)]
        breaks = [sum(support[number] == 1 for number in holding[-one]) for one in clause]
        if options.rule == "probsat":
            [literal] = rng.choices(clause, [options.base**-count for count in breaks])
        elif min(breaks) and rng.random() < options.noise:
            literal = rng.choice(clause)
        else:
            literal = clause[breaks.index(min(breaks))]
        true ^= {literal, -literal}
        for change, numbers in ((1, holding[literal]), (-1, holding[-literal])):
            for number in numbers:
                if not support[number]:
                    broken.remove(number)
                support[number] += change
                if not support[number]:
                    broken.append(number)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instance", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rule", choices=("walksat", "probsat"), default="walksat")
    parser.add_argument("--noise", type=float, default=0.3)
    parser.add_argument("--base", type=float, default=2.5)
    parser.add_argument("--restart", type=int, default=100_000)
    options = parser.parse_args()
    lines = options.instance.read_text().splitlines()[1:]
    clauses = [[int(word) for word in line.split()[:-1]] for line in lines]
    rng = Random(options.seed)
    while (model := walk(clauses, options, rng)) is None:
        pass
    print("s SATISFIABLE\nv", *sorted(model, key=abs), 0)
    sys.exit(10)


if __name__ == "__main__":
    main()
