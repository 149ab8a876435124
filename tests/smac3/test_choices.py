"""JSON has no tuples, so stored configurations must be read back through the space."""

import json

import numpy as np
import pytest
from ConfigSpace import (
    CategoricalHyperparameter,
    ConfigurationSpace,
    Constant,
    EqualsCondition,
    Float,
    OrdinalHyperparameter,
)
from smac3_targets import scenario, trials

from smac_racing.model.history import History
from smac_racing_smac3 import RacingFacade, validate
from smac_racing_smac3.scenarios import search_of
from smac_racing_smac3.warm_start import warm_start

CHOICES = {
    "layers": [(8,), (16, 16), ()],
    "nested": [(("a", 1), ("b", None)), (("a", 2), ("b", True))],
    "mixed": [None, "auto", (0.5, 2.0)],
    "listed": [[1], [1, 2]],
    "numpy": list(np.array([3, 5])),
}
SIZES = [(1, 1), (2, 2), (4, 4)]


def space():
    made = ConfigurationSpace()
    made.add([CategoricalHyperparameter(name, choices) for name, choices in CHOICES.items()])
    made.add(OrdinalHyperparameter("size", SIZES), Constant("fixed", (7, 7)), Float("x", (0, 1)))
    made.add(EqualsCondition(made["x"], made["layers"], (16, 16)))
    return made


def target(config, instance, cutoff):
    assert all(config[name] in choices for name, choices in CHOICES.items())
    return min(1 / (1 + sum(config["layers"]) + sum(config["size"])), cutoff)


def facade(folder, n_trials, **keywords):
    fields = {"configspace": space(), "runtime_cutoff": 2, "n_trials": n_trials}
    return RacingFacade(scenario(folder, **fields), target, logging_level=False, **keywords)


@pytest.fixture
def first(tmp_path):
    made = facade(tmp_path, 20)
    made.optimize()
    return made


def test_a_run_resumes_with_the_choices_that_it_had(first, tmp_path):
    second = facade(tmp_path, 40)
    assert trials(second) == trials(first)
    assert dict(second.intensifier.get_incumbent()) == dict(first.intensifier.get_incumbent())
    assert second.optimize()["layers"] == (16, 16)
    assert second.runhistory.finished == 40
    assert max(cost for *_, cost in trials(second)) < 1  # none crashed


def test_a_warm_start_keeps_the_incumbent_and_every_run(first, tmp_path):
    history = History()
    found = warm_start([tmp_path], search_of(first.scenario), history)
    assert found == [dict(first.intensifier.get_incumbent())]
    stored = json.loads((first.scenario.output_directory / "runhistory.json").read_text())
    assert len(history.vectors) == len(stored["configs"]) > 1


def test_a_stored_run_is_validated_with_the_space_of_a_facade(first, tmp_path):
    result = validate([first, tmp_path], target, ["i20", "i21"], cutoff=2)
    assert result.best == dict(first.intensifier.get_incumbent())
