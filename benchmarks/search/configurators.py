"""Our FocusedILS against Ruby ParamILS, and iterated-race against irace, at equal target CPU.

    python -m benchmarks.search.configurators results.jsonl --ruby FOLDER --irace [--spear TABLE]

Each search may spend what 1,000 runs of the default take. Its last incumbent is scored by the
surrogate's true PAR10. irace keeps its budget loosely, so "iterated-race, matched" gets exactly
what irace spent on the same seed. Results that the file holds already are not computed again.
"""

import argparse
import json
import resource
import time
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.shared import surrogates
from benchmarks.shared.irace_peer import irace
from smac_racing import registry
from smac_racing.runs import Instance
from smac_racing.search import Search
from smac_racing.settings import Budget

DEFAULT_RUNS = 1000
MATCHED = "iterated-race, matched"
PEERS = {"paramils": "paramils-ruby", "iterated-race": "irace", MATCHED: "irace"}
OURS = {
    "paramils": ("paramils", {}),
    "paramils, preserving": ("paramils", {"paramils.capping": "preserving"}),
    "paramils, no capping": ("paramils", {"paramils.capping": "none"}),
    "iterated-race": ("iterated-race", {}),
    "roar": ("roar", {}),
}


def cpu_seconds():
    """Of this process and of its children that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(target, configurator, options, seed, share=1.0):
    default, target_seconds = target.space.default, 0.0

    def timed_run(*arguments):
        nonlocal target_seconds
        start = time.process_time()
        outcome = target.run(*arguments)
        target_seconds += time.process_time() - start
        return outcome

    runtimes = [target.run(default, name, 1, target.cutoff).runtime for name in target.instances]
    budget = DEFAULT_RUNS * float(np.mean(runtimes))
    search = Search(
        space=target.space,
        instances=[Instance(name) for name in target.instances],
        run=timed_run,
        budget=Budget(cpu_seconds=share * budget),
        cutoff=target.cutoff,
        initial=default,
        seed=seed,
        options=options,
    )
    start = cpu_seconds()
    best = search.complete(configurator)[-1].config
    return {
        "cost": target.true_cost(best),
        "default": target.true_cost(default),
        "runs": search.runs,
        "budget_spent": search.cpu_seconds / budget,
        "own_seconds": cpu_seconds() - start - target_seconds,
    }


def print_table(results):
    groups = {}
    for result in results:
        groups.setdefault((result["target"], result["configurator"]), []).append(result)
    print(
        "target     configurator           seeds  default   median  geomean  spent  ms/run  vs peer"
    )
    for (target, name), rows in sorted(groups.items()):
        costs = np.array([row["cost"] for row in rows])
        own = 1000 * sum(row["own_seconds"] for row in rows) / sum(row["runs"] for row in rows)
        peer = [row["cost"] for row in groups.get((target, PEERS.get(name)), ())]
        print(
            f"{target:10} {name:22} {len(rows):5} {rows[0]['default']:8.3g} "
            f"{np.median(costs):8.3g} {np.exp(np.log(costs).mean()):8.3g} "
            f"{np.mean([row['budget_spent'] for row in rows]):6.2f} {own:7.2f}  "
            + (ratio_with_interval(costs, peer) if peer else "")
        )


def ratio_with_interval(ours, theirs):
    """The ratio of geometric means, with a 95% bootstrap interval."""
    rng, logs = np.random.default_rng(0), (np.log(ours), np.log(theirs))
    first, second = (rng.choice(each, (10_000, len(each))).mean(axis=1) for each in logs)
    low, high = np.exp(np.quantile(first - second, [0.025, 0.975]))
    return f"{np.exp(logs[0].mean() - logs[1].mean()):.2f} ({low:.2f} to {high:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path, help="a file of JSON lines, which is added to")
    parser.add_argument("--ruby", help="the folder of Ruby ParamILS")
    parser.add_argument("--irace", action="store_true", help="needs Rscript with irace")
    parser.add_argument("--spear", type=Path, help="a table to learn one more target from")
    parser.add_argument("--targets", nargs="*", default=list(surrogates.SYNTHETIC))
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()

    targets = {name: surrogates.synthetic(name) for name in args.targets}
    if args.spear:
        targets["spear"] = surrogates.spear(args.spear)
    entrants = {label: (registry.configurator(name), o) for label, (name, o) in OURS.items()}
    if args.ruby:
        ruby = registry.configurator("paramils-ruby")
        entrants["paramils-ruby"] = ruby, {"paramils.path": args.ruby}
    if args.irace:
        entrants["irace"] = irace, {}
        entrants[MATCHED] = entrants["iterated-race"]

    args.results.touch()
    results = [json.loads(line) for line in args.results.read_text().splitlines()]
    done = {(each["seed"], each["target"], each["configurator"]): each for each in results}
    for seed, target, name in product(range(args.seeds), targets, entrants):
        if (seed, target, name) not in done:
            result = {"seed": seed, "target": target, "configurator": name}
            share = done[seed, target, "irace"]["budget_spent"] if name == MATCHED else 1.0
            result |= measure(targets[target], *entrants[name], seed, share)
            done[seed, target, name] = result
            with args.results.open("a") as file:
                print(json.dumps(result), file=file)
    print_table(done.values())


if __name__ == "__main__":
    main()
