"""Searches on a simulated solver, for the configurators' tests."""

import math
from random import Random

from smac_racing.aclib.pcs import parse_pcs
from smac_racing.runs import Instance, Outcome, Status, config_key
from smac_racing.search import Search
from smac_racing.settings import Budget

SPACE = """
a categorical {0, 1, 2, 3} [0]
b categorical {0, 1, 2, 3} [0]
c categorical {0, 1, 2} [0]
x real [0, 3] [0]
n integer [0, 3] [0]
n | c in {1, 2}
{a=1, b=1}
"""
OPTIMUM = {"a": "3", "b": "3", "c": "2", "x": 3.0, "n": 3}


class Toy:
    """The larger the values, the faster. Times are coarse, so that ties are common."""

    def __init__(self, noise=0.3):
        self.noise, self.calls = noise, []

    def mean(self, config):
        return 8 * math.exp(-0.25 * sum(map(float, config.values())))

    def run(self, config, instance, seed, cutoff):
        self.calls.append((config_key(config), instance, seed, cutoff))
        rng = Random(f"{config_key(config)} {instance} {seed}")
        runtime = round(self.mean(config) * rng.lognormvariate(0, self.noise), 2)
        if runtime >= cutoff:
            return Outcome(Status.TIMEOUT, cutoff)
        return Outcome(Status.SOLVED, runtime, quality=runtime - 5, runlength=100 * runtime)


def new_search(target, space=SPACE, *, runs=1000, instances=10, options=None, **changes):
    space = parse_pcs(space, "toy.pcs") if isinstance(space, str) else space
    fields = {"budget": Budget(runs=runs), "cutoff": 10.0, "initial": space.default} | changes
    return Search(
        space=space,
        instances=[Instance(f"instance {number}") for number in range(instances)],
        run=target.run,
        options={name: str(value) for name, value in (options or {}).items()},
        **fields,
    )
