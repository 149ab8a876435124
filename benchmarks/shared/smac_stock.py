"""Stock SMAC3 as a Configurator, with the best settings that its arguments allow.

Costs are modelled as logarithms, a failure has a finite cost, and the forest skips its needless
140 MB allocation. Its capping stays off: it gives the incumbent cutoffs of zero.
"""

import tempfile
import warnings
from pathlib import Path

from smac import AlgorithmConfigurationFacade, Scenario
from smac.acquisition.function import EI
from smac.initial_design import DefaultInitialDesign
from smac.main.exceptions import ConfigurationSpaceExhaustedException
from smac.model.random_forest import RandomForest
from smac.runhistory import TrialValue
from smac.runhistory.encoder import RunHistoryLogEncoder

from smac_racing.search import DETERMINISTIC_SEED


def tuned_arguments(scenario):
    """AlgorithmConfigurationFacade's own forest and intensifier, but for the changes above."""
    model = RandomForest(
        scenario.configspace,
        n_trees=10,
        min_samples_split=3,
        min_samples_leaf=3,
        max_depth=20,
        bootstrapping=True,
        log_y=True,
        max_leaf_nodes=None,
        n_jobs=1,
        instance_features=scenario.instance_features,
        pca_components=None,
        seed=scenario.seed,
    )
    calls = min(2000, scenario.n_trials)  # the same search, without scanning pairs it never reaches
    return {
        "model": model,
        "acquisition_function": EI(log=True),
        "runhistory_encoder": RunHistoryLogEncoder(scenario),
        "initial_design": DefaultInitialDesign(scenario),
        "intensifier": AlgorithmConfigurationFacade.get_intensifier(
            scenario, max_config_calls=calls
        ),
    }


def stock(search):
    names = [instance.name for instance in search.instances]
    features = None if search.features is None else search.features.tolist()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        scenario = Scenario(
            search.space.to_configspace(),
            output_directory=Path(folder),
            deterministic=search.deterministic,
            crash_cost=search.objective.failure(search.cutoff),
            n_trials=int(min(search.budget.runs, 10**9)),
            instances=names,
            instance_features=features and dict(zip(names, features, strict=True)),
            seed=search.seed,
        )
        facade = AlgorithmConfigurationFacade(
            scenario, logging_level=40, overwrite=True, **tuned_arguments(scenario)
        )
        reported = None
        while True:
            try:
                trial = facade.ask()
            except (StopIteration, ConfigurationSpaceExhaustedException):
                return
            seed = DETERMINISTIC_SEED if search.deterministic else trial.seed
            cost = search.evaluate(search.space.configuration(trial.config), trial.instance, seed)
            facade.tell(trial, TrialValue(cost.value, cost.charge), save=False)
            if (incumbent := facade.intensifier.get_incumbent()) is not reported:
                reported, mean = incumbent, facade.runhistory.get_cost(incumbent)
                search.report(search.space.configuration(incumbent), mean)
