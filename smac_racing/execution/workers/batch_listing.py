"""Which of our jobs a batch system still holds. One that ends in the queue leaves no other sign."""

from __future__ import annotations

import getpass
import os
import re
import subprocess

PATIENCE_SECONDS = 30.0
LIST_COMMANDS = {
    "slurm": ("squeue", "--all", "--noheader", "--format=%i", "-u"),
    "pbs": ("qstat", "-u"),
    "sge": ("qstat", "-u"),
    "lsf": ("bjobs", "-u"),
}

_JOB_ID = re.compile(r"^ *([0-9]+)", re.MULTILINE)
_NO_JOBS = re.compile(r"No (unfinished )?job found")  # which LSF may call an error


def listed_jobs(system: str) -> set[str] | None:
    """The ids of this user's queued and running jobs, or None if the system does not say."""
    # These variables filter the list, and a job that they hid would pass for gone.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        answer = subprocess.run(
            [*LIST_COMMANDS[system], getpass.getuser()],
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
    return set(_JOB_ID.findall(answer.stdout))
