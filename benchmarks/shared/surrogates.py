"""Targets that cost no CPU and whose true cost is known, for comparing configurators.

A run's log runtime is the surrogate's figure for its configuration and instance, plus normal
noise that depends on the configuration, the instance and the seed.
"""

import csv
import math
import zlib
from pathlib import Path
from statistics import NormalDist

import numpy as np
from scipy.special import ndtr

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.aclib.table import read_table
from smac_racing.runs import Outcome, Status, config_key
from smac_racing.space import Parameter, Space

PENALTY = 10


class Surrogate:
    """A Target. `log_runtimes(vector)` has an entry per instance, or is None for a crash."""

    def __init__(self, space, log_runtimes, count, *, cutoff, noise, features=None):
        self.space, self.cutoff, self.noise, self.features = space, cutoff, noise, features
        self.instances = [f"i{number}" for number in range(count)]
        self._log_runtimes, self._known = log_runtimes, {}

    def _figures(self, config):
        key = config_key(config)
        if key not in self._known:
            if len(self._known) > 1000:
                self._known.clear()
            self._known[key] = self._log_runtimes(self.space.encode(config))
        return key, self._known[key]

    def run(self, config, instance, seed, cutoff):
        key, figures = self._figures(config)
        if figures is None:
            return Outcome(Status.CRASHED, min(0.01, cutoff / 2))
        mixed = zlib.crc32(f"{key} {instance} {seed}".encode()) * 0x9E3779B97F4A7C15 % 2**64
        noise = self.noise * NormalDist().inv_cdf(((mixed >> 32) + 0.5) / 2**32)
        runtime = math.exp(figures[int(instance[1:])] + noise)
        if runtime >= cutoff:
            return Outcome(Status.TIMEOUT, cutoff)
        return Outcome(Status.SOLVED, runtime)

    def true_cost(self, config):
        """The expected PAR10 over all instances."""
        figures = self._figures(config)[1]
        if figures is None:
            return PENALTY * self.cutoff
        z = (math.log(self.cutoff) - figures) / self.noise
        solved = np.exp(figures + self.noise**2 / 2) * ndtr(z - self.noise)
        return float(np.mean(solved + PENALTY * self.cutoff * ndtr(-z)))


