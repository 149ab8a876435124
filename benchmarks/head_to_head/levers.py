"""Interleaving and refinement against the plain protocol, at one total budget, on surrogates.

python -m benchmarks.head_to_head.levers RESULTS [--seeds 0 20] [--scale 0.125]

Each finished job is stored in RESULTS, so the command resumes.
"""

import argparse
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.head_to_head import arenas, tuners
from smac_racing.execution.workers.cluster import Workers
from smac_racing.job.run import run_job
from smac_racing.job.task import TuningTask
from smac_racing.settings import Settings
from smac_racing.store.folder import Store

LEVERS = {
    "plain": {"refine": False},
    "interleaved": {"refine": False, "interleave": True},
    "refined": {},
}


def hard_par10(arena, seed, scale, lever):
    problem = arena.problem
    settings = Settings(
        seed=seed,
        total_budget=scale * arena.budget_seconds,
        validation_cutoff=arena.validation_cutoff,
        **LEVERS[lever],
    )
    task = TuningTask(replace(problem, test=(tuners.NO_TEST,)), tuners.Meter(arena))
    with tempfile.TemporaryDirectory() as folder:
        result = run_job(task, settings, Path(folder), Workers(count=1))
    test = problem.test, arena.test_cutoff, arena.test_seeds
    return tuners.mean_cost(
        arena.target, problem.objective, result.candidates[result.winner], *test
    )


def ratio(logs):
    mean, error = np.mean(logs), np.std(logs, ddof=1) / math.sqrt(len(logs))
    low, middle, high = np.exp([mean - 2 * error, mean, mean + 2 * error])
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 20], metavar=("FROM", "TO"))
    parser.add_argument("--scale", type=float, default=0.125, help="of the head-to-head's budget")
    args = parser.parse_args()
    store = Store(args.folder)

    def log_cost(name, seed, lever):
        file = f"{name}-{args.scale:g}-{seed}-{lever}.json"
        if store.read(file) is None:
            arena = arenas.arena(name, seed, None, "full")
            store.write(file, hard_par10(arena, seed, args.scale, lever))
        return math.log(store.read(file))

    costs = {
        name: np.array([[log_cost(name, s, each) for each in LEVERS] for s in range(*args.seeds)])
        for name in arenas.SURROGATES
    }
    print("Hard-instance PAR10 over the plain protocol's (two standard errors)")
    print(f"| Surrogate | {' | '.join(list(LEVERS)[1:])} |\n" + "|---" * len(LEVERS) + "|")
    for name, logs in (costs | {"all": np.vstack(list(costs.values()))}).items():
        print(f"| {name} | {' | '.join(ratio(each - logs[:, 0]) for each in logs.T[1:])} |")


if __name__ == "__main__":
    main()
