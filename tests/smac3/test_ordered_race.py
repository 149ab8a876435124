import json
import pickle
import random

import numpy as np
import pytest
import smac3_targets as toy
from ConfigSpace import Float, Normal
from distributed import Client
from smac import (
    AlgorithmConfigurationFacade,
    HyperparameterOptimizationFacade,
    RandomFacade,
    Scenario,
)
from smac.intensifier import Intensifier
from smac.runhistory import RunHistory, TrialValue

from smac_racing.errors import InputError
from smac_racing_smac3 import OrderedRaceIntensifier


def raced(scenario, target=toy.runtime, facade=RandomFacade, **options):
    intensifier = OrderedRaceIntensifier(scenario, **options)
    return facade(scenario, target, intensifier=intensifier, logging_level=False)


def by_config(smac):
    runs = {}
    for key in smac.runhistory:
        runs.setdefault(key.config_id, []).append((key.instance, key.seed))
    return runs


def ask_and_tell(smac, trials, workers=1):
    running, rng = [], random.Random(0)
    for _ in range(trials):
        running += [smac.ask() for _ in range(workers - len(running))]
        toy.answer(smac, running.pop(rng.randrange(workers)))
    return running


@pytest.mark.parametrize(
    "facade", [AlgorithmConfigurationFacade, HyperparameterOptimizationFacade, RandomFacade]
)
def test_a_stock_facade_races_and_survives_crashes(tmp_path, facade):
    def target(config, instance, seed):
        return toy.runtime(config, instance, seed) / (config["mode"] != "c")

    smac = raced(toy.scenario(tmp_path, n_trials=40), target, facade, validation="te-pri")
    incumbent = smac.optimize()
    assert toy.slowness(incumbent) < 0.5
    folder, history = smac.scenario.output_directory, RunHistory()
    history.load(folder / "runhistory.json", Scenario.load(folder).configspace)
    stored = json.loads((folder / "intensifier.json").read_text())
    assert dict(history.get_config(*stored["incumbent_ids"])) == dict(incumbent)
    assert stored["trajectory"][-1]["config_ids"] == stored["incumbent_ids"]
    assert stored["rejected_config_ids"]
    stock = Intensifier(smac.scenario)
    stock.runhistory = history
    stock.load(folder / "intensifier.json")
    assert dict(stock.get_incumbent()) == dict(incumbent)


@pytest.mark.parametrize(("validation", "fewest"), [("te-pri", 4), ("te-fri", 8)])
def test_challengers_meet_the_easiest_first_and_fall_to_the_test(tmp_path, validation, fewest):
    smac = raced(toy.scenario(tmp_path), None, validation=validation)
    ask_and_tell(smac, 260)
    runs = by_config(smac)
    default = {}
    for instance, seed in runs[1]:
        default.setdefault(instance, toy.runtime(smac.runhistory.get_config(1), instance, seed))
    late = list(runs.values())[-9:-1]
    for pairs in late:
        costs = [default[instance] for instance, _ in pairs[:fewest]]
        assert costs == sorted(costs)
    assert min(map(len, late)) == fewest


@pytest.mark.parametrize("workers", [1, 7])
def test_promotion_needs_all_the_incumbents_trials_and_a_lower_mean(tmp_path, workers):
    smac = raced(toy.scenario(tmp_path), None)
    ask_and_tell(smac, 250, workers)
    history, steps = smac.runhistory, smac.intensifier.trajectory
    assert len(steps) > 2
    configs = [history.get_config(*step.config_ids) for step in steps]
    assert toy.slowness(configs[-1]) < 0.25
    before, after = (history.get_instance_seed_budget_keys(each) for each in configs[-2:])
    assert set(before) <= set(after)
    assert history.average_cost(configs[-1], before) < history.average_cost(configs[-2], before)


def test_a_challenger_that_passes_the_test_but_scales_badly_is_not_promoted(tmp_path):
    def target(config, instance, seed):
        return 1.0 if config["x"] == 0.9 else 100.0 if instance == hardest else 0.5

    scenario = toy.scenario(tmp_path, n_trials=90)
    hardest = raced(toy.scenario(tmp_path, name="peek"), None).ask().instance
    difficulty = {name: float(name == hardest) for name in toy.INSTANCES}
    smac = raced(scenario, target, difficulty=difficulty)
    assert smac.optimize()["x"] == 0.9
    assert all(pairs[-1][0] == hardest for pairs in list(by_config(smac).values())[1:-1])


