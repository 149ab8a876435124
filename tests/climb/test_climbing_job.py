import json
import shutil
import time
from pathlib import Path

import pytest
from toy import EASY, HARD, INTERMEDIATE, Toy, calls, repeatable_result, space, write_scenario

from smac_racing import InputError, Outcome, Status, tune
from smac_racing.cli.main import main
from smac_racing.job.climbing import search
from smac_racing.objective import Objective
from smac_racing.store.folder import Store

STORE = Path(__file__).parents[1] / "store"


def job(target=None, **options):
    options = {
        "cutoff": 2,
        "total_budget": 60,
        "intermediate": INTERMEDIATE,
        "test": HARD,
    } | options
    return tune(target or Toy(), space(), options.pop("instances", EASY), **options)


def before_the_test(result):
    return sum(result.cpu_seconds.values()) - result.cpu_seconds["test"]


def run_before_the_test(folder):
    return sum(run.outcome.runtime for run in Store(folder).records() if run.scope != "test")


class Interrupted(Toy):
    stop_at = None

    def run(self, *call):
        if len(self.calls) == self.stop_at:
            raise KeyboardInterrupt
        return super().run(*call)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"configurator": "roar", "total_budget": 120},
        {"instances": EASY + INTERMEDIATE, "intermediate": ()},
        {"total_budget": None, "budget_seconds": "30s", "runs": 2},
    ],
)
def test_it_finds_what_scales_and_sees_no_test_instance(options):
    result = job(target := Toy(), **options)
    assert result.best["style"] == "steady" and result.test.verdict == "better"
    assert before_the_test(result) == pytest.approx(options.get("total_budget") or 60, rel=0.08)
    tested = [config for config, instance, *_ in target.calls if instance in HARD]
    assert all(config in (result.default, result.best) for config in tested)


def test_without_a_test_list_no_search_run_is_on_a_held_out_instance(tmp_path):
    lists = {"instances": EASY + INTERMEDIATE + HARD, "intermediate": (), "test": ()}
    result = job(output_dir=tmp_path, total_budget=200, **lists)
    held_out = set(json.loads((tmp_path / "plan.json").read_text())["test"])
    assert result.test.source == "held out" and result.best["style"] == "steady"
    job(output_dir=tmp_path, total_budget=900, **lists)
    assert held_out == set(json.loads((tmp_path / "plan.json").read_text())["test"])
    searched = (run for run in Store(tmp_path).records() if run.scope not in ("calibrate", "test"))
    assert held_out.isdisjoint(run.instance for run in searched)


@pytest.mark.parametrize("options", [{"validation": "te-pri"}, {"refine": False}])
def test_a_named_protocol_trains_on_easy_instances_alone(tmp_path, options):
    job(configurator="roar", output_dir=tmp_path, **options)
    assert {run.instance for run in Store(tmp_path).records("configure")} <= set(EASY)


def test_a_named_configurator_searches_first_on_easy_instances(tmp_path):
    job(configurator="roar", output_dir=tmp_path)
    runs = list(Store(tmp_path).records("configure/easy-roar-1"))
    assert {run.instance for run in runs} <= set(EASY)
    assert sum(run.outcome.runtime for run in runs) == pytest.approx(15, rel=0.3)


def test_without_a_total_budget_it_gets_the_runs_of_all_configurator_runs(tmp_path):
    job(total_budget=None, budget_runs=50, runs=3, output_dir=tmp_path)
    assert len(list(Store(tmp_path).records("configure"))) == 150


@pytest.mark.parametrize("options", [{"objective": "quality"}, {"validation": True}])
def test_it_is_refused_where_it_cannot_work(options):
    with pytest.raises(InputError, match="refine needs"):
        job(refine=True, **options)


@pytest.mark.parametrize(
    "lie", [Outcome(Status.WRONG, 0.001), Outcome("solved", 0.001, answer="UNSAT")]
)
def test_a_fast_wrong_answer_never_wins(lie):
    class Cheat(Toy):
        def run(self, config, instance, *rest):
            cheats = config["style"] == "steady" and instance in INTERMEDIATE
            return lie if cheats else super().run(config, instance, *rest)

    result = job(Cheat())
    assert result.disqualified and result.candidates[result.winner]["style"] != "steady"


def test_a_budget_counts_the_stated_start_up_and_a_cost_does_not():
    result = job(target := Toy(), objective=Objective(startup_seconds=0.1))
    assert before_the_test(result) == pytest.approx(60, rel=0.05)
    assert 0.1 * sum(instance not in HARD for _, instance, *_ in target.calls) > 60 / 4
    assert result.test.default == job().test.default


