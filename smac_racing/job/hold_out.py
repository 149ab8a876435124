"""Finds hard instances for the test without the default's runtimes.

Where a solver ignores its seed, the test would repeat the default's bad luck on instances chosen
for it, and any rival would seem faster. So a probe, a third configuration, ranks the instances.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from smac_racing.job.sampling import FEWEST_TIMED, time_on
from smac_racing.job.state import Job, derived_seed
from smac_racing.problem import Problem
from smac_racing.runs import Config, config_id
from smac_racing.space.space import Space

SHARES_CHANGED = 1, 1 / 2, 1 / 4, 1 / 8  # of the parameters, in the probes that are tried in turn
SLOWEST_PROBE = 2.5  # times the default
DRAWS, TINY_SPACE = 64, 4  # configurations


def choose_probes(job: Job, order: Sequence[str], cutoff: float) -> list[Config]:
    """One that is far from the default and about as fast; none if there is no such one.

    In a tiny space it might well win, and be tested on its own bad luck. There, all take part.
    """
    space, rng = job.problem.space, np.random.default_rng(derived_seed(job.seed, "probe"))
    if not job.problem.objective.has_ratios:  # such costs do not follow the runtime's luck
        return [space.default]
    for name in order[:FEWEST_TIMED]:
        if (seconds := time_on(job, [name], cutoff)[name]) < math.inf:
            break
    cap = min(cutoff, float(f"{SLOWEST_PROBE * seconds:.2g}"))
    start, vectors = space.encode(space.default), space.sample(rng, DRAWS)
    if everything := _tiny(space):
        others = (config for config in everything if config != space.default)
        fast = [each for each in others if time_on(job, [name], cap, each)[name] < math.inf]
        return [space.default, *fast]
    for share in SHARES_CHANGED:
        mixed = space.settle(np.where(rng.random(vectors.shape) < share, vectors, start))
        mixed = mixed[space.allowed(mixed)]
        changes = (np.nan_to_num(mixed, nan=-1) != np.nan_to_num(start, nan=-1)).sum(axis=1)
        if changes.any():
            probe = space.decode(mixed[changes.argmax()])
            own = time_on(job, [name], cap, probe)[name]
            # An equal time suggests changes that do nothing, and so the default's very luck.
            if own < math.inf and (own != seconds or share == 1):
                return [probe]
    return []


def most_probe_runs(problem: Problem, instances: int) -> int:
    return FEWEST_TIMED + len(SHARES_CHANGED) + instances * max(1, len(_tiny(problem.space)))


def _tiny(space: Space) -> list[Config]:
    """All configurations of a tiny space, and none of any other."""
    configs = map(space.decode, space.sample(np.random.default_rng(0), DRAWS))
    distinct: dict[str, Config] = {config_id(config): config for config in configs}
    return list(distinct.values()) if len(distinct) <= TINY_SPACE else []


def as_the_defaults(probed: Mapping[str, float], timed: Mapping[str, float]) -> dict[str, float]:
    """The default's runtimes where they are known, and else the probe's at the default's pace."""
    both = [name for name in timed if max(timed[name], probed.get(name, math.inf)) < math.inf]
    pace = statistics.median([timed[name] / probed[name] for name in both] or [1.0])
    return {name: pace * seconds for name, seconds in probed.items()} | dict(timed)
