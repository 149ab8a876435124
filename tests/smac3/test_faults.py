"""Each test is a way in which stock SMAC3 2.4.1 fails at runtime tuning."""

import itertools
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import smac3_targets as toy
from smac.runhistory import StatusType

from smac_racing.errors import InputError, JobError
from smac_racing_smac3 import RacingFacade


def facade(folder, target=toy.with_cutoff, **fields):
    fields = {"runtime_cutoff": 2} | fields
    return RacingFacade(toy.scenario(folder, **fields), target, logging_level=False)


def test_a_crash_has_a_finite_cost_and_tuning_goes_on(tmp_path):
    def target(config, instance, seed):
        return toy.runtime(config, instance, seed) / (config["mode"] != "c")

    smac = facade(tmp_path, target, runtime_cutoff=None, n_trials=100)
    assert toy.slowness(smac.optimize()) < 0.4
    crashes = [value for value in smac.runhistory.values() if value.status == StatusType.CRASHED]
    assert crashes
    assert all(np.isfinite(value.cost) and value.cpu_time < 0.1 for value in crashes)
    assert "ZeroDivisionError" in crashes[0].additional_info["traceback"]


def test_a_target_that_always_crashes_stops_the_run_with_its_traceback(tmp_path):
    smac = facade(tmp_path, lambda config, instance, cutoff: config["misspelt"])
    with pytest.raises(JobError, match=r"(?s)all crashed.*misspelt"):
        smac.optimize()
    assert smac.runhistory.finished == 8


@pytest.mark.parametrize("count", [4, 5, 200])
def test_any_number_of_features(tmp_path, count):
    rows = np.random.default_rng(0).random((len(toy.INSTANCES), count)).tolist()
    features = dict(zip(toy.INSTANCES, rows, strict=True))
    assert (
        toy.slowness(facade(tmp_path, instance_features=features, n_trials=150).optimize()) < 0.15
    )


def test_capping_spares_the_incumbent_and_keeps_its_estimate_true(tmp_path):
    smac = facade(tmp_path, n_trials=200)
    incumbent, history = smac.optimize(), smac.runhistory
    own = history.get_trials(incumbent)
    truth = np.mean([toy.runtime(incumbent, trial.instance, trial.seed) for trial in own])
    assert history.get_cost(incumbent) == pytest.approx(truth)
    assert len(own) > len(toy.INSTANCES)
    capped = {key: value for key, value in history.items() if value.additional_info.get("capped")}
    assert len(capped) > 10
    for key, value in capped.items():
        assert value.status == StatusType.TIMEOUT
        full = toy.runtime(history.get_config(key.config_id), key.instance, key.seed)
        assert 0 < value.cost == value.additional_info["cutoff"] <= full


def test_a_timeout_costs_ten_times_the_cutoff(tmp_path):
    smac = facade(tmp_path, runtime_cutoff=0.05, n_trials=1)
    smac.optimize()
    (value,) = smac.runhistory.values()
    assert (value.status, value.cost) == (StatusType.TIMEOUT, 0.5)


def test_the_cpu_limit_counts_child_processes(tmp_path):
    def target(config, instance):
        burn = "import time\nwhile time.process_time() < 0.1: pass"
        subprocess.run([sys.executable, "-S", "-c", burn], check=True)
        return config["x"]

    smac = facade(tmp_path, target, runtime_cutoff=None, cputime_limit=0.25)
    smac.optimize()
    assert smac.runhistory.finished <= 3


def test_a_trial_limit_may_be_a_fraction_of_a_second(tmp_path):
    def target(config, instance):
        time.sleep(0.9)
        return 1.0

    smac = facade(tmp_path, target, runtime_cutoff=None, trial_walltime_limit=0.1, n_trials=1)
    smac.optimize()
    (value,) = smac.runhistory.values()
    assert value.status == StatusType.TIMEOUT
    assert np.isfinite(value.cost)


def test_validate_runs_each_instance_once_and_takes_others(tmp_path):
    asked = []

    def target(config, instance, cutoff):
        asked.append(instance)
        return min(int(instance[1:]) / 10, cutoff)

    smac, default = facade(tmp_path, target), toy.space().get_default_configuration()
    assert smac.validate(default) == pytest.approx(0.65)
    assert sorted(asked) == sorted(toy.INSTANCES)
    assert smac.costs(default, instances=["i15", "i30"]) == [("i15", 1.5), ("i30", 20)]
    assert smac.runhistory.empty()


def test_several_workers_tune_and_validate_waits_for_them_all(tmp_path):
    def target(config, instance, cutoff):
        time.sleep(0.01)
        return min((0.1 + config["x"]) * int(instance[1:]) / 10, cutoff)

    smac = facade(tmp_path, target, n_workers=2, n_trials=30)
    assert smac.optimize()["x"] < 0.9
    assert smac.runhistory.finished == 30
    assert smac.validate(toy.space().get_default_configuration()) == pytest.approx(0.65)


def test_a_larger_budget_goes_on_without_a_question(tmp_path):
    first = facade(tmp_path, n_trials=30)
    first.optimize()
    second = facade(tmp_path, n_trials=70)
    assert second.intensifier.get_incumbent() == first.intensifier.get_incumbent()
    second.optimize()
    assert second.runhistory.finished == 70
    assert [each[:3] for each in toy.trials(second)[:5]] == [
        each[:3] for each in toy.trials(first)[:5]
    ]
    again = facade(tmp_path, n_trials=70)
    again.optimize()
    assert toy.trials(again) == toy.trials(second)


