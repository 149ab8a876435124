"""A fast, deterministic stand-in solver, as a Python target and as an AClib scenario."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

from smac_racing import Outcome, Status
from smac_racing.aclib.pcs import parse_pcs

PCS = """\
style categorical {plain, flashy, steady} [plain]
x real [0, 1] [0.9]
y integer [1, 8] [1]
y | style in {plain, steady}
"""
COMMAND = [sys.executable, "-m", "smac_racing"]


def runtime(config, instance, seed):
    """Instances end in their size. `flashy` is the fastest up to size 20, and scales badly."""
    import zlib

    size = int(instance.rpartition("-")[2])
    growth = {"plain": size, "flashy": size**3 / 2000, "steady": size / 2}[config["style"]]
    tuning = 1 + 2 * (float(config["x"]) - 0.3) ** 2 + abs(int(config.get("y", 5)) - 5) / 20
    luck = zlib.crc32(f"{config['style']} {instance} {seed}".encode()) / 2**32
    return round(growth * tuning * (0.9 + 0.2 * luck) / 100, 6)


WRAPPER = f"""\
import sys, time
{inspect.getsource(runtime)}
instance, specifics, cutoff, _, seed, *words = sys.argv[1:]
config = dict(zip((word[1:] for word in words[::2]), words[1::2]))
with open("calls.log", "a") as log:
    log.write(" ".join(sys.argv[1:]) + "\\n")
seconds = runtime(config, instance, seed)
status = "SAT" if seconds < float(cutoff) else "TIMEOUT"
seconds = min(seconds, float(cutoff))
# EXTRA
print(f"Result for SMAC: {{status}}, {{seconds}}, 0, 0, {{seed}}")
"""


def sized(sizes, folder="toy"):
    return [f"{folder}/i-{size}" for size in sizes]


EASY, INTERMEDIATE, HARD = sized(range(5, 17)), sized(range(40, 60)), sized(range(100, 108))


def write_scenario(folder, *, extra="", pcs=PCS, lists=None, **keys):
    """Write a scenario and return its path. `extra` is code run before the wrapper's result line.

    A key set to None is left out. Each call of the wrapper adds a line to calls.log.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "wrapper.py").write_text(WRAPPER.replace("# EXTRA", extra))
    (folder / "params.pcs").write_text(pcs)
    lists = lists or {"": EASY, "intermediate_": INTERMEDIATE, "test_": HARD}
    for prefix, names in lists.items():
        (folder / f"{prefix}list.txt").write_text("".join(f"{name}\n" for name in names))
    keys = {
        "algo": f"{sys.executable} -I -S wrapper.py",
        "execdir": ".",
        "relative_to": "scenario",
        "paramfile": "params.pcs",
        "run_obj": "runtime",
        "cutoff_time": 2,
        "runcount_limit": 30,
        "runs": 2,
        "configurator": "roar",
        **{f"{prefix}instance_file": f"{prefix}list.txt" for prefix in lists},
        **keys,
    }
    lines = [f"{key} = {value}\n" for key, value in keys.items() if value is not None]
    (folder / "scenario.txt").write_text("".join(lines))
    return folder / "scenario.txt"


def calls(scenario):
    log = Path(scenario).parent / "calls.log"
    return log.read_text().splitlines() if log.exists() else []


def is_control(call, folder):
    """Whether a line of `calls` is the run that a job repeats to see if its solver has changed."""
    control = json.loads((Path(folder) / "solver.json").read_text())
    instance, _, _, _, seed, *values = call.split()
    same = (instance, int(seed)) == (control["instance"], control["seed"])
    return same and values == ["-style", "plain", "-x", "0.9", "-y", "1"]


def other_calls(scenario, folder):
    return [call for call in calls(scenario) if not is_control(call, folder)]


def run_command(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, **options)


def repeatable_result(folder):
    """result.json without what is measured."""
    return json.loads((Path(folder) / "result.json").read_text()) | {"measured": None}


def space():
    return parse_pcs(PCS, "toy.pcs")


class Toy:
    """The same solver as a Python target, which remembers its calls."""

    def __init__(self):
        self.calls = []

    def run(self, config, instance, seed, cutoff):
        self.calls.append((config, instance, seed, cutoff))
        seconds = runtime(config, instance, seed)
        if seconds < cutoff:
            return Outcome(Status.SOLVED, seconds, answer="SAT")
        return Outcome(Status.TIMEOUT, cutoff)
