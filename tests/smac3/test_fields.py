"""Every field of a Scenario, and every argument of the stock facade, is honoured or refused."""

import dataclasses
import inspect
import logging
import time

import numpy as np
import pytest
import smac3_targets as toy
from ConfigSpace import Configuration
from smac import AlgorithmConfigurationFacade, Callback, MultiFidelityFacade, Scenario
from smac.intensifier import Hyperband
from smac.runhistory import StatusType, TrialInfo, TrialValue

from smac_racing.errors import InputError, JobError
from smac_racing_smac3 import OrderedRaceIntensifier, RacingFacade

WHOLE = {"runs": 1, "test_instances": ["i20", "i21"]}


def plain(config, instance, seed):
    return toy.runtime(config, instance, seed)


def finished(folder, target=plain, arguments=None, **fields):
    scenario = toy.scenario(folder, **{"n_trials": 12} | fields)
    smac = RacingFacade(scenario, target, logging_level=False, **arguments or {})
    smac.optimize()
    return smac


def values(smac):
    return list(smac.runhistory.values())


def statuses(smac):
    return {value.status for value in values(smac)}


def slow(config, instance):
    time.sleep(0.05)
    return 1.0


def sleeper(config, instance, cutoff):
    time.sleep(30)


def greedy(config, instance):
    block = b"x" * (50 << 20)
    time.sleep(0.1)
    return len(block)


def fragile(config, instance):
    return 1 / (config["x"] == 0.9)


def budgeted(config, instance, seed, budget=1):
    return config["x"] + budget


def capped(smac):
    return sum(bool(value.additional_info.get("capped")) for value in values(smac))


TIMED = {"target": toy.with_cutoff, "n_trials": 40}
HONOURED = {
    "configspace": ({}, lambda smac: {"x", "mode"} <= set(toy.trials(smac)[0][0])),
    "name": ({"name": "mine"}, lambda smac: smac.scenario.output_directory.parent.name == "mine"),
    "output_directory": ({}, lambda smac: any(smac.scenario.output_directory.glob("runhistory.*"))),
    "deterministic": (
        {"deterministic": True},
        lambda smac: {t[2] for t in toy.trials(smac)} == {0},
    ),
    "objectives": (
        {"objectives": ["loss"], "target": lambda config, instance: ({"loss": 3.0}, {"nodes": 7})},
        lambda smac: all((v.cost, v.additional_info) == (3, {"nodes": 7}) for v in values(smac)),
    ),
    "crash_cost": (
        {"crash_cost": 77, "target": fragile},
        lambda smac: {value.cost for value in values(smac)} == {1, 77},
    ),
    "termination_cost_threshold": (
        {"termination_cost_threshold": 9},
        lambda s: len(values(s)) == 1,
    ),
    "walltime_limit": ({"walltime_limit": 0.1, "target": slow}, lambda s: len(values(s)) <= 3),
    "cputime_limit": (
        TIMED | {"cputime_limit": 1, "runtime_cutoff": 2},
        lambda s: len(values(s)) < 9,
    ),
    "trial_walltime_limit": (
        {"trial_walltime_limit": 0.2, "runtime_cutoff": 60, "n_trials": 2, "target": sleeper},
        lambda smac: statuses(smac) == {StatusType.TIMEOUT} and values(smac)[0].time < 2,
    ),
    "trial_memory_limit": (
        {"trial_memory_limit": 4096, "n_trials": 2, "target": greedy},
        lambda smac: statuses(smac) == {StatusType.SUCCESS},
    ),
    "n_trials": ({"n_trials": np.int64(7)}, lambda smac: len(values(smac)) == 7),
    "use_default_config": ({"use_default_config": True}, lambda s: toy.trials(s)[0][0]["x"] == 0.9),
    "instances": ({"instances": ["i3"]}, lambda smac: {t[1] for t in toy.trials(smac)} == {"i3"}),
    "instance_features": (
        {"instance_features": dict(zip(toy.INSTANCES, np.eye(12, 2, dtype="f4"), strict=True))},
        lambda smac: smac.intensifier.search.features.sum() == 2,
    ),
    "adaptive_capping": (TIMED | {"adaptive_capping": True}, capped),
    "adaptive_capping_slackfactor": (
        TIMED | {"adaptive_capping_slackfactor": 1000, "runtime_cutoff": 2},
        lambda smac: not capped(smac),
    ),
    "runtime_cutoff": (TIMED | {"runtime_cutoff": 0.01}, lambda smac: values(smac)[0].cost == 0.1),
    "max_budget": (
        {"min_budget": 1, "max_budget": 27, "target": budgeted},
        lambda smac: all(k.budget == 27 <= v.cost for k, v in smac.runhistory.items()),
    ),
    "seed": ({"seed": np.int32(5)}, lambda smac: smac.intensifier.search.seed == 5),
}
ELSEWHERE = {"min_budget", "n_workers"}  # below, and in test_facade.py


def test_no_field_is_overlooked():
    assert {field.name for field in dataclasses.fields(Scenario)} == {*HONOURED, *ELSEWHERE}


@pytest.mark.parametrize("name", HONOURED)
def test_a_field_is_honoured(tmp_path, name):
    fields, holds = HONOURED[name]
    assert holds(finished(tmp_path, **fields))


