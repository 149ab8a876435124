"""A small SMAC3 problem whose runs are free."""

import math
import random

from ConfigSpace import Categorical, ConfigurationSpace, EqualsCondition, Float
from smac import Scenario
from smac.runhistory import StatusType, TrialValue

INSTANCES = [f"i{size}" for size in range(1, 13)]


def space():
    made = ConfigurationSpace()
    mode, depth = Categorical("mode", ["a", "b", "c"]), Float("depth", (0, 1))
    made.add(Float("x", (0, 1), default=0.9), mode, depth, EqualsCondition(depth, mode, "b"))
    return made


def slowness(config):
    return 0.1 + 2 * (config["x"] - 0.3) ** 2 + 0.2 * (config["mode"] != "b")


def runtime(config, instance, seed=0):
    noise = random.Random(f"{config['x']:.6f} {config['mode']} {instance} {seed}").gauss(0, 0.1)
    return slowness(config) * int(instance[1:]) / 10 * math.exp(noise)


def with_cutoff(config, instance, seed, cutoff):
    """Returns the cutoff on a timeout, as SMAC3's documentation advises."""
    return min(runtime(config, instance, seed), cutoff)


def scenario(folder, **fields):
    fields = {"name": "run", "instances": INSTANCES, "n_trials": 60} | fields
    return Scenario(fields.pop("configspace", None) or space(), output_directory=folder, **fields)


def answer(facade, trial, *, save=False):
    cutoff = trial.additional_info.get("cutoff", math.inf)
    cost = with_cutoff(trial.config, trial.instance, trial.seed, cutoff)
    facade.tell(trial, TrialValue(cost, status=StatusType.SUCCESS), save=save)


def trials(facade):
    history = facade.runhistory
    return [
        (dict(history.get_config(key.config_id)), key.instance, key.seed, value.cost)
        for key, value in history.items()
    ]
