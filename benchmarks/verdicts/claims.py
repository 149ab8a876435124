"""How often a job claims a difference: where there is none, and where there is one.

Each row is kept in --output when it is done, so a stopped run goes on from there.
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path

from benchmarks.verdicts.solver import SPACE, Simulated, lists
from smac_racing import tune
from smac_racing.files import read_json, write_json

MOST_FALSE, FEWEST_TRUE = 0.05, 0.9


def verdicts(jobs, one_list, tested, **solver):
    counts = Counter()
    for job in range(jobs):
        # Calibration times a list of 150 whole only if a search may have twice as many runs.
        budget = {"runs": 1, "budget_runs": 300 if one_list and tested > 10 else 60}
        sets = lists(job, tested, one_list=one_list)
        result = tune(
            Simulated(**solver), SPACE, cutoff=30, configurator="roar", seed=job, **sets, **budget
        )
        counts["other size"] += result.test.instances != tested
        counts[result.test.verdict] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=400, help="for each row")
    parser.add_argument("--output", type=Path, default=Path("benchmarks/output/claims.json"))
    args = parser.parse_args()
    both, done, missed = (True, False), read_json(args.output) or {}, 0
    rows = [*product([1.5], [30], both, both, [False])]
    rows += product([1.0], (30, 10, 3, 1), both, both, both)
    print("true speedup, test instances, lists, seed, tails: better, worse")
    for speedup, tested, one_list, seed_used, heavy in rows:
        seed, tails = "used" if seed_used else "ignored", "heavy" if heavy else "light"
        label = f"{speedup:g}, {tested}, {1 if one_list else 3}, {seed}, {tails}"
        if (key := f"{label} x {args.jobs}") not in done:
            solver = {"speedup": speedup, "seed_used": seed_used, "heavy_tails": heavy}
            done[key] = verdicts(args.jobs, one_list, tested, **solver)
            write_json(args.output, done)
        better, worse = (done[key].get(word, 0) / args.jobs for word in ("better", "worse"))
        miss = better > MOST_FALSE if speedup == 1 else better < FEWEST_TRUE
        missed += miss
        odd = f" ({done[key]['other size']} tests of another size)" * bool(done[key]["other size"])
        print(f"{label}: {better:.1%}, {worse:.1%}{odd}" + "  MISSED" * miss, flush=True)
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
