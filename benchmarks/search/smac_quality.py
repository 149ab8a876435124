"""Our SMAC against stock SMAC3: the incumbent's true cost, and the CPU taken to reach it.

    python -m benchmarks.search.smac_quality RESULTS [--spear TABLE] [--runs 300] [--seeds 10]

Stock's searches are slow, so each is kept in the folder RESULTS and never repeated.
"""

import argparse
import json
import logging
import math
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.shared import surrogates
from benchmarks.shared.smac_stock import stock
from smac_racing.runs import Instance
from smac_racing.search import Search
from smac_racing.settings import Budget
from smac_racing_smac3.configurator import smac


def trajectory(configurator, target, seed, runs):
    """A (runs, solver CPU, own CPU, true cost) row per incumbent, and one for the end."""
    elsewhere, rows = 0.0, []  # the surrogate's CPU is not the configurator's

    def own_seconds():
        return time.process_time() - start - elsewhere

    def run(*request):
        nonlocal elsewhere
        before = time.process_time()
        outcome = target.run(*request)
        elsewhere += time.process_time() - before
        return outcome

    class Watched(Search):
        def report(self, config, cost):
            rows.append([self.runs, self.cpu_seconds, own_seconds(), config])

    search = Watched(
        space=target.space,
        instances=[Instance(name) for name in target.instances],
        run=run,
        budget=Budget(runs=runs),
        cutoff=target.cutoff,
        initial=target.space.default,
        seed=seed,
        features=target.features,
    )
    start = time.process_time()
    search.complete(configurator)
    search.report(rows[-1][-1], math.nan)
    return [[*row[:-1], target.true_cost(row[-1])] for row in rows]


def kept(file, compute, *arguments):
    if not file.exists():
        file.with_suffix(".part").write_text(json.dumps(compute(*arguments)))
        file.with_suffix(".part").rename(file)
    return json.loads(file.read_text())


def cost_by(rows, runs=math.inf, seconds=math.inf):
    """The true cost of the incumbent at that point; before the first, the default's."""
    reached = [row for row in rows if row[0] <= runs and row[1] + row[2] <= seconds]
    return (reached or rows[:1])[-1][3]


def compare(theirs, ours, runs):
    """Geometric means over seeds. Our side of a seed gets shares of stock's CPU for that seed."""
    stock_cost = geometric_mean(rows[-1][3] for rows in theirs)
    totals = [rows[-1][1] + rows[-1][2] for rows in theirs]

    def at_share(share):
        return geometric_mean(
            cost_by(rows, seconds=share * total) for rows, total in zip(ours, totals, strict=True)
        )

    shares = np.arange(0.01, 1.005, 0.01)
    enough = next((share for share in shares if at_share(share) <= stock_cost), math.inf)
    logs = np.log([[cost_by(rows, runs) for rows in side] for side in (ours, theirs)])
    error = math.sqrt(logs.var(axis=1, ddof=1).sum() / len(ours))
    return stock_cost, math.exp(logs[0].mean()), error, at_share(0.5), enough


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--spear", type=Path, help="spear-swv.csv.gz, beside its parameters")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--targets", nargs="*", default=list(surrogates.SYNTHETIC))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    args.results.mkdir(parents=True, exist_ok=True)
    targets = {name: surrogates.synthetic(name) for name in args.targets}
    if args.spear:
        targets["spear"] = surrogates.spear(args.spear)
    trajectory(smac, surrogates.synthetic("smooth"), 0, 50)  # like imports, compiling is not timed
    print("target    default   stock    ours  ratio (s.e.)  ours at half the CPU  CPU share needed")
    ratios = []
    for name, target in targets.items():
        theirs, ours = [], []
        for seed in range(args.seeds):
            file = args.results / f"{name}-{args.runs}-{seed}-stock.json"
            theirs.append(kept(file, trajectory, stock, target, seed, args.runs))
            # Capped runs are short, so half of stock's CPU may buy more runs than stock had.
            ours.append(trajectory(smac, target, seed, 2 * args.runs))
        stock_cost, our_cost, error, at_half, enough = compare(theirs, ours, args.runs)
        ratios.append(our_cost / stock_cost)
        print(
            f"{name:9}{target.true_cost(target.space.default):8.3g}{stock_cost:8.3g}{our_cost:8.3g}"
            f"{ratios[-1]:7.2f} ({error:4.0%}){at_half:22.3g}{enough:18.2f}",
            flush=True,
        )
    print(f"geometric mean of the ratios: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
