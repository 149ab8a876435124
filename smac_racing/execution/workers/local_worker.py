"""dask workers that live only as long as their standard input stays open."""

from __future__ import annotations

import asyncio
import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from smac_racing.execution.workers.worker_processes import READY, WorkerProcesses, worker_command


def main() -> None:
    count = int(sys.argv[1])
    # The pipes are ours alone: a target reads nothing, and prints to standard error.
    lifeline, report = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def say_ready() -> None:
        with suppress(BrokenPipeError):
            os.write(report, READY)

    def die_with_the_client() -> None:
        os.read(lifeline.fileno(), 1)
        os._exit(0)  # the supervisors notice, and end their solvers

    crew = WorkerProcesses([worker_command()] * count) if count > 1 else None
    import_module("smac_racing.execution.workers.worker")  # while the client starts its scheduler
    try:
        sys.path[:], address, security = pickle.load(lifeline)
    except EOFError:  # the client died while we were starting
        return
    threading.Thread(target=die_with_the_client, daemon=True).start()
    if crew is None:
        asyncio.run(_serve(address, security, say_ready))
        os._exit(0)
    crew.connect(address, security)
    while True:
        crew.keep_alive()
        time.sleep(0.5)


async def _serve(address: str, security: Any, say_ready: Callable[[], None]) -> None:
    from distributed import Worker

    from smac_racing.execution.workers.schedulers import address_towards

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    async with Worker(
        address,
        host=address_towards(address),
        nthreads=1,
        security=security,
        memory_limit=0,
        death_timeout=60,
        dashboard_address="127.0.0.1:0",
    ) as worker:
        say_ready()
        await worker.finished()


if __name__ == "__main__":
    main()
