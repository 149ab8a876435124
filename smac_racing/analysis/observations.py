"""The runs that a model learns from: a job's, or those of a plain table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smac_racing.analysis.stored import StoredJob
from smac_racing.arrays import Flags, Floats, Integers
from smac_racing.errors import InputError
from smac_racing.job.fingerprint import stored_features
from smac_racing.runs import Config
from smac_racing.space import Parameter, Space
from smac_racing.space.parameter import as_number

MOST_CHOICES = 32  # a table's column of numbers with more distinct values is a range


@dataclass(frozen=True, kw_only=True)
class Observations:
    """`configs`, `instances`, `costs` and `capped` have an entry per run."""

    space: Space
    vectors: Floats  # a row per configuration
    configs: Integers  # rows of `vectors`
    instances: Integers  # rows of `features`
    costs: Floats  # infinite for a failure that no cutoff puts a price on
    capped: Flags
    features: Floats  # it may have no column
    feature_names: tuple[str, ...]
    log: bool  # whether ratios of costs matter, not differences
    ceiling: float = math.inf  # the cost of a timeout

    def thinned(self, most: int, rng: np.random.Generator) -> Observations:
        """At most that many runs, in random order. Much-run configurations give up theirs first."""
        order = np.lexsort((rng.random(len(self.costs)), self.configs))
        grouped = self.configs[order]
        place = np.arange(len(order)) - np.searchsorted(grouped, grouped)
        rows = rng.permutation(order[np.lexsort((rng.random(len(order)), place))[:most]])
        numbers, configs = np.unique(self.configs[rows], return_inverse=True)
        seen, instances = np.unique(self.instances[rows], return_inverse=True)
        return replace(
            self,
            vectors=self.vectors[numbers],
            configs=configs,
            instances=instances,
            costs=self.costs[rows],
            capped=self.capped[rows],
            features=self.features[seen],
        )


def of_job(job: StoredJob) -> Observations | None:
    """Every sound configuration's runs on the training instances, or else on the race's."""
    chosen = job.trained_set or job.raced_set
    if chosen is None:
        return None
    columns = {name: column for column, name in enumerate(chosen.instances)}
    values, vectors, runs = job.store.configs(), list[Floats](), []
    for key, records in sorted(job.records_of.items()):
        if key not in job.wrong_answers and (costs := job.costs(records, columns, chosen.cutoff)):
            runs += [
                (len(vectors), columns[instance], cost.value, cost.capped)
                for instance, seeds in sorted(costs.items())
                for _, cost in sorted(seeds.items())
            ]
            vectors.append(job.space.encode(values[key]))
    if not runs:
        return None
    configs, instances, figures, capped = map(np.array, zip(*runs, strict=True))
    failure, features = job.objective.failure(chosen.cutoff), stored_features(job.store)
    return Observations(
        space=job.space,
        vectors=np.array(vectors),
        configs=configs,
        instances=instances,
        costs=np.where(figures == job.objective.crash_cost, math.inf, figures),
        capped=capped,
        features=features.of(chosen.instances) if features else np.empty((len(columns), 0)),
        feature_names=features.names if features else (),
        log=job.objective.has_ratios,
        ceiling=failure,
    )


def of_table(
    configurations: Sequence[Config],
    costs: ArrayLike,
    space: Space,
    *,
    capped: ArrayLike | None,
    features: Mapping[str, ArrayLike],
    log: bool,
    failure: float,
) -> Observations:
    """`costs` has a row per configuration and a column per instance."""
    table = _columns(costs, "costs", len(configurations))
    bounds = np.zeros(table.shape) if capped is None else _columns(capped, "capped", len(table))
    if bounds.shape != table.shape:
        raise InputError(f"capped has the shape {bounds.shape}, but costs has {table.shape}")
    if (table == -math.inf).any() or (log and (table < 0).any()):
        raise InputError("a cost is negative", remedy="Give finite costs, and log=False")
    described = [_columns(row, f"feature {name}", table.shape[1]) for name, row in features.items()]
    if not all(np.isfinite(column).all() and column.shape[1] == 1 for column in described):
        raise InputError("a feature needs one finite number for each instance")
    configs, instances = np.nonzero(~np.isnan(table))
    return Observations(
        space=space,
        vectors=np.array([space.encode(space.configuration(each)) for each in configurations]),
        configs=configs,
        instances=instances,
        costs=np.where(table == math.inf, failure, table)[configs, instances],
        capped=bounds[configs, instances] != 0,
        features=np.hstack([np.empty((table.shape[1], 0)), *described]),
        feature_names=tuple(features),
        log=log,
        ceiling=failure,
    )


def _columns(given: ArrayLike, name: str, rows: int) -> Floats:
    try:
        table = np.array(given, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is no table of numbers: {error}") from None
    if len(table) != rows or table.ndim > 2 or not table.size:
        raise InputError(f"{name} must have {rows} rows, but has the shape {table.shape}")
    return table.reshape(rows, -1)


def space_of(configurations: Sequence[Config]) -> Space:
    """Choices where values repeat or are no numbers, else the range that the values span."""
    names = dict.fromkeys(name for config in configurations for name in config)
    if not names:
        raise InputError("there is no configuration with a parameter")
    if absent := [name for name in names if any(name not in each for each in configurations)]:
        remedy = "Give the `space`, which says when it is active"
        raise InputError(f"some configurations have no value for {absent[0]}", remedy=remedy)
    return Space(_parameter(name, [each[name] for each in configurations]) for name in names)


def _parameter(name: str, values: list[Any]) -> Parameter:
    distinct = tuple(dict.fromkeys(values))
    numbers = [number for value in distinct if (number := as_number(value)) is not None]
    if len(numbers) < len(distinct):
        return Parameter(name, "categorical", distinct, default=values[0])
    if len(distinct) <= min(MOST_CHOICES, max(2, len(values) // 3)):
        return Parameter(name, "categorical", tuple(sorted(distinct, key=float)), default=values[0])
    return Parameter(name, "real", lower=min(numbers), upper=max(numbers), default=values[0])
