"""A simulated solver whose true speedup is known."""

import math
from dataclasses import dataclass
from random import Random

from smac_racing import Outcome, Status
from smac_racing.aclib.pcs import parse_pcs
from smac_racing.runs import config_key

SPACE = parse_pcs("mode categorical {a, b} [a]\nx real [0, 1] [0.5]", "simulated.pcs")


@dataclass
class Simulated:
    """An instance's hardness, times the luck of this configuration on it, times that of the seed.

    Only `mode = b` makes a true difference, by `speedup`.
    """

    speedup: float = 1.0
    seed_used: bool = True
    heavy_tails: bool = False
    spread: float = 0.5  # of log hardness
    unsolvable: float = 0.0  # a share of the instances
    hangs: float = 0.0  # a share of the runs of `mode = b`
    answer: str | None = None
    seconds: float = 0.0  # of all runs so far on instances that are not in a test list

    def run(self, config, instance, seed, cutoff):
        about, key = Random(instance), f"{config_key(config)} {instance}"
        runtime = {"e": 1, "m": 3, "h": 8}[instance[0]] * about.lognormvariate(0, self.spread)
        runtime *= self._luck(key) * (self._luck(f"{key} {seed}") if self.seed_used else 1)
        if config["mode"] == "b":
            hung = Random(f"hang {key} {seed}").random() < self.hangs
            runtime = math.inf if hung else runtime / self.speedup
        if about.random() < self.unsolvable:
            runtime = math.inf
        self.seconds += min(runtime, cutoff) * (instance[0] != "h")
        if runtime >= cutoff:
            return Outcome(Status.TIMEOUT, cutoff)
        return Outcome(Status.SOLVED, runtime, answer=self.answer)

    def _luck(self, key):
        rng = Random(key)
        return rng.paretovariate(1.2) if self.heavy_tails else rng.lognormvariate(0, 0.2)


def lists(job, tested, *, one_list):
    """`tune`'s instance sets, of which `tested` end up in the test. Each job has its own."""

    def named(kind, count):
        return [f"{kind}{job}-{number}" for number in range(count)]

    if one_list:
        return {"instances": named("e", 5 * tested)}
    return {"instances": named("e", 20), "intermediate": named("m", 10), "test": named("h", tested)}
