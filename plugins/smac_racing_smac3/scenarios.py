"""What a SMAC3 scenario means in our terms."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from smac_racing.arrays import Floats
from smac_racing.errors import InputError
from smac_racing.objective import Objective
from smac_racing.runs import Instance
from smac_racing.search import Search
from smac_racing.settings import Budget
from smac_racing.space import Space

if TYPE_CHECKING:
    from smac import Scenario

NO_INSTANCE = ""  # stands for SMAC3's None
FEWEST_BYTES = 2**23  # too few for Python to start in, and as megabytes more than a machine has
NUMERIC_FIELDS = (
    *("seed", "n_trials", "n_workers", "deterministic", "instance_features", "crash_cost"),
    *("walltime_limit", "cputime_limit", "trial_walltime_limit", "trial_memory_limit"),
    *("runtime_cutoff", "adaptive_capping_slackfactor", "termination_cost_threshold"),
    *("min_budget", "max_budget"),
)


def objective_of(scenario: Scenario, penalty: float = 10.0) -> Objective:
    """As in SMAC3, the cost is a runtime if the scenario asks for a cutoff or for capping."""
    if scenario.count_objectives() > 1:
        cause = f"racing needs one objective, and the scenario has {scenario.objectives}"
        raise InputError(cause, remedy="Combine them into one cost in the target function")
    if not 1 <= penalty < math.inf:
        raise InputError(f"the penalty must be a number of at least 1, not {penalty}")
    timed = scenario.runtime_cutoff is not None or scenario.adaptive_capping
    crash_cost = float(np.ravel(scenario.crash_cost)[0])
    crash_cost = crash_cost if math.isfinite(crash_cost) else Objective().crash_cost
    return Objective("runtime" if timed else "quality", penalty, crash_cost)


def cutoff_of(scenario: Scenario) -> float:
    """The limit of one run."""
    given = scenario.runtime_cutoff, scenario.trial_walltime_limit
    limits = [float(limit) for limit in given if limit is not None]
    if not all(limit > 0 for limit in limits):
        raise InputError(f"runtime_cutoff and trial_walltime_limit must be positive, not {given}")
    return min(limits, default=math.inf)


def budget_of(scenario: Scenario) -> Budget:
    return Budget(scenario.cputime_limit, scenario.walltime_limit, scenario.n_trials)


def megabytes_of(scenario: Scenario) -> float | None:
    """SMAC3's manual says megabytes and its code takes bytes, so the size tells which is meant."""
    limit = scenario.trial_memory_limit
    if not isinstance(limit, tuple | list):
        return limit if limit is None or limit < FEWEST_BYTES else limit / 2**20
    amount, unit = limit
    return float(amount * 1024.0 ** (("B", "KB", "MB", "GB").index(unit.upper()) - 2))


def make_plain(scenario: Scenario) -> None:
    """NumPy's numbers and arrays become Python's, in place, as Scenario does with instances."""
    for name in NUMERIC_FIELDS:
        if not isinstance(value := getattr(scenario, name), tuple):
            object.__setattr__(scenario, name, json.loads(json.dumps(value, default=_listed)))


def _listed(value: Any) -> Any:
    return np.asarray(value).tolist()


def at_full_budget(scenario: Scenario, target: Callable[..., Any]) -> Callable[..., Any]:
    """There is no successive halving here, so a multi-fidelity target always gets its most."""
    if scenario.max_budget is None or "budget" not in inspect.signature(target).parameters:
        return target
    return partial(target, budget=scenario.max_budget)


def features_of(scenario: Scenario, names: Sequence[str]) -> Floats | None:
    """A row for each name. An instance that has no features gets NaN."""
    given = scenario.instance_features or {}
    if not (width := scenario.count_instance_features()):
        return None
    return np.array([given.get(name, [math.nan] * width) for name in names], dtype=np.float64)


def search_of(scenario: Scenario, penalty: float = 10.0) -> Search:
    """The scenario's problem. SMAC3's optimizer runs the target and keeps to the budget."""
    make_plain(scenario)
    if scenario.instances == []:
        raise InputError("the scenario's list of instances is empty", remedy="Give None for none")
    space = Space.from_configspace(scenario.configspace)
    names = list(dict.fromkeys(scenario.instances or [NO_INSTANCE]))
    seeds = (0,) if scenario.deterministic else ()  # a script may hand its seed to NumPy
    return Search(
        space=space,
        instances=[Instance(name, seeds=seeds) for name in names],
        budget=budget_of(scenario),
        cutoff=cutoff_of(scenario),
        initial=space.default,
        seed=scenario.seed,
        objective=objective_of(scenario, penalty),
        deterministic=scenario.deterministic,
        features=features_of(scenario, names),
    )
