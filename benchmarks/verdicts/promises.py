"""How much of a total budget jobs spend, and how often their intervals hold the true speedup."""

import argparse
import math
from itertools import product
from statistics import median

from benchmarks.verdicts.solver import SPACE, Simulated, lists
from smac_racing import tune

CUTOFF, TEST_CUTOFF, SPEEDUP = 100, 200, 2.0


def budgets(jobs):
    print("total, protocol, lists, solver: share that is charged (least, median, most)")
    kinds = {
        "plain": {},
        "heavy tails": {"heavy_tails": True},
        "a fifth unsolvable": {"unsolvable": 0.2},
        "answers": {"answer": "SAT"},
    }
    for total, protocol, one_list, kind in product(
        (300, 3000), ("te-cri", "te-pri"), (0, 1), kinds
    ):
        charged, real = [], []
        for job in range(jobs):
            solver, sets = Simulated(SPEEDUP, **kinds[kind]), lists(job, 20, one_list=one_list)
            terms = {"total_budget": total, "validation": protocol, "configurator": "roar"}
            spent = tune(solver, SPACE, cutoff=CUTOFF, seed=job, **sets, **terms).cpu_seconds
            charged.append((sum(spent.values()) - spent["test"]) / total)
            real.append(solver.seconds / total)
        shares = ", ".join(f"{each(charged):.0%}" for each in (min, median, max))
        line = f"{total}, {protocol}, {1 if one_list else 3}, {kind}: {shares}"
        print(line + f"; really run, at most {max(real):.0%}" * (not one_list), flush=True)


def coverage(jobs):
    """The winner is twice as fast, but hangs on a share of its runs."""
    for hangs in (0.0, 0.03):
        mean = 8 * math.exp((0.5**2 + 2 * 0.2**2) / 2)
        truth = mean / ((1 - hangs) * mean / SPEEDUP + hangs * 10 * TEST_CUTOFF)
        held, warned, counted = 0, 0, 0
        for job in range(10 * jobs):
            terms = {"cutoff": CUTOFF, "test_cutoff": TEST_CUTOFF, "configurator": "roar"}
            solver, sets = Simulated(SPEEDUP, hangs=hangs), lists(job, 30, one_list=False)
            result = tune(solver, SPACE, seed=job, budget_runs=300, **sets, **terms)
            if result.candidates[result.winner]["mode"] == "b":
                low, high = result.test.interval
                counted, held = counted + 1, held + (low <= truth <= high)
                warned += not low <= truth <= high and "cannot rule out" in str(result.notes)
        print(
            f"hanging on {hangs:.0%} of runs: {held} of {counted} intervals hold the truth, and "
            f"{warned} of the others come with the note on unseen failures"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["budgets", "coverage"])
    parser.add_argument("--jobs", type=int, default=20)
    args = parser.parse_args()
    (budgets if args.what == "budgets" else coverage)(args.jobs)


if __name__ == "__main__":
    main()
