import csv
import json
import math
import shutil
from statistics import fmean

import pytest
from report_pages import Page
from toy import calls, other_calls, runtime, sized, write_scenario

from smac_racing.analysis.validation import incumbents_at
from smac_racing.cli.main import main

LISTS = {"": sized([5, 6, 7]), "intermediate_": sized([40, 41]), "test_": sized([60, 61])}
TRAJECTORY = "".join(
    f"{time}, 1.0, {2 * time}, {number}, 0, style='steady', x='0.{number}', y='5'\n"
    for number, time in enumerate([0, 9, 10, 11, 64], 1)
)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    scenario = write_scenario(folder, lists=LISTS, runcount_limit=12, earlier_incumbents="false")
    words = "--scenario-file", scenario, "--output-dir", folder / "out", "--test-cutoff-time", 9
    assert main([*map(str, words), "--workers=1"]) == 0
    return scenario


@pytest.fixture
def job(finished, tmp_path, monkeypatch):
    """A copy of the job's folder, far from its scenario."""
    monkeypatch.chdir(tmp_path)
    (finished.parent / "calls.log").write_text("")
    return shutil.copytree(finished.parent / "out", tmp_path / "out")


@pytest.fixture
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "traj-run-1.txt").write_text(TRAJECTORY)
    return write_scenario(tmp_path / "toy", lists=LISTS)


@pytest.fixture
def validate(capsys):
    def scores(*words):
        capsys.readouterr()
        assert main(["validate", *map(str, words), "--workers=1", "--json"]) == 0
        return json.loads(capsys.readouterr().out)["scores"]

    return scores


def test_a_job_alone_repeats_its_verdict_without_a_run(job, finished, validate):
    files = {name: (job / name).read_text() for name in ("result.json", "job.json", "status.json")}
    default, winner = validate(job)
    test = json.loads(files["result.json"])["test"]
    assert (default["cost"], winner["cost"]) == pytest.approx((test["default"], test["winner"]))
    assert (winner["speedup"], winner["interval"]) == (test["speedup"], test["interval"])
    assert calls(finished) == []
    assert files == {name: (job / name).read_text() for name in files}


def test_more_repetitions_add_only_the_new_seeds(job, finished, validate):
    assert [score["runs"] for score in validate(job, "--repetitions", 5)] == [10, 10]
    assert len(other_calls(finished, job)) == 2 * (10 - 8)
    validate(job, "--repetitions", 1, "--seed", 7)
    assert len(other_calls(finished, job)) == 4 + 4


def test_another_list_and_cutoff_leave_the_job_resumable(job, finished, validate, tmp_path):
    (tmp_path / "more.txt").write_text("new/i-10\nnew/i-900\n")
    words = "--instances", "more.txt", "--cutoff", 3, "--configuration", "DEFAULT"
    (score,) = validate(job, *words)
    first, second = (call.split() for call in other_calls(finished, job))
    assert (first[0], second[0], float(first[2])) == ("new/i-10", "new/i-900", 3)
    seconds = runtime({"style": "plain", "x": 0.9, "y": 1}, first[0], first[4])
    assert (score["cost"], score["solved"]) == (pytest.approx(fmean([seconds, 30])), 1)
    words = "--scenario-file", finished, "--output-dir", job, "--test-cutoff-time", 9
    assert main([*map(str, words), "--workers=1"]) == 0 and len(other_calls(finished, job)) == 2


def test_a_jobs_trajectories_are_validated_and_drawn(job, validate):
    scores = validate(job, "--configs", "all", "--instances", "easy")
    stored = [json.loads(path.read_text()) for path in job.glob("trajectories/*")]
    assert len(scores) == sum(len(search["trajectory"]) for search in stored)
    assert "Incumbents over time" in Page(job).plots


def test_names_stay_text_in_the_csv_file(job, validate, tmp_path):
    (tmp_path / "list.json").write_text(json.dumps({"=1+1": {"x": 0.1}, "<b>x</b>": {"x": 0.2}}))
    validate(job, "--configuration-list", "list.json")
    with (job / "validation.csv").open() as file:
        assert {row["name"] for row in csv.DictReader(file)} == {"'=1+1", "<b>x</b>"}
    page = Page(job)
    assert "b" not in page.tags and "<b>x</b>" in page.text


