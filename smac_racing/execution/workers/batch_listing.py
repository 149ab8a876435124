"""Asks a batch system which of this user's jobs it holds, and which of them will never start."""

from __future__ import annotations

import getpass
import os
import re
import subprocess
from typing import NamedTuple

PATIENCE_SECONDS = 30.0


class Lister(NamedTuple):
    command: tuple[str, ...]  # the user's name follows
    stuck: str  # matches the rest of a job's line, and its first group is the state or reason
    meaning: str


LISTERS = {
    "slurm": Lister(
        ("squeue", "--all", "--noheader", "--format=%i %T %r", "-u"),
        r"(?:PENDING|\w+_HOLD|SPECIAL_EXIT) (.*(?:[Hh]eld|PerJob|PerNode|NotAllowed|NeverSatisfied"
        r"|Partition(?:Time|Node)Limit|PartitionConfig|BadConstraints|Invalid|MaxMem|QOSMin).*)",
        "see `scontrol show job`",
    ),
    "pbs": Lister(("qstat", "-u"), r".* (H)(?: +[-0-9:]+)? *$", "held; see `qstat -f`"),
    "sge": Lister(("qstat", "-u"), r"(?:\S+ +){3}(E\w*|hqw) ", "see `qstat -j`"),
    "lsf": Lister(("bjobs", "-u"), r"\S+ +(PSUSP)\b", "suspended; see `bjobs -l`"),
}

_JOB = re.compile(r"^ *([0-9]+)\S* *(.*)", re.MULTILINE)
_NO_JOBS = re.compile(r"No (unfinished )?job found")  # which LSF may call an error


def listed_jobs(system: str) -> dict[str, str] | None:
    """By id, why a job cannot start, or else "". None if the system does not say."""
    lister = LISTERS[system]
    # These variables filter the list, and a job that they hid would pass for gone.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        answer = subprocess.run(
            [*lister.command, getpass.getuser()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=variables,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, KeyError, subprocess.TimeoutExpired):  # KeyError: the user has no name
        return None
    if answer.returncode and not _NO_JOBS.search(answer.stdout + answer.stderr):
        return None
    states = {job: re.match(lister.stuck, rest) for job, rest in _JOB.findall(answer.stdout)}
    return {job: f"{stuck[1]} ({lister.meaning})" if stuck else "" for job, stuck in states.items()}
