"""Forward selection of parameters and features (Hutter, Hoos and Leyton-Brown, LION 2013)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smac_racing.analysis.model import Model
from smac_racing.arrays import Floats, Integers
from smac_racing.model.forest import fit_forest

MOST_RUNS, MOST_STEPS = 2400, 8
MOST_PARAMETERS, MOST_FEATURES = 60, 40
FOLDS, TREES, MIN_LEAF = 3, 4, 5
LEAST_GAIN = 0.01  # a step must lower the error by this share


@dataclass(frozen=True)
class Addition:
    """An input, and the held-out error of a forest that has it and those before it."""

    name: str
    kind: str  # "parameter" or "feature"
    error: float  # the root mean square, as a share of that of a forest with no input


def forward_selection(
    model: Model, parameters: Sequence[str], rng: np.random.Generator
) -> list[Addition]:
    """`parameters` come likeliest first, since only so many are tried."""
    data, space = model.data, model.data.space
    configs, instances = data.configs[:MOST_RUNS], data.instances[:MOST_RUNS]
    values = model.imputed_excess[:MOST_RUNS]
    bounds, capped = model.excess[:MOST_RUNS], data.capped[:MOST_RUNS]
    if data.feature_names:  # it is then for them to explain which instances are hard
        values, bounds = values + model.hardness[instances], model.values[:MOST_RUNS]
    columns = [space.columns[name][0] for name in parameters[:MOST_PARAMETERS]]
    features = _likeliest(data.features, model.hardness)
    inputs = [(space.names[column], "parameter") for column in columns]
    inputs += [(data.feature_names[column], "feature") for column in features]
    described = data.features[:, features] if data.feature_names else model.hardness[:, None]
    given = [] if data.feature_names else [len(inputs)]  # hardness tells instances apart
    points = np.hstack([data.vectors[configs][:, columns], described[instances]])
    sizes = np.concatenate([model.sizes[columns], np.zeros(described.shape[1], dtype=np.int64)])
    folds = rng.permutation(np.arange(len(data.vectors)) % FOLDS)[configs]
    if len(np.unique(folds)) < FOLDS:
        return []
    seed = rng.integers(2**32)

    def error(chosen: list[int]) -> float:
        used = chosen and given + chosen
        misses = bounds - _held_out(points[:, used], sizes[used], values, folds, int(seed))
        # A prediction above a capped run's bound is no miss.
        return float(np.sqrt(np.mean(np.where(capped, np.maximum(misses, 0), misses) ** 2)))

    chosen: list[int] = []
    errors = [error(chosen)]
    while len(chosen) < min(MOST_STEPS, len(inputs)):
        lowest, best = min((error([*chosen, c]), c) for c in range(len(inputs)) if c not in chosen)
        if not lowest < errors[-1] - LEAST_GAIN * errors[0]:
            break
        chosen.append(best)
        errors.append(lowest)
    return [
        Addition(*inputs[column], left / errors[0])
        for column, left in zip(chosen, errors[1:], strict=True)
    ]


def _held_out(
    points: Floats, sizes: Integers, values: Floats, folds: Integers, seed: int
) -> Floats:
    """Rival sets of inputs get the same bootstrap samples, so that luck does not choose."""
    predicted, rng = np.empty(len(values)), np.random.default_rng(seed)
    for fold in range(FOLDS):
        held = folds == fold
        if sizes.size:
            forest = fit_forest(
                points[~held], sizes, values[~held], rng, trees=TREES, min_leaf=MIN_LEAF, tried=1
            )
            predicted[held] = forest.predict(points[held]).mean(axis=1)
        else:
            predicted[held] = values[~held].mean()
    return predicted


def _likeliest(features: Floats, hardness: Floats) -> list[int]:
    """The features that vary, by their rank correlation with the instances' hardness."""
    varying = np.flatnonzero(np.ptp(features, axis=0) > 0)
    ranks = np.column_stack([hardness, features[:, varying]]).argsort(axis=0).argsort(axis=0)
    centred = ranks - ranks.mean(axis=0)
    order = np.argsort(-np.abs(centred[:, 0] @ centred[:, 1:]), kind="stable")
    return [int(column) for column in varying[order[:MOST_FEATURES]]]
