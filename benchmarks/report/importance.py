"""How right the importances are: on planted functions, after real searches, and on SPEAR.

python -m benchmarks.report.importance [--spear spear-swv.csv.gz]
"""

import argparse
import csv
import math
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.shared import surrogates
from smac_racing import tune
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.aclib.table import read_table
from smac_racing.analysis import importance

CUBE = parse_pcs("\n".join(f"{name} real [0, 1] [0.9]" for name in "abcdef"), "cube.pcs")


def ishigami(*unit):
    a, b, c = (2 * math.pi * (x - 0.5) for x in unit[:3])
    return math.sin(a) * (1 + 0.1 * c**4) + 7 * math.sin(b) ** 2


PLANTED = {
    "3a + 2b + c": (lambda a, b, c, *_: 3 * a + 2 * b + c, {"a": 9 / 14, "b": 4 / 14, "c": 1 / 14}),
    "a * b": (lambda a, b, *_: a * b, {"a": 3 / 7, "b": 3 / 7, "ab": 1 / 7}),
    "Ishigami": (ishigami, {"a": 0.3139, "b": 0.4424, "ac": 0.2437}),
}


def largest_error(found, truth):
    shares = found.fanova | {"".join(sorted(pair[:2])): pair[2] for pair in found.pairs}
    return max(abs(shares.get(name, 0) - truth.get(name, 0)) for name in shares | truth)


def on_random_points():
    for name, (function, truth) in PLANTED.items():
        for count in (200, 1000, 5000):
            errors = []
            for seed in range(3):
                vectors = CUBE.sample(np.random.default_rng(seed), count)
                configs, costs = map(CUBE.decode, vectors), [function(*x) for x in vectors]
                found = importance.of_table(list(configs), costs, space=CUBE)
                errors.append(largest_error(found, truth))
            print(f"{name}, {count} points: largest error {min(errors):.3f} to {max(errors):.3f}")


def after_searches():
    """The log runtime is 3a + 2b + c, with noise of 0.2."""
    function, truth = PLANTED["3a + 2b + c"]
    hardness = np.log(np.geomspace(0.01, 0.1, 40))
    target = surrogates.Surrogate(
        CUBE, lambda x: hardness + function(*x), 40, cutoff=300, noise=0.2
    )
    for configurator in ("smac", "roar", "paramils"):
        errors, capped = [], []
        for seed in range(3):
            options = {"configurator": configurator, "budget_runs": 600, "runs": 2, "seed": seed}
            with tempfile.TemporaryDirectory() as folder:
                tune(target, CUBE, target.instances, cutoff=300, output_dir=folder, **options)
                found = importance.of_job(folder)
            errors.append(largest_error(found, truth))
            capped.append(found.accuracy.capped_runs / found.accuracy.runs)
        print(
            f"after {configurator}, {np.mean(capped):.0%} of runs capped: "
            f"largest error {min(errors):.3f} to {max(errors):.3f}"
        )


def on_spear(path):
    table = read_table(path)
    with (path.parent / f"{path.name.split('.')[0]}.parameters.csv").open() as file:
        configs = {row.pop("configuration"): row for row in csv.DictReader(file)}
    rows = [configs[name] for name in table.rows]
    found = importance.of_table(rows, table.runtimes, log=True, failure=3000)
    print("SPEAR:", ", ".join(f"{n} {share:.2f}" for n, share in list(found.fanova.items())[:3]))
    print("  forward selection:", ", ".join(each.name for each in found.forward_selection))
    print(f"  {found.accuracy}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spear", type=Path, help="with its parameters' file beside it")
    args = parser.parse_args()
    on_random_points()
    after_searches()
    if args.spear:
        on_spear(args.spear)


if __name__ == "__main__":
    main()
