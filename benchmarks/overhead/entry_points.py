"""CPU seconds and peak memory of each command and Python call, at a usual size and at ten times it.

    python -m benchmarks.overhead.entry_points [ENTRY ...] [--sizes usual larger wider]
        [--folder DIR]

The targets report a runtime without spending it. Each cell is one process, with its imports, and
all that it starts. A child inherits its parent's peak memory, so only the calls import libraries.
"""

import argparse
import json
import math
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CUTOFF = 100
MOST_SECONDS = 60  # of CPU, for each process
SETS = {"easy": (1, 0.5), "intermediate": (0.5, 3), "test": (0.5, 10)}  # share, usual runtime


class Size(NamedTuple):
    instances: int  # easy ones
    runs: int  # of the target, in one configurator run
    candidates: int
    parameters: int


SIZES = {
    "usual": Size(60, 200, 20, 20),
    "larger": Size(600, 2000, 200, 20),
    "wider": Size(60, 200, 20, 200),
}
HEADINGS = {
    "usual": "Usual",
    "larger": "10x instances, runs, candidates",
    "wider": "10x parameters",
}

JOB = "--scenario-file scenario.txt --workers 1 --output-dir out"
RUN = f"run {JOB} --runs 2 --runcount-limit {{runs}}"
TABLE = f"--table table.csv --cutoff {CUTOFF} --default c0"
COMMANDS = {
    "help": "--help",
    "run-help": "run --help",
    "list": "list",
    "init": "init highs-auctions out",
    "check": "check scenario.txt",
    "run": RUN,
    "run-uncompiled": RUN,
    "total-budget": f"run {JOB} --total-budget {{seconds}}",
    "resume": RUN,
    "race": f"race {JOB} --candidates candidates.txt",
    "race-table": f"race {TABLE}",
    "status": "status out",
    "report": "report out",
    "validate": "validate out --workers 1 --repetitions 2",
    "ablate": "ablate out --workers 1",
    "study": "study out --workers 1 --resamples 20",
    "study-table": f"study {TABLE} --output-dir out --resamples 20",
}
ON_A_FINISHED_JOB = "resume", "status", "report", "validate", "ablate", "study"
OF_ONE_SIZE = "help", "run-help", "list", "init", "run-uncompiled"
WITHOUT_PARAMETERS = "race-table", "study-table"
ONLY_IF_NAMED = {("ablate", "wider")}  # it would add a quarter to a full pass

# An instance's name starts with its runtime. The k-th parameter weighs 1 / k.
WRAPPER = """\
BEGIN {
    for (at = 6; at < ARGC; at += 2) {
        k = substr(ARGV[at], 3) + 1
        value = ARGV[at + 1] / (k % 2 ? 1 : 3)
        slowdown += 2 * ((value - k * 0.618 % 1) ^ 2 - (k % 2 ? 0.5 : 0) ^ 2 / 2) / k
    }
    srand((ARGV[5] + 1e6 * (ARGV[1] + slowdown + 10)) % 2 ^ 31)
    seconds = ARGV[1] * exp(slowdown + rand() - 0.5)
    solved = seconds < ARGV[3] + 0
    printf "Result for SMAC: %s, %f, 0, 0, %s\\n", \\
        solved ? "SAT" : "TIMEOUT", solved ? seconds : ARGV[3], ARGV[5]
}
"""


def pcs(size):
    """Half are real and half categorical, and a fifth have a condition."""
    kinds = "real [0, 1] [0.5]", "categorical {0, 1, 2, 3} [0]"
    lines = [f"x{n} {kinds[n % 2]}" for n in range(size.parameters)]
    lines += [f"x{n} | x{n - 3 + n % 2} in {{0, 1}}" for n in range(4, size.parameters, 5)]
    return "\n".join(lines) + "\n"


