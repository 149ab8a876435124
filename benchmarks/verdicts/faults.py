"""Jobs under outages, kills and rebuilds at random moments, beside the undisturbed job."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

SCENARIO = """\
algo = ./wrapper.sh
relative_to = scenario
paramfile = params.pcs
instance_file = e.txt
intermediate_instance_file = m.txt
test_instance_file = h.txt
cutoff_time = 10
total_budget = 400
configurator = roar
"""
WRAPPER = """\
#!/bin/sh
echo >> calls
if [ -e outage ]; then echo "cannot reach the licence server" >&2; exit 1; fi
exec ./solver "$@"
"""
# The speed is in the program, and in a data file that no fingerprint covers.
SOLVER = """\
#!/bin/sh
read pace < pace.txt
exec awk -v pace="$pace" 'BEGIN {
  kind = substr(ARGV[1], 1, 1); srand(substr(ARGV[1], 2) * 7919 + ARGV[5] % 100003 + ARGV[9] * 1e6)
  t = (kind == "e" ? 1 : kind == "m" ? 3 : 8) * pace * BUILD * exp(0.4 * rand())
  if (ARGV[7] == "b") t /= SPEEDUP
  print "Result for SMAC: " (t < ARGV[3] + 0 ? "SUCCESS, " t : "TIMEOUT, " ARGV[3]) ", 0, 0, 0"
}' "$@"
"""
FAULTS = "outage", "kill", "rebuild", "hidden rebuild"


def put(path, text):
    (draft := path.with_suffix(".draft")).write_text(text)
    draft.chmod(0o644 if path.suffix == ".txt" else 0o755)
    draft.replace(path)


def build(folder, speedup, pace=1.0):
    put(folder / "solver", SOLVER.replace("SPEEDUP", str(speedup)).replace("BUILD", str(pace)))


def prepare(folder, speedup):
    folder.mkdir()
    files = {"scenario.txt": SCENARIO, "wrapper.sh": WRAPPER, "pace.txt": "1\n"}
    files["params.pcs"] = "mode categorical {a, b} [a]\nx real [0, 1] [0.5]\n"
    files |= {f"{kind}.txt": "".join(f"{kind}{n}\n" for n in range(1, 21)) for kind in "emh"}
    for name, text in files.items():
        put(folder / name, text)
    (folder / "calls").touch()
    build(folder, speedup)


def start(folder, workers=1):
    words = "--scenario-file", "scenario.txt", "--output-dir", "out", "--workers", str(workers)
    with (folder / "errors").open("w") as errors:
        return subprocess.Popen(
            [sys.executable, "-m", "smac_racing", *words],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )


def result_of(folder):
    return json.loads((folder / "out/result.json").read_text()) | {"measured": None}


def disturbed(folder, speedup, calls, rng):
    """Returns the faults, and the last exit code. A job that stops is resumed, as a user would."""
    prepare(folder, speedup)
    faults, workers = rng.choices(FAULTS, (4, 4, 1, 1), k=rng.randint(1, 3)), rng.choice((1, 1, 2))
    job, done = start(folder, workers), []
    for fault, moment in zip(faults, sorted(rng.sample(range(1, calls), len(faults))), strict=True):
        while (folder / "calls").stat().st_size < moment and job.poll() is None:
            time.sleep(0.001)
        if job.poll() is not None:
            break
        done.append(fault)
        if fault == "outage":
            (folder / "outage").touch()
            time.sleep(10 ** rng.uniform(-2, 0.7))
            (folder / "outage").unlink()
            time.sleep(0.1)
        elif fault == "kill":
            os.killpg(job.pid, signal.SIGKILL)
            job.wait()
        elif fault == "rebuild":
            build(folder, speedup, 0.5)
        else:
            put(folder / "pace.txt", "0.5\n")
        if job.poll() in (1, -signal.SIGKILL):
            job = start(folder, workers)
    return done, job.wait() if job.wait() != 1 else start(folder, workers).wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50)
    args, ends, expected = parser.parse_args(), Counter(), {}
    with tempfile.TemporaryDirectory() as name:
        for speedup in (1, 2):
            prepare(whole := Path(name, f"whole-{speedup}"), speedup)
            assert start(whole).wait() == 0
            expected[speedup] = result_of(whole), (whole / "calls").stat().st_size
        for number in range(args.jobs):
            folder, speedup = Path(name, str(number)), 1 + number % 2
            result, calls = expected[speedup]
            faults, code = disturbed(folder, speedup, calls, Random(number))
            rebuilt = any("rebuild" in fault for fault in faults)
            if code == 2 and rebuilt and "Undo the change" in (folder / "errors").read_text():
                end = "refused after a rebuild"
            elif code == 0 and result_of(folder) == result:
                end = "the same result"
            elif code == 0 and result_of(folder)["test"]["verdict"] == result["test"]["verdict"]:
                end = "the same verdict"
            else:
                end = "WRONG"
            ends[end] += 1
            print(f"job {number}: {', '.join(faults)}: {end}", flush=True)
    print(", ".join(f"{count} {end}" for end, count in ends.most_common()))
    raise SystemExit(bool(ends["WRONG"]))


if __name__ == "__main__":
    main()
