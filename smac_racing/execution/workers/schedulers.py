"""Clients of dask schedulers: one that runs already, or one inside this process."""

from __future__ import annotations

import json
import logging
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Scheduler, Security, SpecCluster
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip, silence_logging_cmgr

from smac_racing.errors import InputError
from smac_racing.execution.workers.worker_processes import QUIET_DASK

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


class _Client(Client):
    def __init__(self, scheduler: str | SpecCluster, security: Security | None = None) -> None:
        super().__init__(scheduler, security=security, set_as_default=False)  # type: ignore[no-untyped-call]

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)  # type: ignore[no-untyped-call]
        except BaseException:
            # Left half open, it would hold up the exit of the program for a minute.
            self.close()  # type: ignore[no-untyped-call]
            raise


@contextmanager
def connect(scheduler: str) -> Iterator[Client]:
    """To an address, or by a scheduler file, which need not exist yet."""
    path = Path(scheduler)
    is_file = "://" not in scheduler and (":" not in scheduler or path.exists())
    if is_file and not path.exists():
        if not path.parent.is_dir():
            remedy = "Give an address such as tls://node1:8786, or the path of a scheduler file"
            raise InputError("there is no such folder", path.parent, remedy=remedy)
        log.info(f"Waiting for a scheduler to write the file {path.absolute()}.")
        while not path.exists():
            time.sleep(0.1)
    log.info(f"Connecting to the scheduler {'in' if is_file else 'at'} {scheduler}.")
    with silence_logging_cmgr(logging.CRITICAL):  # dask logs tracebacks for losses that we handle
        try:
            client = _Client(_address_in(path) if is_file else scheduler)
        except InputError:
            raise
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = f"cannot reach the scheduler {scheduler}: {error}"
            raise InputError(cause, remedy="Check the address and dask's TLS settings") from None
        with client:
            yield client


def _address_in(path: Path) -> str:
    """dask's own reader starts a local cluster if the file holds no address."""
    for _ in range(20):  # the scheduler may be writing it
        try:
            return str(json.loads(path.read_bytes())["address"])
        except (ValueError, KeyError, TypeError):
            time.sleep(0.1)
    remedy = "Give the file that `dask scheduler --scheduler-file` wrote"
    raise InputError("this is no scheduler file", path, remedy=remedy)


def address_towards(scheduler: str) -> str:
    """This host's address on the way to a scheduler. Given none, a worker listens at them all."""
    return str(get_ip(get_address_host(scheduler)))


def configured_security() -> Security:
    """dask's TLS settings, or else a key that is made now and thrown away afterwards."""
    configured = dask.config.get("distributed.comm.tls.ca-file", None)
    security: Security = Security(require_encryption=True) if configured else Security.temporary()
    return security


def network_options(system: str) -> dict[str, Any]:
    """Where a scheduler listens for other hosts: as dask is told, or at this host's name."""
    options = dict(dask.config.get(f"jobqueue.{system}.scheduler-options", None) or {})
    options = {name.replace("-", "_"): value for name, value in options.items()}
    if "host" in options or "interface" in options:
        return options
    if interface := dask.config.get(f"jobqueue.{system}.interface", None):
        return options | {"interface": interface}
    remedy = f"To reach other hosts, set jobqueue.{system}.interface in dask's configuration"
    try:
        address = socket.gethostbyname(socket.gethostname())
    except OSError:
        raise InputError("this host's name has no address", remedy=remedy) from None
    if ip_address(address).is_loopback:
        log.warning(f"this host's name stands for {address}, which only it can reach. {remedy}")
    return options | {"host": address}


@contextmanager
def own_scheduler(security: Security, options: Mapping[str, Any]) -> Iterator[tuple[Client, str]]:
    """A client and the address of a scheduler in a thread, which speaks only TLS.

    It serves no page unless `options` ask for the dashboard.
    """
    options = {"protocol": "tls", "security": security, "port": 0, **options}
    settings = dict(QUIET_DASK)
    if "dashboard_address" not in options:
        options |= {"dashboard_address": f"{LOOPBACK}:0", "dashboard": False}
        settings["distributed.scheduler.http.routes"] = []
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(settings))
        # The cluster's own silence ends a moment before its last connection closes.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL + 1))
        try:
            cluster = SpecCluster(
                scheduler={"cls": Scheduler, "options": options},
                security=security,
                silence_logs=logging.CRITICAL + 1,  # even a reply that comes too late is critical
            )
            stack.enter_context(cluster)
            client = stack.enter_context(_Client(cluster, security))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            remedy = "Check dask's configuration"
            raise InputError(f"cannot start a scheduler: {error}", remedy=remedy) from None
        yield client, cluster.scheduler_address
