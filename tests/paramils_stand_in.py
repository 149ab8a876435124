"""Reads, calls and writes as Ruby ParamILS 2.3 does, with its limits, but searches at random.

`install` makes it look like a copy of the original, with a `ruby` that runs it.
"""

import os
import random
import re
import shlex
import sys
from itertools import count
from pathlib import Path

KEYS = {"algo", "execdir", "deterministic", "run_obj", "overall_obj", "cutoff_time", "outdir"}
KEYS |= {"cutoff_length", "paramfile", "instance_seed_file", "test_instance_seed_file"}
FLAGS = {"-scenariofile", "-numRun", "-validN", "-temporary_output_dir", "-output_level"}
FLAGS |= {"-approach", "-N", "-R", "-ps", "-rw_prob", "-bm", "-pruning"}
HEADER = '"Total Time","Mean Performance","Wallclock Time","Incumbent ID",'
HEADER += '"Automatic Configurator Time","Configuration..."'


def install(folder, monkeypatch, script=None):
    copy, programs = folder / "ParamILS 2.3 (it's é)", folder / "bin"
    copy.mkdir()
    programs.mkdir()
    (copy / "param_ils_2_3_run.rb").write_text(script or Path(__file__).read_text(), "utf-8")
    (programs / "ruby").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -uS "$@"\n')
    (programs / "ruby").chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    return {"paramils.path": str(copy)}


class Original:
    def __init__(self, flags):
        lines = Path(flags["-scenariofile"]).read_text().splitlines()
        self.scenario = dict(line.split(" = ", 1) for line in lines)
        if unknown := (self.scenario.keys() - KEYS) | (flags.keys() - FLAGS):
            sys.exit(f"Input error: Unrecognized entry {unknown}")
        pcs = Path(self.scenario["paramfile"]).read_text()
        domains = re.findall(r"^(\S+) \{(.*)\} \[(.*)\]", pcs, re.M)  # ranges are dropped
        self.domains = {name: values.split(", ") for name, values, _ in domains}
        self.default = {name: default for name, _, default in domains}
        self.conditions = re.findall(r"^(\S+) \| (\S+) in \{(.*)\}", pcs, re.M)
        self.forbidden = [clause.split(", ") for clause in re.findall(r"^\{(.*)\}", pcs, re.M)]
        pairs = Path(self.scenario["instance_seed_file"]).read_text().splitlines()
        self.pairs = [line.split() for line in pairs[:2]]
        self.output = f"{flags['-temporary_output_dir']}tmp-output"
        self.rng = random.Random(int(flags["-numRun"]))
        self.totals = {}

    def total(self, state, bound):
        active = dict(state)
        for child, parent, values in self.conditions:
            if active.get(parent) not in values.split(", "):
                active.pop(child, None)
        words = " ".join(f"-{name} {value}" for name, value in active.items())
        if words not in self.totals:
            self.totals[words] = sum(self.call(words, *pair, bound) for pair in self.pairs)
        return self.totals[words]

    def call(self, words, seed, instance, bound):
        cutoff = float(self.scenario["cutoff_time"].replace("max", "1e9"))
        runtime_counts = self.scenario["run_obj"] == "runtime"
        cap = min(cutoff, bound + 0.01) if runtime_counts else cutoff
        call = f'{self.scenario["algo"]} {instance} "" {cap - 1e-5} 2147483647 {seed} {words}'
        os.system(f"{call} > {self.output}")
        line = Path(self.output).read_text().removeprefix("Result for ParamILS: ")
        status, runtime, _, quality, echoed = line.strip().split(", ")
        if status == "ABORT" or echoed != seed:
            sys.exit(2)
        return float(runtime if runtime_counts else quality)

    def search(self, trajectory):
        def record(state, cost):
            values = ", ".join(f"{name}='{value}'" for name, value in state.items())
            print(f"0.1, {cost}, 0.1, 0, 0.1, {values}", file=trajectory, flush=True)

        print(HEADER, file=trajectory)
        record(self.default, 100000000)
        best = self.total(self.default, 1e9)
        for iteration in count(2):
            print(f"iteration {iteration}, flip 1, evaluation count 0")
            state = {name: self.rng.choice(values) for name, values in self.domains.items()}
            assignments = {f"{name}={value}" for name, value in state.items()}
            if not any(map(assignments.issuperset, self.forbidden)):
                best, before = min(best, self.total(state, best)), best
                if best < before:
                    record(state, best / len(self.pairs))


if __name__ == "__main__":
    flags = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
    original = Original(flags)
    out = Path(original.scenario["outdir"])
    out.mkdir()
    with (out / f"focused-algoAlgo-traj_{flags['-numRun']}.csv").open("w") as file:
        original.search(file)