@pytest.mark.parametrize(
    ("flags", "names", "runs"),
    [
        ("--scenarioFile S --numRun 3 --trajectoryFile T", ["default", "T"], 2),
        ("--scenario S --trajectory T --configs inc --repetitions 2 --n_jobs 1", ["T"], 4),
        ("--scenario S --trajectory T --configs inc --instances train+test", ["T", "T"], 3),
        ("--scenario S --trajectory T --configs inc --max-timestamp 10.5 --no-epm", ["T.3"], 2),
        ("--scenario S --trajectory T --configs wallclock_time", ["T.1", "T.4", "T"], 2),
        ("--scenario S --trajectory T --validateAll true", ["T.1", "T.2", "T.3", "T.4", "T"], 2),
        (
            "--scenario-file S --trajectoryFile T --validate-only-last-incumbent false "
            "--min-timestamp 5 --max-timestamp 36 --mult-factor 4",
            ["T.2", "T.4"],
            2,
        ),
        ("--scenario-file S --configuration RANDOM --num-validation-runs 5", ["random-1"], 6),
        (
            "--scenario-file S --random-configurations 2 --numTestInstances 1",
            ["random-1", "random-2"],
            1,
        ),
        ("--scenario S --configs def --validate-test-instances false --tae old", ["default"], 3),
    ],
)
def test_the_old_tools_flags(scenario, validate, flags, names, runs):
    scores = validate(*({"S": scenario, "T": "traj-run-1.txt"}.get(w, w) for w in flags.split()))
    assert [score["name"].replace("traj-run-1", "T") for score in scores] == names
    assert scores[0]["runs"] == runs
    assert len(calls(scenario)) == sum(score["runs"] for score in scores)


def test_values_on_the_command_line_reach_the_solver(scenario, validate, tmp_path):
    words = "--configuration", "-style 'flashy' -x '0.25'", "--output", "sub/scores.json"
    scores = validate("--scenario-file", scenario, *words)
    assert all(call.endswith("-style flashy -x 0.25") for call in calls(scenario))
    assert json.loads((tmp_path / "sub" / "scores.json").read_text())["scores"] == scores
    assert "Validation" in Page(tmp_path / "smac-racing-output" / "toy-validate-seed-0").text


def test_a_wrong_answer_is_reported(tmp_path, validate):
    lists = {"": ["i-5"], "test_": ["i-60 UNSAT"]}
    (score,) = validate("--scenario-file", write_scenario(tmp_path, lists=lists, output_dir="out"))
    assert score["solved"] == 0 and "the known answer is UNSAT" in score["wrong"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--epm"], "--epm cannot be honoured"),
        (["--instances", "hard"], "no instance set 'hard'"),
        (["--configuration", "-z 1"], "z"),
        (["--configs", "all"], "no trajectory"),
        (["--configs", "inc"], "no winner"),
        (["--mult-factor", "1"], "above 1"),
    ],
)
def test_bad_input_costs_no_run(scenario, capsys, flags, cause):
    assert main(["validate", "--scenario-file", str(scenario), "--workers=1", *flags]) == 2
    assert cause in capsys.readouterr().err and calls(scenario) == []


def test_a_dry_run_counts_the_runs(scenario, capsys):
    assert main(["validate", "--scenario-file", str(scenario), "--workers=1", "--dry-run"]) == 0
    assert "2 runs are not stored" in capsys.readouterr().out and calls(scenario) == []


@pytest.mark.parametrize("factor", [1.1, 2, 3, 10])
@pytest.mark.parametrize("latest", [0.5, 7, 1000, math.inf])
def test_incumbents_over_time_are_those_at_each_moment(factor, latest):
    times = [0, 1, 1, 2, 4, 4.5, 10, 100, 1000]
    moments = [min(latest, 1000) / factor**n for n in range(200)]
    standing = {max(i for i, t in enumerate(times) if t <= m) for m in moments if m >= 0.2}
    assert incumbents_at(times, earliest=0.2, latest=latest, factor=factor) == sorted(standing)


@pytest.mark.parametrize("values", ["-heuristic b", "-heuristic=b", "--heuristic=b"])
def test_values_are_not_taken_for_flags(tmp_path, capsys, values):
    scenario = write_scenario(tmp_path, pcs="heuristic {a, b} [a]\n", output_dir="out")
    words = "--scenario-file", str(scenario), "--workers=1", "--dry-run"
    assert main(["validate", *words, "--configuration", values]) == 0
    assert main(["ablate", *words, "--from", values, "--to", "-heuristic a"]) == 0
    assert "1 parameter(s) differ" in capsys.readouterr().out
