"""Measure how well workers are used: python -m benchmarks.overhead.cluster MEASURE

`busy`, `ahead` and `start` measure wall time, and need two idle cores.
`memory` and `task` do not.
"""

import argparse
import contextlib
import logging
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import smac_racing
from smac_racing import Outcome, Status, registry
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.evaluation.evaluator import Evaluator
from smac_racing.execution.supervision.supervisor import pause
from smac_racing.execution.workers.cluster import Workers, open_pool
from smac_racing.execution.workers.pool import RunContext
from smac_racing.objective import Objective
from smac_racing.race.loop import Race
from smac_racing.store.folder import Store

PROTOCOLS = "te-cri", "te-pri"
CANDIDATES = 25
CUTOFF = 20.0  # of sleeping targets
PCS = "".join(f"x{number} real [0, 1] [0.5]\n" for number in range(8))
# Computes for 50 ms on average, its own start included.
WRAPPER = """\
import sys, time, zlib
instance, _, cutoff, _, seed, *words = sys.argv[1:]
luck = zlib.crc32(" ".join([instance, seed, *words]).encode()) / 2**32
seconds = 0.05 * (0.9 + 0.2 * float(words[words.index("-x0") + 1])) * (0.8 + 0.4 * luck)
while time.process_time() < min(seconds, float(cutoff)):
    pass
status = "SAT" if seconds < float(cutoff) else "TIMEOUT"
print(f"Result for SMAC: {status}, {min(seconds, float(cutoff))}, 0, 0, {seed}")
"""


def write_scenario(folder: Path) -> None:
    (folder / "wrapper.py").write_text(WRAPPER)
    (folder / "params.pcs").write_text(PCS)
    for name, count in ("easy", 20), ("intermediate", 40), ("test", 2):
        (folder / f"{name}.txt").write_text("".join(f"{name}{n}\n" for n in range(count)))
    shares = np.linspace(0, 1, CANDIDATES)
    (folder / "candidates.txt").write_text("".join(f"-x0 '{x:.3f}'\n" for x in shares))
    (folder / "scenario.txt").write_text(
        f"algo = {sys.executable} -I -S wrapper.py\nparamfile = params.pcs\nrun_obj = runtime\n"
        "cutoff_time = 1\ninstance_file = easy.txt\ntest_instance_file = test.txt\n"
        "intermediate_instance_file = intermediate.txt\n"
    )


def run_job(folder: Path, name: str, *words: str) -> Store:
    common = "--scenario-file", "scenario.txt", "--workers", "2", "--output-dir", name
    command = [sys.executable, "-m", "smac_racing", *words, *common]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return Store(folder / name)


def report_share(label: str, store: Store, phase: str) -> None:
    """From the last run of calibration to the last run of the phase that follows it."""
    began = max(record.ended for record in store.records("calibrate"))
    records = list(store.records(phase))
    seconds = max(record.ended for record in records) - began
    solving = sum(record.outcome.wall_seconds for record in records)
    print(f"{label:20} {solving / (2 * seconds):6.1%} of 2 x {seconds:.1f} s, {len(records)} runs")


def busy(folder: Path) -> None:
    """The solvers' share of two local workers' time, with runs of 50 ms."""
    write_scenario(folder)
    for configurator, seconds in ("smac", 30), ("paramils", 10):
        words = "--configurator", configurator, "--runs", "2", "--tunerTimeout", str(seconds)
        store = run_job(folder, configurator, *words, "--validation-budget", "1")
        report_share(f"configure, {configurator}", store, "configure")
    for protocol in PROTOCOLS:
        words = "race", "--candidates", "candidates.txt", "--validation", protocol
        report_share(f"select, {protocol}", run_job(folder, protocol, *words), "select")


def start(folder: Path) -> None:
    """How long after the command the first solver starts, with two local workers."""
    write_scenario(folder)
    began = time.time()
    words = "--configurator", "smac", "--runcount-limit", "2", "--validation-budget", "1"
    records = run_job(folder, "out", *words).records("calibrate")
    first = min(record.ended - record.outcome.wall_seconds for record in records)
    print(f"first solver after {first - began:.1f} s")


@dataclass
class Sleeper:
    runtimes: np.ndarray
    sleep: Callable[[float], None] = pause  # it ends when its run is cancelled, as a solver does

    def run(self, config, instance, seed, cutoff):
        seconds = self.runtimes.item(config["row"], int(instance))
        self.sleep(min(seconds, cutoff))
        return Outcome(Status.SOLVED if seconds < cutoff else Status.TIMEOUT, min(seconds, cutoff))


