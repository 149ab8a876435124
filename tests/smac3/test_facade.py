import ast
import random
from importlib.metadata import requires, version
from pathlib import Path

import pytest
import smac3_targets as toy
from ConfigSpace import Configuration, ConfigurationSpace
from smac import Callback, RandomFacade, Scenario
from smac.initial_design import DefaultInitialDesign
from smac.runhistory import RunHistory, TrialInfo, TrialValue

import smac_racing_smac3
from smac_racing.errors import InputError
from smac_racing.runs import Instance, Outcome, Status
from smac_racing.search import Search
from smac_racing.settings import Budget
from smac_racing.space import Space
from smac_racing_smac3 import RacingFacade
from smac_racing_smac3.configurator import smac as configurator
from smac_racing_smac3.protected import LeanRunHistory

QUIET = {"logging_level": False}


def test_the_facade_and_the_configurator_make_the_same_runs(tmp_path):
    through_facade, through_search = [], []

    def target(config, instance, seed, cutoff):
        through_facade.append((config["mode"], round(config["x"], 9), instance, seed))
        return toy.with_cutoff(config, instance, seed, cutoff)

    def run(config, instance, seed, cutoff):
        through_search.append((config["mode"], round(config["x"], 9), instance, seed))
        return Outcome(Status.SOLVED, toy.runtime(config, instance, seed))

    scenario = toy.scenario(tmp_path, runtime_cutoff=2, seed=3, n_trials=120)
    RacingFacade(scenario, target, **QUIET).optimize()
    space, instances = Space.from_configspace(toy.space()), list(map(Instance, toy.INSTANCES))
    fields = {"budget": Budget(runs=120), "cutoff": 2, "initial": space.default, "seed": 3}
    Search(space=space, instances=instances, run=run, **fields).complete(configurator)
    assert through_facade == through_search


def test_smac3_loads_the_output_and_agrees_with_our_bookkeeping(tmp_path):
    def target(config, instance, seed, cutoff):
        return toy.with_cutoff(config, instance, seed, cutoff), {"conflicts": 7}

    smac = RacingFacade(toy.scenario(tmp_path, runtime_cutoff=2, n_trials=300), target, **QUIET)
    smac.optimize()
    folder, ours, loaded = smac.scenario.output_directory, smac.runhistory, RunHistory()
    loaded.load(folder / "runhistory.json", Scenario.load(folder).configspace)
    assert loaded.finished == ours.finished == 300
    assert all(value.additional_info["conflicts"] == 7 for value in loaded.values())
    assert loaded.objective_bounds == ours.objective_bounds
    for number, config in ours.ids_config.items():
        theirs = loaded.get_config(number)
        assert ours.get_cost(config) == pytest.approx(loaded.get_cost(theirs))
        assert ours.get_min_cost(config) == loaded.get_min_cost(theirs)


def test_a_capped_trial_that_is_run_again_counts_again():
    history, config = LeanRunHistory(), toy.space().get_default_configuration()
    for instance, cost in (("a", 1.0), ("b", 2.0), ("a", 6.0), ("c", 10.0)):
        history.add_running_trial(TrialInfo(config, instance, 0))
        history.add(config, cost, instance=instance, seed=0, force_update=True)
    assert (history.submitted, history.finished, history.running) == (4, 4, 0)
    assert (history.get_cost(config), history.get_min_cost(config)) == (6, 2)
    assert len(history.get_trials(config, highest_observed_budget_only=False)) == 3


def test_a_plain_function_of_negative_quality_without_instances(tmp_path):
    def target(config, seed):
        assert seed >= 0
        return toy.slowness(config) - 5

    scenario = toy.scenario(tmp_path, instances=None, deterministic=True)
    smac = RacingFacade(scenario, target, **QUIET)
    assert toy.slowness(smac.optimize()) < 0.12
    assert len(smac.runhistory.get_configs()) == 60


def test_a_hundred_outstanding_trials_still_improve_on_the_default(tmp_path):
    smac = RacingFacade(toy.scenario(tmp_path, runtime_cutoff=2, n_trials=2000), **QUIET)
    running, rng = [smac.ask() for _ in range(100)], random.Random(0)
    for _ in range(1800):
        toy.answer(smac, running.pop(rng.randrange(len(running))))
        running.append(smac.ask())
    assert smac.runhistory.running == 100
    assert toy.slowness(smac.intensifier.get_incumbent()) < 0.2


def test_a_space_that_runs_out_ends_with_its_best(tmp_path):
    space = ConfigurationSpace({"level": [3, 1, 2]})
    scenario = toy.scenario(tmp_path, configspace=space, deterministic=True, n_trials=500)
    smac = RacingFacade(scenario, lambda config, instance: config["level"], **QUIET)
    assert smac.optimize()["level"] == 1
    assert smac.runhistory.finished <= 36


def test_given_configurations_and_told_trials_challenge_first(tmp_path):
    scenario = toy.scenario(tmp_path, n_trials=8)
    good = Configuration(scenario.configspace, {"x": 0.3, "mode": "b", "depth": 0.5})
    design = DefaultInitialDesign(scenario, additional_configs=[good])
    assert RacingFacade(scenario, toy.runtime, initial_design=design, **QUIET).optimize() == good
    told = RacingFacade(toy.scenario(tmp_path, name="told", n_trials=8), toy.runtime, **QUIET)
    told.tell(TrialInfo(good, "i1", 5), TrialValue(0.01))
    assert told.optimize() == good


