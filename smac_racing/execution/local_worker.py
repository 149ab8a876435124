"""A dask worker that lives only as long as its standard input stays open."""

from __future__ import annotations

import asyncio
import logging
import os
import pickle
import sys
import threading

from distributed import Security, Worker


def main() -> None:
    try:
        sys.path[:], address, security = pickle.load(sys.stdin.buffer)
    except EOFError:  # the client died while we were starting
        return
    threading.Thread(target=_die_with_the_client, daemon=True).start()
    asyncio.run(_serve(address, security))
    os._exit(0)


def _die_with_the_client() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)  # the supervisors notice, and end their solvers


async def _serve(address: str, security: Security) -> None:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    async with Worker(
        address, nthreads=1, security=security, memory_limit=0, dashboard=False
    ) as worker:
        await worker.finished()


if __name__ == "__main__":
    main()