def write_inputs(folder, size):
    rng = random.Random(0)
    sets = {
        name: [
            f"{usual * rng.lognormvariate(0, 0.4):.3f}s-{name}-{number}"
            for number in range(int(share * size.instances))
        ]
        for name, (share, usual) in SETS.items()
    }
    features = [f"{n},{n.split('s')[0]},{rng.random()}" for each in sets.values() for n in each]
    always_active = [n for n in range(size.parameters) if n % 5 != 4]
    candidates = [
        " ".join(f"-x{n} '{rng.randrange(4) if n % 2 else rng.random()}'" for n in always_active)
        for _ in range(size.candidates)
    ]
    hardness = [rng.lognormvariate(1, 1) for _ in range(size.instances)]
    table = ["name," + ",".join(f"i{column}" for column in range(size.instances))]
    for row in range(size.candidates + 1):
        pace = rng.gauss(0, 0.2)
        table.append(
            f"c{row}," + ",".join(f"{h * rng.lognormvariate(pace, 0.3):.3f}" for h in hardness)
        )
    scenario = (
        "algo = awk -f wrapper.awk", "paramfile = params.pcs", "run_obj = runtime",
        f"cutoff_time = {CUTOFF}", "instance_file = easy.txt", "test_instance_file = test.txt",
        "intermediate_instance_file = intermediate.txt", "feature_file = features.csv",
    )  # fmt: skip
    files = {f"{name}.txt": names for name, names in sets.items()} | {
        "features.csv": ["instance,size,noise", *features],
        "candidates.txt": candidates,
        "table.csv": table,
        "scenario.txt": scenario,
        "params.pcs": [pcs(size)],
        "wrapper.awk": [WRAPPER],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")


class Simulated:
    """What the Python calls tune. It counts its runs."""

    def __init__(self, size):
        import numpy as np

        from benchmarks.shared import surrogates
        from smac_racing.aclib.pcs import parse_pcs

        self.size, self.runs, self.rng = size, 0, np.random.default_rng(0)
        self.space = parse_pcs(pcs(size), "params.pcs")
        slowdown = surrogates.landscape(self.space, self.rng, decay=1, harmful=0.3, pairs=5)
        count = size.instances
        hardness = np.log(np.geomspace(0.2, 15, 2 * count))
        self.surrogate = surrogates.Surrogate(
            self.space, lambda x: hardness + 0.5 * slowdown(x), 2 * count, cutoff=CUTOFF, noise=0.3
        )
        names, middle = self.surrogate.instances, 3 * count // 2
        self.easy, self.intermediate, self.test = names[:count], names[count:middle], names[middle:]
        self.runtimes = dict(zip(names, np.exp(hardness).tolist(), strict=True))

    def run(self, config, instance, seed, cutoff):
        self.runs += 1
        return self.surrogate.run(config, instance, seed, cutoff)

    def train(self):
        """A function in SMAC3's form."""

        def train(config, instance, seed, cutoff=CUTOFF):
            return self.run(self.space.configuration(config), instance, seed, cutoff).runtime

        return train

    def scenario(self, trials, seed=0):
        from smac import Scenario

        return Scenario(
            self.space.to_configspace(),
            output_directory=Path("out"),
            n_trials=trials,
            instances=self.easy,
            instance_features={name: [math.log(self.runtimes[name])] for name in self.easy},
            runtime_cutoff=CUTOFF,
            seed=seed,
        )


def call_race(target):
    from smac_racing import race

    vectors = target.space.sample(target.rng, target.size.candidates)
    candidates = {f"c{row}": target.space.decode(vector) for row, vector in enumerate(vectors)}
    race(candidates, {n: target.runtimes[n] for n in target.intermediate}, target, cutoff=CUTOFF)


def call_tune(target):
    from smac_racing import tune

    sets = {"intermediate": target.intermediate, "test": target.test}
    tune(target, target.space, target.easy, cutoff=CUTOFF, budget_runs=target.size.runs, **sets)


def call_facade(target):
    from smac_racing_smac3 import RacingFacade

    RacingFacade(target.scenario(target.size.runs), target.train(), logging_level=40).optimize()


def call_intensifier(target):
    """In SMAC3's random facade, since a stock model would take all the time."""
    from smac import RandomFacade

    from smac_racing_smac3 import OrderedRaceIntensifier

    scenario = target.scenario(target.size.runs // 4)
    intensifier = OrderedRaceIntensifier(scenario)
    RandomFacade(scenario, target.train(), intensifier=intensifier, logging_level=40).optimize()


def call_validate(target):
    """Of stored runs, a tenth as many as there are candidates."""
    from smac_racing_smac3 import RacingFacade, validate

    for seed in range(target.size.candidates // 10):
        RacingFacade(target.scenario(20, seed=seed), target.train(), logging_level=40).optimize()
    validate("out", target.train(), target.intermediate, test_instances=target.test, cutoff=CUTOFF)


CALLS = {
    "race()": call_race,
    "tune()": call_tune,
    "RacingFacade": call_facade,
    "OrderedRaceIntensifier": call_intensifier,
    "validate()": call_validate,
}
ENTRIES = *COMMANDS, *CALLS


def stored_runs(folder):
    for journal in folder.glob("journals/**/*.jsonl"):
        with journal.open() as lines:
            yield from (entry for entry in map(json.loads, lines) if "instance" in entry)


def command_of(entry, size_name):
    if entry in CALLS:
        in_clone = ["env", f"PYTHONPATH={Path(__file__).absolute().parents[2]}"]
        return [*in_clone, sys.executable, "-m", __spec__.name, entry, "--call", size_name]
    runs = SIZES[size_name].runs
    words = COMMANDS[entry].format(runs=runs, seconds=3 * runs).split()
    empty_cache = ["env", "NUMBA_CACHE_DIR=out/numba"] if entry == "run-uncompiled" else []
    return [*empty_cache, sys.executable, "-m", "smac_racing", *words]


def timed(command, folder):
    """The kernel's account of a process and its descendants; None if it ran over."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as errors:
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=errors, preexec_fn=limit)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode and usage.ru_utime + usage.ru_stime < MOST_SECONDS - 1:
        sys.exit(f"{' '.join(command)} failed:\n{(folder / 'stderr').read_text()[-3000:]}")
    return None if process.returncode else usage


def measure(entry, size_name, folder):
    """A table's cell. `run` leaves the job that other entries get a copy of."""
    out, finished = folder / "out", folder / "finished"
    if entry in ON_A_FINISHED_JOB and not finished.exists():
        measure("run", size_name, folder)
    shutil.rmtree(out, ignore_errors=True)
    if entry in ON_A_FINISHED_JOB:
        shutil.copytree(finished, out)
    began = time.time()
    usage = timed(command_of(entry, size_name), folder)
    if usage is None:
        return f"over {MOST_SECONDS} s"
    cell = f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MB"
    starts = [r["ended"] - r["wall_seconds"] for r in stored_runs(out) if r["ended"] > began]
    runs = int((folder / "stdout").read_text().split()[-1]) if entry in CALLS else len(starts)
    cell += f", {runs:,} runs" * bool(runs)
    if entry == "run":
        shutil.rmtree(finished, ignore_errors=True)
        shutil.copytree(out, finished)
    if entry in ("run", "run-uncompiled"):
        cell += f"; the first after {min(starts) - began:.1f} s"
    return cell


def applies(entry, size_name, named):
    if (entry, size_name) in ONLY_IF_NAMED:
        return named
    if entry in OF_ONE_SIZE:
        return size_name == "usual"
    return size_name != "wider" or entry not in WITHOUT_PARAMETERS


def print_table(entries, size_names, folder):
    for name in size_names:
        write_inputs(folder / name, SIZES[name])
    print("| Entry |", " | ".join(HEADINGS[name] for name in size_names), "|")
    print("|---" * (1 + len(size_names)) + "|")
    for entry in entries or ENTRIES:
        cells = [
            measure(entry, name, folder / name) if applies(entry, name, bool(entries)) else ""
            for name in size_names
        ]
        print(f"| `{entry}` |", " | ".join(cells), "|", flush=True)
    print(f"\nAll of it took {sum(os.times()[:4]):.0f} CPU seconds.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("entries", nargs="*", metavar="ENTRY", help=", ".join(ENTRIES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--folder", type=Path, help="keeps the inputs and the finished jobs")
    parser.add_argument("--call", choices=SIZES, help="make one Python call here, as for a profile")
    args = parser.parse_args()
    if unknown := set(args.entries) - set(CALLS if args.call else ENTRIES):
        parser.error(f"there is no such entry: {', '.join(sorted(unknown))}")
    if args.call:
        for entry in args.entries:
            target = Simulated(SIZES[args.call])
            CALLS[entry](target)
            print(target.runs)
        return
    with tempfile.TemporaryDirectory() as scratch:
        print_table(args.entries, args.sizes, args.folder or Path(scratch))


if __name__ == "__main__":
    main()
