"""Three stock SMAC3 runs, then a race of their incumbents on harder instances. Try --help."""

import argparse

from smac import RandomFacade, Scenario
from smac_solver import EASY, HARD, INTERMEDIATE, SPACE, solve

from smac_racing_smac3 import add_validation_options, validate, validation_options

parser = argparse.ArgumentParser(description=__doc__)
add_validation_options(parser)
args = parser.parse_args()


def train(config, instance, seed):
    return solve(config, instance, seed, cutoff=0.2)


facades = []
for seed in range(3):
    scenario = Scenario(SPACE, instances=EASY, n_trials=30, seed=seed)
    facades.append(RandomFacade(scenario, train, overwrite=True))
    facades[-1].optimize()

# `solve`, not `train`: the race needs a longer cutoff than the one built into that.
options = validation_options(
    args, instances=INTERMEDIATE, test_instances=HARD, cutoff=0.5, test_cutoff=1
)
result = validate(facades, solve, **options)
print(result.best, result.test, sep="\n")
