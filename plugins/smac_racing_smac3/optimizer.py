"""SMAC3's main loop, with an output folder that survives a kill and never asks a question."""

from __future__ import annotations

import json
import logging
import time
from pathlib import Path
from typing import Any

from ConfigSpace import Configuration
from smac import Scenario
from smac.runhistory import TrialInfo, TrialValue
from smac.utils.numpyencoder import NumpyEncoder

from smac_racing.errors import InputError
from smac_racing.files import read_json, replacing, write_json
from smac_racing_smac3.adapter import IntensifierAdapter
from smac_racing_smac3.protected import OptimizerBase
from smac_racing_smac3.scoring import scored

log = logging.getLogger(__name__)

# Each save rewrites every trial, so `optimize` saves only as often as keeps that to this share.
SAVING_SHARE = 0.02
# A run may go on with other values of these. SMAC3 sizes the initial design by the budget.
BUDGETS = ("n_trials", "walltime_limit", "cputime_limit", "n_workers", "initial_design")
MAY_CHANGE = (*BUDGETS, "output_directory")
UNSTATED_TRIALS = 100


class RacingOptimizer(OptimizerBase):
    _optimizing = False
    _next_save = 0.0

    def open_folder(self, *, overwrite: bool) -> None:
        folder = self.scenario.output_directory.absolute()
        if not overwrite and self.exists(folder):
            # SMAC3's loaders would take a damaged file for an empty one.
            history, _ = (
                read_json(folder / "runhistory.json"),
                read_json(folder / "intensifier.json"),
            )
            if history["stats"]["finished"]:
                self._refuse_changes(folder)
                read_json(folder / "optimization.json")
                self.load()
                self.reopen()
        with replacing(folder / "scenario.json") as draft:
            draft.write_text(json.dumps(_as_json(self.scenario), indent=4))
        with replacing(folder / "configspace.json") as draft:
            self.scenario.configspace.to_json(draft, cls=NumpyEncoder)
        self.save()

    def optimize(
        self, *, data_to_scatter: dict[str, Any] | None = None
    ) -> Configuration | list[Configuration]:
        self._optimizing = True
        try:
            incumbent = super().optimize(data_to_scatter=data_to_scatter)
        finally:
            self._optimizing = False
        timed = min(self.scenario.walltime_limit, self.scenario.cputime_limit) < float("inf")
        if timed and self.runhistory.submitted == self.scenario.n_trials == UNSTATED_TRIALS:
            log.warning(
                "The run ended at n_trials=100, SMAC3's default, and not at its time limit."
            )
        return incumbent

    def tell(self, info: TrialInfo, value: TrialValue, save: bool = True) -> None:
        if isinstance(self.intensifier, IntensifierAdapter):
            self.intensifier.complete(info)
            value = scored(self.intensifier.search, info, value)
        due = not self._optimizing or time.monotonic() >= self._next_save
        super().tell(info, value, save=save and due)

    def save(self) -> None:
        began, folder = time.process_time(), self.scenario.output_directory
        # In this order, no file names a configuration that the run history lacks.
        with replacing(folder / "runhistory.json") as draft:
            self.runhistory.save(draft)
        with replacing(folder / "intensifier.json") as draft:
            self.intensifier.save(draft)
        times = ("used_walltime", "used_target_function_walltime", "used_target_function_cputime")
        facts = {name: getattr(self, name) for name in times}
        write_json(
            folder / "optimization.json",
            facts | {"last_update": time.time(), "finished": self.finished},
        )
        self._next_save = time.monotonic() + (time.process_time() - began) / SAVING_SHARE

    def _refuse_changes(self, folder: Path) -> None:
        stored, now = (
            read_json(folder / "scenario.json") or {},
            _as_json(self.scenario),
        )
        before, after = (self.settings_in(each) for each in (stored, now))
        if changed := [k for k in after if k not in MAY_CHANGE and before.get(k) != after[k]]:
            raise InputError(
                f"the run stored here differs in: {', '.join(changed)}",
                folder,
                remedy="Undo the change to resume it, give another name, or pass overwrite=True",
            )


def _as_json(scenario: Scenario) -> dict[str, Any]:
    """`Scenario.make_serializable` fails on NumPy values in a component's settings."""
    fields = {name: value for name, value in vars(scenario).items() if name != "configspace"}
    fields["output_directory"] = str(scenario.output_directory)
    return dict(json.loads(json.dumps(fields, cls=NumpyEncoder)))
