"""`AlgorithmConfigurationFacade`, made for runtime tuning."""

from __future__ import annotations

import inspect
import logging
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

import smac
from ConfigSpace import Configuration
from smac import Scenario
from smac.runhistory.encoder import RunHistoryEncoder
from smac.runner import AbstractRunner
from smac.runner.target_function_script_runner import TargetFunctionScriptRunner

from smac_racing.api import Result, code_digest, function_digests, job_folder
from smac_racing.errors import InputError, JobError
from smac_racing.files import read_json, write_json
from smac_racing.objective import Objective
from smac_racing.runs import digest
from smac_racing.space import Space
from smac_racing.store import JOB, Store
from smac_racing_smac3.adapter import IntensifierAdapter
from smac_racing_smac3.intensifiers import CappingIntensifier
from smac_racing_smac3.jobs import ONE_BY_ONE, names_of, protocol_of
from smac_racing_smac3.optimizer import RacingOptimizer
from smac_racing_smac3.own_timeout import refuse_own_timeout
from smac_racing_smac3.protected import FacadeBase
from smac_racing_smac3.runner import ParallelRunner, SupervisedRunner
from smac_racing_smac3.scenarios import at_full_budget, make_plain, objective_of
from smac_racing_smac3.scoring import cost_of, scored

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

# Given any of these, challengers come from SMAC3's selector instead of ours.
SELECTOR_PARTS = (
    "model",
    "acquisition_function",
    "acquisition_maximizer",
    "random_design",
    "runhistory_encoder",
    "config_selector",
)
STOCK_FACADES = (
    smac.AlgorithmConfigurationFacade,
    smac.HyperparameterOptimizationFacade,
    smac.MultiFidelityFacade,
    smac.BlackBoxFacade,
)
SCRIPT_ARGUMENTS = ("seed", "budget", "instance", "cutoff")
JOB_FOLDER = "racing"
Location = str | os.PathLike[str]


def _from_any_facade(name: str) -> Any:
    """A script that has changed its facade's name may still pass the old facade's keywords."""

    def get(*arguments: Any, **keywords: Any) -> Any:
        makers = [getattr(facade, name) for facade in STOCK_FACADES]
        fitting = (each for each in makers if {*keywords} <= {*inspect.signature(each).parameters})
        return next(fitting, makers[0])(*arguments, **keywords)

    return staticmethod(get)


