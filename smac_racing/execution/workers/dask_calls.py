"""Calls to a dask cluster that never block: a worker that hangs must not stall the others."""

from __future__ import annotations

import asyncio
import pickle
import queue
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle
from distributed import Client, Future

from smac_racing.errors import InputError, JobError

Reply = Callable[[Any], None]
"""Is given a call's result or its exception."""


class DaskCalls:
    """Replies are handed over by `deliver`, in the caller's thread."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._replies: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    @property
    def connected(self) -> bool:
        return bool(self.client.status == "running")

    def submit(
        self, worker: str, reply: Reply, function: Callable[..., Any], *arguments: Any
    ) -> Future[Any]:
        """Run a function in one of this worker's threads."""
        sealed, key = pickled(_Call(function, arguments)), f"solver-{uuid.uuid4().hex}"
        try:
            future: Future[Any] = self.client.submit(
                pickle.loads, sealed, key=key, workers=[worker]
            )
        except Exception:
            self.require_connection()
            raise
        self._ask(future.result, reply)
        return future

    def cancel(self, future: Future[Any]) -> None:
        future.release()  # `cancel` would have the scheduler answer, perhaps to a closed client

    def run(self, worker: str, reply: Reply, function: Callable[..., Any], *arguments: Any) -> None:
        """Run a function on this worker's event loop."""

        def unwrap(answer: Any) -> None:
            reply(answer[worker] if isinstance(answer, dict) else answer)

        self._ask(partial(self.client.run, function, *arguments, workers=[worker]), unwrap)

    def list_workers(self, reply: Reply) -> None:
        self._ask(self.client.nthreads, reply)

    def deliver(self, patience_seconds: float) -> None:
        """Hand over the replies that have come, waiting this long for the first."""
        replies = []
        with suppress(queue.Empty):
            replies.append(self._replies.get(timeout=patience_seconds))
            while True:
                replies.append(self._replies.get_nowait())
        self.require_connection()
        for reply in replies:
            reply()

    def require_connection(self) -> None:
        if not self.connected:
            raise JobError("lost the dask scheduler. Repeat the command to resume")

    def _ask(self, call: Callable[[], Awaitable[Any]], reply: Reply) -> None:
        async def ask() -> None:  # on its own loop, a client's methods return coroutines
            try:
                answer = await call()
            except (KeyboardInterrupt, SystemExit, asyncio.CancelledError, Exception) as error:
                answer = error
            self._replies.put(partial(reply, answer))

        self.require_connection()
        assert self.client.loop
        self.client.loop.add_callback(ask)


def pickled(content: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(content))
    except (pickle.PicklingError, TypeError) as error:
        remedy = "Open files, locks and connections inside the target's call, or use one worker"
        raise InputError(f"cannot send the job to workers: {error}", remedy=remedy) from error


class _Call:
    """Calls a function when it is unpickled. So the scheduler needs none of the job's modules."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._function, self._arguments
