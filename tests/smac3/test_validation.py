import argparse
import subprocess

import numpy as np
import pytest
import smac3_targets as toy
from smac import RandomFacade

from smac_racing.errors import InputError
from smac_racing.runs import Outcome, Status
from smac_racing.store.journal import Record
from smac_racing_smac3 import RacingFacade, add_validation_options, validate, validation_options
from smac_racing_smac3.own_timeout import own_timeout

INTERMEDIATE = [f"i{size}" for size in range(30, 42)]
TEST = [f"i{size}" for size in range(90, 98)]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, facades = tmp_path_factory.mktemp("smac3_output"), []
    for seed in range(3):
        scenario = toy.scenario(folder, seed=seed, n_trials=14)
        facades.append(RandomFacade(scenario, toy.runtime, logging_level=False))
        facades[-1].optimize()
    return folder, facades


def test_facades_and_their_folders_give_the_same_winner_and_verdict(finished):
    folder, facades = finished
    best = min((each.intensifier.get_incumbent() for each in facades), key=toy.slowness)
    for runs in (facades, folder, [each.scenario.output_directory for each in facades]):
        result = validate(runs, toy.with_cutoff, INTERMEDIATE, test_instances=TEST, cutoff=20)
        assert result.best == pytest.approx(dict(best))
        assert result.eliminated
        expected = toy.slowness(toy.space().get_default_configuration()) / toy.slowness(best)
        assert result.test.speedup == pytest.approx(expected, rel=0.15)


def test_a_target_without_a_cutoff_is_stopped_from_outside(finished):
    def target(config, instance):
        while config["x"] == 0.9 and instance == "i90":
            pass
        return 0.01

    result = validate(
        finished[1][0], target, ["i1"], test_instances=["i90"], cutoff=0.1, test_cutoff=0.1
    )
    assert result.test.default == pytest.approx(1.0)


def raises(config, instance):
    subprocess.run(["sleep", "0" if instance == "i30" else "5"], timeout=0.02, check=True)
    return 0.01


def returns_the_limit(config, instance, seed, cutoff):
    return min(toy.runtime(config, instance, seed), 0.6)


def returns_a_penalty(config, instance, seed, cutoff):
    seconds = toy.runtime(config, instance, seed)
    return seconds if seconds < 3 else 30


@pytest.mark.parametrize("target", [raises, returns_the_limit, returns_a_penalty])
def test_a_timeout_of_the_scripts_own_is_caught(finished, target):
    instances = INTERMEDIATE[:2] if target is raises else INTERMEDIATE
    with pytest.raises(InputError, match="stop by itself"):
        validate(finished[1][:2], target, instances, cutoff=20)


def test_a_timeout_that_the_script_only_times_shows_as_a_ceiling():
    def found(walls):
        outcomes = [Outcome(Status.SOLVED, wall, wall_seconds=wall) for wall in walls]
        runs = [
            Record("", f"c{n % 2}", f"i{n}", 0, 60, o, "", 0, False) for n, o in enumerate(outcomes)
        ]
        return own_timeout(runs, 10)

    assert found([1, 3, 5.002, 5.004, 5.003, 5.01, 5.006, 5.4]) == pytest.approx(5, rel=0.01)
    assert found([1, 3, 5.002, 5.004, 5.003, 5.01, 5.006, 9]) is None
    assert found([4.1, 4.3, 4.5, 4.6, 4.7, 4.8, 4.9, 5]) is None
    assert found([60.01] * 8) is None


def test_our_own_cutoff_is_not_taken_for_the_scripts(finished):
    result = validate(finished[1], toy.with_cutoff, INTERMEDIATE, cutoff=3, test_cutoff=3)
    assert result.test.default > 10


def test_a_deterministic_target_gets_a_seed_that_numpy_takes(tmp_path):
    def target(config, instance, seed):
        return toy.slowness(config) + np.random.default_rng(seed).random()

    smac = RandomFacade(
        toy.scenario(tmp_path, deterministic=True, n_trials=9), target, logging_level=False
    )
    smac.optimize()
    assert validate(smac, target, INTERMEDIATE).test.default < 3


def test_flags_override_the_scripts_defaults(finished, tmp_path):
    parser = argparse.ArgumentParser()
    add_validation_options(parser)
    (tmp_path / "list.txt").write_text("\n".join(INTERMEDIATE))
    flags = ["--validation", "TE-SI", "--intermediate-instance-file", str(tmp_path / "list.txt")]
    options = validation_options(parser.parse_args(flags), instances=["i1"], cutoff=20)
    result = validate(finished[0], toy.with_cutoff, **options)
    assert (result.validation, len(result.stages)) == ("te-si", len(INTERMEDIATE))


def test_what_has_not_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="no SMAC3 run"):
        validate(tmp_path, toy.runtime, INTERMEDIATE)
    fresh = RandomFacade(toy.scenario(tmp_path), toy.runtime, logging_level=False)
    with pytest.raises(InputError, match="no incumbent"):
        validate(fresh, toy.runtime, INTERMEDIATE)


def test_without_the_flag_the_scripts_protocol_holds():
    parser = argparse.ArgumentParser()
    add_validation_options(parser)
    assert validation_options(parser.parse_args([]), validation="te-fri")["validation"] == "te-fri"


def test_a_run_without_an_incumbent_is_passed_over_and_the_race_gets_a_report(tmp_path):
    RandomFacade(toy.scenario(tmp_path, seed=0), toy.runtime, logging_level=False)
    RacingFacade(toy.scenario(tmp_path, seed=1), toy.runtime, logging_level=False).optimize()
    result = validate(tmp_path / "run", toy.runtime, INTERMEDIATE, output_dir=tmp_path / "race")
    assert list(result.candidates) == ["seed-1"]
    assert "seed-1" in (tmp_path / "race" / "report.html").read_text()


def test_the_candidates_of_a_whole_protocol_can_race_again(tmp_path):
    scenario = toy.scenario(tmp_path, runtime_cutoff=9, n_trials=20)
    smac = RacingFacade(scenario, toy.with_cutoff, runs=2, logging_level=False)
    smac.optimize()
    for runs in smac, tmp_path:
        result = validate(runs, toy.with_cutoff, INTERMEDIATE)
        assert list(result.candidates.values()) == list(smac.result.candidates.values())


def test_a_script_without_instances_races_on_seeds(tmp_path):
    def target(config, seed):
        return toy.runtime(config, "i10", seed)

    for seed in range(2):
        scenario = toy.scenario(tmp_path, instances=None, seed=seed, n_trials=20)
        RacingFacade(scenario, target, logging_level=False).optimize()
    result = validate(tmp_path, target, validation="te-si")
    assert len({stage["seed"] for stage in result.stages}) == 20
    assert result.test.verdict == "better"
    with pytest.raises(InputError, match="no instances"):
        validate(tmp_path, toy.runtime)
