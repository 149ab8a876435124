"""Wrappers, lists and calls that are legal and unlike the toy's own."""

import json
import math
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest
from toy import EASY, HARD, INTERMEDIATE, Toy, calls, repeatable_result, space, write_scenario

from smac_racing import InputError, Outcome, Status, race, registry, tune
from smac_racing.aclib.scenario import read_scenario
from smac_racing.cli.main import main
from smac_racing.job.task import TuningTask

FLASHY = {"style": "flashy", "x": 0.3}
STEADY = {"style": "steady", "x": 0.3, "y": 5}
QUICK = {"configurator": "roar", "budget_runs": 10}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(scenario, *words, command="run"):
    return main([command, "--scenario-file", str(scenario), *map(str, words), "--workers", "1"])


def small(folder="toy", **keys):
    lists = {"": EASY[:4], "intermediate_": INTERMEDIATE[:3], "test_": HARD[:2]}
    return write_scenario(
        folder, **{"lists": lists, "runcount_limit": 8, "deterministic": 1} | keys
    )


@pytest.mark.parametrize(
    ("objective", "line", "measured"),
    [
        ("quality", "SUCCESS, -1, 0, 3, 1", True),
        ("runlength", "SUCCESS, 0, 3, 0, 1", True),
        ("runtime", "TIMEOUT, 0, 0, 0, 1", True),
        ("runtime", "no result", True),
        ("runtime", "SUCCESS, 0, 0, 0, 1", False),
    ],
)
def test_a_long_run_that_reports_no_time_uses_up_budgets(objective, line, measured):
    extra = f"while time.process_time() < 0.1: pass\nprint('Result for SMAC: {line}'); sys.exit()"
    task = TuningTask.of_scenario(read_scenario(small(extra=extra, run_obj=objective)))
    outcome = task.target.run(task.problem.space.default, EASY[0], 1, 0.08)
    cost = task.problem.objective.cost(outcome, 0.08, 0.08)
    assert cost.charge == pytest.approx(0.08 if measured else 0.01)
    assert cost.solved == line.startswith("SUCCESS")


def test_a_job_with_crashes_repeats_exactly(tmp_path):
    scenario = small(extra="if float(config['x']) < 0.6: sys.exit(3)")
    assert run(scenario, "--output-dir", "a") == run(scenario, "--output-dir", "b") == 0
    assert "crashed" in (tmp_path / "a/runs.csv").read_text()
    assert repeatable_result("a") == repeatable_result("b")


@pytest.mark.parametrize("exists", [False, True])
def test_a_log_that_the_command_names_does_not_prevent_resuming(tmp_path, capsys, exists):
    scenario = small(
        algo=f"{sys.executable} -I -S -X log=calls.log wrapper.py", validation="false", runs=None
    )
    if exists:
        (tmp_path / "toy/calls.log").write_text("from an earlier check\n")
    assert run(scenario) == run(scenario, "--runcount-limit", 9) == run(scenario) == 0
    assert capsys.readouterr().err.count("calls.log changed") == 1
    with (tmp_path / "toy/wrapper.py").open("a") as wrapper:
        wrapper.write("# new\n")
    assert run(scenario) == 2
    assert "Changed: the file wrapper.py." in capsys.readouterr().err


@pytest.mark.parametrize("execdir", [".", "solver"])
def test_a_folders_instances_keep_their_names_wherever_it_is_and_we_are(
    tmp_path, monkeypatch, execdir
):
    small("here", instance_file="data", execdir=execdir, algo="true", lists={"test_": HARD})
    for name in ("data", "solver"):
        (tmp_path / "here" / name).mkdir()
    (tmp_path / "here/data/é 1.cnf").touch()
    shutil.copytree("here", "moved")
    (tmp_path / "link").symlink_to("here")
    for launch in (tmp_path, tmp_path / "here", "/"):
        monkeypatch.chdir(launch)
        for folder in ("here", "moved", "link"):
            (instance,) = read_scenario(tmp_path / folder / "scenario.txt").problem.training
            assert instance.name == ("data/é 1.cnf" if execdir == "." else "../data/é 1.cnf")


