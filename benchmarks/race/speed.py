"""CPU time of our races beside SciPy's permutation test and irace's race, and of a study.

python -m benchmarks.race.speed [--irace 'Rscript DRIVER.R'] [--races 100000]

The irace command gets a CSV table and a confidence level. It prints JSON with the race's
`seconds`, and `stages`: a list of objects with the names of that stage's `survivors`.
"""

from __future__ import annotations

import argparse
import json
import resource
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from smac_racing.analysis.study import Evidence, Recorded, Replays, Sample
from smac_racing.arrays import Floats
from smac_racing.formatting import write_csv
from smac_racing.race.loop import Race
from smac_racing.race.permutation import DRAWS, permutation_test
from smac_racing.race.protocols import TE_CRI, TE_FRI, TE_PRI, Validation
from smac_racing.race.replay import replay

CUTOFF = 100.0
SAMPLED_TESTS = 10  # of each kind: those that kept a candidate, and those that dropped one


def close_candidates(candidates: int, instances: int, spread: float = 0.02) -> Floats:
    rng = np.random.default_rng(0)
    return rng.lognormal(rng.normal(0, spread, (candidates, 1)), 0.3, (candidates, instances))


def timed(validation: Validation, costs: Floats) -> tuple[Race, float]:
    started = time.process_time()
    race = replay(Race(validation, len(costs), np.zeros(costs.shape[1]), cutoff=CUTOFF), costs)
    return race, time.process_time() - started


def beside_scipy(costs: Floats) -> None:
    from scipy import stats

    race, ours = timed(TE_PRI, costs)
    tests: dict[bool, list[tuple[int, int, int, float]]] = {False: [], True: []}
    alive = set(range(len(costs)))
    for stage in race.stages:
        level = TE_PRI.alpha / (len(alive) - 1)
        if 0.5**stage.number <= level:
            for row in sorted(alive - {stage.leader}):
                tests[row in stage.dropped].append((row, stage.leader, stage.number, level))
        alive -= set(stage.dropped)
    theirs, same, borderline, furthest = 0.0, 0, 0, 0.0
    for dropped, kind in tests.items():
        for index in np.linspace(0, len(kind) - 1, SAMPLED_TESTS, dtype=int):
            row, leader, number, level = kind[index]
            pair = costs[row, :number], costs[leader, :number]
            started = time.process_time()
            p = stats.permutation_test(
                (pair[0] - pair[1],),
                np.sum,
                permutation_type="samples",
                alternative="greater",
                vectorized=True,
                n_resamples=DRAWS,
                batch=5000,
                rng=0,
            ).pvalue
            theirs += (time.process_time() - started) * len(kind) / SAMPLED_TESTS
            same += (p <= level) == dropped
            error = np.sqrt(2 * max(p * (1 - p), 1 / DRAWS) / DRAWS)
            borderline += (p <= level) != dropped and abs(p - level) < 3 * error
            furthest = max(furthest, abs(permutation_test(*pair)[0] - p) / error)
    print(
        f"te-pri 100 x 200: {ours:.3f} s; SciPy {theirs:.0f} s for the same "
        f"{sum(map(len, tests.values()))} tests: {theirs / ours:.0f}x. Same verdict in {same} of "
        f"{2 * SAMPLED_TESTS} sampled, and {borderline} more are within sampling error of the "
        f"level; p differs by at most {furthest:.1f} standard errors"
    )


def beside_irace(costs: Floats, command: str) -> None:
    race, ours = timed(TE_FRI, costs)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        header = ["name", *(f"i{column}" for column in range(costs.shape[1]))]
        write_csv(table, header, ([row, *values] for row, values in enumerate(costs.tolist())))
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        output = subprocess.check_output([*shlex.split(command), table, str(1 - TE_FRI.alpha)])
        whole = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    answer = json.loads(output)
    theirs = min(answer["seconds"], whole)  # it reports wall time, which other work inflates
    alive, same = set(range(len(costs))), True
    for stage, other in zip(race.stages, answer["stages"], strict=False):
        if len(alive) > 2:
            alive -= set(stage.dropped)
            same &= alive == set(map(int, other["survivors"]))
    print(
        f"te-fri 100 x 200, {len(race.eliminated)} dropped: {ours:.4f} s; irace {theirs:.2f} s: "
        f"{theirs / ours:.0f}x. Same survivors at every stage: {same}"
    )


def large() -> None:
    costs = close_candidates(1000, 1000, spread=0.0)
    for validation in TE_PRI, TE_FRI, TE_CRI:
        print(f"{validation.name} 1000 x 1000: {timed(validation, costs)[1]:.2f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def study(races: int) -> None:
    costs = close_candidates(25, 100)
    sample = Sample(
        incumbents=np.arange(25),
        run_seconds=np.ones(25),
        sets={"intermediate": Recorded(costs, costs, np.arange(100) / 50, CUTOFF)},
        test_costs=costs.mean(axis=1),
    )
    evidence = Evidence(samples={"easy": sample}, default_test_cost=1.0)
    replays, started = Replays(evidence, resamples=races, seed=0), time.process_time()
    replays.protocol(TE_PRI, 25)
    seconds = time.process_time() - started
    print(f"study 25 x 100: {races} te-pri resamples ({replays.races} distinct) in {seconds:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--irace", metavar="COMMAND")
    parser.add_argument("--races", type=int, default=100_000)
    args = parser.parse_args()
    for validation in TE_PRI, TE_FRI:  # load the compiled code
        timed(validation, close_candidates(4, 30, spread=0.1))
    large()
    beside_scipy(close_candidates(100, 200))
    if args.irace:
        for spread in 0.0, 0.02, 0.1:
            beside_irace(close_candidates(100, 200, spread), args.irace)
    study(args.races)


if __name__ == "__main__":
    main()
