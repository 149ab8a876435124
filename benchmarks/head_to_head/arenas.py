"""What the head-to-head tunes: surrogates and the shipped scenarios, in one form."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.shared import surrogates
from smac_racing import registry
from smac_racing.aclib.scenario import read_scenario
from smac_racing.execution.supervision.supervisor import close_supervisors
from smac_racing.job.task import TuningTask
from smac_racing.problem import Features, Problem
from smac_racing.runs import Instance, Target

SURROGATES = (*surrogates.SYNTHETIC, "drifting", "trade-off")
# The budget in seconds, and as many runs of stock SMAC3 as it gives FEWEST_LIVE_RUNS each.
LIVE = {
    "highs-auctions": (300, 3),
    "scip-covering": (400, 2),
    "clingo-domination": (360, 2),
    "minisat-ordering": (200, 2),
}
USUAL_LIVE = ("highs-auctions", "scip-covering", "clingo-domination")
LIVE_TEST_STEP = 2  # every second hard instance
FEWEST_LIVE_RUNS = 500  # target runs in a configurator run
STARTUP_SAMPLE = 9
SURROGATE_BUDGET_RUNS = 2000  # of the default, on an average instance of those on offer
HEADROOM = 10  # a surrogate set's cutoff, over the default's slowest run on it


@dataclass(frozen=True)
class Arena:
    problem: Problem
    target: Target
    validation_cutoff: float
    test_cutoff: float
    budget_seconds: float
    smac_runs: int = 3
    startup_seconds: float = 0.0  # the CPU of a run beyond the runtime that it reports
    test_seeds: int = 1
    simulated: bool = False  # its runtimes are counted but not spent

    @property
    def tested(self):
        return self.problem.test[:: 1 if self.simulated else LIVE_TEST_STEP]


def arena(name, seed, folder, size):
    """Each seed has its own instances, or its own landscape. A path is a table for `spear`."""
    if name in SURROGATES or Path(name).is_file():
        return _simulated(_surrogate(name, seed))
    folder.mkdir()
    if notes := registry.scenario(name)(folder, size=size, seed=seed):
        raise RuntimeError(" ".join(notes))
    scenario = read_scenario(folder / "scenario.txt")
    cutoffs = scenario.settings.validation_cutoff, scenario.settings.test_cutoff
    target = TuningTask.of_scenario(scenario).target
    return Arena(
        scenario.problem, target, *cutoffs, *LIVE[name], _startup(scenario.problem, target)
    )


def _startup(problem, target):
    default, sample = problem.space.default, problem.training[:STARTUP_SAMPLE]
    outcomes = [target.run(default, each.name, 1, problem.cutoff) for each in sample]
    close_supervisors()  # or the tuning that follows would be charged for these runs
    return max(0.0, median(each.cpu_seconds - each.runtime for each in outcomes))


def _surrogate(name, seed):
    if name == "drifting":
        return drifting(np.random.default_rng([1, seed]))
    if name == "trade-off":
        return trade_off(np.random.default_rng([2, seed]))
    if name in surrogates.SYNTHETIC:
        return surrogates.synthetic(name, seed, instances=150)
    return surrogates.spear(name)


def drifting(rng, instances=150):
    """20 parameters whose effects change as instances grow a hundredfold."""
    space = surrogates.mixed_space(rng, 12, 5, 3, 3)
    small, large = (
        surrogates.landscape(space, rng, decay=0.8, harmful=0.2, pairs=6) for _ in range(2)
    )
    hardness, drift = np.log(np.geomspace(0.1, 10, instances)), np.linspace(0, 0.6, instances)

    def log_runtimes(x):
        return hardness + (1 - drift) * small(x) + drift * large(x)

    return surrogates.Surrogate(space, log_runtimes, instances, cutoff=100, noise=0.3)


def trade_off(rng, instances=150):
    """Like a MIP solver: preparation that dominates small instances shrinks the search tree."""
    space = surrogates.mixed_space(rng, 12, 3, 3, 3)
    parts = [surrogates.landscape(space, rng, decay=1, harmful=0, pairs=8) for _ in range(4)]
    size = np.linspace(0, 1, instances)

    def log_runtimes(x):
        cuts, heuristics, presolve, branching = (part(x) for part in parts)
        preparation = np.exp(2 * size) * (np.exp([cuts, heuristics, presolve]) @ [0.05, 0.03, 0.02])
        growth = branching - 0.3 * (np.tanh(cuts) + np.tanh(heuristics))
        return np.log(preparation + 0.01 * 500**size * np.exp((0.3 + 0.5 * size) * growth))

    return surrogates.Surrogate(space, log_runtimes, instances, cutoff=100, noise=0.35)


def _simulated(surrogate):
    """The default's easiest half is for training, and its hardest fifth for the test."""
    default, cutoff = surrogate.space.default, surrogate.cutoff
    times = {
        name: np.mean([surrogate.run(default, name, seed, cutoff).runtime for seed in range(20)])
        for name in surrogate.instances
    }
    ordered = sorted(times, key=times.get)
    half, most = len(ordered) // 2, len(ordered) * 4 // 5
    easy, intermediate, hard = ordered[:half], ordered[half:most], ordered[most:]
    features = None
    if surrogate.features is not None:
        columns = tuple(f"f{column}" for column in range(surrogate.features.shape[1]))
        features = Features(columns, tuple(surrogate.instances), surrogate.features)

    def cutoff_on(names):
        return min(cutoff, math.ceil(HEADROOM * times[names[-1]]))  # irace needs whole seconds

    problem = Problem(
        space=surrogate.space,
        training=tuple(map(Instance, easy)),
        intermediate=tuple(map(Instance, intermediate)),
        test=tuple(map(Instance, hard)),
        cutoff=cutoff_on(easy),
        features=features,
    )
    budget = SURROGATE_BUDGET_RUNS * float(np.mean([times[name] for name in ordered[:most]]))
    cutoffs = cutoff_on(intermediate), cutoff
    return Arena(problem, surrogate, *cutoffs, budget, test_seeds=20, simulated=True)
