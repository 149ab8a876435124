import csv
import json
import shlex

import pytest
from toy import EASY, INTERMEDIATE, calls, other_calls, run_command, write_scenario

from smac_racing.cli.main import main


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    return main([*map(str, words), "--workers", "1"])


def test_a_job_prints_its_result_and_writes_its_files(tmp_path, capsys):
    scenario = write_scenario(tmp_path / "my toy")
    assert run("--scenario-file", scenario, "--validation", "te-pri", "--json") == 0
    out, err = capsys.readouterr()
    folder = tmp_path / "smac-racing-output" / "my toy-seed-0"
    result = json.loads(out)
    assert result == json.loads((folder / "result.json").read_text())
    assert result["winner"] in result["candidates"]
    assert list(result["cpu_seconds"]) == ["calibrate", "configure", "select", "test"]
    assert err.index("Ceiling") < err.index("Easy:") < err.index("Stage 1 ")
    with (folder / "runs.csv").open() as file:
        assert len(list(csv.DictReader(file))) == len(calls(scenario)) - 2  # control runs
    assert (folder / "report.html").exists()
    arguments = " ".join(shlex.split(result["arguments"][result["winner"]]))
    assert calls(scenario)[-2].endswith(arguments)

    assert main(["status", str(folder)]) == 0
    status = capsys.readouterr().out
    assert "finished" in status and f"speedup {result['test']['speedup']:.2f}x" in status


def test_a_dry_run_spends_nothing_and_its_ceiling_holds(tmp_path, capsys):
    scenario = write_scenario(tmp_path / "toy", cutoff_time=0.01, runcount_limit=10)
    assert run("--scenario-file", scenario, "--dry-run", "--output-dir", "out") == 0
    ceiling = float(capsys.readouterr().out.partition("CPU ")[2].partition(" s;")[0])
    assert calls(scenario) == [] and not (tmp_path / "out").exists()
    assert run("--scenario-file", scenario, "--json", "--output-dir", "out") == 0
    assert sum(json.loads(capsys.readouterr().out)["cpu_seconds"].values()) <= ceiling


def test_bad_input_exits_with_2_before_any_solver_runs(tmp_path, capsys):
    scenario = write_scenario(tmp_path / "toy", pcs="a {1, 2} [1]\nb [0, 1] [7]\n")
    assert run("--scenario-file", scenario) == 2
    assert "params.pcs:2: " in capsys.readouterr().err
    assert calls(scenario) == []


def test_a_failing_default_exits_with_1_and_the_mended_wrapper_starts_afresh(tmp_path, capsys):
    scenario = write_scenario(tmp_path / "toy", extra="sys.exit('no licence found')")
    assert run("--scenario-file", scenario) == 1
    assert "no licence found" in capsys.readouterr().err
    assert run("--scenario-file", write_scenario(tmp_path / "toy", runcount_limit=5)) == 0


def test_abort_stops_resumably(tmp_path, capsys):
    extra = "import os\nif os.path.exists('down') and '-50' in instance: status = 'ABORT'"
    scenario = write_scenario(tmp_path / "toy", extra=extra, runcount_limit=5)
    (tmp_path / "toy" / "down").touch()
    assert run("--scenario-file", scenario) == 1
    assert "ABORT" in capsys.readouterr().err
    (tmp_path / "toy" / "down").unlink()
    assert run("--scenario-file", scenario) == 0
    made = other_calls(scenario, next(tmp_path.rglob("solver.json")).parent)
    assert len(made) == len(set(made)) + 1


def test_known_answers_disqualify_and_the_result_keeps_the_command(tmp_path, capsys):
    lists = {"": [f"{name} SAT" for name in EASY], "intermediate_": INTERMEDIATE}
    extra = "if config['style'] == 'flashy': status, seconds = 'UNSAT', 0.0001"
    scenario = write_scenario(tmp_path / "toy", extra=extra, lists=lists)
    assert run("--scenario-file", scenario, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert all(config["style"] != "flashy" for config in result["candidates"].values())
    wrong_answers = result["disqualified"].values()
    assert any("known answer" in each["reason"] for each in wrong_answers)
    assert all("-style flashy" in each["command"] for each in wrong_answers)


def test_a_wrapper_whose_times_are_not_the_measured_ones_is_flagged(tmp_path, capsys):
    scenario = write_scenario(tmp_path / "toy", runcount_limit=5)
    assert run("--scenario-file", scenario) == 0
    assert "far from the one we measured" in capsys.readouterr().out


def test_an_aclib_command_line_leaves_its_trajectory(tmp_path, capsys):
    scenario = write_scenario(tmp_path / "toy")
    words = "--seed", 1, "--validation", "false", "--rungroup", "aclib"
    assert run("--scenarioFile", scenario, *words) == 0
    assert "SMAC2's meaning" in capsys.readouterr().out
    assert {call.split()[0] for call in calls(scenario)} <= set(EASY)
    assert "style=" in (tmp_path / "smac-output/aclib/traj-run-1.txt").read_text()


def test_a_live_race_without_a_test_list_says_that_it_flatters(tmp_path, capsys):
    scenario = write_scenario(tmp_path / "toy", lists={"": INTERMEDIATE[:10]})
    (tmp_path / "list.txt").write_text("-style flashy\n-style steady -x 0.3\n-style flashy -y 3\n")
    assert run("race", "--scenario-file", scenario, "--candidates", "list.txt", "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert len(result["candidates"]) == 2
    assert result["candidates"][result["recommended"]]["style"] == "steady"
    assert any("flatters" in note for note in result["notes"])


@pytest.mark.parametrize(("default", "first"), [(["--default", "d"], "i5"), ([], "i0")])
def test_a_race_on_a_table(tmp_path, capsys, default, first):
    rows = ["name,i0,i1,i2,i3,i4,i5", "d,9,8,7,6,5,4", "a,1,1,1,1,1,1", "b,2,2,inf,2,2,2"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    words = ["race", "--table", "t.csv", "--cutoff", "10", "--validation", "te-pri", "--json"]
    assert main(words + default) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["winner"], result["stages"][0]["instance"]) == ("a", first)
    assert result["test"]["speedup"] == (6.5 if default else None)
    assert ("d" in result["candidates"]) == (not default)


def test_help_loads_no_heavy_library():
    heavy = ("numpy", "smac.", "distributed", "numba")
    for words in (["--help"], ["run", "--help"], ["race", "--help"], ["check", "--help"]):
        done = run_command(*words, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert done.returncode == 0 and "usage:" in done.stdout
        assert not [name for name in heavy if f" {name}" in done.stderr]


def test_a_broken_plugin_does_not_break_the_rest(tmp_path):
    info = tmp_path / "broken-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[smac_racing.configurators]\nbad = no_such_module:f\n")
    done = run_command("list")
    assert done.returncode == 0
    assert "is broken" in done.stdout and "te-pri" in done.stdout and "paramils" in done.stdout
