"""Learn a model from a recording, with XGBoost's accelerated failure time loss for capped runs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import xgboost
from scipy import stats

from benchmarks.arenas.model import Encoder, Model
from benchmarks.arenas.recording import Recording
from benchmarks.arenas.trees import Trees
from smac_racing import Status

COMMON = {"nthread": 1, "seed": 0, "max_bin": 64, "colsample_bytree": 0.7, "subsample": 0.8}
LOCATION = {
    "objective": "survival:aft",
    "aft_loss_distribution": "logistic",
    "aft_loss_distribution_scale": 0.3,
    "max_depth": 5,
    "min_child_weight": 20,
    "lambda": 30,
    "eta": 0.05,
}
LOCATION_TREES = 700
SPREAD = {"max_depth": 3, "min_child_weight": 100, "eta": 0.05}
SPREAD_TREES, SPREAD_FOLDS = 100, 5
FAILURE = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.2}
FAILURE_TREES = 50
FEWEST_FAILURES = 10
SPREAD_CLASSES = 8
FEWEST_REPEATS = 4  # runs of one configuration, from which its noise is learnt
FEWEST_REPEATED_RUNS = 1000  # with fewer, the model's error counts as noise too
QUANTILES = 1000
FEWEST_AT_RISK = 10  # where fewer runs reach, the tail is extended by a power law


class Fit(NamedTuple):
    model: Model
    error: float  # the median size of a solved run's held-out residual, in log seconds


class _Data(NamedTuple):
    rows: np.ndarray
    offsets: np.ndarray  # the log of the instance's typical seconds
    log_seconds: np.ndarray
    capped: np.ndarray

    def only(self, chosen: np.ndarray) -> _Data:
        return _Data(*(column[chosen] for column in self))


def fit(recording: Recording, *, folds: int = 4) -> Fit:
    runs, encode = recording.runs(), Encoder(recording.space)
    configs = np.array([encode(run.config) for run in runs])
    where = np.array([run.instance for run in runs])
    log_seconds = np.log([max(run.seconds, 1e-4) for run in runs])
    capped = np.array([run.status is Status.TIMEOUT for run in runs])
    failed = ~capped & np.array([run.status is not Status.SOLVED for run in runs])
    blind = _Data(configs, np.log(recording.hardness())[where], log_seconds, capped)
    instances = _described_instances(recording, blind.only(~failed), where[~failed])
    everything = blind._replace(
        rows=np.hstack([configs, instances[where]]), offsets=instances[where, 0]
    )
    data = everything.only(~failed)
    residuals = data.log_seconds - _held_out(data, folds)
    spread, middles, noise = _noise(data, residuals, configs[~failed])
    failure_trees = FAILURE_TREES if failed.sum() >= FEWEST_FAILURES else 0
    model = Model(
        instances=instances,
        location=Trees.of(_locate(data, LOCATION_TREES)),
        spread=Trees.of(spread),
        failure=Trees.of(_train(FAILURE, failure_trees, everything.rows, label=failed)),
        spread_middles=middles,
        residuals=noise,
        fails_by_wrong_answer=np.array(
            2 * sum(run.status is Status.WRONG for run in runs) > failed.sum()
        ),
        recorded_runs=np.array(len(runs)),
    )
    return Fit(model, float(np.median(np.abs(residuals[~data.capped]))))


def luck(residuals: np.ndarray, capped: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """What is left of each residual without its configuration's mean; NaN if that has few runs.

    That mean is the model's error. As noise, one unforeseen cliff would give timeouts to all.
    """
    counts = np.bincount(groups)[groups]
    means = np.bincount(groups, np.where(capped, residuals.clip(0), residuals))[groups] / counts
    scaled = (residuals - means) * np.sqrt(counts / np.maximum(counts - 1, 1))
    return np.where(counts >= FEWEST_REPEATS, scaled, np.nan)


def _noise(
    data: _Data, residuals: np.ndarray, configs: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The trees that predict a run's spread, its middle in each class, and each one's quantiles."""
    groups = np.unique(configs, axis=0, return_inverse=True)[1]
    values = luck(residuals, data.capped, groups)
    values = residuals if (~np.isnan(values)).sum() < FEWEST_REPEATED_RUNS else values
    kept = ~np.isnan(values)
    data, values, fold_of = data.only(kept), values[kept], groups[kept] % SPREAD_FOLDS
    # A run that was capped before its predicted time says nothing about the spread.
    telling = ~data.capped | (values > 0)

    def learn(chosen: np.ndarray) -> Any:
        chosen = telling & chosen if (telling & chosen).any() else telling
        return _train(SPREAD, SPREAD_TREES, data.rows[chosen], label=np.abs(values[chosen]))

    # Trees that had seen the outliers would gather them all in the widest class.
    spreads = np.empty(len(values))
    for fold in np.unique(fold_of):
        spreads[fold_of == fold] = _predict(learn(fold_of != fold), data.rows[fold_of == fold])
    members = np.array_split(np.argsort(spreads, kind="stable"), SPREAD_CLASSES)
    rows = np.array([quantiles(values[each], data.capped[each]) for each in members])
    middles = np.array([spreads[each].mean() for each in members])
    return learn(telling), middles, rows - rows[:, QUANTILES // 2, None]  # about the median


def quantiles(values: np.ndarray, capped: np.ndarray) -> np.ndarray:
    """Equally likely values by Kaplan and Meier's estimate, for which capped ones are bounds."""
    curve = stats.ecdf(stats.CensoredData.right_censored(values, capped)).cdf
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    ordered = np.sort(values)
    last = ordered[-min(FEWEST_AT_RISK, len(values))]
    reached = float(curve.evaluate(last))
    result = curve.quantiles[np.searchsorted(curve.probabilities, np.minimum(levels, reached))]
    # The maximum likelihood scale of an exponential tail, in log time, over the largest tenth.
    start = ordered[len(ordered) * 9 // 10]
    beyond = values >= start
    scale = (values[beyond] - start).sum() / max(1, (beyond & ~capped).sum())
    tail = levels > reached
    result[tail] = last + scale * np.log((1 - reached) / (1 - levels[tail]))
    return np.asarray(result, dtype=np.float32)


def _described_instances(recording: Recording, data: _Data, where: np.ndarray) -> np.ndarray:
    """A row each: its hardness, size, noise, and how strongly it responds to a configuration.

    These trees are not told the instance, so what is peculiar to it stays in the residuals.
    """

    def mean(values: np.ndarray, doubt: float = 0.0) -> np.ndarray:
        count = len(recording.instances)
        return np.bincount(where, values, count) / (np.bincount(where, None, count) + doubt).clip(1)

    effects = _predict(_locate(data, LOCATION_TREES // 3), data.rows)
    residuals = data.log_seconds - data.offsets - effects
    residuals = np.where(data.capped, residuals.clip(0), residuals)
    correction = mean(residuals, doubt=2)  # two runs of the default place it only roughly
    residuals, effects = residuals - correction[where], effects - mean(effects)[where]
    columns = (
        np.log(recording.hardness()) + correction,
        [instance.size for instance in recording.instances],
        mean(np.abs(residuals)),
        mean(effects * residuals) / (mean(effects**2) + 0.05),
    )
    return np.column_stack(columns).astype(np.float32)


def _held_out(data: _Data, folds: int) -> np.ndarray:
    fold_of = np.random.default_rng(0).permutation(len(data.rows)) % folds
    predicted = np.empty(len(data.rows))
    for fold in range(folds):
        held = data.only(fold_of == fold)
        booster = _locate(data.only(fold_of != fold), LOCATION_TREES)
        predicted[fold_of == fold] = _predict(booster, held.rows, held.offsets)
    return predicted


def _locate(data: _Data, trees: int) -> Any:
    seconds = np.exp(data.log_seconds)
    return _train(
        LOCATION,
        trees,
        data.rows,
        base_margin=data.offsets,
        label_lower_bound=seconds,
        label_upper_bound=np.where(data.capped, np.inf, seconds),
    )


def _train(settings: dict[str, Any], trees: int, rows: np.ndarray, **labels: Any) -> Any:
    """With no intercept, so that a prediction is the sum of its leaves."""
    labels.setdefault("base_margin", np.zeros(len(rows)))
    matrix = xgboost.DMatrix(rows, nthread=1, **labels)
    return xgboost.train(COMMON | settings | {"base_score": 0.5}, matrix, trees)


def _predict(booster: Any, rows: np.ndarray, offsets: np.ndarray | None = None) -> np.ndarray:
    margin = np.zeros(len(rows)) if offsets is None else offsets
    matrix = xgboost.DMatrix(rows, base_margin=margin, nthread=1)
    return np.asarray(booster.predict(matrix, output_margin=True))
