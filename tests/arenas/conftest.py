"""A recording of a made-up solver whose true runtimes are known."""

import math

import numpy as np
import pytest

from benchmarks.arenas.recording import Instance, Recording, Run, Shard
from smac_racing import Status

PCS = """
x real [0, 1] [0.5]
mode categorical {a, b, c} [a]
risky categorical {no, yes} [no]
depth integer [1, 100] [10] log
depth | mode == b
"""
HARDNESS = np.geomspace(0.01, 1, 60)
NOISE = 0.3


def true_median(config, instance):
    """Mode b is the best on easy instances and the worst on hard ones; x matters under c alone."""
    size = instance / (len(HARDNESS) - 1)
    effect = {"a": 0, "b": 3 * size - 1.5, "c": 3 * config["x"] - 1.5}[config["mode"]]
    return HARDNESS[instance] * math.exp(effect)


def made_up_run(config, instance, cap, rng):
    seconds = true_median(config, instance) * rng.lognormal(0, NOISE)
    status = Status.CRASHED if config["risky"] == "yes" and config["x"] < 0.3 else Status.SOLVED
    if seconds >= cap:
        status, seconds = Status.TIMEOUT, cap
    return Run(config, instance, 1, cap, status, seconds, None, None)


@pytest.fixture(scope="session")
def truth():
    return true_median


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    """The folder of the recording, with its model. Its second shard is from a slower machine."""
    pytest.importorskip("xgboost")
    from benchmarks.arenas.fitting import fit

    folder, rng = tmp_path_factory.mktemp("recorded") / "lkh-tours", np.random.default_rng(0)
    instances = [Instance(index, "", "") for index in range(len(HARDNESS))]
    recording = Recording.create(folder, PCS, "1", instances)
    space, indices = recording.space, range(len(HARDNESS))
    defaults = [made_up_run(space.default, index, 10, rng) for index in [*indices, *indices]]
    recording.add(Shard("default", "fast", defaults, [0.04]))
    runs = []
    for vector in space.sample(rng, 4000):
        index = int(rng.integers(len(HARDNESS)))
        cap = 3 * HARDNESS[index] * rng.lognormal(0, 0.5)
        run = made_up_run(space.decode(vector), index, cap, rng)
        runs.append(run._replace(seconds=2 * run.seconds, cap=2 * run.cap))
    recording.add(Shard("uniform", "slow", runs, [0.08]))
    fit(Recording(folder), folds=2).model.save(folder / "model.npz")
    return folder