def spear(path):
    """Learnt from a table of random configurations, with NAME.parameters.csv beside it.

    The model is scikit-learn's, so that it shares no bias with ours. The table's median
    configuration serves as the default.
    """
    from sklearn.ensemble import RandomForestRegressor

    path, cutoff = Path(path), 300.0
    table = read_table(path)
    with (path.parent / f"{path.name.split('.')[0]}.parameters.csv").open() as file:
        configs = {row.pop("configuration"): row for row in csv.DictReader(file)}
    configs = [configs[name] for name in table.rows]
    costs = np.where(np.isfinite(table.runtimes), table.runtimes, PENALTY * cutoff)
    default = configs[np.argsort(costs.mean(axis=1))[len(costs) // 2]]
    space = Space(
        Parameter(name, "categorical", tuple(sorted({c[name] for c in configs})), default=value)
        for name, value in default.items()
    )
    starts = np.cumsum(space.sizes) - space.sizes

    def one_hot(vector):
        row = np.zeros((1, space.sizes.sum()), dtype=np.float32)
        row[0, starts + vector.astype(int)] = 1
        return row

    forest = RandomForestRegressor(30, max_features=0.5, min_samples_leaf=2, random_state=0)
    forest.fit(np.vstack([one_hot(space.encode(c)) for c in configs]), np.log(costs + 0.005))
    trees = [(tree.tree_, tree.tree_.value[:, :, 0]) for tree in forest.estimators_]

    def log_runtimes(vector):
        row = one_hot(vector)
        return sum(values[tree.apply(row)[0]] for tree, values in trees) / len(trees)

    return Surrogate(space, log_runtimes, costs.shape[1], cutoff=cutoff, noise=0.4)


def mixed_space(rng, categorical, real, integer, conditional):
    lines = []
    for number in range(categorical):
        choices = "abcdefg"[: rng.integers(2, 8)]
        lines.append(f"c{number} {{{','.join(choices)}}} [a]")
    lines += [f"r{number} [0, 1] [{rng.uniform(0.2, 0.8):.2f}]" for number in range(real)]
    lines += [f"n{number} [1, 1000] [{rng.integers(5, 200)}]il" for number in range(integer)]
    names = [line.split()[0] for line in lines]
    for parent, child in enumerate(rng.choice(names[conditional:], conditional, replace=False)):
        lines.append(f"{child} | c{parent} in {{{rng.choice(['a', 'b'])}}}")
    return parse_pcs("\n".join(lines), "synthetic.pcs")


def landscape(space, rng, *, decay, harmful, pairs):
    """A vector's log slowdown against the default, with standard deviation 1 over the space.

    The k-th most important parameter weighs k ** -decay. `harmful` is how far the default is tuned
    already, from 0 to 1. `pairs` of parameters interact.
    """
    count, chosen = len(space.names), space.sizes > 0
    weights = (1.0 + rng.permutation(count)) ** -decay
    tables = rng.normal(size=(count, space.sizes.max(initial=1)))
    tables[np.arange(count), np.where(chosen, space.defaults, 0).astype(int)] -= 1.2 * harmful
    optima = harmful * space.defaults + (1 - harmful) * rng.random(count)
    first, second = rng.choice(count, (2, pairs), p=weights / weights.sum())
    strengths = rng.normal(size=pairs) * np.sqrt(weights[first] * weights[second])

    def raw(vectors):
        x = np.where(np.isnan(vectors), space.defaults, vectors)
        picked = tables[np.arange(count), np.where(chosen, x, 0).astype(int)]
        main = np.where(chosen, picked, 6 * np.abs(x - optima) ** 1.5)
        signed = np.where(chosen, np.tanh(picked), 2 * (x - optima))
        return main @ weights + (signed[..., first] * signed[..., second]) @ strengths

    spread, level = raw(space.sample(rng, 500)).std(), raw(space.defaults)
    return lambda vector: (raw(vector) - level) / spread


def smooth(rng, instances=50):
    """8 numeric parameters, little noise, and instances that differ tenfold."""
    space = mixed_space(rng, 0, 6, 2, 0)
    slowdown = landscape(space, rng, decay=0.5, harmful=0, pairs=4)
    hardness = np.log(np.geomspace(0.05, 0.5, instances))
    return Surrogate(space, lambda x: hardness + 0.7 * slowdown(x), instances, cutoff=5, noise=0.15)


def wide(rng, instances=100):
    """Like CPLEX: 74 parameters with conditions, few that matter, and a well-tuned default."""
    space = mixed_space(rng, 51, 7, 16, 4)
    slowdown = landscape(space, rng, decay=1, harmful=0.6, pairs=10)
    hardness = np.log(np.geomspace(0.1, 3, instances))
    return Surrogate(space, lambda x: hardness + slowdown(x), instances, cutoff=30, noise=0.4)


def families(rng, instances=30):
    """20 parameters, some crashes, and three kinds of instances that features tell apart."""
    space = mixed_space(rng, 12, 5, 3, 5)
    shared, *own = (landscape(space, rng, decay=0.8, harmful=0.3, pairs=4) for _ in range(4))
    hardness, family = np.log(np.geomspace(0.05, 0.4, instances)), np.arange(instances) % 3
    first, second = space.columns["c0"][0], space.columns["c1"][0]

    def log_runtimes(x):
        if x[first] == 1 and x[second] == 1:
            return None
        return hardness + 0.7 * shared(x) + 0.4 * np.array([part(x) for part in own])[family]

    features = np.column_stack([hardness, family]) + rng.normal(0, 0.1, (instances, 2))
    return Surrogate(space, log_runtimes, instances, cutoff=3, noise=0.3, features=features)


def rugged(rng, instances=60):
    """Like local search: many interactions, heavy noise, and a default that often times out."""
    space = mixed_space(rng, 10, 2, 2, 0)
    slowdown = landscape(space, rng, decay=0.4, harmful=0, pairs=20)
    hardness, scaling = np.log(np.geomspace(0.2, 20, instances)), np.linspace(0.5, 1.1, instances)
    return Surrogate(
        space, lambda x: hardness + scaling * slowdown(x), instances, cutoff=20, noise=0.8
    )


SYNTHETIC = {make.__name__: make for make in (smooth, wide, families, rugged)}


def synthetic(name, variant=0, **options):
    """Each `variant` is another random landscape of the same kind."""
    return SYNTHETIC[name](np.random.default_rng([zlib.crc32(name.encode()), variant]), **options)