class RacingFacade(FacadeBase):
    """Takes `AlgorithmConfigurationFacade`'s arguments, and searches as `--configurator smac` does.

    `scenario.runtime_cutoff` is the limit of each run, and makes the cost a runtime that is capped
    adaptively. `warm_start` names output folders of earlier runs.

    With any argument from `intermediate_instances` to `test_cutoff`, `optimize()` carries out the
    whole protocol: several searches, a race and a verdict, which it leaves in `result`.
    """

    optimizer_class = RacingOptimizer
    get_model = _from_any_facade("get_model")
    get_acquisition_maximizer = _from_any_facade("get_acquisition_maximizer")
    get_initial_design = _from_any_facade("get_initial_design")
    get_intensifier = _from_any_facade("get_intensifier")

    def __init__(
        self,
        scenario: Scenario,
        target_function: Callable[..., Any] | str | AbstractRunner | None = None,
        *,
        intermediate_instances: Iterable[Any] | None = None,
        test_instances: Iterable[Any] | None = None,
        runs: int | None = None,
        validation: str | None = None,
        validation_cutoff: float | None = None,
        test_cutoff: float | None = None,
        check_timeout: bool = True,
        warm_start: Location | Iterable[Location] = (),
        penalty: float = 10.0,
        overwrite: bool = False,
        dask_client: Client | None = None,
        logging_level: int | Path | Literal[False] | None = None,
        **components: Any,
    ) -> None:
        make_plain(scenario)
        places = [warm_start] if isinstance(warm_start, str | os.PathLike) else warm_start
        earlier = [Path(place).absolute() for place in places]
        components = {name: part for name, part in components.items() if part not in (None, [])}
        self.result: Result | None = None
        self._function = target_function if callable(target_function) else None
        self._objective, self._check_timeout = objective_of(scenario, penalty), check_timeout
        self._protocol: Callable[[Path], Result] | None = None
        choices: dict[str, Any] = {
            "runs": runs,
            "validation": validation,
            "validation_cutoff": validation_cutoff,
            "test_cutoff": test_cutoff,
        }
        lists = intermediate_instances, test_instances
        if any(each is not None for each in (*lists, *choices.values())):
            if components:
                cause = f"the whole protocol cannot use {', '.join(components)}"
                raise InputError(cause, remedy=ONE_BY_ONE)
            self._protocol = protocol_of(
                scenario, self._function, *lists, self._objective, earlier, dask_client, **choices
            )
        components = _with_our_components(scenario, components, earlier, penalty)
        self.runner = _serial_runner(scenario, target_function, components, self._objective)
        if self.runner and (dask_client or scenario.n_workers > 1):
            self.runner = ParallelRunner(scenario, self.runner, dask_client)
        super().__init__(scenario, overwrite=overwrite, logging_level=logging_level, **components)
        self._refuse_rewritten_target(overwrite)
        if scenario.min_budget != scenario.max_budget:
            log.warning("min_budget is not used: every trial gets max_budget.")
        if overwrite and (scenario.output_directory / JOB_FOLDER / JOB).exists():
            with Store(scenario.output_directory / JOB_FOLDER).locked():
                shutil.rmtree(scenario.output_directory / JOB_FOLDER)

    @property
    def meta(self) -> dict[str, Any]:
        """SMAC3 overlooks a changed space, and a changed constant in the target."""
        space = repr(Space.from_configspace(self.scenario.configspace).to_json())
        target = self._function and code_digest(self._function)
        return super().meta | {"space": digest(space.encode()), "target": target}

    def optimize(
        self, *, data_to_scatter: dict[str, Any] | None = None
    ) -> Configuration | list[Configuration]:
        """The incumbent; or after the whole protocol, the configuration that it recommends."""
        if data_to_scatter is not None:
            raise InputError("data_to_scatter is not supported", remedy="Use functools.partial")
        if self._protocol is None:
            with self._workers():
                return super().optimize()
        with job_folder(self.scenario.output_directory / JOB_FOLDER) as folder:
            self.result = self._protocol(folder)
            if self._check_timeout:
                refuse_own_timeout(Store(folder), self._objective)
        if self.result.best is None:
            raise JobError("both the winner and the default gave wrong answers")
        return Configuration(self.scenario.configspace, dict(self.result.best), origin="Racing")

    def validate(
        self,
        config: Configuration,
        *,
        seed: int | None = None,
        instances: Iterable[Any] | None = None,
    ) -> float:
        """The mean of `costs`."""
        return fmean(cost for _, cost in self.costs(config, seed=seed, instances=instances))

    def costs(
        self,
        config: Configuration,
        *,
        seed: int | None = None,
        instances: Iterable[Any] | None = None,
    ) -> list[tuple[str | None, float]]:
        """Run a configuration once on each of `instances`, by default the scenario's."""
        if (runner := self.runner) is None:
            raise InputError("this facade has no target function to validate with")
        scenario = self.scenario
        if instances is not None:
            scenario = replace(scenario, instances=names_of(instances), instance_features=None)
        judge = CappingIntensifier(scenario, penalty=self._objective.penalty)
        with self._workers():
            for trial in judge.get_trials_of_interest(config, validate=True, seed=seed):
                runner.submit_trial(trial)
            while runner.is_running():
                runner.wait()
            results = list(runner.iter_results())
        places = {name: place for place, name in enumerate(scenario.instances or ())}
        results.sort(key=lambda run: places.get(run[0].instance or "", 0))
        return [
            (info.instance, cost_of(scored(judge.search, info, value))) for info, value in results
        ]

    def _refuse_rewritten_target(self, overwrite: bool) -> None:
        """`meta` sees neither what the target calls, nor a function that has no source file."""
        file, now = self.scenario.output_directory / "target.json", function_digests(self._function)
        before = read_json(file) if self.runhistory.finished and not overwrite else None
        if changed := [name for name in now if (before or {}).get(name, now[name]) != now[name]]:
            raise InputError(
                f"the run stored here differs in: {', '.join(changed)}",
                file.parent,
                remedy="Undo the change to resume it, give another name, or pass overwrite=True",
            )
        write_json(file, now)

    def _workers(self) -> AbstractContextManager[None]:
        return self.runner.workers() if isinstance(self.runner, ParallelRunner) else nullcontext()


def _with_our_components(
    scenario: Scenario, given: dict[str, Any], earlier: list[Path], penalty: float
) -> dict[str, Any]:
    # SMAC3's forest fails on the principal components that it takes by default.
    ours: dict[str, Any] = {"model": FacadeBase.get_model(scenario, pca_components=None)}  # type: ignore[arg-type]
    if "intensifier" in given:
        if earlier:
            raise InputError("warm_start needs RacingFacade's own intensifier")
        return ours | given
    own_model = given.keys().isdisjoint(SELECTOR_PARTS)
    design = given.get("initial_design")
    first = design.select_configurations() if design and own_model else []
    if own_model:
        # Unused, and would advise features that our model can do without.
        ours["runhistory_encoder"] = RunHistoryEncoder(Scenario(scenario.configspace))
    ours["intensifier"] = CappingIntensifier(
        scenario, own_model=own_model, first=first, earlier=earlier, penalty=penalty
    )
    return ours | given


def _serial_runner(
    scenario: Scenario,
    target: Callable[..., Any] | str | AbstractRunner | None,
    components: dict[str, Any],
    objective: Objective,
) -> AbstractRunner | None:
    if isinstance(target, str):
        intensifier = components["intensifier"]
        wanted = [name for name in SCRIPT_ARGUMENTS if getattr(intensifier, f"uses_{name}s")]
        return TargetFunctionScriptRunner(target, scenario, wanted)
    if not callable(target):
        return target
    intensifier = components["intensifier"]
    if intensifier.uses_budgets and not isinstance(intensifier, IntensifierAdapter):
        cause = f"RacingFacade cannot vary a target's budget, as {type(intensifier).__name__} does"
        raise InputError(cause, remedy="Leave out the intensifier, or use a stock facade")
    return SupervisedRunner(scenario, at_full_budget(scenario, target), objective)
