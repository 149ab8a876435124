"""How many solvers each worker may run, and which hosts are equally fast."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, field

from smac_racing.execution.pool import Slot
from smac_racing.execution.store import Store
from smac_racing.execution.worker import Health

log = logging.getLogger(__name__)

SPEED_TOLERANCE = 1.25  # the probe itself varies by about a tenth


@dataclass
class Roster:
    """The workers that passed their check."""

    store: Store
    cores_a_solver: int  # 0 for solvers that use no local core
    most_slots: float = math.inf
    healthy: dict[str, Health] = field(default_factory=dict)
    slots: dict[str, list[Slot]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._hosts = self.store.read("hosts.json") or {}

    def room_on(self, worker: str) -> int:
        """The slots that a worker with none yet can get without crowding its cores."""
        health = self.healthy[worker]
        room = min(health.threads, self.most_slots - sum(map(len, self.slots.values())))
        if self.cores_a_solver:
            neighbours = sum(
                len(slots)
                for other, slots in self.slots.items()
                if self.healthy[other].host == health.host
                and self.healthy[other].cpus & health.cpus
            )
            room = min(room, health.cores // self.cores_a_solver - neighbours)
        return max(0, int(room))

    def seat(self, worker: str, count: int) -> None:
        self.slots[worker] = [Slot(worker, self._classify(self.healthy[worker]))] * count

    def remove(self, worker: str) -> None:
        self.healthy.pop(worker, None)
        self.slots.pop(worker, None)

    def speed_class(self, host: str) -> str | None:
        return self._hosts[host]["speed_class"] if host in self._hosts else None

    def _classify(self, health: Health) -> str:
        """A class is named after its first host."""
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
            self.store.write("hosts.json", self._hosts)
        return str(self._hosts[health.host]["speed_class"])
