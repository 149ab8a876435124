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
SPREAD = {"max_depth": 4, "min_child_weight": 60, "eta": 0.1}
FAILURE = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.2}
SMALL_TREES = 50
FEWEST_FAILURES = 10
SPREAD_CLASSES = 8
QUANTILES = 1000
FEWEST_AT_RISK = 10  # where fewer runs reach, the tail is extended by a power law


class Fit(NamedTuple):
    model: Model
    error: float  # the median size of a solved run's held-out residual, in log seconds


class _Data(NamedTuple):
    rows: np.ndarray
    log_seconds: np.ndarray
    capped: np.ndarray

    def only(self, chosen: np.ndarray) -> _Data:
        return _Data(*(column[chosen] for column in self))

    @property
    def offsets(self) -> np.ndarray:
        return self.rows[:, -2]


def fit(recording: Recording, *, folds: int = 4) -> Fit:
    runs, encode = recording.runs(), Encoder(recording.space)
    configs = np.array([encode(run.config) for run in runs])
    where = np.array([run.instance for run in runs])
    log_seconds = np.log([max(run.seconds, 1e-4) for run in runs])
    capped = np.array([run.status is Status.TIMEOUT for run in runs])
    failed = ~capped & np.array([run.status is not Status.SOLVED for run in runs])
    sizes = [instance.size for instance in recording.instances]
    instances = np.column_stack([np.log(recording.hardness()), sizes]).astype(np.float32)

    def described() -> _Data:
        return _Data(np.hstack([configs, instances[where]]), log_seconds, capped)

    instances[:, 0] += _hardness_corrections(described().only(~failed), where[~failed], len(sizes))
    everything = described()
    data = everything.only(~failed)
    residuals = data.log_seconds - _held_out(data, folds)
    # A run that was capped before its predicted time says nothing about the spread.
    telling = ~data.capped | (residuals > 0)
    spread = _train(SPREAD, SMALL_TREES, data.rows[telling], label=np.abs(residuals[telling]))
    spreads = _predict(spread, data.rows)
    edges = np.quantile(spreads, np.linspace(0, 1, SPREAD_CLASSES + 1)[1:-1])
    classes = np.searchsorted(edges, spreads, side="right")
    members = [
        classes == k if (classes == k).any() else classes >= 0 for k in range(len(edges) + 1)
    ]
    failure_trees = SMALL_TREES if failed.sum() >= FEWEST_FAILURES else 0
    model = Model(
        instances=instances,
        location=Trees.of(_locate(data, LOCATION_TREES)),
        spread=Trees.of(spread),
        failure=Trees.of(_train(FAILURE, failure_trees, everything.rows, label=failed)),
        spread_edges=edges,
        residuals=np.array([quantiles(residuals[each], data.capped[each]) for each in members]),
        fails_by_wrong_answer=np.array(
            2 * sum(run.status is Status.WRONG for run in runs) > failed.sum()
        ),
        recorded_runs=np.array(len(runs)),
    )
    return Fit(model, float(np.median(np.abs(residuals[~data.capped]))))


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


def _hardness_corrections(data: _Data, where: np.ndarray, instances: int) -> np.ndarray:
    """Two runs of the default place an instance only roughly. All its other runs help.

    These trees are not told the instance, so what is peculiar to it stays in the residuals.
    """
    booster = _locate(data, LOCATION_TREES // 4, blind=True)
    residuals = data.log_seconds - _predict(booster, data.rows[:, :-2], data.offsets)
    residuals = np.where(data.capped, np.maximum(residuals, 0), residuals)
    totals = np.bincount(where, residuals, instances)
    return totals / (np.bincount(where, minlength=instances) + 2)


def _held_out(data: _Data, folds: int) -> np.ndarray:
    fold_of = np.random.default_rng(0).permutation(len(data.rows)) % folds
    predicted = np.empty(len(data.rows))
    for fold in range(folds):
        held = data.only(fold_of == fold)
        booster = _locate(data.only(fold_of != fold), LOCATION_TREES)
        predicted[fold_of == fold] = _predict(booster, held.rows, held.offsets)
    return predicted


def _locate(data: _Data, trees: int, *, blind: bool = False) -> Any:
    seconds = np.exp(data.log_seconds)
    return _train(
        LOCATION,
        trees,
        data.rows[:, :-2] if blind else data.rows,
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
