import json
import shutil
from pathlib import Path

import pytest
from toy import EASY, HARD, INTERMEDIATE, Toy, calls, repeatable_result, space, write_scenario

from smac_racing import InputError, Outcome, Status, tune
from smac_racing.cli.main import main
from smac_racing.job import refine
from smac_racing.objective import Objective


def job(target=None, **options):
    options = {"cutoff": 2, "total_budget": 60, "configurator": "roar"} | options
    return tune(target or Toy(), space(), EASY, intermediate=INTERMEDIATE, test=HARD, **options)


def before_the_test(result):
    return sum(result.cpu_seconds.values()) - result.cpu_seconds["test"]


def test_a_total_budget_finds_what_scales_though_no_configurator_run_ends_on_it():
    target = Toy()
    result = job(target, earlier_incumbents=False)
    start = result.refinement["start"]
    assert result.refinement["heat"][start]["style"] == "flashy"
    assert result.best["style"] == "steady"
    assert result.origins[result.winner][0]["start"] == start
    assert 0.95 * 60 < before_the_test(result) <= 1.05 * 60
    tested = [config for config, instance, *_ in target.calls if instance in HARD]
    assert all(config in (result.default, result.best) for config in tested)


@pytest.mark.parametrize(
    "options",
    [
        {"validation": "te-pri"},
        {"refine": False},
        {"total_budget": 15},
        {"total_budget": None, "budget_runs": 30},
    ],
)
def test_other_jobs_train_on_easy_instances_alone(options):
    result = job(**options)
    assert result.refinement is None
    assert "refine" not in result.cpu_seconds


def test_without_a_total_budget_it_gets_as_much_as_the_configurator_runs():
    seconds = job(total_budget=None, budget_seconds=10, runs=3, refine=True).cpu_seconds
    assert 0.9 * seconds["configure"] < seconds["refine"] <= seconds["configure"]


@pytest.mark.parametrize("options", [{"objective": "quality"}, {"validation": True}])
def test_refining_is_refused_where_it_cannot_work(options):
    with pytest.raises(InputError, match="refine needs"):
        job(refine=True, **options)


def test_a_fast_wrong_answer_is_never_refined_into_the_winner():
    class Cheat(Toy):
        def run(self, config, instance, seed, cutoff):
            if config["style"] == "steady" and instance in INTERMEDIATE:
                return Outcome(Status.WRONG, 0.001)
            return super().run(config, instance, seed, cutoff)

    result = job(Cheat())
    assert all(config["style"] != "steady" for config in result.candidates.values())
    assert result.disqualified


def test_a_held_out_instance_on_which_the_default_errs_stays_unseen():
    class Erring(Toy):
        def run(self, config, instance, seed, cutoff):
            outcome = super().run(config, instance, seed, cutoff)
            wrong = instance == INTERMEDIATE[-1] and config == space().default
            return Outcome(Status.WRONG, 0.1) if wrong else outcome

    target, options = Erring(), {"cutoff": 2, "total_budget": 100, "configurator": "roar"}
    result = tune(target, space(), EASY, intermediate=INTERMEDIATE, **options)
    assert len(result.candidates) > 1
    seen = {str(config) for config, instance, *_ in target.calls if instance == INTERMEDIATE[-1]}
    (probe,) = seen - {str(result.default), str(result.candidates[result.winner])}
    assert probe not in map(str, [*result.candidates.values(), *result.refinement["heat"].values()])


def test_a_start_that_times_out_now_and_then_does_not_race():
    class Erratic(Toy):
        def run(self, config, instance, seed, cutoff):
            fast = config["style"] == "flashy"
            if fast and instance in INTERMEDIATE[1:8:2]:
                return Outcome(Status.TIMEOUT, cutoff)
            runtime = (0.1 if instance in EASY else 0.2) * (0.5 if fast else 1)
            return Outcome(Status.SOLVED, runtime * (1 + config["x"]))

    result = job(Erratic(), total_budget=200, earlier_incumbents=False)
    assert result.refinement["heat"][result.refinement["start"]]["style"] == "flashy"
    assert "flashy" not in {config["style"] for config in result.candidates.values()}


def test_a_default_that_solves_nothing_leaves_the_budget_to_the_configurators():
    result = job(cutoff=0.05, total_budget=20)
    assert result.refinement is None
    assert any("the default solved no easy instance" in note for note in result.notes)


def test_a_race_keeps_its_budget_with_start_up():
    options = {"objective": Objective(startup_seconds=1.0), "validation": "te-si"}
    assert 17 < job(validation_budget=20, **options).cpu_seconds["select"] <= 20


def test_a_budget_counts_the_stated_start_up_and_a_cost_does_not():
    target = Toy()
    result = job(target, objective=Objective(startup_seconds=0.1))
    assert 0.8 * 60 < before_the_test(result) <= 60
    assert 0.1 * sum(instance not in HARD for _, instance, *_ in target.calls) > 60 / 3
    assert result.test.default == job().test.default


def test_an_interrupted_refinement_ends_as_an_unbroken_one(tmp_path):
    class Interrupted(Toy):
        stop_at = None

        def run(self, *call):
            if len(self.calls) == self.stop_at:
                raise KeyboardInterrupt
            return super().run(*call)

    whole, broken = Interrupted(), Interrupted()
    job(whole, output_dir=tmp_path / "whole")
    broken.stop_at = len(whole.calls) * 3 // 4
    with pytest.raises(KeyboardInterrupt):
        job(broken, output_dir=tmp_path / "broken")
    assert json.loads((tmp_path / "broken" / "status.json").read_text())["phase"] == "refine"
    broken.stop_at = None
    job(broken, output_dir=tmp_path / "broken")
    assert broken.calls.pop(len(whole.calls) * 3 // 4) == whole.calls[0]  # the control run
    assert broken.calls == whole.calls
    assert repeatable_result(tmp_path / "broken") == repeatable_result(tmp_path / "whole")


def test_workers_do_not_matter_and_a_finished_refinement_is_not_replayed(
    tmp_path, monkeypatch, capsys
):
    keys = {"runcount_limit": None, "runs": None, "total_budget": 20, "refine": "true"}
    scenario = write_scenario(tmp_path, startup_time=0.05, **keys)

    def run(folder, workers):
        words = "--scenario-file", scenario, "--output-dir", tmp_path / folder, "--workers", workers
        assert main([*map(str, words)]) == 0
        return repeatable_result(tmp_path / folder)

    result = run("one", 1)
    assert result == run("two", 2)
    assert f"Refinement: {result['refinement']['runs']} runs" in capsys.readouterr().out
    assert "A preliminary race among" in (tmp_path / "one" / "report.html").read_text()
    before = calls(scenario)
    monkeypatch.setattr(refine, "Experiment", None)
    assert run("one", 1) == result
    assert calls(scenario) == before
    for name in result["refinement"]["heat"]:
        assert main(["validate", str(tmp_path / "one"), "--configuration", name, "--dry-run"]) == 0


def test_a_job_of_the_first_release_keeps_its_split_however_often_it_resumes(tmp_path, capsys):
    shutil.copytree(Path(__file__).parents[1] / "store" / "format-1", tmp_path, dirs_exist_ok=True)
    words = "--scenario-file", tmp_path / "scenario.txt", "--output-dir", tmp_path / "out"
    for _ in range(2):
        assert main([*map(str, words), "--total-budget", "9000", "--workers", "1", "--json"]) == 0
        output = capsys.readouterr()
        assert json.loads(output.out)["refinement"] is None
        assert "Refine:" not in output.err
