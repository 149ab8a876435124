"""RacingFacade: three searches with adaptive capping, a race between them, and a verdict."""

from smac import Scenario
from smac_solver import EASY, HARD, INTERMEDIATE, SPACE, solve

from smac_racing_smac3 import RacingFacade

scenario = Scenario(SPACE, instances=EASY, runtime_cutoff=0.5, n_trials=150)
smac = RacingFacade(
    scenario,
    solve,
    intermediate_instances=INTERMEDIATE,  # leave out these four for one search, as in SMAC3
    test_instances=HARD,
    test_cutoff=1,
    runs=3,
    overwrite=True,
)
print(dict(smac.optimize()), smac.result.test, sep="\n")
