"""How many solvers each worker may run, and which hosts are equally fast."""

from __future__ import annotations

import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from smac_racing.execution.workers.health import Health
from smac_racing.execution.workers.pool import Slot
from smac_racing.store.documents import HOSTS
from smac_racing.store.folder import Store

log = logging.getLogger(__name__)

SPEED_TOLERANCE = 1.25  # the probe itself varies by about a tenth


@dataclass
class AdmittedWorker:
    """A worker that passed its check."""

    health: Health
    slot: Slot
    end: float  # by time.monotonic
    capacity: int = 0
    retiring: bool = False  # too near its end for more tasks


class SlotTable:
    """`cores_a_solver` is 0 for solvers that use no local core."""

    def __init__(self, store: Store, cores_a_solver: int, most_slots: float = math.inf) -> None:
        self.store, self.cores_a_solver, self.most_slots = store, cores_a_solver, most_slots
        self.members: dict[str, AdmittedWorker] = {}  # by address
        self.slots: list[Slot] = []
        self._hosts: dict[str, dict[str, Any]] = store.read(HOSTS) or {}

    def add(self, worker: str, health: Health) -> None:
        slot = Slot(worker, self._classify(health))
        self.members[worker] = AdmittedWorker(health, slot, time.monotonic() + health.seconds_left)

    def allot(self) -> None:
        """Give out the room that there is. Call it after any change to the members."""
        by_host = defaultdict(list)
        for member in self.members.values():
            by_host[member.health.host].append(member)
        free = self.most_slots - sum(member.capacity for member in self.members.values())
        active = [member for member in self.members.values() if not member.retiring]
        for member in active:
            if (wanted := int(min(free, member.health.threads - member.capacity))) > 0:
                granted = min(wanted, self._room(member.health, by_host[member.health.host]))
                member.capacity += int(granted)
                free -= granted
        self.slots = [member.slot for member in active for _ in range(member.capacity)]

    def speed_class(self, host: str) -> str:
        """A class is named after its first host."""
        return str(self._hosts[host]["speed_class"]) if host in self._hosts else host

    def _room(self, health: Health, on_host: list[AdmittedWorker]) -> float:
        """How many more solvers fit both a worker's processors and its group's limit."""
        if not self.cores_a_solver:
            return math.inf
        near = [other for other in on_host if other.health.cpus & health.cpus]
        on_cpus = sum(other.capacity for other in near)
        in_group = sum(other.capacity for other in near if other.health.group == health.group)
        cpus, cores = len(health.cpus) // self.cores_a_solver, health.cores // self.cores_a_solver
        return max(0, min(cpus - on_cpus, cores - in_group))

    def _classify(self, health: Health) -> str:
        if health.host not in self._hosts:
            alike = [
                host
                for host, known in self._hosts.items()
                if known["speed_class"] == host
                and known["processor"] == health.processor
                and abs(math.log(known["probe_seconds"] / health.probe_seconds))
                < math.log(SPEED_TOLERANCE)
            ]
            if self._hosts and not alike:
                host, known = next(iter(self._hosts.items()))
                log.warning(
                    f"hosts differ in speed: {health.host} ({health.processor}) takes "
                    f"{health.probe_seconds / known['probe_seconds']:.2f} times as long as {host} "
                    f"({known['processor']}). Runs that are compared stay on hosts of one kind"
                )
            self._hosts[health.host] = {
                "processor": health.processor,
                "probe_seconds": health.probe_seconds,
                "speed_class": alike[0] if alike else health.host,
            }
            self.store.write(HOSTS, self._hosts)
        return self.speed_class(health.host)
