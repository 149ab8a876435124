"""Stands in for the commands of Slurm, PBS, SGE and LSF, and really starts the jobs.

It is called with a folder, then the command's name and arguments. Job N leaves its script in N.sh
and its process group in N.pid. If N.env exists, the job's shell reads it first, and
the job counts as queued meanwhile. If `listing` exists, that script lists the jobs instead.
"""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

folder, command, *words = sys.argv[1:]
folder = Path(folder)
with (folder / "commands.log").open("a") as log:
    log.write(" ".join([command, *words]) + "\n")

if command == "srun":
    words = [word for word in words if not word.startswith("--")]
    os.execv(words[0], words)
elif command in ("scancel", "qdel", "bkill"):
    (folder / f"{words[0]}.cancelled").touch()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(int((folder / f"{words[0]}.pid").read_text()), signal.SIGTERM)
elif command in ("squeue", "qstat", "bjobs"):
    if (folder / "listing").exists():
        os.execvp("sh", ["sh", folder / "listing"])
    jobs = [job.stem for job in folder.glob("*.pid") if not job.with_suffix(".cancelled").exists()]
    if command == "bjobs" and not jobs:
        sys.exit("No unfinished job found")
    if command == "squeue" and "SQUEUE_PARTITION" in os.environ:
        jobs = []
    row = {"squeue": "{}", "qstat": "  {}.server  user  Q", "bjobs": "{}  user  PEND"}[command]
    print(*["JOBID  USER  STATE"] * (command != "squeue"), *map(row.format, jobs), sep="\n")
elif (folder / "refuse").exists():
    sys.exit("invalid partition specified")
else:
    number = len(list(folder.glob("*.sh"))) + 1
    (folder / f"{number}.sh").write_text(Path(words[0]).read_text() if words else sys.stdin.read())
    (folder / f"{number}.env").touch()
    with (folder / f"{number}.out").open("w") as output:
        job = subprocess.Popen(
            ["bash", "-c", f". {folder}/{number}.env; exec bash {folder}/{number}.sh"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | {"TEST_WORKER_NAME": str(number)},
            start_new_session=True,
        )
    (folder / f"{number}.pid").write_text(str(job.pid))
    print(f"Submitted batch job {number}")
