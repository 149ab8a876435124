"""Workers that end with us, however we die, and need no `__main__` guard in a script."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from smac_racing.errors import JobError

MODULE = ("-P", "-m", "smac_racing.execution.workers.local_worker")
READY = b"ready"
FAILED_STARTS = 3
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# dask's profilers and frequent self-checks would take CPU from the solvers, and its web pages
# would show the job to anyone who can reach them.
QUIET_DASK = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
}
WORKER_ENVIRONMENT = ONE_THREAD | {
    "DASK_" + key.replace(".", "__").replace("-", "_").upper(): str(value)
    for key, value in QUIET_DASK.items()
}


def worker_command(count: int = 1) -> list[str]:
    """Starts so many workers on the host where it is run."""
    return [sys.executable, *MODULE, str(count)]


class WorkerProcesses:
    """Keeps a process running for each command. They learn of the scheduler on standard input."""

    def __init__(self, commands: Sequence[Sequence[str]]) -> None:
        self._commands = commands
        self._greeting = b""
        self._failed_starts = [0] * len(commands)
        self._processes = [_launch(command) for command in commands]

    def connect(self, address: str, security: Any) -> None:
        self._greeting = pickle.dumps((sys.path, address, security))
        for process in self._processes:
            self._greet(process)

    def keep_alive(self) -> None:
        """Replace workers that died. Raises JobError once none of the commands works."""
        for index, process in enumerate(self._processes):
            if self._failed_starts[index] < FAILED_STARTS and process.poll() is not None:
                assert process.stdout
                was_ready = READY in (process.stdout.read() or b"")
                self._failed_starts[index] = 0 if was_ready else self._failed_starts[index] + 1
                _hang_up(process)
                if min(self._failed_starts) >= FAILED_STARTS:
                    raise JobError(
                        f"workers do not start: `{' '.join(self._commands[index])}` keeps ending "
                        f"with exit code {process.returncode}"
                    )
                if self._failed_starts[index] < FAILED_STARTS:
                    self._processes[index] = _launch(self._commands[index])
                    self._greet(self._processes[index])

    def close(self) -> None:
        for process in self._processes:
            _hang_up(process)
        deadline = time.monotonic() + 2
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0.0, deadline - time.monotonic()))
            process.kill()
            process.wait()

    def _greet(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(self._greeting)
            process.stdin.flush()


def _launch(command: Sequence[str]) -> subprocess.Popen[bytes]:
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=WORKER_ENVIRONMENT | os.environ,
            start_new_session=True,  # Ctrl-C is for the client, which then ends them in order
        )
    except OSError as error:
        raise JobError(f"cannot start workers with {command[0]}: {error.strerror}") from None
    assert process.stdout
    os.set_blocking(process.stdout.fileno(), False)
    return process


def _hang_up(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin and process.stdout
    process.stdout.close()
    with suppress(BrokenPipeError):
        process.stdin.close()
