"""A stock SMAC3 script that races by TE-PRI. The two marked lines are all that changed."""

from smac import AlgorithmConfigurationFacade, Scenario
from smac_solver import EASY, SPACE, solve

from smac_racing_smac3 import OrderedRaceIntensifier  # 1

scenario = Scenario(SPACE, instances=EASY, runtime_cutoff=0.5, n_trials=60)
smac = AlgorithmConfigurationFacade(
    scenario,
    solve,
    intensifier=OrderedRaceIntensifier(scenario, validation="te-pri"),  # 2
    overwrite=True,
)
print(dict(smac.optimize()))