class StageByStage(Evaluator):
    def costs(self, requests, ahead=None):
        return super().costs(requests)


@contextlib.contextmanager
def threaded_cluster(slots: int):
    """Four worker processes. The scheduler is in this process, as with --cluster."""
    import dask
    from distributed import Client, LocalCluster

    from smac_racing.execution.workers.worker_processes import QUIET_DASK

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(QUIET_DASK),
        LocalCluster(
            n_workers=4, threads_per_worker=slots // 4, silence_logs=logging.CRITICAL + 1, **options
        ) as own,
        Client(own) as client,
    ):
        yield Workers(client=client, cores_a_solver=0, most_solvers=slots)


@contextlib.contextmanager
def open_evaluator(kind, workers: Workers, target: Sleeper, folder: Path):
    with open_pool(workers, RunContext(target, Store(folder)), lambda _: []) as pool:
        while len(pool.slots()) < workers.most_solvers:
            pool.wait()
        with kind(pool, "select", objective=Objective(), cutoff=CUTOFF) as evaluator:
            yield evaluator


def ahead(folder: Path) -> None:
    """Races of 25 candidates on 40 instances and 64 slots, with and without running ahead."""
    difficulty = np.geomspace(0.4, 2.0, 40)
    configs = [{"row": row} for row in range(CANDIDATES)]
    pairs = [(str(column), 1) for column in range(len(difficulty))]
    from smac_racing.race.permutation import permutation_test

    permutation_test(np.ones((2, 9)), np.zeros(9), seed=0, level=0.1)  # loads the kernel
    with threaded_cluster(64) as workers:
        for protocol in PROTOCOLS:
            speedups = []
            for seed in range(3):
                rng = np.random.default_rng(seed)
                skill, luck = (
                    rng.normal(0, 0.3, (CANDIDATES, 1)),
                    rng.normal(0, 0.3, (CANDIDATES, 40)),
                )
                target, seconds, races = Sleeper(difficulty * np.exp(skill + luck)), [], []
                for kind in StageByStage, Evaluator:
                    race = Race(
                        registry.validation(protocol), CANDIDATES, difficulty, cutoff=CUTOFF
                    )
                    place = folder / f"{protocol}-{seed}-{kind.__name__}"
                    with open_evaluator(kind, workers, target, place) as evaluator:
                        began = time.perf_counter()
                        evaluator.drive(race, configs, pairs)
                        seconds.append(time.perf_counter() - began)
                    races.append(race.stages)
                assert races[0] == races[1]
                speedups.append(seconds[0] / seconds[1])
                print(
                    f"{protocol}, {len(races[0])} stages: {seconds[0]:.1f} s stage by stage, "
                    f"{seconds[1]:.1f} s ahead; {evaluator.spent_seconds:.0f} s of runs used, "
                    f"{evaluator.scheduler.wasted_seconds:.0f} s in vain"
                )
            print(f"{protocol}: {statistics.geometric_mean(speedups):.1f} times as fast")


def task(folder: Path) -> None:
    """The CPU time of client and scheduler for a task of one run, on 1,000 slots."""
    target = Sleeper(np.random.default_rng(0).uniform(3, 4.9, (100, 30)), time.sleep)
    with (
        threaded_cluster(1000) as workers,
        open_evaluator(Evaluator, workers, target, folder) as evaluator,
    ):
        requests = [evaluator.request({"row": r}, str(c), 1) for c in range(30) for r in range(100)]
        began = time.process_time()
        evaluator.outcomes(requests)
        print(f"{1000 * (time.process_time() - began) / len(requests):.1f} ms a task")


def memory(folder: Path) -> None:
    """The client's peak memory over 300 configurator runs, their race and the report."""

    def runtime(config, instance, seed, cutoff):
        luck = hash((instance, seed, config["x0"])) % 100 / 100
        return min(cutoff, instance * (0.1 + config["x0"] + config["x1"] ** 2 + 0.1 * luck) / 10)

    result = smac_racing.tune(
        runtime,
        parse_pcs(PCS, "params.pcs"),
        range(1, 101),
        cutoff=100,
        configurator="roar,paramils",
        runs=300,
        budget_runs=200,
        workers=2,
        output_dir=folder,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    runs = sum(1 for _ in Store(folder).records())
    print(f"{peak:.0f} MB with {len(result.candidates)} candidates and {runs} target runs")


if __name__ == "__main__":
    measures = {each.__name__: each for each in (busy, ahead, memory, task, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    with tempfile.TemporaryDirectory() as scratch:
        measures[parser.parse_args().measure](Path(scratch))
