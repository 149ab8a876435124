"""The limits of our control groups and their parents, in either version's layout."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")


def own_groups() -> str:
    with suppress(OSError):
        return Path("/proc/self/cgroup").read_text()
    return ""


def memory_limits(membership: str, mount: Path) -> list[int]:
    """In bytes."""
    limits = []
    for folder, version in _folders(membership, mount, "memory"):
        with suppress(OSError, ValueError):  # absent, or "max"
            name = "memory.max" if version == 2 else "memory.limit_in_bytes"
            limits.append(int((folder / name).read_text()))
    return limits


def cpu_quotas(membership: str, mount: Path) -> list[float]:
    """In cores."""
    quotas = []
    for folder, version in _folders(membership, mount, "cpu"):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):
            words = [word for name in names for word in (folder / name).read_text().split()]
            quota, period = map(int, words)
            if quota > 0:
                quotas.append(quota / period)
    return quotas


def _folders(membership: str, mount: Path, controller: str) -> Iterator[tuple[Path, int]]:
    for line in membership.splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own, root = Path(group.lstrip("/")), mount / controller if controllers else mount
            for folder in (own, *own.parents):
                yield root / folder, 1 if controllers else 2