def test_min_budget_is_said_to_be_unused(tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        result = finished(tmp_path, budgeted, WHOLE, min_budget=1, max_budget=27).result
    assert "min_budget is not used" in caplog.text and result.test.winner >= 27


def test_the_whole_protocol_keeps_the_wall_time_limit(tmp_path):
    def target(config, instance, cutoff):
        time.sleep(30 * (instance == "i21"))
        return 0.001

    smac = finished(
        tmp_path, target, WHOLE, trial_walltime_limit=0.2, runtime_cutoff=60, n_trials=2
    )
    assert smac.result.test.solved["default"] == smac.result.test.runs / 2


@pytest.mark.parametrize(
    ("fields", "arguments", "named"),
    [
        ({"objectives": ["a", "b"]}, {}, "one objective"),
        ({"termination_cost_threshold": 5}, WHOLE, "termination_cost_threshold"),
        ({}, WHOLE | {"callbacks": [Callback()]}, "callbacks"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, fields, arguments, named):
    with pytest.raises(InputError, match=named):
        RacingFacade(toy.scenario(tmp_path, **fields), plain, **arguments)


def test_trials_that_all_run_out_of_memory_stop_the_run(tmp_path):
    with pytest.raises(JobError, match="all passed trial_memory_limit"):
        finished(tmp_path, greedy, trial_memory_limit=20, n_trials=2)


def test_an_intensifier_that_varies_the_budget_is_refused(tmp_path):
    scenario = toy.scenario(tmp_path, instances=None, min_budget=1, max_budget=9)
    with pytest.raises(InputError, match="Hyperband"):
        RacingFacade(scenario, budgeted, intensifier=Hyperband(scenario))


def test_our_intensifier_in_the_multi_fidelity_facade_runs_at_full_budget(tmp_path):
    scenario = toy.scenario(tmp_path, min_budget=1, max_budget=9, n_trials=6)
    intensifier = OrderedRaceIntensifier(scenario)
    smac = MultiFidelityFacade(scenario, budgeted, intensifier=intensifier, logging_level=False)
    smac.optimize()
    assert statuses(smac) == {StatusType.SUCCESS} and min(v.cost for v in values(smac)) >= 9


PARTS = (
    *("model", "acquisition_function", "acquisition_maximizer", "initial_design", "random_design"),
    *("intensifier", "runhistory_encoder", "config_selector"),
)


def test_no_argument_is_overlooked():
    # One objective needs no multi_objective_algorithm. The last three are in test_facade.py.
    others = "scenario", "target_function", "callbacks", "multi_objective_algorithm"
    others += "logging_level", "overwrite", "dask_client"
    assert set(inspect.signature(AlgorithmConfigurationFacade).parameters) == {*PARTS, *others}


@pytest.mark.parametrize("name", PARTS)
def test_a_given_component_takes_part(tmp_path, name):
    scenario = toy.scenario(tmp_path, instances=None, deterministic=True, n_trials=4)
    part, used = getattr(AlgorithmConfigurationFacade, f"get_{name}")(scenario), set()

    class Watched(type(part)):
        def __getattribute__(self, attribute):
            used.add(attribute)
            return super().__getattribute__(attribute)

    part.__class__ = Watched
    RacingFacade(
        scenario, lambda config: config["x"], logging_level=False, **{name: part}
    ).optimize()
    work = {"train", "update", "maximize", "select_configurations", "check", "transform"}
    assert used & (work | {"config_generator", "_collect_data"})


def test_components_can_be_made_with_another_facades_keywords(tmp_path):
    scenario = toy.scenario(tmp_path, n_trials=30, min_budget=1, max_budget=9)
    own = Configuration(scenario.configspace, {"x": np.float32(0.25), "mode": np.str_("c")})
    design = RacingFacade.get_initial_design(
        scenario, n_configs=np.int64(3), additional_configs=[own]
    )
    smac = RacingFacade(scenario, plain, initial_design=design, logging_level=False)
    smac.optimize()
    assert len(design.select_configurations()) == 4 and own in smac.runhistory.get_configs()
    assert isinstance(RacingFacade.get_intensifier(scenario, eta=2), Hyperband)


def test_every_callback_is_called(tmp_path):
    hooks, called = {name for name in vars(Callback) if name.startswith("on_")}, []
    methods = {name: lambda *_, name=name: called.append(name) for name in hooks}
    smac = finished(tmp_path, arguments={"callbacks": [type("All", (Callback,), methods)()]})
    assert set(called) == hooks
    assert called.count("on_next_configurations_end") == len(smac.runhistory.get_configs())


@pytest.mark.parametrize("keeps", [("instance", "seed"), ("instance",), ()])
@pytest.mark.parametrize("stock", [False, True])
def test_a_rebuilt_trial_is_told_as_the_one_that_was_asked_for(tmp_path, keeps, stock):
    def told(folder, rebuild):
        scenario = toy.scenario(tmp_path / folder, runtime_cutoff=2)
        if stock:
            parts = {"intensifier": OrderedRaceIntensifier(scenario), "logging_level": False}
            smac = AlgorithmConfigurationFacade(scenario, toy.with_cutoff, **parts)
        else:
            smac = RacingFacade(scenario, logging_level=False)
        for _ in range(4 if stock else 40):
            trial = smac.ask()
            cost = toy.with_cutoff(
                trial.config, trial.instance, trial.seed, **trial.additional_info
            )
            if rebuild:
                config = Configuration(scenario.configspace, dict(trial.config))
                trial = TrialInfo(config, **{name: getattr(trial, name) for name in keeps})
            smac.tell(trial, TrialValue(cost), save=False)
        assert not smac.runhistory.running and (stock or capped(smac))
        return toy.trials(smac), [value.status for value in values(smac)]

    assert told("rebuilt", True) == told("asked", False)
