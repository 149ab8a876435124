"""Usage: launcher.py [MODULE]... Forks a run for each line of input, from a small, warm process.

A line is `[WORDS, SECONDS]` in JSON, and its answer `[EXIT CODE, CPU SECONDS, OUTPUT]`. Words that
start with one of the modules call its `main`. Any others are a program, which is killed once it
has used that much CPU.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
from importlib import import_module

MEMORY_BYTES = 4 * 2**30


def _become(words: list[str], seconds: float, output: int) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if words[0] in sys.argv[1:]:
        # A wrapper keeps its own cutoff. A CPU timer would make its clock coarse.
        signal.alarm(round(10 + 10 * seconds))
        sys.argv = words
        sys.modules[words[0]].main()
    else:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        os.execvp(words[0], words)


def main() -> None:
    for module in sys.argv[1:]:
        import_module(module)
    for line in sys.stdin:
        words, seconds = json.loads(line)
        with os.fdopen(os.memfd_create("output"), "w+", errors="replace") as output:
            if (child := os.fork()) == 0:
                try:
                    _become(words, seconds, output.fileno())
                except BaseException as error:
                    print(repr(error), flush=True)
                    os._exit(1)
                os._exit(0)
            _, status, usage = os.wait4(child, 0)
            output.seek(0)
            used = usage.ru_utime + usage.ru_stime
            print(json.dumps([os.waitstatus_to_exitcode(status), used, output.read()]), flush=True)


if __name__ == "__main__":
    main()
