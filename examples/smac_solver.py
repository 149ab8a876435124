"""The solver that the SMAC3 examples tune: WalkSAT on random 3-SAT with a planted solution."""

import math
import random
import time
from functools import cache

from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer

SPACE = ConfigurationSpace()
SPACE.add(
    Float("noise", (0, 1), default=0.85),
    Categorical("free_moves", ["skip", "take"]),
    Integer("restart_flips", (50, 100_000), default=200, log=True),
)

# An instance is named by its number of variables and its seed.
EASY = [f"50-{seed}" for seed in range(20)]
INTERMEDIATE = [f"80-{seed}" for seed in range(12)]
HARD = [f"110-{seed}" for seed in range(6)]


@cache
def formula(instance):
    """The clauses, and those in which each literal occurs."""
    size, rng = int(instance.split("-")[0]), random.Random(instance)
    clauses, containing = [], {literal: [] for literal in range(-size, size + 1)}
    while len(clauses) < 4.2 * size:
        clause = [rng.choice((v, -v)) for v in rng.sample(range(1, size + 1), 3)]
        if max(clause) > 0:  # setting every variable to true is a solution
            for literal in clause:
                containing[literal].append(len(clauses))
            clauses.append(clause)
    return size, clauses, containing


def solve(config, instance, seed, cutoff=math.inf):
    """Returns the CPU seconds taken, which are at least `cutoff` if it gave up."""
    (size, clauses, containing), rng = formula(instance), random.Random(seed)
    noise, take_free = config["noise"], config["free_moves"] == "take"
    start = time.process_time()
    while True:
        true = {rng.choice((v, -v)) for v in range(1, size + 1)}
        support = [len(true.intersection(clause)) for clause in clauses]
        broken = {number for number, count in enumerate(support) if not count}
        for _ in range(config["restart_flips"]):
            if not broken or time.process_time() - start >= cutoff:
                return time.process_time() - start
            clause = clauses[rng.choice(tuple(broken))]
            damage, literal = min((sum(support[c] == 1 for c in containing[-x]), x) for x in clause)
            if (damage or not take_free) and rng.random() < noise:
                literal = rng.choice(clause)
            true ^= {literal, -literal}
            for number in containing[literal]:
                support[number] += 1
                broken.discard(number)
            for number in containing[-literal]:
                support[number] -= 1
                if not support[number]:
                    broken.add(number)
