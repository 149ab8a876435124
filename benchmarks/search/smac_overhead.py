"""CPU a trial and peak memory of RacingFacade and stock SMAC3, on a target that costs nothing.

    python -m benchmarks.search.smac_overhead [--part short|long] [--stock-seconds 60]

Each figure is one `optimize()` in a process of its own, from the facade's construction on. Imports
and a 30-trial warm-up, which loads our compiled code, are not timed. Stock is stopped at
--stock-seconds of CPU; what it had used by then, divided by all 200 trials, is a lower bound.
"""

import argparse
import logging
import multiprocessing
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from smac import AlgorithmConfigurationFacade, Callback, Scenario

from benchmarks.shared import surrogates
from benchmarks.shared.smac_stock import tuned_arguments
from smac_racing_smac3 import RacingFacade

SPACES = {"8 parameters": "smooth", "74 parameters": "wide"}
FEATURES = 3  # stock's default forest fails on more


class StopAt(Callback):
    def __init__(self, seconds):
        self.deadline = time.process_time() + seconds

    def on_tell_end(self, smbo, info, value):
        return time.process_time() < self.deadline


def optimize(tool, kind, featured, trials, seconds):
    """Milliseconds a trial, and whether all trials were run."""
    target, elsewhere = surrogates.synthetic(kind, instances=500 if featured else 50), 0.0
    rows = np.random.default_rng(0).random((500, FEATURES)).tolist()

    def capped(config, instance, seed, cutoff):
        nonlocal elsewhere
        before = time.process_time()
        runtime = target.run(target.space.configuration(config), instance, seed, cutoff).runtime
        elsewhere += time.process_time() - before
        return runtime

    def whole(config, instance, seed):
        return capped(config, instance, seed, target.cutoff)

    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            target.space.to_configspace(),
            output_directory=Path(folder),
            n_trials=trials,
            crash_cost=10 * target.cutoff,
            instances=target.instances,
            instance_features=dict(zip(target.instances, rows, strict=True)) if featured else None,
            runtime_cutoff=target.cutoff if tool == "ours" else None,
        )
        start = time.process_time()
        if tool == "ours":
            facade = RacingFacade(scenario, capped, logging_level=40)
        else:
            parts = tuned_arguments(scenario) if tool == "tuned" else {}
            facade = AlgorithmConfigurationFacade(scenario, whole, logging_level=40, **parts)
        facade.optimizer.register_callback(StopAt(seconds))
        facade.optimize()
        own = time.process_time() - start - elsewhere
    return 1000 * own / trials, facade.runhistory.finished == trials


def measure(tool, *arguments):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    if tool == "ours":
        optimize(tool, "smooth", False, 30, np.inf)
    return *optimize(tool, *arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def isolated(*arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, arguments)


def short(tools, seconds):
    print("200 trials: ms a trial, and its ratio to ours")
    for name, kind in SPACES.items():
        for featured in (False, True):
            ours = isolated("ours", kind, featured, 200, np.inf)[0]
            line = f"{name}, {'500 with features' if featured else '50 instances'}: ours {ours:.1f}"
            for tool in tools:
                theirs, complete, _ = isolated(tool, kind, featured, 200, seconds)
                line += f"; {tool} {'' if complete else 'over '}{theirs:.0f} ({theirs / ours:.0f}x)"
            print(line, flush=True)


def long():
    print("ours, 500 instances with features: ms a trial, and peak memory")
    for name, kind in SPACES.items():
        few, many = (isolated("ours", kind, True, trials, np.inf) for trials in (1000, 10_000))
        print(
            f"{name}: {few[0]:.1f} at 1,000; {many[0]:.1f} at 10,000 ({many[0] / few[0]:.1f}x); "
            f"{many[2]:.0f} MB",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--part", choices=("short", "long"))
    parser.add_argument(
        "--peers", nargs="*", choices=("stock", "tuned"), default=("stock", "tuned")
    )
    parser.add_argument("--stock-seconds", type=float, default=60)
    args = parser.parse_args()
    if args.part != "long":
        short(args.peers, args.stock_seconds)
    if args.part != "short":
        long()


if __name__ == "__main__":
    main()
