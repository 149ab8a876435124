"""What a batch system has granted this process: cores, nodes and time."""

from __future__ import annotations

import math
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from smac_racing.execution.supervision.control_groups import MOUNT, cpu_quotas, own_groups

END_VARIABLE = "SMAC_RACING_WORKER_END"  # Unix time; for batch systems that do not tell
GRANTED_CORES = "SLURM_CPUS_ON_NODE", "NSLOTS", "LSB_DJOB_NUMPROC", "PBS_NUM_PPN"
CPUS = Path("/sys/devices/system/cpu")
JOB_IDS = "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"


def usable_cores() -> int:
    """Counts affinity, CPU quotas, and a grant that the batch system does not enforce.

    Each hardware thread counts.
    """
    quotas = cpu_quotas(own_groups(), MOUNT)
    return max(1, min([len(os.sched_getaffinity(0)), *map(math.ceil, quotas), *granted_cores()]))


def whole_cores() -> int:
    """As `usable_cores`, but a core's hardware threads count once, since they slow each other."""
    cores = set()
    for cpu in os.sched_getaffinity(0):
        try:
            cores.add((CPUS / f"cpu{cpu}/topology/thread_siblings_list").read_text())
        except OSError:
            cores.add(str(cpu))
    return min(len(cores), usable_cores())


def granted_cores() -> list[int]:
    names = GRANTED_CORES + ("NCPUS",) * ("PBS_JOBID" in os.environ)  # others use that name too
    return [int(text) for name in names if (text := os.environ.get(name, "")).isdecimal()]


def batch_job() -> str:
    """The id of the batch job that we run in, if any."""
    return next(filter(None, map(os.environ.get, JOB_IDS)), "")


def slurm_nodes() -> list[int]:
    """The cores on each node of the Slurm allocation that we run in; none outside one."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_JOB_CPUS_PER_NODE", ""))
    return [int(cores) for cores, repeats in groups for _ in range(int(repeats or 1))]


def seconds_left() -> float:
    """Until the batch system ends us; infinite if it does not, or does not say when."""
    if job := os.environ.get("SLURM_JOB_ID"):
        with suppress(KeyError, ValueError):
            return float(os.environ["SLURM_JOB_END_TIME"]) - time.time()
        with suppress(OSError, subprocess.SubprocessError, ValueError):  # before Slurm 23.02
            words = ["squeue", "--noheader", "--format=%L", f"--jobs={job}"]
            answer = subprocess.run(words, capture_output=True, text=True, timeout=30, check=True)
            return walltime_seconds("slurm", answer.stdout.strip().partition("\n")[0])
    return float(os.environ.get(END_VARIABLE, math.inf)) - time.time()


def walltime_seconds(system: str, text: str) -> float:
    """A time limit as that batch system reads it. Raises ValueError for any other text."""
    if text.upper() in ("UNLIMITED", "INFINITE", "INFINITY"):
        return math.inf
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        raise ValueError(f"{text!r} is no time limit")
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    if days:  # days-hours[:minutes[:seconds]]
        parts += [0] * (3 - len(parts))
    elif (system, len(parts)) in (("slurm", 1), ("lsf", 1), ("lsf", 2)):  # these end in minutes
        parts.append(0)
    seconds = sum(part * 60**place for place, part in enumerate(reversed(parts)))
    return float(86400 * int(days or 0) + seconds) or math.inf