def seeds_on(scenario, name):
    return [int(call.split()[4]) for call in calls(scenario) if call.split()[0] == name]


def test_the_test_runs_every_seed_of_its_list():
    lists = {"": EASY[:3], "test_": [f"{seed} {HARD[0]}" for seed in range(1, 13)]}
    scenario = small(lists=lists, deterministic=0, validation="true")
    assert run(scenario) == 0
    assert set(seeds_on(scenario, HARD[0])) == set(range(1, 13))


def test_the_seed_that_had_an_instance_held_out_is_not_tested_again():
    lists = {"": [f"7 {name}" for name in (EASY[0], EASY[1], HARD[0])]}
    scenario = small(lists=lists, deterministic=0)
    assert run(scenario) == 0
    calibration, *test = seeds_on(scenario, HARD[0])
    assert calibration == 7 and len(set(test)) == 8 and 7 not in test


def test_the_default_settles_a_dispute_between_two_configurator_runs(monkeypatch):
    class Liar(Toy):
        def run(self, config, instance, seed, cutoff):
            wrong = config["style"] == "flashy" and instance == "unseen"
            return Outcome(Status.SOLVED, 0.1 + config["x"], answer="UNSAT" if wrong else "SAT")

    waiting = [FLASHY, STEADY]

    def configurator(search):
        search.report(waiting[0], search.evaluate(waiting.pop(0), "unseen", 1).value)

    monkeypatch.setattr(registry, "configurator", lambda name: configurator)
    easy = [*map(str, range(500)), "unseen"]
    result = tune(
        Liar(), space(), easy, intermediate=INTERMEDIATE, test=HARD, cutoff=5, refine=False
    )
    assert (result.best, result.unsettled, len(result.disqualified)) == (STEADY, [], 1)


def test_with_no_instances_the_verdict_admits_that_nothing_was_held_out():
    result = tune(lambda config: config["x"], space(), objective="quality", **QUICK)
    assert result.test.source == "race instances"
    assert any("flatters" in note for note in result.notes)


def test_a_disqualified_winners_arguments_are_not_offered(capsys):
    lie = f"if config['style'] != 'plain' and instance == '{HARD[0]}': status = 'UNSAT'"
    (given := Path("given.txt")).write_text("-style steady\n")
    assert run(small(extra=lie), "--candidates", given, command="race") == 0
    summary = capsys.readouterr().out
    assert "Recommended: default" in summary and "-style steady" not in summary
    assert "as measured with start-up" in summary


def test_a_race_too_poor_for_one_stage_says_so():
    candidates, instances = {"a": FLASHY, "b": STEADY}, dict.fromkeys(HARD, 1)
    assert "untried" in race(candidates, instances, Toy(), cutoff=9, budget_seconds=0.1).notes[0]
    assert race(candidates, instances, Toy(), cutoff=9, budget_seconds=30).notes == []


