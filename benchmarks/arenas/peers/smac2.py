"""SMAC 2.10 with its default settings and adaptive capping. It needs Java 8 on the PATH.

It asks for each run over a connection to a port that this process opens on the loopback interface.
"""

from __future__ import annotations

import csv
import shlex
import socket
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from smac_racing import Config, JobError
from smac_racing.aclib.pcs import write_pcs
from smac_racing.search import Budget, Incumbent, Search
from smac_racing.space import Space

LOOPBACK = "127.0.0.1"


def smac2(search: Search, *, program: Path) -> None:
    seconds, search.budget = search.budget.cpu_seconds, Budget()  # it keeps the budget itself
    with TemporaryDirectory(prefix="smac2-") as name, socket.create_server((LOOPBACK, 0)) as server:
        folder = Path(name)
        (folder / "space.pcs").write_text(write_pcs(search.space))
        (folder / "instances.txt").write_text("".join(f"i{i.name}\n" for i in search.instances))
        options = _options(search, seconds, server.getsockname()[1])
        words = [str(word) for key, value in options.items() for word in (f"--{key}", value)]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen([program, *words], cwd=folder, stdout=log, stderr=log) as process,
        ):
            try:
                _serve(search, server, process)
            finally:
                process.kill()
        if process.returncode:
            raise JobError(f"SMAC2 failed:\n{(folder / 'log').read_text()[-2000:]}")
        with (folder / "out/run" / f"detailed-traj-run-{search.seed}.csv").open() as file:
            rows = list(csv.reader(file, skipinitialspace=True))[2:]
            for spent, cost, _, _, _, values, *_ in rows:
                pairs = (
                    value.strip().split("=", 1) for value in values.split(",") if value.strip()
                )
                config = search.space.configuration(dict(pairs))
                search.trajectory.append(Incumbent(config, float(cost), float(spent), 0.0, 0))


def _options(search: Search, seconds: float, port: int) -> dict[str, object]:
    return {
        "seed": search.seed,
        "pcs-file": "space.pcs",
        "instances": "instances.txt",
        "check-instances-exist": "false",
        "algo": "unused",
        "algo-deterministic": "false",
        "run-obj": "RUNTIME",
        "overall-obj": "MEAN10",
        "cutoff-time": search.cutoff,
        "tunertime-limit": round(seconds),
        "use-cpu-time-in-tunertime": "false",
        "adaptive-capping": "true",
        "validation": "false",
        "output-dir": "out",
        "rungroup": "run",
        "state-serializer": "NULL",
        "console-log-level": "WARN",
        "log-level": "WARN",
        "tae": "IPC",
        "ipc-mechanism": "TCP",
        "ipc-remote-host": LOOPBACK,
        "ipc-remote-port": port,
        "cli-listen-for-updates": "false",
    }


def _serve(search: Search, server: socket.socket, process: subprocess.Popen[bytes]) -> None:
    server.settimeout(0.2)
    while process.poll() is None:
        try:
            connection, _ = server.accept()
        except TimeoutError:
            continue
        with connection, connection.makefile("rw") as stream:
            instance, _, cap, _, seed, *values = shlex.split(stream.readline())
            config = _config(search.space, values)
            cost = search.evaluate(config, instance[1:], int(seed), float(cap))
            timed_out = cost.runtime >= min(float(cap), search.cutoff)
            status = "SAT" if cost.solved else "TIMEOUT" if timed_out else "CRASHED"
            print(
                f"Result of this algorithm run: {status}, {cost.runtime}, 0, 0, {seed}", file=stream
            )


def _config(space: Space, words: list[str]) -> Config:
    names = (word.removeprefix("-") for word in words[::2])
    return space.configuration(dict(zip(names, words[1::2], strict=True)))
