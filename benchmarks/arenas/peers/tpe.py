"""Optuna's TPE with WilcoxonPruner, used as Optuna's tutorial on that pruner uses it."""

from __future__ import annotations

import warnings
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np
import optuna

from smac_racing import Config
from smac_racing.search import Search
from smac_racing.space import Parameter, Space


def tpe(search: Search) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pairs = list(islice(search.pairs(), len(search.instances)))
    rng, best = np.random.default_rng(search.seed), np.inf
    with warnings.catch_warnings(action="ignore"):
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=search.seed),
            pruner=optuna.pruners.WilcoxonPruner(p_threshold=0.1),
        )
        study.enqueue_trial(dict(search.initial))
        while True:
            trial, costs = study.ask(), []
            config = _suggested(trial, search.space)
            for step in rng.permutation(len(pairs)).tolist():
                costs.append(search.evaluate(config, *pairs[step]).value)
                trial.report(costs[-1], step)
                if trial.should_prune():
                    break
            study.tell(trial, fmean(costs))  # a pruned trial's estimate still informs the sampler
            if len(costs) == len(pairs) and fmean(costs) < best:
                search.report(config, best := fmean(costs))


def _suggested(trial: optuna.Trial, space: Space) -> Config:
    values: dict[str, Any] = {}
    for parameter in space.parameters:  # parents come first
        if parameter.name not in space.conditions or parameter.name in space.configuration(values):
            values[parameter.name] = _value(trial, parameter)
    return space.configuration(values)


def _value(trial: optuna.Trial, parameter: Parameter) -> Any:
    if not parameter.numeric:
        return trial.suggest_categorical(parameter.name, parameter.choices)
    suggest = trial.suggest_int if parameter.kind == "integer" else trial.suggest_float
    return suggest(parameter.name, parameter.lower, parameter.upper, log=parameter.log)