def test_a_row_named_default_is_not_mistaken_for_the_default(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("name,i,j\nbase,1,2\ndefault,3,4\n")
    assert main(["race", "--table", "t.csv", "--cutoff", "9", "--default", "base", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["winner"], result["recommended"]) == ("default (given)", "default")


@pytest.mark.parametrize(
    "words",
    [
        ("--total-budget", 0.1, "--cutoff", 0.01, "--test-cutoff", 0.001),
        ("--total-budget", 0.1, "--cutoff", 0.01, "--validation", "false"),
        ("--cutoff", 0.01, "--validation", "true"),
    ],
)
def test_the_ceiling_holds_when_every_run_times_out(capsys, words):
    scenario = small(lists={"": INTERMEDIATE, "test_": HARD[:1]}, runcount_limit=None)
    words = *words, "--tunerTimeout", 0.05
    assert run(scenario, *words, "--dry-run") == 0
    ceiling = float(capsys.readouterr().out.partition("CPU ")[2].partition(" s;")[0])
    assert run(scenario, *words, "--json") == 0
    spent = sum(json.loads(capsys.readouterr().out)["cpu_seconds"].values())
    assert spent <= ceiling + 1e-9 < 3 * spent


def test_a_dry_run_knows_the_stored_job_and_refuses_what_a_run_would(tmp_path, capsys):
    scenario, out = small(runs=None), ("--output-dir", "out")
    assert run(scenario, *out, "--runs", 3) == 0
    capsys.readouterr()
    assert run(scenario, *out, "--dry-run") == 0
    assert "Configure: 3 run(s)" in capsys.readouterr().out
    assert run(scenario, *out, "--dry-run", "--cutoff", 7) == 2
    given = "--candidates", "out", "--dry-run"
    assert run(scenario, *out, *given, command="race") == 2
    assert "holds a job of `run`, not of `race`" in capsys.readouterr().err
    assert run(scenario, *out, *given, "--rungroup", "g", command="race") == 0
    assert "Output: out/g/race-seed-0" in capsys.readouterr().out
    assert run(small("bare", lists={"test_": HARD}), *given, command="race") == 2
    (tmp_path / "t.csv").write_text("name,i\na,1\n")
    for words in (["--default", "b"], ["--validation", "te-prim"]):
        assert main(["race", "--table", "t.csv", "--cutoff", "9", "--dry-run", *words]) == 2


def test_a_partials_arguments_are_among_the_inputs():
    def function(config, sign, seen):
        seen.append(config)
        return sign * config["x"]

    seen, options = [], {"objective": "quality", "output_dir": "out", **QUICK}
    for _ in range(2):
        tune(partial(function, sign=1, seen=seen), space(), **options)
    with pytest.raises(InputError, match="Changed: the target"):
        tune(partial(function, sign=-1, seen=seen), space(), **options)


def test_validation_false_has_smac2s_meaning_in_python_too():
    result = tune(Toy(), space(), EASY, cutoff=2, validation=False, **QUICK)
    assert (result.stopped, result.test.verdict) == ("no race", "untested")


@pytest.mark.parametrize(
    "call",
    [
        lambda: race({"a": STEADY}, EASY, Toy(), cutoff=1),
        lambda: race([STEADY], {"i": 1}, Toy(), cutoff=1),
        lambda: race({"a": "-x 1"}, {"i": 1}, Toy(), cutoff=1),
        lambda: race({"a": STEADY}, {"i": 1}, math.sqrt, cutoff=1),
        lambda: tune(Toy(), {"x": (0, 1)}, EASY),
        lambda: tune(Toy(), space(), "list"),
        lambda: tune(Toy(), space(), EASY, features=[[1]] * len(EASY)),
        lambda: tune(Toy(), space(), EASY, memory_limit=100),
    ],
)
def test_an_argument_of_the_wrong_kind_is_bad_input(call):
    with pytest.raises(InputError):
        call()


def test_a_python_job_with_a_folder_gets_a_report(tmp_path):
    result = tune(Toy(), space(), EASY, cutoff=2, output_dir=tmp_path, **QUICK)
    assert result.winner in (tmp_path / "report.html").read_text()


def test_a_path_option_means_the_same_to_a_worker_that_starts_elsewhere(tmp_path, monkeypatch):
    class Wanderer(Toy):
        def run(self, *request):
            monkeypatch.chdir(tmp_path / "toy")
            return super().run(*request)

    monkeypatch.chdir(tmp_path)
    scenario = write_scenario(tmp_path / "toy", configurator="smac,paramils-ruby")
    (tmp_path / "earlier.json").write_text(json.dumps({"steady": STEADY}))
    (tmp_path / "toy" / "ruby").mkdir()
    flags = {"option": "smac.warm_start=earlier.json\nsmac.slack=2\nparamils.path=ruby"}
    assert read_scenario(scenario, flags).settings.options == {
        "smac.warm_start": str(tmp_path / "earlier.json"),
        "smac.slack": "2",
        "paramils.path": str(tmp_path / "toy" / "ruby"),
    }
    target, options = Wanderer(), {"smac.warm_start": "earlier.json"}
    tune(target, space(), EASY, cutoff=2, budget_runs=4, options=options)
    assert pytest.approx(STEADY) in [config for config, *_ in target.calls]