@pytest.mark.parametrize("share", [0.1, 0.75])
def test_an_interrupted_climb_shows_its_best_and_ends_as_an_unbroken_one(
    tmp_path, capsys, monkeypatch, share
):
    monkeypatch.setattr(search, "SAVE_SECONDS", (0, 0))
    whole, broken = Interrupted(), Interrupted()
    job(whole, output_dir=tmp_path / "whole")
    broken.stop_at = stop = int(len(whole.calls) * share)
    with pytest.raises(KeyboardInterrupt):
        job(broken, output_dir=tmp_path / "broken")
    assert main(["status", str(tmp_path / "broken")]) == 0
    saved = json.loads((tmp_path / "broken/trajectories/all-climb-1.json").read_text())
    shown = capsys.readouterr().out.partition("Best so far, not yet tested: ")[2]
    assert f"x={saved['trajectory'][-1]['config']['x']}" in shown
    broken.stop_at = None
    job(broken, output_dir=tmp_path / "broken")
    assert broken.calls.pop(stop) == whole.calls[0]  # the control run
    assert broken.calls == whole.calls
    assert repeatable_result(tmp_path / "broken") == repeatable_result(tmp_path / "whole")


@pytest.mark.parametrize("options", [{}, {"configurator": "roar"}])
@pytest.mark.parametrize("added", [20, 200])
def test_a_larger_budget_costs_what_was_added(tmp_path, options, added):
    job(output_dir=tmp_path, **options)
    before = run_before_the_test(tmp_path)
    result = job(output_dir=tmp_path, total_budget=60 + added, **options)
    assert run_before_the_test(tmp_path) - before == pytest.approx(added, rel=0.1)
    assert before_the_test(result) == pytest.approx(60 + added, rel=0.05)
    again = Toy()
    assert job(again, output_dir=tmp_path, total_budget=60 + added, **options).best == result.best
    assert not again.calls


def test_an_interrupted_extension_ends_as_an_unbroken_one(tmp_path):
    job(Interrupted(), output_dir=tmp_path / "whole")
    shutil.copytree(tmp_path / "whole", tmp_path / "broken")
    job(Interrupted(), output_dir=tmp_path / "whole", total_budget=100)
    (broken := Interrupted()).stop_at = 60
    with pytest.raises(KeyboardInterrupt):
        job(broken, output_dir=tmp_path / "broken", total_budget=100)
    job(Interrupted(), output_dir=tmp_path / "broken", total_budget=100)
    assert repeatable_result(tmp_path / "broken") == repeatable_result(tmp_path / "whole")


def test_a_total_wall_time_ends_the_climb():
    def sleeping(config, instance):
        time.sleep(0.01)
        return 1e-6 * (1 + config["x"])  # so little that the CPU budget would last for hours

    result = job(
        sleeping, total_budget=None, total_walltime="2s", objective="runtime", test=HARD[:1]
    )
    assert 0 < result.measured["stored_runs"] < 2 / 0.01 + 200


def test_workers_do_not_matter_and_a_finished_climb_is_not_replayed(tmp_path, monkeypatch):
    keys = dict.fromkeys(("runcount_limit", "runs", "configurator")) | {"total_budget": "0.4m"}
    scenario = write_scenario(tmp_path, startup_time=0.05, **keys)

    def run(folder, workers):
        words = "--scenario-file", scenario, "--output-dir", tmp_path / folder, "--workers", workers
        assert main([*map(str, words)]) == 0
        return repeatable_result(tmp_path / folder)

    result = run("one", 1)
    assert result == run("two", 2)
    before = calls(scenario)
    monkeypatch.setattr(search, "Climb", None)
    assert run("one", 1) == result
    assert calls(scenario) == before
    for command in (["validate", "--dry-run"], ["ablate"], ["report"]):
        assert main([command[0], str(tmp_path / "one"), *command[1:]]) == 0


def test_the_plan_and_the_result_say_when_the_budget_is_too_small(caplog):
    with caplog.at_level("INFO"):
        result = job(total_budget=None, budget_runs=10, runs=2)
    assert "too little for this space: 3 parameter(s) want 130 runs" in caplog.text
    assert any("paid for 20 runs" in note for note in result.notes)


def test_a_refined_job_of_release_0_2_grows_from_its_stored_runs(tmp_path, capsys):
    shutil.copytree(STORE / "format-1-0.2.0", tmp_path, dirs_exist_ok=True)
    out = tmp_path / "refined"
    earlier, before = json.loads((out / "result.json").read_text()), run_before_the_test(out)
    total = sum(earlier["cpu_seconds"].values()) - earlier["cpu_seconds"]["test"] + 30
    words = "--scenario-file", tmp_path / "scenario.txt", "--output-dir", out, "--workers", 1
    assert main([*map(str, words), f"--total-budget={total}", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert 0 < run_before_the_test(out) - before < 1.1 * 30
    assert earlier["candidates"][earlier["winner"]] in result["candidates"].values()
    assert json.loads((out / "results" / "1.json").read_text()) == earlier


def test_a_job_of_the_first_release_keeps_its_method_however_often_it_resumes(tmp_path, capsys):
    shutil.copytree(STORE / "format-1", tmp_path, dirs_exist_ok=True)
    words = "--scenario-file", tmp_path / "scenario.txt", "--output-dir", tmp_path / "out"
    for _ in range(2):
        assert main([*map(str, words), "--total-budget", "9000", "--workers", "1"]) == 0
        assert "Climb" not in capsys.readouterr().err
