"""race() and tune() on workers."""

import json
import subprocess
import sys
import threading
from dataclasses import dataclass

import pytest
import toy
from misbehaving import survivors

import smac_racing
from smac_racing.errors import InputError, JobError

CANDIDATES = {
    f"{style}-{x}": {"style": style, "x": x}
    for style in ("plain", "flashy", "steady")
    for x in (0.1, 0.3, 0.35, 0.9)
}
INSTANCES = {name: float(size) for size, name in enumerate(toy.INTERMEDIATE, 1)}

SCRIPT = """\
import json
import smac_racing
from smac_racing import Outcome, Status
from smac_racing.aclib.pcs import parse_pcs

print("started")

def centred_on(best):
    def cost(config, instance):
        print("a target may print")
        return (config["x"] - best) ** 2 + instance
    return cost

class Solver:
    def run(self, config, instance, seed, cutoff):
        return Outcome(Status.SOLVED, config["x"])

results = []
for workers in 2, 1:
    tuned = smac_racing.tune(
        centred_on(0.3), parse_pcs("x real [0, 1] [0.9]", "x.pcs"), range(1, 13),
        objective="quality", configurator="roar", budget_runs=40, runs=2, workers=workers,
    )
    results.append(dict(tuned.best))
candidates = {"a": {"x": 2.0}, "b": {"x": 1.0}}
raced = smac_racing.race(candidates, {"i": 1.0}, Solver(), cutoff=9, workers=2)
print(json.dumps([*results, raced.winner]))
"""


def test_a_script_needs_no_main_guard_and_may_use_closures(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    noise = done.stderr.replace("a target may print", "").strip()
    assert not noise or "no more solvers" in noise  # on a machine with one core
    assert done.stdout.count("started") == 1
    parallel, serial, winner = json.loads(done.stdout.splitlines()[-1])
    assert parallel == serial and abs(serial["x"] - 0.3) < 0.3 and winner == "b"
    assert not survivors() and [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_calls_on_a_client_decide_as_serial_ones(cluster, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cluster.add(threads=2)
    for validation in "te-cri", "te-pri", "te-fri":
        arguments = {"cutoff": 5, "validation": validation, "budget_seconds": 60}
        serial = smac_racing.race(CANDIDATES, INSTANCES, toy.Toy(), **arguments)
        parallel = smac_racing.race(CANDIDATES, INSTANCES, toy.Toy(), **arguments, client=client)
        assert (parallel.stages, parallel.cpu_seconds) == (serial.stages, serial.cpu_seconds)

    problem = toy.Toy(), toy.space(), toy.EASY + toy.INTERMEDIATE
    arguments = {"cutoff": 5, "configurator": "roar,paramils", "budget_runs": 40, "runs": 2}
    serial = smac_racing.tune(*problem, **arguments)
    parallel = smac_racing.tune(*problem, **arguments, client=client)
    assert (parallel.candidates, parallel.stages) == (serial.candidates, serial.stages)
    assert client.status == "running" and not list(tmp_path.iterdir())

    @dataclass
    class Broken:
        error: BaseException

        def run(self, config, instance, seed, cutoff):
            raise self.error

    with pytest.raises(FileNotFoundError, match="own fault"):
        smac_racing.race(
            CANDIDATES,
            INSTANCES,
            Broken(FileNotFoundError("its own fault")),
            cutoff=5,
            client=client,
        )
    with pytest.raises(JobError, match=r"raised SystemExit\(3\)"):
        smac_racing.race(CANDIDATES, INSTANCES, Broken(SystemExit(3)), cutoff=5, client=client)
    locked = toy.Toy()
    locked.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot send the job to workers"):
        smac_racing.race(CANDIDATES, INSTANCES, locked, cutoff=5, client=client)