def test_stock_components_and_callbacks_are_used(tmp_path):
    class Stop(Callback):
        def on_tell_end(self, smbo, info, value):
            return smbo.runhistory.finished < 20

    scenario = toy.scenario(tmp_path, runtime_cutoff=2)
    parts = {
        "model": RandomFacade.get_model(scenario),
        "acquisition_maximizer": RandomFacade.get_acquisition_maximizer(scenario),
    }
    smac = RacingFacade(scenario, toy.with_cutoff, callbacks=[Stop()], **parts, **QUIET)
    smac.optimize()
    assert smac.runhistory.finished == 20
    assert smac.runhistory.get_configs()[-1].origin.startswith(("Acquisition", "Random Search"))
    assert not any(value.additional_info.get("capped") for value in smac.runhistory.values())


def test_a_script_is_a_target_too(tmp_path):
    script = tmp_path / "target.sh"
    script.write_text(
        '#!/bin/sh\nfor word; do case $word in --x=*) echo "cost=${word#*=}";; esac; done\n'
    )
    script.chmod(0o755)
    scenario = toy.scenario(tmp_path, runtime_cutoff=2, n_trials=15)
    assert RacingFacade(scenario, str(script), **QUIET).optimize()["x"] < 0.9


def test_a_warm_start_begins_where_an_earlier_run_ended(tmp_path):
    old = toy.scenario(tmp_path / "old", runtime_cutoff=2, n_trials=150)
    best = RacingFacade(old, toy.with_cutoff, **QUIET).optimize()
    new = toy.scenario(tmp_path / "new", runtime_cutoff=2, n_trials=4, seed=1)
    smac = RacingFacade(new, toy.with_cutoff, warm_start=tmp_path / "old", **QUIET)
    assert toy.slowness(smac.optimize()) < 0.11
    assert dict(smac.runhistory.get_config(2)) == pytest.approx(dict(best))
    assert smac.runhistory.finished == 4
    assert len(smac.intensifier.inner.history.costs) > 140


def test_the_whole_protocol_recommends_a_configuration_and_resumes(tmp_path):
    calls = []

    def target(config, instance, seed, cutoff):
        calls.append(instance)
        return toy.with_cutoff(config, instance, seed, cutoff)

    def optimized():
        smac = RacingFacade(
            toy.scenario(tmp_path, runtime_cutoff=2),
            target,
            intermediate_instances=[f"i{size}" for size in range(30, 40)],
            test_instances=[f"i{size}" for size in range(90, 100)],
            runs=3,
            **QUIET,
        )
        return smac.optimize(), smac.result

    best, result = optimized()
    assert dict(best) == pytest.approx(result.candidates[result.winner])
    assert result.test.speedup > 3
    assert (tmp_path / "run/0/racing/report.html").is_file()
    calls.clear()
    assert optimized()[0] == best
    assert not calls


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({"objectives": ["time", "size"]}, {}, "one objective"),
        ({"runtime_cutoff": 0}, {}, "positive"),
        ({"runtime_cutoff": 1, "adaptive_capping_slackfactor": 0.5}, {}, "at least 1"),
        ({}, {"test_instances": ["i1"]}, "test instance i1"),
        ({}, {"intermediate_instances": "list.txt"}, "must be a list"),
        ({}, {"runs": 0}, "runs"),
        ({}, {"runs": 2, "callbacks": [Callback()]}, "cannot use callbacks"),
        ({"instances": None}, {"runs": 2}, "with instances"),
        ({}, {"warm_start": "no-such-folder"}, "no-such-folder"),
    ],
)
def test_bad_arguments_are_named(tmp_path, fields, options, message):
    with pytest.raises(InputError, match=message):
        RacingFacade(toy.scenario(tmp_path, **fields), toy.runtime, **options, **QUIET).optimize()


def test_smac3_is_pinned_and_its_protected_members_are_used_in_one_module():
    assert f"smac=={version('smac')}" in requires("smac-racing")
    import smac

    def protected(files):
        nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
        names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        return {name for name in names if name.startswith("_") and not name.endswith("__")}

    root = Path(smac.__file__).parent
    bases = (
        "facade/abstract_facade main/smbo intensifier/abstract_intensifier runner/abstract_runner"
    )
    theirs = protected(
        root / f"{name}.py" for name in [*bases.split(), "runhistory/runhistory", "scenario"]
    )
    ours = Path(smac_racing_smac3.__file__).parent.glob("*.py")
    assert [file.name for file in ours if protected([file]) & theirs] == ["protected.py"]


def test_a_warm_start_may_name_the_folder_that_holds_the_new_run(tmp_path):
    RacingFacade(toy.scenario(tmp_path, n_trials=150), toy.runtime, **QUIET).optimize()
    new = toy.scenario(tmp_path, n_trials=4, seed=1)
    smac = RacingFacade(new, toy.runtime, warm_start=tmp_path, **QUIET)
    assert toy.slowness(smac.optimize()) < 0.11
    with pytest.raises(InputError, match="holds this job's output"):
        RacingFacade(new, toy.runtime, warm_start=tmp_path, runs=2, **QUIET)


def test_a_space_need_not_fit_a_pcs_file(tmp_path):
    space = ConfigurationSpace({"layer sizes": [(64, 64), (8,)], "loss": ["a, b", None]})
    scenario = toy.scenario(tmp_path, configspace=space, instances=None, deterministic=True)
    smac = RacingFacade(scenario, lambda config: sum(config["layer sizes"]), **QUIET)
    assert smac.optimize()["layer sizes"] == (8,)
