"""Real `dask scheduler` and `dask worker` processes on loopback, and targets that test them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from misbehaving import marked, wait_until

from smac_racing import Outcome, Status
from smac_racing.execution.supervision.supervisor import pause
from smac_racing.execution.workers.worker_processes import WORKER_ENVIRONMENT

NAME = "TEST_WORKER_NAME"
DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {key: value for key, value in WORKER_ENVIRONMENT.items() if key.startswith("DASK")}
# A real probe on a busy machine could put equal hosts into different classes.
OTHER_HOST = """\
import _socket, socket
_socket.gethostname = socket.gethostname = lambda: {host!r}
from smac_racing.execution.workers import health
health._probe_seconds = lambda: {probe}
"""


class Cluster:
    def __init__(self, folder, *words):
        self.folder, self.file, self.workers = folder, folder / "scheduler.json", {}
        self._processes = []
        self.start_scheduler(*words)

    def start_scheduler(self, *words):
        self.file.unlink(missing_ok=True)
        self.scheduler = self._start("scheduler", "--port", "0", *words)
        assert wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def add(
        self, *words, threads=1, nanny=False, host=None, probe=0.01, setup="", env=(), cwd=None
    ):
        """Start a worker and return its name. Only workers can import the tests' modules."""
        name = f"w{len(self._processes)}"
        setup = OTHER_HOST.format(host=host, probe=probe) * bool(host) + setup
        if setup:
            (self.folder / f"setup_{name}.py").write_text(setup)
            words = (*words, "--preload", self.folder / f"setup_{name}.py")
        words = "--name", name, "--nthreads", threads, "--nanny" if nanny else "--no-nanny", *words
        env = {NAME: name, "PYTHONPATH": str(Path(__file__).parent), **dict(env)}
        self.workers[name] = self._start("worker", *words, env=env, cwd=cwd)
        return name

    def kill(self, name, number=signal.SIGKILL):
        os.killpg(self.workers[name].pid, number)
        self.workers.pop(name).wait()

    def kill_workers(self):
        for name in list(self.workers):
            with contextlib.suppress(ProcessLookupError):
                self.kill(name)
        self.workers.clear()

    def close(self):
        self.kill_workers()
        self.scheduler.kill()
        self.scheduler.wait()

    def _start(self, command, *words, env=(), cwd=None):
        words = [*DASK, command, *LOOPBACK, "--scheduler-file", self.file, *words]
        with (self.folder / f"{command}-{len(self._processes)}.log").open("w") as log:
            process = subprocess.Popen(
                list(map(str, words)),
                stdout=log,
                stderr=log,
                cwd=cwd or self.folder,
                env=os.environ | QUIET | dict(env),
                start_new_session=True,
            )
        self._processes.append(process)
        return process


class Command:
    """`smac-racing` in the background."""

    def __init__(self, folder, *words, env=()):
        self._log = folder / f"command-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "smac_racing", *map(str, words)],
                stdout=log,
                stderr=log,
                cwd=folder,
                env=os.environ | dict(env),
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self._log.read_text()

    def until(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None, 120)
        assert condition(), self.output

    def ends_with(self, code):
        wait_until(lambda: self.process.poll() is not None, 200)
        assert self.process.poll() == code and "Traceback" not in self.output, self.output
        return self.output


# For toy.write_scenario: the first run of a phase that has a `hold` file hangs, and says where.
HOLD = f"""\
import json, os
try:
    phase = json.load(open("../out/status.json"))["phase"]
    # A run made ahead of the race may be cancelled, even once the test has begun.
    needed = dict(select=instance == "toy/i-40", test=instance == "toy/i-100").get(phase, True)
    if needed and os.path.getsize("calls.log") // 52 >= int(open("hold-" + phase).read()):
        os.rename("hold-" + phase, "taken-" + phase)
        open("taken-" + phase, "w").write(json.dumps([os.environ.get("{NAME}"), os.getpid()]))
        os.rename("taken-" + phase, "held-" + phase)
        time.sleep(600)
except FileNotFoundError:
    pass
"""


def hold(scenario, phase, after_calls=0):
    """Calls are counted by the log's size: a file that runs read back would be made private."""
    (scenario.parent / f"held-{phase}").unlink(missing_ok=True)
    (scenario.parent / f"hold-{phase}").write_text(str(after_calls))


def held(command, scenario, phase):
    """The name of the worker whose solver hangs in this phase, and that solver."""
    note = scenario.parent / f"held-{phase}"
    command.until(note.exists)
    name, pid = json.loads(note.read_text())
    return name, psutil.Process(pid)


def solvers():
    found = []
    for process in marked():
        with contextlib.suppress(psutil.Error):
            if "wrapper.py" in process.cmdline():
                found.append(process)
    return found


def listening(processes):
    """The addresses on which these processes accept connections or datagrams."""
    sockets = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets += process.net_connections("inet")
    return [each.laddr.ip for each in sockets if each.laddr and not each.raddr]


@dataclass
class Scripted:
    """A target that does what its configuration says, and logs its starts and ends."""

    folder: Path

    def run(self, config, instance, seed, cutoff):
        self._log("start", config, instance)
        try:
            while "after" in config and not any(e["id"] == config["after"] for e in self.events()):
                pause(0.02)
            if config.get("kills") in (instance, "always"):
                os.kill(os.getpid(), signal.SIGKILL)
            if "deaf_until" in config:
                wait_until((self.folder / config["deaf_until"]).exists, 120)
            while "until" in config and not (self.folder / config["until"]).exists():
                pause(0.02)
            pause(config.get("sleeps", 0))
        finally:
            self._log("end", config, instance)
        return Outcome(Status.SOLVED, 1.0)

    def events(self, kind="start", **wanted):
        path = self.folder / "events.log"
        events = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return [e for e in events if kind in (None, e["kind"]) and wanted.items() <= e.items()]

    def most_at_once(self):
        running = most = 0
        for event in self.events(None):
            running += 1 if event["kind"] == "start" else -1
            most = max(most, running)
        return most

    def _log(self, kind, config, instance):
        event = {"kind": kind, "id": config["id"], "instance": instance, "worker": os.environ[NAME]}
        with (self.folder / "events.log").open("a") as file:
            file.write(json.dumps(event) + "\n")


class Introspective:
    """Reports the limits that it runs under."""

    def run(self, config, instance, seed, cutoff):
        import threadpoolctl

        from smac_racing.execution.supervision.limits import memory_bytes, solver_environment

        facts = {
            "own_threads": [each["num_threads"] for each in threadpoolctl.threadpool_info()],
            "solver_threads": solver_environment(2)[b"OMP_NUM_THREADS"].decode(),
            "memory": memory_bytes(None, slots=1000),
        }
        return Outcome(Status.SOLVED, 1.0, output=json.dumps(facts))