def test_a_killed_run_resumes_with_its_incumbent(tmp_path):
    killed = raced(toy.scenario(tmp_path, n_trials=90))
    lost = ask_and_tell(killed, 50, workers=4)
    killed.optimizer.save()
    resumed = raced(toy.scenario(tmp_path, n_trials=90))
    steps = len(resumed.intensifier.trajectory)
    again = [resumed.ask() for _ in lost]
    assert [(each.instance, each.seed) for each in again] == [(e.instance, e.seed) for e in lost]
    assert resumed.intensifier.get_incumbent() == killed.intensifier.get_incumbent()
    assert len(resumed.intensifier.trajectory) == steps
    for trial in again:
        toy.answer(resumed, trial)
    resumed.optimize()
    assert (resumed.runhistory.running, resumed.runhistory.finished) == (0, 90)


def test_every_trial_gets_the_whole_cutoff_and_validate_is_finite(tmp_path):
    cutoffs = []

    def target(config, instance, seed, cutoff):
        cutoffs.append(cutoff)
        return toy.with_cutoff(config, instance, seed, cutoff)

    smac = raced(toy.scenario(tmp_path, runtime_cutoff=0.5, n_trials=40), target)
    assert 0 < smac.validate(smac.optimize()) < 0.5
    assert cutoffs == [0.5] * (40 + len(toy.INSTANCES))
    assert max(value.cost for value in smac.runhistory.values()) == 5


def test_without_instances_it_races_on_seeds(tmp_path):
    scenario = toy.scenario(tmp_path, instances=None)
    smac = raced(scenario, lambda config, seed: toy.runtime(config, "i10", seed))
    incumbent = smac.optimize()
    assert toy.slowness(incumbent) < 0.5
    assert len(smac.runhistory.get_trials(incumbent)) == 7


@pytest.mark.parametrize(
    "options",
    [{"validation": "te-si"}, {"alpha": 2}, {"difficulty": {"i1": 1}}, {"max_config_calls": 0}],
)
def test_bad_arguments_are_refused_at_once(tmp_path, options):
    with pytest.raises(InputError, match=r"te-si|alpha|difficulty lacks|max_config_calls"):
        OrderedRaceIntensifier(toy.scenario(tmp_path), **options)


def test_it_races_on_smac3s_dask_runner(tmp_path):
    def target(config, seed):
        return config["x"]

    scenario = toy.scenario(tmp_path, instances=None, n_trials=40)
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 3}
    with Client(
        **options, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
    ) as client:
        parts = {"intensifier": OrderedRaceIntensifier(scenario), "dask_client": client}
        smac = RandomFacade(scenario, target, logging_level=False, **parts)
        assert smac.optimize()["x"] < 0.9
    assert (smac.runhistory.running, smac.runhistory.finished) == (0, 40)


@pytest.mark.parametrize("count", [4, 20])
def test_a_stock_forest_predicts_from_the_features_that_it_learnt(tmp_path, count):
    rows = np.random.default_rng(0).random((len(toy.INSTANCES), count)) + 100
    features = dict(zip(toy.INSTANCES, rows.tolist(), strict=True))
    scenario = toy.scenario(tmp_path, instance_features=features, n_trials=26)
    model = AlgorithmConfigurationFacade.get_model(scenario)
    parts = {"model": model, "intensifier": OrderedRaceIntensifier(scenario)}
    smac = AlgorithmConfigurationFacade(scenario, toy.runtime, logging_level=False, **parts)
    vector = smac.optimize().get_array()
    each, _ = model.predict(np.array([[*vector, *row] for row in rows]))
    assert model.predict_marginalized(vector[None])[0].item() == pytest.approx(each.mean())


def test_a_trial_may_come_back_from_a_worker_as_a_copy(tmp_path):
    space = toy.space()
    space.add(Float("bias", (-3, 3), distribution=Normal(0, 1)))
    smac = raced(toy.scenario(tmp_path, configspace=space), None)
    for _ in range(20):
        toy.answer(smac, pickle.loads(pickle.dumps(smac.ask())))
    assert (smac.runhistory.submitted, smac.runhistory.running) == (20, 0)


@pytest.mark.parametrize("word", [True, False, "no"])
def test_a_targets_own_information_may_say_capped(tmp_path, word):
    smac = raced(toy.scenario(tmp_path), None)
    smac.tell(smac.ask(), TrialValue(np.inf, additional_info={"capped": word}))
    assert smac.runhistory.get_cost(smac.intensifier.get_incumbent()) == 2**31 - 1
