"""Racing ablation beside exhaustive ablation: the leading changes, and the solver time.

    python -m benchmarks.report.ablation [--spear spear-swv.csv.gz]

The targets are the surrogates, so times are simulated. Each path leads from the default to the
best of 200 random configurations, and ends once it has 90% of the gain.
"""

import argparse

import numpy as np

from benchmarks.shared import surrogates
from smac_racing import Objective, registry
from smac_racing.analysis.ablation import Route
from smac_racing.analysis.halving import HALVING
from smac_racing.analysis.measured_ablation import Ablator
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.workers.pool import InlinePool, RunContext

LEADING = 3


def ablate(target, end, validation, instances):
    """The steps, and the solver time."""
    route = Route(target.space, target.space.default, end)
    pool = InlinePool(RunContext(target))
    with Evaluator(pool, "ablate", objective=Objective(), cutoff=target.cutoff) as evaluator:
        pairs = [(name, 1) for name in target.instances[:instances]]
        rule = HALVING if validation == HALVING.name else registry.validation(validation)
        found = Ablator(evaluator=evaluator, route=route, pairs=pairs, validation=rule).ablate()
        seconds = sum(min(record.outcome.runtime, record.cap) for record in evaluator.cache)
    return found.steps, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spear", help="the SPEAR table, with its parameters' file beside it")
    parser.add_argument("--paths", type=int, default=10)
    parser.add_argument("--instances", type=int, default=100)
    parser.add_argument("--races", nargs="+", default=[HALVING.name])
    args = parser.parse_args()
    makers = {
        name: lambda n, name=name: surrogates.synthetic(name, n, instances=args.instances)
        for name in ("smooth", "families", "rugged")
    }
    if args.spear:
        spear = surrogates.spear(args.spear)
        makers["spear"] = lambda _: spear
    print(
        f"target    race     same first  its cost, at worst  of the first {LEADING}  CPU: all  most"
    )
    for name, make in makers.items():
        rows = {race: [] for race in args.races}
        for number in range(args.paths):
            target = make(number)
            vectors = target.space.sample(np.random.default_rng(number), 200)
            end = min(map(target.space.decode, vectors), key=target.true_cost)
            full, whole = ablate(target, end, "te-si", args.instances)
            for race in args.races if full else ():
                steps, seconds = ablate(target, end, race, args.instances)
                ours, theirs = (
                    {tuple(s.changes) for s in path[:LEADING]} for path in (steps, full)
                )
                first = steps[0].changes == full[0].changes, steps[0].cost / full[0].cost - 1
                rows[race].append((*first, len(ours & theirs), len(theirs), seconds, whole))
        for race, results in rows.items():
            same, excess, found, wanted, seconds, whole = np.array(results).T
            print(
                f"{name:10}{race:8}{same.sum():5.0f} of {len(same):2}{excess.max():+20.1%}"
                f"{found.sum():10.0f} of {wanted.sum():2.0f}"
                f"{seconds.sum() / whole.sum():10.0%}{(seconds / whole).max():6.0%}"
            )


if __name__ == "__main__":
    main()
