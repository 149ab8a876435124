"""What supervising a run costs, beside pynisher and SMAC's script runner.

python -m benchmarks.overhead.supervision [--runs 200] [--flood-megabytes 1024]

Wall times need a quiet machine. Exits with 1 if a target is missed.
"""

import argparse
import logging
import math
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.aclib.solver import Solver
from smac_racing.execution.supervision.supervisor import close_supervisors
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.execution.targets.function import FunctionTarget
from smac_racing.objective import Objective

SPACE = parse_pcs("mode {a, b} [a]\n", "benchmark.pcs")
RESULT = "echo 'cost=0; text=Result for SMAC: SAT, 0, 0, 0, 0'"  # both runners read this
CUTOFF = 0.05
SPIN = "while :; do :; done"
SPINNERS = {
    "a busy solver": SPIN,
    "one that ignores SIGTERM": f"trap '' TERM; {SPIN}",
    "one that forks twice into a new session": f"(setsid sh -c '{SPIN}' &); sleep 99",
}
PEER_FLOOD_MEGABYTES = 200  # it keeps everything, several times over


def script(folder, body):
    path = Path(tempfile.mkdtemp(dir=folder), "solver")
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def ours(path, form="classic"):
    algo = (path, "{params}") if form == "template" else (path,)
    target = CommandTarget(Solver(algo=algo, execdir=Path("/"), call_form=form), SPACE, [])
    return lambda cutoff=999.0: target.run(SPACE.default, "instance", 0, cutoff)


def our_function(function):
    target = FunctionTarget(lambda config: function(), objective=Objective())
    return lambda cutoff=999.0: target.run(SPACE.default, "instance", 0, cutoff)


def smac_runner(path):
    from smac import Scenario
    from smac.runner.target_function_script_runner import TargetFunctionScriptRunner

    logging.disable(logging.WARNING)
    space = SPACE.to_configspace()
    runner = TargetFunctionScriptRunner(path, Scenario(space), required_arguments=["seed"])
    config = space.get_default_configuration()
    return lambda: runner.run(config, seed=0)


def silently(path):
    subprocess.run([path], stdout=subprocess.DEVNULL, check=False)


def median_ms(calls, runs):
    """The calls take turns, so that other load on the machine hits all alike."""
    times = {name: [] for name in calls}
    for _ in range(runs):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(each) for name, each in times.items()}


def own_cpu_ms(call, runs):
    def used():
        children = psutil.Process().children(recursive=True)
        clocks = [Path(f"/proc/{child.pid}/schedstat").read_text() for child in children]
        return 1000 * time.process_time() + sum(int(each.split()[0]) for each in clocks) / 1e6

    before = used()
    for _ in range(runs):
        call()
    return (used() - before) / runs


def overhead(folder, runs):
    import pynisher

    path = script(folder, RESULT)
    commands = {"bare": lambda: silently(path), "ours": ours(path), "SMAC": smac_runner(path)}
    times = median_ms(commands, runs)
    added = times["ours"] - times["bare"]
    print(f"A wrapper that ends at once takes {times['bare']:.2f} ms under subprocess.run.")
    print(f"  we add {added:.2f} ms (target 2)")
    print(
        f"  SMAC's script runner, which enforces nothing, adds {times['SMAC'] - times['bare']:.2f}"
    )
    print(f"  our CPU time, the supervisor's included: {own_cpu_ms(commands['ours'], runs):.2f} ms")
    peer = pynisher.limit(int, wall_time=999)
    times = median_ms({"ours": our_function(int), "pynisher": peer}, runs // 4)
    print("An empty Python function under a limit, with smac imported:")
    print(f"  ours {times['ours']:.1f} ms, pynisher {times['pynisher']:.1f} ms")
    return added <= 2


def spin():
    while True:
        pass


def p95_overshoot_ms(run, runs):
    over = sorted(run(CUTOFF).cpu_seconds - CUTOFF for _ in range(runs))
    return 1000 * over[math.ceil(0.95 * runs) - 1]


def overshoot(folder, runs):
    print("CPU time past a 50 ms cutoff, 95th percentile (target 10 ms):")
    figures = []
    for name, body in SPINNERS.items():
        figures.append(p95_overshoot_ms(ours(script(folder, body), "template"), runs))
        print(f"  {name}: {figures[-1]:.1f} ms")
    print(
        f"  a Python function, with its fork: {p95_overshoot_ms(our_function(spin), runs):.1f} ms"
    )
    import pynisher

    before = sum(os.times()[2:4])
    pynisher.limit(spin, cpu_time=1, raises=False)()
    used = sum(os.times()[2:4]) - before
    print(f"  pynisher, whose least limit is 1 s: {1000 * (used - CUTOFF):.0f} ms")
    return max(figures) <= 10


def peak_megabytes():
    """Of this process and its supervisors."""
    children = psutil.Process().children(recursive=True)
    statuses = [Path(f"/proc/{child.pid}/status").read_text() for child in children]
    peaks = [int(status.split("VmHWM:")[1].split()[0]) for status in statuses]
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + sum(peaks)) / 1024


def flood(folder, megabytes):
    """Comes first, since an earlier peak would hide a later one."""
    ours(script(folder, RESULT))()
    print(f"Peak memory added by {megabytes} MB of output (target under 50 MB):")
    sources = {"short lines": "yes 'c a line of the log'", "no newline": "cat /dev/zero"}
    before = peak_megabytes()
    for name, source in sources.items():
        outcome = ours(script(folder, f"{source} | head -c {megabytes}M; {RESULT}"))()
        added = peak_megabytes() - before
        print(f"  {name}: {added:.1f} MB, {outcome.status} in {outcome.wall_seconds:.1f} s")
    return added < 50 and outcome.answer == "SAT"


def peer_flood(folder):
    body = f"yes 'c a line of the log' | head -c {PEER_FLOOD_MEGABYTES}M >&2; {RESULT}"
    run = smac_runner(script(folder, body))
    before = peak_megabytes()
    run()
    added = peak_megabytes() - before
    print(f"SMAC's script runner adds {added:.0f} MB for {PEER_FLOOD_MEGABYTES} MB of output.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--flood-megabytes", type=int, default=1024)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = [
            flood(folder, options.flood_megabytes),
            overshoot(folder, options.runs // 2),
            overhead(folder, options.runs),
        ]
        peer_flood(folder)
    close_supervisors()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
