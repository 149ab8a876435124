"""The run store: how fast a large one opens, and whether killed jobs resume to the same result.

python -m benchmarks.overhead.store open [--runs 1000000]
python -m benchmarks.overhead.store kill [--jobs 50]
"""

import argparse
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from smac_racing import Objective, Outcome, Status
from smac_racing.evaluation.cache import RunCache
from smac_racing.store.folder import Store
from smac_racing.store.journal import Record

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import toy

SEARCHES = 100
RUNS_A_CONFIGURATION = 10


def open_large_store(folder, runs):
    store, rng = Store(folder), random.Random(0)
    config = {f"parameter-{n}": rng.random() for n in range(20)}
    for search in range(SEARCHES):
        scope = f"configure/easy-smac-{search}"
        journal = store.journal(scope)
        for run in range(runs // SEARCHES):
            seconds = rng.random()
            outcome = Outcome(Status.SOLVED, seconds, 0.0, 0.0, "SAT", False, seconds, seconds)
            asked = f"{search}-{run // RUNS_A_CONFIGURATION}", f"sets/i-{run % 500}.cnf", run, 5.0
            journal.append(Record(scope, *asked, outcome, "host", time.time(), False), config)
    started = time.process_time()
    cache = RunCache(Objective())
    cache.add(store.records())
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{sum(1 for _ in cache):,} runs read and indexed in {seconds:.1f} CPU s, {peak:.0f} MB")


def command(folder, workers):
    # The pause gives a kill time to land in every phase.
    scenario = toy.write_scenario(folder, extra="time.sleep(0.003)", configurator="smac,paramils")
    options = "--scenario-file", scenario, "--output-dir", folder / "out", "--workers", workers
    return [*toy.COMMAND, *map(str, options)]


def start(words):
    quiet = subprocess.DEVNULL
    return subprocess.Popen(words, stdout=quiet, stderr=quiet, start_new_session=True)


def kill_jobs(folder, jobs):
    assert start(command(folder / "whole", 1)).wait() == 0
    expected = toy.repeatable_result(folder / "whole" / "out")
    total = len(toy.calls(folder / "whole" / "scenario.txt"))
    rng, same, most_repeated = random.Random(0), 0, 0
    for number in range(jobs):
        here, workers = folder / str(number), 2 if number % 5 == 4 else 1
        job, moment = start(command(here, workers)), rng.randrange(1, total)
        while len(toy.calls(here / "scenario.txt")) < moment and job.poll() is None:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.02))
        os.killpg(job.pid, signal.SIGKILL)
        assert job.wait() == -signal.SIGKILL
        assert start(command(here, 1)).wait() == 0
        records = [record[:5] for record in Store(here / "out").records()]
        again = [scope for (scope, *_), count in Counter(records).items() if count > 1]
        assert set(again) <= {"test"}, "a stored run was repeated"
        result = toy.repeatable_result(here / "out")
        if differences := [key for key in expected if result[key] != expected[key]]:
            print(f"job {number}, killed at run {moment}, differs in {differences}", flush=True)
        same += not differences
        most_repeated = max(most_repeated, len(again))
    print(f"{same} of {jobs} killed jobs ended with the uninterrupted job's result")
    print(f"at most {most_repeated} stored test run(s) were repeated, and no other stored run")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["open", "kill"])
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--jobs", type=int, default=50)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.what == "open":
            open_large_store(Path(folder), args.runs)
        else:
            kill_jobs(Path(folder), args.jobs)


if __name__ == "__main__":
    main()
