"""A classic AClib wrapper: INSTANCE SPECIFICS CUTOFF RUNLENGTH SEED -name value ..."""

import math
import resource
import subprocess
import sys
from pathlib import Path

SOLVER = [sys.executable, str(Path(__file__).with_name("solver.py"))]
ANSWERS = {10: "SAT", 20: "UNSAT"}


def main() -> None:
    instance, _specifics, cutoff, _runlength, seed, *words = sys.argv[1:]
    options = [f"-{name}={value}" for name, value in zip(words[::2], words[1::2], strict=True)]
    whole_seconds = math.ceil(float(cutoff))
    solver = subprocess.run(
        [*SOLVER, f"--seed={seed}", *options, instance],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (whole_seconds + 1,) * 2),
    )
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    runtime = usage.ru_utime + usage.ru_stime
    status = "TIMEOUT" if runtime >= float(cutoff) else ANSWERS.get(solver.returncode, "CRASHED")
    print(f"Result of this algorithm run: {status}, {runtime}, 0, 0, {seed}")


if __name__ == "__main__":
    main()