def test_a_changed_constant_or_space_is_noticed(tmp_path):
    def before(config, instance, cutoff):
        return 0.5

    def after(config, instance, cutoff):
        return 0.6

    facade(tmp_path, before, n_trials=3).optimize()
    with pytest.raises(InputError, match="differs in: target"):
        facade(tmp_path, after, n_trials=3)
    wider = toy.space()
    wider.add(toy.Float("extra", (0, 1)))
    with pytest.raises(InputError, match=r"differs in: .*space"):
        facade(tmp_path, before, n_trials=3, configspace=wider)


def test_trials_left_running_are_run_again(tmp_path):
    killed = facade(tmp_path)
    for _ in range(10):
        toy.answer(killed, killed.ask())
    lost = [killed.ask() for _ in range(3)]
    killed.optimizer.save()
    resumed = facade(tmp_path)
    incumbent = resumed.optimize()
    assert (resumed.runhistory.running, resumed.runhistory.finished) == (0, 60)
    done = [each[:3] for each in toy.trials(resumed)]
    assert all((dict(trial.config), trial.instance, trial.seed) in done for trial in lost)
    assert len(resumed.runhistory.get_trials(incumbent)) >= 6


def test_an_interrupted_optimize_can_be_called_again(tmp_path):
    calls = itertools.count()

    def target(config, instance, seed, cutoff):
        if next(calls) == 4:  # the incumbent's second trial
            raise KeyboardInterrupt
        return toy.with_cutoff(config, instance, seed, cutoff)

    smac = facade(tmp_path, target)
    with pytest.raises(KeyboardInterrupt):
        smac.optimize()
    assert len(smac.runhistory.get_trials(smac.optimize())) >= 6
    assert (smac.runhistory.running, smac.runhistory.finished) == (0, 60)


def test_a_save_that_fails_halfway_leaves_the_files_whole(tmp_path, monkeypatch):
    smac = facade(tmp_path, n_trials=10)
    smac.optimize()

    def torn(content, file, **options):
        file.write('{"stats"')
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(json, "dump", torn)
        smac.optimizer.save()
    assert facade(tmp_path, n_trials=10).runhistory.finished == 10
    (smac.scenario.output_directory / "runhistory.json").write_text('{"stats"')
    with pytest.raises(InputError, match=r"runhistory\.json.*damaged"):
        facade(tmp_path, n_trials=10)


def test_each_instance_has_its_own_seed(tmp_path):
    smac = facade(tmp_path)
    own = smac.runhistory.get_trials(smac.optimize())
    assert len({trial.seed for trial in own}) == len(own) > 1


def test_the_hash_seed_changes_nothing(tmp_path):
    script = (
        "import sys, pathlib, smac3_targets as toy; from smac_racing_smac3 import RacingFacade\n"
        "scenario = toy.scenario(pathlib.Path(sys.argv[1]), runtime_cutoff=2)\n"
        "smac = RacingFacade(scenario, toy.with_cutoff, logging_level=False)\n"
        "smac.optimize(); print(toy.trials(smac))"
    )
    other = {"PYTHONHASHSEED": "4711", "PYTHONPATH": str(Path(toy.__file__).parent)}
    command = [sys.executable, "-c", script, tmp_path / "there"]
    there = subprocess.check_output(command, env=os.environ | other, text=True)
    here = facade(tmp_path)
    here.optimize()
    assert there.strip() == str(toy.trials(here))


def test_ending_at_the_unstated_trial_limit_is_said(tmp_path, caplog):
    facade(tmp_path, n_trials=100, walltime_limit=3600).optimize()
    assert "not at its time limit" in caplog.text


def test_trials_run_on_a_given_client_and_keep_their_information(tmp_path):
    from distributed import Client

    def target(config, instance, seed):
        return 1.0, {"ran on": threading.current_thread().name}

    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2}
    with Client(**options, dashboard_address="127.0.0.1:0") as client:
        scenario = facade(tmp_path, target, n_trials=12).scenario
        smac = RacingFacade(scenario, target, dask_client=client, overwrite=True)
        smac.optimize()
    threads = [trial.additional_info["ran on"] for trial in smac.runhistory.values()]
    assert len(threads) == 12 and all("Dask" in name for name in threads)
    assert all(path.is_file() for path in scenario.output_directory.iterdir())


def test_an_outage_stops_the_run_and_is_not_stored_as_crashes(tmp_path, monkeypatch):
    monkeypatch.setattr("smac_racing.execution.outage.FIRST_PAUSE_SECONDS", 0.0)
    calls, down = [], [range(10, 40)]

    def target(config, instance, cutoff):
        calls.append(instance)
        assert len(calls) not in down[0], "no licence"
        return min(0.1 + config["x"], cutoff)

    with pytest.raises(JobError, match="no licence"):
        facade(tmp_path, target, n_trials=30).optimize()
    down[0] = ()
    (smac := facade(tmp_path, target, n_trials=30)).optimize()
    assert smac.runhistory.finished == 30
    assert all(trial.status != StatusType.CRASHED for trial in smac.runhistory.values())


def test_a_target_that_is_rewritten_at_the_prompt_is_noticed(tmp_path):
    def typed(cost):
        exec(f"def target(config, instance, cutoff): return {cost}", names := {})
        return names["target"]

    facade(tmp_path, typed(0.5), n_trials=3).optimize()
    facade(tmp_path, typed(0.5), n_trials=4)
    with pytest.raises(InputError, match="differs in: the function target"):
        facade(tmp_path, typed(0.6), n_trials=3)
