"""smac-racing against stock SMAC3 and irace at equal total CPU.

Each finished tuning is stored in FOLDER, so repeating the command resumes it.
docs/benchmarks/head-to-head.md has the method and the figures.
"""

import argparse
import logging
import math
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple
from urllib.parse import quote

from benchmarks.head_to_head import arenas, tuners
from benchmarks.head_to_head.table import FULL, HALF, tables
from smac_racing.errors import JobError
from smac_racing.runs import config_id
from smac_racing.store.folder import Store

PEERS = {
    "smac": partial(tuners.stock_smac, both_sets=False),
    "smac-both": partial(tuners.stock_smac, both_sets=True),
    "irace": partial(tuners.capped_irace, both_sets=False),
    "irace-both": partial(tuners.capped_irace, both_sets=True),
}
# Shares of its allowance that a tuning may really spend. They lean towards the peers.
OUR_BAND, PEER_BAND = (0.8, 1.05), (0.9, math.inf)
ATTEMPTS = 3


class Entry(NamedTuple):
    scenario: str
    method: str
    seed: int
    scale: float
    size: str
    flags: str  # for smac-racing

    @property
    def folder(self):
        return f"{Path(self.scenario).name}-{self.size}-{self.scale:g}"

    @property
    def file(self):
        method = f"{self.method} {self.flags}".strip() if self.method not in PEERS else self.method
        return f"{self.folder}/{quote(method, safe=' =,')}/{self.seed}.json"


def attempt(entry, factor):
    """Tune with `factor` times the allowance as the stated budget."""
    logging.disable(logging.WARNING)
    tune = PEERS.get(entry.method) or partial(tuners.smac_racing, flags=entry.flags)
    least, most = PEER_BAND if entry.method in PEERS else OUR_BAND
    with tempfile.TemporaryDirectory() as folder:
        arena = arenas.arena(entry.scenario, entry.seed, Path(folder, "scenario"), entry.size)
        budget = entry.scale * arena.budget_seconds
        allowance = budget / 2 if entry.method == HALF else budget
        meter = tuners.Meter(arena)
        try:
            config, lengths = tune(meter, factor * allowance, entry.seed, Path(folder, "job"))
        except JobError as error:
            return {"failed": str(error)}
        spent = meter.close()
    record = {"budget": budget, "allowance": allowance, "factor": factor, "spent": spent}
    # What smac-racing leaves of its whole allowance is its own loss.
    enough = spent >= least * allowance or (entry.method not in PEERS and factor == 1)
    record["fair"] = enough and spent <= most * allowance
    return record | {"target_seconds": meter.target_seconds, "runs": lengths, "config": config}


def settled(record):
    return record.get("fair") or record.get("attempts") == ATTEMPTS


def next_factor(entry, record):
    factor = record["factor"] * record["allowance"] / record["spent"]
    return factor if entry.method in PEERS else min(1.0, factor)


def in_new_process(function, *arguments):
    """So that every tuning pays for its own imports, and the kernel can total its CPU."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()


def complete(store, entries):
    """Tune what the store lacks. A first attempt allows for the overhead of earlier seeds."""
    factors = defaultdict(list)
    for entry in entries:
        earlier = factors[entry.scenario, entry.method if entry.method in PEERS else FULL]
        record = store.read(entry.file) or {}
        if "failed" in record:  # its cause, such as a missing R, may have been mended
            record = {}
        while not settled(record) and "failed" not in record:
            factor = next_factor(entry, record) if record else median(earlier or [1.0])
            number = record.get("attempts", 0) + 1
            record = in_new_process(attempt, entry, factor)
            record["attempts"] = number
            store.write(entry.file, record)
            print(f"{entry.file}: {describe(record)}", file=sys.stderr)
        if record.get("fair"):
            earlier.append(next_factor(entry, record))


def judge(store, entries):
    """Test the tunings of one scenario and seed, all on one instance before the next.

    So a change in the machine's speed affects them alike.
    """
    records = {each: record for each in entries if settled(record := store.read(each.file) or {})}
    configs = {config_id(record["config"]): record["config"] for record in records.values()}
    if not configs:
        return
    first = entries[0]
    file = f"{first.folder}/test-{first.seed}.json"
    costs = store.read(file) or {}
    with tempfile.TemporaryDirectory() as folder:
        arena = arenas.arena(first.scenario, first.seed, Path(folder, "scenario"), first.size)
        for instance in arena.tested:
            if not configs.keys() <= costs.get(instance.name, {}).keys():
                terms = [instance], arena.test_cutoff, arena.test_seeds
                costs[instance.name] = {
                    key: tuners.mean_cost(arena.target, arena.problem.objective, config, *terms)
                    for key, config in configs.items()
                }
                store.write(file, costs)
    for entry, record in records.items():
        own = [costs[each.name][config_id(record["config"])] for each in arena.tested]
        store.write(entry.file, record | {"par10": fmean(own)})


def describe(record):
    if "failed" in record:
        return f"failed: {record['failed']}"
    result = "done" if settled(record) else "to be repeated"
    return f"{record['spent']:.0f} of {record['allowance']:.0f} s, {result}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--live", action="store_true", help="real solvers instead of surrogates")
    parser.add_argument("--scenarios", nargs="+", help="names, or a table for surrogates.spear")
    usual = [HALF, FULL, "smac", "irace"]
    parser.add_argument("--methods", nargs="+", choices=[HALF, FULL, *PEERS], default=usual)
    parser.add_argument("--seeds", type=int, help="default: 20, or 3 with --live")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every budget")
    parser.add_argument("--size", choices=("quick", "full"), default="full")
    parser.add_argument("--flags", default="", help="for smac-racing: --flags='--runs 4'")
    parser.add_argument("--table", action="store_true", help="only print what is stored")
    args = parser.parse_args()
    entries = [
        Entry(scenario, method, seed, args.scale, args.size, args.flags)
        for seed in range(args.seeds or (3 if args.live else 20))
        for scenario in args.scenarios or (arenas.USUAL_LIVE if args.live else arenas.SURROGATES)
        for method in args.methods
    ]
    store = Store(args.folder)
    if not args.table:
        complete(store, entries)
        for _, together in groupby(entries, key=lambda each: (each.seed, each.scenario)):
            judge(store, list(together))
    results = {}
    for entry in entries:
        by_method = results.setdefault(Path(entry.scenario).name, {})
        by_method.setdefault(entry.method, {})[entry.seed] = store.read(entry.file) or {}
    print(tables(results))


if __name__ == "__main__":
    main()
