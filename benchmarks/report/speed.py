"""The time and size of a large job's report, and fANOVA's speed beside Optuna's.

    python -m benchmarks.report.speed [--runs 100000] [JOB_FOLDER ...]

The large job is written straight into a store: a real small one, with random runs added.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import optuna

from benchmarks.shared import surrogates
from smac_racing import tune
from smac_racing.analysis import observations
from smac_racing.analysis.fanova import Fanova
from smac_racing.analysis.importance import of_table
from smac_racing.analysis.model import Model
from smac_racing.runs import config_id
from smac_racing.store.folder import Store
from smac_racing.store.journal import Record

PARAMETERS = 51, 8, 16, 4  # categorical, real, integer; of those, conditional


def large_job(folder, runs):
    """Four runs a configuration on 1,000 instances with 100 features; many runs are capped."""
    rng = np.random.default_rng(0)
    space = surrogates.mixed_space(rng, *PARAMETERS)
    slowdown = surrogates.landscape(space, rng, decay=1, harmful=0.6, pairs=10)
    hardness = np.log(np.geomspace(0.1, 10, 1400))
    target = surrogates.Surrogate(
        space, lambda x: hardness + slowdown(x), len(hardness), cutoff=300, noise=0.4
    )
    names = target.instances
    features = dict(zip(names, hardness[:, None] + rng.normal(size=(1400, 100)), strict=True))
    options = {"intermediate": names[1000:1200], "test": names[1200:], "features": features}
    tune(target, space, names[:1000], cutoff=300, budget_runs=300, output_dir=folder, **options)
    store = Store(folder)
    scope = next(store.records("configure")).scope
    journal, missing = store.journal(scope), runs - sum(1 for _ in store.records())
    for vector in space.sample(rng, -(-missing // 4)):
        config = space.decode(vector)
        key = config_id(config)
        for number in rng.integers(1000, size=4).tolist():
            cap = 4 * float(np.exp(hardness[number]))
            outcome = target.run(config, names[number], 1, cap)
            run = Record(scope, key, names[number], 1, cap, outcome, "host", time.time(), False)
            journal.append(run, config)


def time_report(label, folder):
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "smac_racing", "report", folder]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = sum(after[:2]) - sum(before[:2])
    runs = sum(1 for _ in Store(Path(folder)).records())
    size = Path(folder, "report.html").stat().st_size / 1e6
    print(
        f"{label}, {runs:,} runs: {cpu:.1f} CPU s, {wall:.1f} s wall, {size:.2f} MB page, "
        f"{after.ru_maxrss / 1e3:.0f} MB of memory at most"
    )


def cpu_seconds(work):
    began = time.process_time()
    return work(), time.process_time() - began


def beside_optuna(count, width):
    """A planted sum of squares. Both sides fit a forest and give every main effect."""
    rng = np.random.default_rng(0)
    points, weights = rng.random((count, width)), 0.5 ** np.arange(width)
    costs, truth = points**2 @ weights, weights**2 / (weights**2).sum()
    names = [f"x{column}" for column in range(width)]
    configs = [dict(zip(names, point, strict=True)) for point in points.tolist()]
    study = optuna.create_study()
    ranges = dict.fromkeys(names, optuna.distributions.FloatDistribution(0, 1))
    for config, cost in zip(configs, costs, strict=True):
        study.add_trial(optuna.trial.create_trial(params=config, distributions=ranges, value=cost))

    def ours():
        plain = {"capped": None, "features": {}, "log": False, "failure": np.inf}
        data = observations.of_table(configs, costs, observations.space_of(configs), **plain)
        return Fanova(Model(data, rng), rng).effects().main

    contenders = {
        "ours, with pairs": ours,
        "all of of_table": lambda: of_table(configs, costs).fanova,
        "Optuna": lambda: optuna.importance.FanovaImportanceEvaluator(seed=0).evaluate(study),
    }
    of_table(configs[:30], costs[:30])  # loads the compiled code
    for label, work in contenders.items():
        shares, seconds = cpu_seconds(work)
        error = max(abs(shares[name] - share) for name, share in zip(names, truth, strict=True))
        print(f"{count:5} x {width:2}  {label:17}{seconds:7.2f} CPU s, largest error {error:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", help="jobs whose reports are timed as well")
    parser.add_argument("--runs", type=int, default=100_000)
    args = parser.parse_args()
    for folder in args.folders:
        time_report(Path(folder).name, folder)
    with tempfile.TemporaryDirectory() as folder:
        large_job(Path(folder), args.runs)
        time_report("75 parameters", folder)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    import sklearn.ensemble  # noqa: F401 (so that Optuna is not charged for it)

    for count, width in ((200, 5), (1000, 20)):
        beside_optuna(count, width)


if __name__ == "__main__":
    main()
