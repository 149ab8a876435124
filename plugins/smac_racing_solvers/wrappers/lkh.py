"""Run LKH until its tour is as short as the instance's list asks, and measure that tour anew."""

from __future__ import annotations

import math
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from aclib_scenarios.call import Call

# Without a population of one, elkai's LKH goes on with further runs after it has met its target.
UNTIL_TARGET = {"RUNS": 1_000_000, "POPULATION_SIZE": 1}
ROUNDINGS: dict[str, Callable[[float], int]] = {
    "EUC_2D": lambda distance: int(distance + 0.5),
    "CEIL_2D": math.ceil,
}


def solve(elkai: Any, problem: str, parameters: Mapping[str, object]) -> list[int]:
    lines = [f"{name} = {value}\n" for name, value in parameters.items() if value != "auto"]
    return list(elkai.solve_problem("".join(lines) + "PROBLEM_FILE = :stdin:\n", problem))


def tour_length(problem: str, tour: Sequence[int]) -> int | None:
    """None unless distances are Euclidean. A ValueError if the tour is none."""
    header = dict(re.findall(r"^\s*([A-Z_]+)\s*:\s*(\S+)", problem, re.MULTILINE))
    cities = int(header["DIMENSION"])
    if sorted(tour) != list(range(1, cities + 1)):
        raise ValueError("the tour does not visit every city once")
    rounded = ROUNDINGS.get(header.get("EDGE_WEIGHT_TYPE", ""))
    if rounded is None:
        return None
    words = problem.partition("NODE_COORD_SECTION")[2].split()[: 3 * cities]
    places = {
        int(words[at]): (float(words[at + 1]), float(words[at + 2]))
        for at in range(0, len(words), 3)
    }
    return sum(rounded(math.dist(places[tour[at - 1]], places[tour[at]])) for at in range(cities))


def _run(call: Call, elkai: Any, problem: str, target: int) -> NoReturn:
    parameters = {**UNTIL_TARGET, "OPTIMUM": target, "SEED": call.seed, **call.parameters}
    signal.setitimer(signal.ITIMER_PROF, min(call.cutoff, 1e8))
    started = time.thread_time()  # the process's clock is coarse while a timer runs
    try:
        tour = solve(elkai, problem, parameters)
    except Exception as error:  # elkai has no exception of its own
        call.report("CRASHED", misc=f"LKH: {error}")
    runtime = time.thread_time() - started
    signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        length = tour_length(problem, tour)
    except ValueError as error:
        call.report("WRONG", runtime=runtime, misc=str(error))
    if length is None:
        call.report("SUCCESS", runtime=runtime)
    # Builds of LKH round a distance that ends in .5 either way, which a few instances have.
    if length > target + 1 + target // 1_000_000:
        call.report("CRASHED", runtime=runtime, misc=f"LKH gave up at a length of {length}")
    call.report("SUCCESS", runtime=runtime, cost=length, checked=True)


def main() -> None:
    call = Call(sys.argv[1:])
    elkai = call.import_solver("elkai._elkai")
    target = re.search(r"\b(?:optimum|target)=(\d+)", call.specifics)
    if target is None:
        advice = "follow its name in the instance list with optimum=LENGTH or target=LENGTH"
        call.report("ABORT", misc=f"LKH cannot know when {call.instance} is solved: {advice}")
    try:
        problem = call.instance.read_text()
    except (OSError, ValueError) as error:
        call.report("ABORT", misc=f"cannot read {call.instance}: {error}")
    # elkai keeps the GIL, so only a signal can stop it, and only its parent can report that.
    if (child := os.fork()) == 0:
        _run(call, elkai, problem, int(target[1]))
    _, status, usage = os.wait4(child, 0)
    if code := os.waitstatus_to_exitcode(status):
        runtime = usage.ru_utime + usage.ru_stime
        if code == -signal.SIGPROF:
            call.report("TIMEOUT", runtime=max(runtime, call.cutoff))
        call.report("CRASHED", runtime=runtime, misc=f"LKH ended with the code {code}")


if __name__ == "__main__":
    main()
