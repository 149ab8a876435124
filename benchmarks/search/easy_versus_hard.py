"""Is the best configuration on a scenario's easy instances also the best on its hard ones?

Ranks configurations on easy instances, and the leading ones on hard instances. The two
winners are then compared on newly generated instances, which played no part in choosing them.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap

from smac_racing import registry
from smac_racing.aclib.scenario import Scenario, read_scenario
from smac_racing.execution.targets.command import CommandTarget
from smac_racing.runs import Config
from smac_racing.space import Space


def generate(name: str, folder: Path, size: str, seed: int) -> Scenario:
    folder.mkdir()
    registry.scenario(name)(folder, size=size, seed=seed)
    return read_scenario(folder / "scenario.txt")


def costs(
    scenario: Scenario, configs: Sequence[Config], *, hard: bool, step: int = 1
) -> np.ndarray:
    """PAR10 by configuration and instance. Rivals take turns, so that load affects them alike."""
    problem = scenario.problem
    instances = (problem.test if hard else problem.training)[::step]
    cutoff = scenario.settings.test_cutoff if hard else problem.cutoff
    target = CommandTarget(scenario.solver, problem.space, instances)
    outcomes = [
        [target.run(config, instance.name, seed, cutoff) for config in configs]
        for seed, instance in enumerate(instances, 1)
    ]
    return np.array(
        [[problem.objective.cost(run, cutoff, cutoff).value for run in row] for row in outcomes]
    ).T


def ratio(first: np.ndarray, second: np.ndarray, axis: int = -1) -> np.ndarray:
    return first.mean(axis) / second.mean(axis)


def candidates(space: Space, args: argparse.Namespace) -> list[Config]:
    if not args.vary:
        vectors = space.sample(np.random.default_rng(0), args.configurations)
        return [space.decode(vector) for vector in vectors]
    fixed = dict(setting.split("=") for setting in args.fix)
    choices = {parameter.name: parameter.choices for parameter in space.parameters}
    grid = product(*(choices[name] for name in args.vary))
    return [space.configuration(fixed | dict(zip(args.vary, row, strict=True))) for row in grid]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="scip-covering")
    parser.add_argument("--size", choices=("quick", "full"), default="quick")
    parser.add_argument("--configurations", type=int, default=48)
    parser.add_argument("--vary", nargs="+", help="all choices of these, instead of a sample")
    parser.add_argument("--fix", nargs="+", default=[], metavar="NAME=VALUE", help="with --vary")
    parser.add_argument("--leaders", type=int, default=6)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        chosen_on = generate(args.name, Path(folder, "choose"), args.size, 0)
        configs = candidates(chosen_on.problem.space, args)
        for step, kept in ((10, 2 * args.leaders), (2, args.leaders)):
            means = costs(chosen_on, configs, hard=False, step=step).mean(1)
            configs = [configs[index] for index in means.argsort()[:kept]]
        rank = int(costs(chosen_on, configs, hard=True).mean(1).argmin())
        print(
            f"Best on easy: {configs[0]}\nBest on hard (rank {rank + 1} on easy): {configs[rank]}"
        )

        fresh = [generate(args.name, Path(folder, str(seed)), args.size, seed) for seed in (1, 2)]
        for hard in (False, True):
            rivals = [configs[0], configs[rank]]
            pair = np.hstack([costs(scenario, rivals, hard=hard) for scenario in fresh])
            low, high = bootstrap(pair, ratio, paired=True, rng=0).confidence_interval
            print(
                f"{pair.shape[1]} new {'hard' if hard else 'easy'} instances: best on easy "
                f"{pair[0].mean():.3f} s, best on hard {pair[1].mean():.3f} s, "
                f"ratio {ratio(*pair):.2f} (95% interval {low:.2f} to {high:.2f})"
            )


if __name__ == "__main__":
    main()
