"""Every use of a protected member of SMAC3. Review this module to support another version."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ConfigSpace import Configuration, ConfigurationSpace
from smac import AlgorithmConfigurationFacade, Scenario
from smac.constants import MAXINT
from smac.intensifier.abstract_intensifier import AbstractIntensifier
from smac.main.smbo import SMBO
from smac.model.random_forest import RandomForest
from smac.runhistory import RunHistory, StatusType, TrialInfo, TrialKey, TrialValue
from smac.runner import AbstractRunner

from smac_racing.space import Space


class IntensifierBase(AbstractIntensifier):
    def set_incumbent(self, config: Configuration) -> None:
        self._update_trajectory([config])
        self._remove_rejected_config(config)

    def set_rejected(self, config_ids: list[int]) -> None:
        self._rejected_config_ids = config_ids

    def announce(self, config: Configuration) -> None:
        """Tell the callbacks of a configuration that SMAC3's selector has not chosen."""
        if (selector := self._config_selector) is not None:
            selector._call_callbacks_on_start()
            selector._call_callbacks_on_end(config)

    def keep_features_whole(self) -> None:
        """SMAC3's forest would learn from principal components, and predict from raw features."""
        if isinstance(model := self.config_selector._model, RandomForest):
            model._pca_components = None


class LeanRunHistory(RunHistory):
    """Adds a trial in constant time, and counts a capped trial that is run again."""

    @property
    def objective_bounds(self) -> list[tuple[float, float]]:
        super()._update_objective_bounds()
        return self._objective_bounds

    def _update_objective_bounds(self) -> None:
        """SMAC3 scans all trials here, twice a trial, for bounds that one objective never needs."""

    def _check_json_serializable(
        self, key: str, obj: Any, trial_key: TrialKey, trial_value: TrialValue
    ) -> None:
        if key == "additional_info" and obj:  # the rest comes from the scenario, which was saved
            super()._check_json_serializable(key, obj, trial_key, trial_value)

    def update_cost(self, config: Configuration) -> None:
        number = self._config_ids[config]
        pairs = self._config_id_to_isk_to_budget[number]
        if len(pairs) > self._num_trials_per_config.get(number, 0):
            newest = next(reversed(pairs))
            key = TrialKey(number, newest.instance, newest.seed, pairs[newest][-1])
            cost: Any = self._data[key].cost
            self.incremental_update_cost(config, cost)
            self._min_cost_per_config[number] = min(
                cost, self._min_cost_per_config.get(number, cost)
            )
        else:
            super().update_cost(config)

    def add_running_trial(self, trial: TrialInfo) -> None:
        number = self._config_ids.get(trial.config)
        key = TrialKey(number or 0, trial.instance, trial.seed, trial.budget)
        if key in self._data and self._data[key].status != StatusType.RUNNING:
            del self._data[key]
            del self._config_id_to_isk_to_budget[key.config_id][trial.get_instance_seed_key()]
            self._num_trials_per_config[key.config_id] = MAXINT  # so its costs are summed afresh
        super().add_running_trial(trial)

    def load(self, filename: str | Path, configspace: ConfigurationSpace) -> None:
        """SMAC3 takes values as JSON has them, and so refuses a choice that was a tuple."""
        stored, space = json.loads(Path(filename).read_bytes()), Space.from_configspace(configspace)
        self.reset()
        for key, values in stored["configs"].items():
            values |= {n: space[n].value(v) for n, v in values.items() if space[n].choices}
            config = Configuration(configspace, values, origin=stored["config_origins"].get(key))
            self._ids_config[int(key)], self._config_ids[config] = config, int(key)
        self._n_id = max(self._ids_config, default=0)
        for trial in stored["data"]:
            config = self._ids_config[trial.pop("config_id")]
            self.add(config, **trial | {"status": StatusType(trial["status"])})
        counts = (stored["stats"][name] for name in ("submitted", "finished", "running"))
        self._submitted, self._finished, self._running = counts


class OptimizerBase(SMBO):
    @property
    def scenario(self) -> Scenario:
        return self._scenario

    @property
    def finished(self) -> bool:
        return self._finished

    def reopen(self) -> None:
        """Let `optimize` go on if the budget allows, whatever an earlier budget allowed."""
        self._finished = self.budget_exhausted and not self.runhistory.running

    @staticmethod
    def settings_in(saved_scenario: dict[str, Any]) -> dict[str, Any]:
        """A scenario's fields and its components' settings, side by side."""
        fields = dict(saved_scenario)
        return {**fields.pop("_meta", {}), **fields}

    def _initialize_state(self) -> None:
        self.open_folder(overwrite=self._overwrite)

    def open_folder(self, *, overwrite: bool) -> None:
        """Start the output folder, or resume from it."""
        raise NotImplementedError


class FacadeBase(AlgorithmConfigurationFacade):
    """Uses `runner` as it is: SMAC3 would wrap one that is passed to it, for several workers."""

    optimizer_class: type[OptimizerBase]
    runner: AbstractRunner | None

    def _update_dependencies(self) -> None:
        self._runner, self._runhistory = self.runner, LeanRunHistory(n_objectives=1)
        super()._update_dependencies()

    def _get_optimizer(self) -> SMBO:
        return self.optimizer_class(
            self._scenario, self._runner, self._runhistory, self._intensifier, self._overwrite
        )
